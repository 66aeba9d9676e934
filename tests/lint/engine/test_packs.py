"""What a pack's settings change about the findings."""

import json

from tests.lint.linting import lint_files, rules_found
from toolpen.cli import main
from toolpen_lint.engine.linting import lint
from toolpen_lint.files.baseline import FILE_NAME, without_baselined, write_baseline
from toolpen_lint.files.findings import Finding, Place, Severity

TOOL = (
    "from smolagents import tool\n@tool\ndef tide(harbour: str) -> str:\n    return eval(harbour)"
)
PACK = '[project]\nname = "sea"\n[tool.toolpen.pack]\nmodules = ["a-1/tools.py", "b/tools.py"]\n'
NAMESAKES = {"a-1/tools.py": TOOL, "b/tools.py": TOOL, "b/requirements.txt": ""}


def test_a_left_out_tool_shows_only_its_flaws_and_not_even_those_to_the_gate(tmp_path):
    settings = f'{PACK}left-out = {{tide = "it runs what it is given"}}'

    assert rules_found(lint_files(tmp_path, {**NAMESAKES, "pyproject.toml": settings})) == {
        "tainted-eval"
    }
    assert lint(["."], cwd=tmp_path, packed_only=True)[:2] == ((), ())


def test_a_namesake_has_its_own_name_and_waivers(tmp_path):
    assert "duplicate-tool" in rules_found(
        lint_files(tmp_path, {**NAMESAKES, "pyproject.toml": PACK})
    )

    own = '[tool.toolpen.tools."b/tools.py:tide"]\nname = "ebb"\nwaive = {tainted-eval = "trusted"}'
    report = lint_files(tmp_path, {"pyproject.toml": PACK + own})

    assert "duplicate-tool" not in rules_found(report)
    assert [f.path for f in report.findings if f.rule == "tainted-eval"] == ["a-1/tools.py"]
    assert [(waiver.path, waiver.line) for waiver in report.waivers] == [("pyproject.toml", 7)]


def test_the_baseline_keeps_ruffs_findings_whatever_their_lines(tmp_path, monkeypatch):
    def redefined(line):
        message = f"Redefinition of unused `os` from line {line}"
        return Finding("ruff-F811", "F811", Severity.ERROR, message, Place("tools.py", 9, 1, 9, 2))

    lint_files(tmp_path, {"tools.py": TOOL})
    write_baseline(str(tmp_path / FILE_NAME), [redefined(1)], (), str(tmp_path))
    monkeypatch.chdir(tmp_path)

    assert main(["lint", "--update-baseline"]) == 0

    assert len(json.loads((tmp_path / FILE_NAME).read_text())["findings"]) == 3
    assert without_baselined([redefined(2), redefined(3)], str(tmp_path)) == [redefined(3)]
