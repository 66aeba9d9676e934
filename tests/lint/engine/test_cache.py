import os
import subprocess
import sys
import textwrap

import pytest

import toolpen_sdk
from tests.support.command import toolpen
from tests.support.files import write_files
from toolpen_lint.engine import run
from toolpen_lint.engine.linting import lint
from toolpen_lint.reports import render

PROJECT = {
    "pyproject.toml": '[project]\nname = "tides"\ndependencies = ["smolagents"]\n',
    "other.py": "",
    "kit/first.py": "from kit.second import work",
    "kit/second.py": "def work(text):\n    return repr(text)\n",
    "tools.py": '''
        from smolagents import tool
        from kit.first import work

        @tool
        def tide(harbour: str):
            """Give the tide.

            Args:
                harbour: Its name.
            """
            return work(harbour)
        ''',
}


@pytest.fixture
def checked(tmp_path, monkeypatch):
    """The names of the files that were checked afresh."""
    monkeypatch.setenv("TOOLPEN_CACHE_DIR", str(tmp_path / "cache"))
    names, check = [], run.check_module

    def noting(module, *arguments, **options):
        names.append(os.path.basename(module.path))
        return check(module, *arguments, **options)

    monkeypatch.setattr(run, "check_module", noting)
    return names


@pytest.fixture
def root(tmp_path, checked):
    root = write_files(tmp_path / "project", PROJECT)
    lint(["."], cwd=root)
    lint(["tools.py"], cwd=root)
    checked.clear()
    return root


def test_only_a_changed_file_is_checked_again(root, checked):
    before = lint(["."], cwd=root)
    (root / "other.py").write_text("changed = True")

    assert lint(["."], cwd=root) == before
    assert checked == ["other.py"]
    assert before == lint(["."], cwd=root, cache=False)


@pytest.mark.parametrize(
    "change",
    [
        {"kit/second.py": "def work(text):\n    return eval(text)\n"},
        {"kit/first/__init__.py": "work = eval"},
        {"pyproject.toml": '[tool.toolpen.lint]\nignore = ["missing-return-type"]'},
        {"other.py": "from smolagents import tool\n@tool\ndef tide(): ..."},
        {
            "other.py": (
                "import smolagents, tools\n"
                "smolagents.CodeAgent([tools.tide], None, executor_type='docker')"
            )
        },
    ],
    ids=["a helper's helper", "a new package", "a setting", "a namesake", "a remote executor"],
)
def test_a_change_that_bears_on_a_file_is_noticed(root, change):
    before = lint(["tools.py"], cwd=root)
    times = os.stat(root / "kit/second.py")
    write_files(root, change)
    os.utime(root / "kit/second.py", ns=(times.st_atime_ns, times.st_mtime_ns))

    after = lint(["tools.py"], cwd=root)

    assert after != before
    assert after == lint(["tools.py"], cwd=root, cache=False)


def test_another_version_of_toolpen_checks_everything_again(root, checked, monkeypatch):
    monkeypatch.setattr(toolpen_sdk, "__version__", "99")

    assert lint(["."], cwd=root).files == len(checked) == 4


@pytest.mark.parametrize("damage", ["", "[[], 7]", '[{"": 1}]', "[[7], {}]"])
def test_a_damaged_cache_is_passed_over(root, tmp_path, damage):
    for entry in (tmp_path / "cache/lint").iterdir():
        entry.write_text(damage)

    assert lint(["."], cwd=root) == lint(["."], cwd=root, cache=False)


def test_a_cache_that_cannot_be_written_is_no_error(root, monkeypatch):
    monkeypatch.setenv("TOOLPEN_CACHE_DIR", str(root / "tools.py" / "cache"))

    assert lint(["."], cwd=root).tools


@pytest.mark.parametrize(
    ("options", "unwanted"),
    [
        ([], {"ast", "libcst", "tomllib", "toolpen_lint.rules", "rich"}),
        (["--format", "sarif"], {"libcst"}),
        (["--no-cache"], {"pydantic", "rich"}),
    ],
)
@pytest.mark.slow
def test_a_run_imports_nothing_heavy(root, options, unwanted):
    if sys.version_info >= (3, 14):
        unwanted = unwanted - {"ast"}  # There, every NamedTuple imports it.
    script = "import sys, toolpen.cli; toolpen.cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "lint", *options]
    if "--no-cache" not in options:
        subprocess.run(command, cwd=root, capture_output=True)

    result = subprocess.run(command, cwd=root, capture_output=True, text=True)

    assert "missing-return-type" in result.stdout
    assert not unwanted & set(result.stdout.splitlines()[-1].split())


@pytest.mark.slow
def test_workers_give_the_same_report_and_fill_the_same_cache(root):
    write_files(
        root,
        {
            f"more/{number}.py": textwrap.dedent(PROJECT["tools.py"]) + "#" * 400_000
            for number in range(6)
        },
    )

    def printed():
        return toolpen("lint", "--format", "json", cwd=root).stdout

    assert printed() == render(lint(["."], cwd=root, cache=False), "json")
    write_files(root, {"kit/second.py": "work = eval"})
    assert printed().count('"rule": "tainted-eval"') == 7
