import io
import json
import subprocess

import pytest

from tests.support.command import toolpen
from tests.support.files import write_files
from tests.support.needs import need_program
from toolpen.cli import main
from toolpen_lint.reports import FORMATS

WARNED = (
    "from toolpen import tool\n\n@tool\n"
    'def greet(title: str = None) -> str:\n    """Greet.\n\n    Args:\n'
)
WARNED += '        title: A title.\n    """\n'
FIXED = WARNED.replace("str = None", "str | None = None")
BROKEN = "from toolpen import tool\n\n@tool\ndef tide() -> str: ...\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **files):
        write_files(tmp_path, {f"{name}.py": text for name, text in files.items()})
        code = main(list(arguments))
        return code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("form", FORMATS)
def test_the_exit_code_does_not_depend_on_the_format(run, form):
    assert run("lint", "--format", form, a=WARNED)[0] == 0
    assert run("lint", "--format", form, "--strict")[0] == 1
    assert run("lint", "--format", form, b=BROKEN)[0] == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["lint", "nowhere.py"], "nowhere.py does not exist"),
        (["lint", "--select", "missing-typ"], "Did you mean `missing-type`?"),
        (["lint", "--baseline", "none.json"], "cannot be read"),
        (["lint", "-", "a.py"], "together with other paths"),
        (["rule", "tainted_sql"], "Did you mean `tainted-sql`?"),
    ],
)
def test_bad_usage_exits_with_2_and_says_why(run, arguments, words):
    code, out, error = run(*arguments)

    assert (code, out) == (2, "")
    assert words in error


def test_a_diff_changes_nothing_and_git_can_apply_it(run, tmp_path):
    code, diff, _ = run("lint", "--diff", a=WARNED.rstrip())

    assert (code, (tmp_path / "a.py").read_text()) == (1, WARNED.rstrip())
    subprocess.run([need_program("git"), "apply"], input=diff, text=True, check=True)
    assert (tmp_path / "a.py").read_text() == FIXED.rstrip()
    assert run("lint", "--diff")[:2] == (0, "")


def test_a_diff_shows_no_secret_as_context(run):
    key = "ghp_" + "k7Qw2Zp9Xb4Lm8Rt5Vc1Nd6Hs3Jf0Gy7Ue2A"

    diff = run("lint", "--diff", a=WARNED.replace("\n\n@", f'\nTOKEN = "{key}"\n@'))[1]

    assert "str | None" in diff
    assert "TOKEN" not in diff


def test_fix_reports_what_is_left(run, tmp_path):
    code, out, error = run("lint", "--fix", "--format", "concise", a=WARNED, b=BROKEN)

    assert (code, error, (tmp_path / "a.py").read_text()) == (
        1,
        "Fixed 1 finding in 1 file.\n",
        FIXED,
    )
    assert out.splitlines() == [
        "b.py:4:5: TP201 error[missing-docstring]: `tide` has no docstring",
        "Checked 2 tools in 2 files: 1 error.",
    ]


@pytest.mark.slow
def test_standard_input_stands_in_for_a_file(tmp_path):
    write_files(tmp_path, {"kit/a.py": BROKEN})

    linted = toolpen(
        "lint", "--stdin-filename", "kit/a.py", "--format", "json", cwd=tmp_path, input=WARNED
    )
    fixed = toolpen("lint", "-", "--fix", cwd=tmp_path, input=WARNED)

    assert [(f["path"], f["rule"]) for f in json.loads(linted.stdout)["findings"]] == [
        ("kit/a.py", "implicit-optional")
    ]
    assert (fixed.stdout, fixed.returncode) == (FIXED, 0)


def test_no_ignores_shows_what_comments_hide(run):
    assert run("lint", a=BROKEN.replace("...", "...  # toolpen: ignore[missing-docstring]"))[0] == 0
    assert run("lint", "--no-ignores")[0] == 1


def test_a_named_file_is_excluded_only_by_force(run, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.toolpen.lint]\nexclude = ["a.py"]')

    assert run("lint", "a.py", a=BROKEN)[0] == 1
    assert run("lint", "a.py", "--force-exclude")[0] == 0


def test_a_baseline_hides_old_findings_but_not_new_ones(run):
    assert run("lint", "--update-baseline", a=BROKEN, b=BROKEN.replace("tide", "wind"))[0] == 0
    assert run("lint", "--update-baseline", "a.py")[0] == 0

    code, out, _ = run("lint", a=f"# Moved down.\n{BROKEN}")
    assert (code, out) == (0, "Checked 2 tools in 2 files: no findings (2 more in the baseline).\n")
    code, out, _ = run("lint", "--format", "json", a=BROKEN + BROKEN.replace("tide", "moon"))
    assert (code, [finding["tool"] for finding in json.loads(out)["findings"]]) == (1, ["moon"])
    assert "3 errors" in run("lint", "--no-baseline")[1]


@pytest.mark.parametrize(
    ("content", "words"), [('{"version": 2}', "Upgrade toolpen"), ("<<<<<<<", "is damaged")]
)
def test_a_baseline_that_cannot_be_trusted_is_refused(run, tmp_path, content, words):
    (tmp_path / ".toolpen-baseline.json").write_text(content)

    code, _, error = run("lint", a=BROKEN)

    assert code == 2
    assert words in error


def test_rule_explains_a_rule_by_name_or_code_and_lists_them_all(run):
    page = run("rule", "implicit-optional")[1]

    assert "title: str | None = None" in page
    assert run("rule", "TP106")[1] == page
    assert "TP106  implicit-optional" in run("rule")[1]


def test_an_empty_selection_is_refused(run):
    with pytest.raises(SystemExit, match="2"):
        run("lint", "--select", "", a=BROKEN)


def test_standard_input_is_no_duplicate_of_the_file_that_it_came_from(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FIXED.encode())))

    assert run("lint", "-", "--strict", a=FIXED)[0] == 0


@pytest.mark.slow
def test_a_baseline_holds_in_an_ascii_locale(run, tmp_path):
    write_files(tmp_path, {"pyproject.toml": '[project]\ndescription = "Café"', "tøy.py": BROKEN})
    run("lint", "--update-baseline")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    result = toolpen("lint", cwd=tmp_path, env=ascii_only)

    assert "no findings (1 more in the baseline)" in result.stdout, result.stderr
