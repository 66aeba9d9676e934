import pytest

from tests.support.files import write_files
from tests.testing.inner import ADD, PYPROJECT, write_pack

pytestmark = pytest.mark.slow

CALLS_ADD = "def test_add(toolpen_call):\n    assert toolpen_call('add', a=1, b=2) == 3\n"


def test_it_imports_next_to_nothing_in_another_project(pytester, run):
    pytester.makepyprojecttoml(
        "[project]\nname = 'other'\n[tool.toolpen.lint]\nexclude = ['packages']\n"
    )
    pytester.makepyfile("""
        import sys

        def test_modules(request):
            loaded = {name for name in sys.modules if name.startswith(("toolpen", "pydantic"))}
            assert loaded - {"toolpen", "toolpen.testing", "toolpen.testing.plugin"} == {
                "toolpen_sdk", "toolpen_sdk.public_names", "toolpen.testing.rule_examples"
            }
            assert not request.config.pluginmanager.has_plugin("toolpen-fixtures")
    """)
    result = run()

    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("toolpen:*")


def test_the_gate_cannot_pass_outside_a_pack(run):
    result = run("--toolpen-gate")

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--toolpen-gate works only in a pack*"])


@pytest.mark.parametrize(
    ("settings", "options", "meant"),
    [("module = []\n", [], "modules"), ("", ["--toolpen-executor=dokcer"], "docker")],
)
def test_a_wrong_setting_is_a_usage_error(pytester, run, settings, options, meant):
    write_pack(pytester.path, settings=settings)
    result = run(*options)

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([f"*Did you mean `{meant}`?"])


def test_a_pack_with_no_tests_gets_contract_tests(pytester, run):
    write_pack(pytester.path)
    result = run("-v")

    assert result.ret == 0
    result.stdout.fnmatch_lines(
        [f"pyproject.toml::add::{check} PASSED*" for check in ("imports", "lint", "schema")]
    )
    result.stdout.fnmatch_lines(["toolpen: demo: tests called 0 of 1 tools; no test calls add"])


@pytest.mark.parametrize(
    ("options", "arguments", "count"),
    [
        ("testpaths = ['tests']", [], 7),
        ("testpaths = ['tests', '.']", [], 7),
        ("testpaths = ['tests']", ["tests"], 1),
        ("", ["pyproject.toml::add::schema"], 1),
        ("addopts = ['tests', '-k', 'test_add']", ["--toolpen-gate"], 5),
    ],
)
def test_contract_tests_join_every_run_of_the_whole_suite(pytester, run, options, arguments, count):
    files = {"tests/test_add.py": CALLS_ADD, "conftest.py": "import demo\n"}
    write_pack(pytester.path, files, f"[tool.pytest.ini_options]\n{options}\n")

    run(*arguments).assert_outcomes(passed=count)


def test_one_run_can_hold_several_packs(pytester, run):
    for name in ("first", "second"):
        files = {f"{name}/__init__.py": ADD.replace("a + b", f"a + b + {len(name)}")}
        files[f"test_{name}.py"] = CALLS_ADD.replace("== 3", f"== {3 + len(name)}")
        write_files(
            pytester.path / "packs" / name,
            {"pyproject.toml": PYPROJECT.replace("demo", name), **files},
        )
    pytester.makeini("[pytest]\ntestpaths = packs/*\n")

    run().assert_outcomes(passed=14)


def test_xdist_workers_share_the_guard_and_the_summary(pytester, run):
    tools = ADD + ADD.replace("add", "idle") + ADD.replace("add", "plus")
    tools += ADD.replace("add", "peek").replace("a + b", "len(__import__('o' + 's').sep)")
    tests = "".join(CALLS_ADD.replace("add", name) for name in ("add", "plus", "peek"))
    write_pack(pytester.path, {"demo/__init__.py": tools, "tests/test_tools.py": tests})
    result = run("-p", "xdist", "-n", "2", "--toolpen-gate", "--toolpen-no-guard")

    result.assert_outcomes(passed=15, failed=1)
    result.stdout.fnmatch_lines(
        ["*imported `os`*", "toolpen: demo: tests called 3 of 4 tools; no test calls idle"]
    )
