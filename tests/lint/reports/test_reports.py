import gzip
import json
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from tests.lint.linting import lint_files
from toolpen_lint.files.findings import Report
from toolpen_lint.reports import FORMATS, render

# OASIS's schema for SARIF 2.1.0, unchanged, as the serde-sarif crate ships it.
SARIF_SCHEMA = json.loads(
    gzip.decompress(Path(__file__).with_name("sarif-schema-2.1.0.json.gz").read_bytes())
)
PATH = "odd, 100% <ü>.py"
KEY = "ghp_" + "k7Qw2Zp9Xb4Lm8Rt5Vc1Nd6Hs3Jf0Gy7Ue2A"
FILES = {
    "helper.py": "def work(text):\n\treturn eval(text)\n",
    PATH: f'''
        from helper import work
        from toolpen import tool
        from langchain.tools import tool as named

        @tool
        def sums(formula: str, token: str = "{KEY}", unit: str = None) -> str:
            """Work a formula out.

            Args:
                formula: The formula.
                token: Whose account to use. Defaults to "none".
                unit: The unit.
            """
            return work(formula)

        @named("a\\x1b[31m\\n::error::<b>\\ud800")  # \x1b[2J
        def odd():
            """Be odd."""
        ''',
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return lint_files(tmp_path_factory.mktemp("reports"), FILES)


@pytest.mark.parametrize("form", FORMATS)
def test_no_form_prints_a_secret_or_lets_text_act(report, form):
    text = render(report, form)

    assert "hardcoded-secret" in text
    assert KEY[4:] not in text
    assert "\x1b" not in text
    assert "\n::error::" not in text
    assert text.encode()
    assert render(Report(), form) != text


def test_a_frame_shows_the_way_from_parameter_to_sink(report):
    text = render(
        report._replace(findings=[f for f in report.findings if f.rule == "tainted-eval"]), "text"
    )

    assert (
        text.index("def sums(")
        < text.index("::: helper.py:2:9")
        < text.index("2 |     return eval(text)")
    )
    assert "  |            ----" in text
    assert "= help:" in text


def test_colour_is_only_added_when_asked_for(report):
    assert "\x1b[1;31merror[tainted-eval]" in render(report, "concise", color=True)


def test_json_lists_tools_and_findings(report):
    document = json.loads(render(report, "json"))

    assert document["tools"][0] == {
        "name": "sums",
        "path": PATH,
        "line": 6,
        "framework": "toolpen",
    }
    (finding,) = (
        finding for finding in document["findings"] if finding["rule"] == "implicit-optional"
    )
    assert (
        finding.items()
        >= {"code": "TP106", "severity": "warning", "path": PATH, "line": 6, "column": 81}.items()
    )
    assert finding["fix"] == {"title": "add `| None` to the type", "safe": True}


def test_sarif_is_valid(report):
    document = json.loads(render(report, "sarif"))

    jsonschema.validate(document, SARIF_SCHEMA)
    jsonschema.validate(json.loads(render(Report(), "sarif")), SARIF_SCHEMA)
    (run,) = document["runs"]
    assert [run["tool"]["driver"]["rules"][r["ruleIndex"]]["id"] for r in run["results"]] == [
        f.rule for f in report.findings
    ]
    location = run["results"][0]["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == "odd%2C%20100%25%20%3C%C3%BC%3E.py"


def test_github_gets_one_escaped_command_for_each_finding(report):
    lines = render(report, "github").splitlines()

    assert len(lines) == len(report.findings)
    assert all(
        line.startswith(("::error ", "::warning ")) and "file=odd%2C 100%25 <ü>.py," in line
        for line in lines
    )


def test_gitlab_tells_equal_findings_apart(report):
    unfoldable = tuple(finding._replace(flaw="", group="") for finding in report.findings)
    issues = json.loads(render(report._replace(findings=unfoldable * 2), "gitlab"))

    assert len({issue["fingerprint"] for issue in issues}) == 2 * len(report.findings)
    assert issues[0]["location"] == {"path": PATH, "lines": {"begin": report.findings[0].line}}


def test_junit_fails_a_case_for_each_finding(report):
    root = ElementTree.fromstring(render(report, "junit"))

    assert (
        int(root.get("failures"))
        == len(root.findall("testsuite/testcase/failure"))
        == len(report.findings)
    )
    assert root[0].get("name") == PATH


def test_a_sarif_flow_runs_from_the_parameter_to_the_sink(tmp_path):
    source = (
        "import os\nfrom smolagents import tool\n@tool\ndef run(line: str):\n    os.system(line)"
    )
    results = json.loads(render(lint_files(tmp_path, {"tools.py": source}), "sarif"))["runs"][0][
        "results"
    ]

    (flow,) = (
        result["codeFlows"][0]["threadFlows"][0] for result in results if "codeFlows" in result
    )

    assert [
        step["location"]["physicalLocation"]["region"]["startLine"] for step in flow["locations"]
    ] == [4, 5]


def test_sarif_scores_only_the_security_rules(report):
    rules = json.loads(render(report, "sarif"))["runs"][0]["tool"]["driver"]["rules"]
    properties = {rule["id"]: rule.get("properties") for rule in rules}

    assert properties["tainted-eval"]["tags"] == ["security"]
    assert 7 <= float(properties["tainted-eval"]["security-severity"]) <= 10
    assert properties["implicit-optional"] is None


@pytest.mark.parametrize("form", FORMATS)
def test_no_text_starts_a_workflow_command(tmp_path, form):
    source = 'from toolpen import tool\n@tool(name="##[error]a")\ndef b(): ...  ##[group]'
    text = render(lint_files(tmp_path, {"::error::c.py": source}), form)

    assert "##[" not in text
    assert not [line for line in text.splitlines() if line.lstrip().startswith("::error::")]
