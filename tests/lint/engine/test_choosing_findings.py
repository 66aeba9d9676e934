"""Settings, ignore comments and waivers."""

import pytest
from pathspec import GitIgnoreSpec

from tests.lint.linting import lint_files, rules_found
from toolpen import ToolpenError
from toolpen_lint.files.walk import Patterns

BARE = "from toolpen import tool\n\n@tool\ndef tide(harbour): ...\n"
ALL = {"missing-type", "missing-return-type", "missing-docstring"}
STALE = '''\
from toolpen import tool
{above}
@tool
def tide() -> str:  {head}
    """Give the tide.

    Args:
        old: Gone.
    """  {tail}
'''


@pytest.mark.parametrize(
    ("table", "found"),
    [
        ('select = ["TP1"]', ALL - {"missing-docstring"}),
        ('ignore = ["missing-type", "TP102"]', {"missing-docstring"}),
        ('select = ["ALL", "missing-type"]\nignore = ["TP1"]', ALL - {"missing-return-type"}),
        ('exclude = ["kit/"]', set()),
        ('exclude = ["./kit"]', set()),
        ('per-file-ignores = {"!kit/**" = ["ALL"], "!other/**" = ["TP1"]}', {"missing-docstring"}),
        ('per-file-ignores = {"kit/*.py" = ["TP1"], "other.py" = ["ALL"]}', {"missing-docstring"}),
    ],
)
def test_settings_choose_the_rules_and_files(tmp_path, table, found):
    files = {"kit/tools.py": BARE, "pyproject.toml": f"[tool.toolpen.lint]\n{table}"}

    assert rules_found(lint_files(tmp_path, files)) == found


def test_a_member_of_a_monorepo_takes_the_nearest_table(tmp_path):
    files = {
        "pyproject.toml": '[tool.toolpen.lint]\nselect = ["TP101"]',
        "a/pyproject.toml": "",
        "b/pyproject.toml": '[tool.toolpen.lint]\nselect = ["TP102"]',
        "a/tools.py": BARE,
        "b/tools.py": BARE,
    }

    assert [finding.code for finding in lint_files(tmp_path, files).findings] == ["TP101", "TP102"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[tool.toolpen.lint]\nselcet = []", "Did you mean `select`?"),
        ("[tool.toolpen.lint]\nper_file_ignores = {}", "Did you mean `per-file-ignores`?"),
        ("[tool.toolpen.lnt]", "Did you mean `lint`?"),
        ('[tool.toolpen.lint]\nignore = ["missing_type"]', "Did you mean `missing-type`?"),
        ('[tool.toolpen.lint]\nproviders = ["opnai"]', "Did you mean `openai`?"),
        ('[tool.toolpen.tools.tide]\nwaive = {tainted-ur = "why"}', "Did you mean `tainted-url`?"),
        ('[tool.toolpen.lint]\nselect = "TP1"', "must be a list of strings"),
        ("[tool.toolpen]\nlint = 1", "must be a table"),
        ("[tool", "not valid TOML"),
        ('[tool.toolpen.lint]\nexclude = ["{{name}}"', "not valid TOML"),
        ('[tool.toolpen.tools.tide]\nwaiver = {tainted-url = "why"}', "Did you mean `waive`?"),
    ],
)
def test_a_bad_setting_is_explained(tmp_path, text, words):
    with pytest.raises(ToolpenError, match=r"pyproject\.toml") as raised:
        lint_files(tmp_path, {"pyproject.toml": text, "tools.py": BARE})

    assert words in str(raised.value)


def test_what_git_ignores_and_what_is_installed_is_skipped_unless_named(tmp_path):
    names = [
        "a.py",
        "gen_b.py",
        "gen_kept.py",
        "out/c.py",
        "kit/d.py",
        "kit/e.py",
        "env/lib/f.py",
        ".venv/g.py",
    ]
    ignores = {
        ".gitignore": "gen_*\n!gen_kept.py\n/out/\n\\",
        "kit/.gitignore": "d.py",
        "env/pyvenv.cfg": "",
    }

    def linted(*paths):
        return [
            tool.path
            for tool in lint_files(tmp_path, dict.fromkeys(names, BARE) | ignores, paths).tools
        ]

    assert linted(".") == ["a.py", "gen_kept.py", "kit/e.py"]
    assert linted("kit") == ["kit/e.py"]
    assert linted("gen_b.py", "out") == ["gen_b.py", "out/c.py"]


@pytest.mark.parametrize("place", ["above", "head", "tail"])
def test_a_comment_silences_a_finding_and_is_kept_as_a_waiver(tmp_path, place):
    comments = {
        "above": "",
        "head": "",
        "tail": "",
        place: "# noqa # toolpen: ignore[stale-argument] kept for v1",
    }

    report = lint_files(tmp_path, {"tools.py": STALE.format(**comments)})

    assert report.findings == ()
    assert [waiver[:4] for waiver in report.waivers] == [
        ("stale-argument", "kept for v1", "tide", "tools.py")
    ]


def test_a_comment_beside_one_parameter_leaves_the_others(tmp_path):
    source = (
        "from toolpen import tool\n@tool\ndef tide(\n"
        "    a,  # toolpen: ignore[TP101]\n    b,\n): ..."
    )

    assert [
        f.line for f in lint_files(tmp_path, {"tools.py": source}).findings if f.code == "TP101"
    ] == [5]


@pytest.mark.parametrize(
    ("comment", "words"),
    [
        ("# toolpen: ignore", "names no rule"),
        ("# toolpen: ignore[stale-argumnt]", "Did you mean `stale-argument`?"),
        ("# toolpen: ignore[missing-type]", "no `missing-type` here"),
    ],
)
def test_a_comment_that_silences_nothing_is_reported(tmp_path, comment, words):
    unused, stale = lint_files(
        tmp_path, {"tools.py": STALE.format(above="", head=comment, tail="")}
    ).findings

    assert (unused.rule, stale.rule) == ("unused-ignore", "stale-argument")
    assert words in unused.message + unused.help


def test_a_string_is_not_a_comment(tmp_path):
    source = BARE.replace("...", 'return "# toolpen: ignore[missing-type]"')

    assert rules_found(lint_files(tmp_path, {"tools.py": source})) == ALL


def test_a_waiver_in_the_settings_covers_one_tool(tmp_path):
    files = {
        "tools.py": f"{BARE}\n@tool\ndef wind(harbour): ...",
        "pyproject.toml": '[tool.toolpen.tools.tide]\nwaive = {missing-type = "generated"}',
    }

    report = lint_files(tmp_path, files)

    assert [finding.tool for finding in report.findings if finding.rule == "missing-type"] == [
        "wind"
    ]
    assert report.waivers == (("missing-type", "generated", "tide", "pyproject.toml", 2),)


def test_a_comment_in_a_helper_speaks_for_every_tool_that_uses_it(tmp_path):
    files = {
        "sums.py": (
            "def work(text):\n"
            "    return eval(text)  # toolpen: ignore[tainted-eval] runs in a cell\n"
        ),
        "tools.py": "from sums import work\n" + BARE.replace("...", "return work(harbour)"),
    }

    report = lint_files(tmp_path, files)

    assert rules_found(report) == ALL
    assert report.waivers == (("tainted-eval", "runs in a cell", "tide", "sums.py", 2),)


@pytest.mark.parametrize(
    "line",
    ["*.py[cod]", "[a-c]pp.py", "/sea/**/*.py", "\\#app.py", "a?p.py ", "*", "!app*"],
)
@pytest.mark.parametrize("path", ["app.py", "app.pyc", "sea/deep/app.py", "#app.py", "sky/b.py"])
def test_patterns_match_as_when_all_are_compiled(tmp_path, line, path):
    lines = ("sky/", line)
    expected = GitIgnoreSpec.from_lines(lines).check_file(path).include

    assert Patterns(str(tmp_path), lines).matches(str(tmp_path / path)) is expected
