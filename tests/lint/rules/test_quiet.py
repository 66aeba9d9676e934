"""Findings that would be true, but that no maintainer would act on."""

import json

import pytest

from tests.lint.linting import lint_files, rules_found
from toolpen_lint.files.folding import folded
from toolpen_lint.reports import render

SERVER = "from typing import Literal\nfrom mcp.server import MCPServer\nserver = MCPServer()\n"


def served(signature, options=""):
    return f'{SERVER}@server.tool({options})\ndef tide({signature}):\n    """Find tide tables."""\n'


@pytest.mark.parametrize(
    "source",
    [
        served("query: str, max_tables: int, dry_run: bool, unit: Literal['m', 'ft']"),
        served("", "name='tide-tables'"),
        'from strands import tool\n@tool\ndef tide(query: str = None):\n    """Find tides."""',
    ],
)
def test_what_a_model_understands_anyway_is_not_reported(tmp_path, source):
    assert lint_files(tmp_path, {"app.py": source}).findings == ()


def test_a_files_undescribed_parameters_are_printed_as_one_finding(tmp_path):
    report = lint_files(tmp_path, {"app.py": served("day: str, mode: str, query: str")})

    (finding,) = folded(report).findings
    assert finding.message == "`day` is not described (and 1 more like it)"
    assert [place.label for place in finding.others] == ["in `tide`, `mode` is not described"]


def test_a_tests_tool_is_reported_only_for_what_would_break_the_test(tmp_path):
    source = """
        import pytest
        from smolagents import tool

        @tool
        def broken(harbour): ...

        def test_it():
            @tool
            def refused(harbour): ...

            with pytest.raises(TypeError):
                refused()
        """
    report = lint_files(tmp_path, {"tests/tools.py": source, "tests/app.py": served("day: str")})

    assert {finding.tool for finding in report.findings} == {"broken"}
    assert "missing-type" in rules_found(report)


def found(root, rule, files):
    findings = folded(lint_files(root, files)).findings
    return [finding for finding in findings if finding.rule == rule]


def doing(statement, name="tide"):
    return f"@server.tool()\ndef {name}(path: str):\n    {statement}\n"


@pytest.mark.parametrize(("function", "count"), [("tide", 0), ("low_tide", 1)])
def test_a_replaced_signature_has_no_variadic_parameter(tmp_path, function, count):
    source = f"{SERVER}def tide(**given): ...\n{function}.__signature__ = s\nserver.add_tool(tide)"

    assert len(found(tmp_path, "variadic-parameter", {"app.py": source})) == count


@pytest.mark.parametrize(
    ("url", "rules"),
    [
        ('f"file://{path}"', {"tainted-path"}),
        ('f"file:///notes/{path}"', {"tainted-path"}),
        ('f"file:///notes/{os.path.basename(path)}"', set()),
        ('f"file://{path}" if os.path.exists(path) else path', {"tainted-path", "tainted-url"}),
    ],
)
def test_a_file_url_chooses_a_path_and_no_host(tmp_path, url, rules):
    source = f"import os\nfrom urllib.request import urlopen\n{SERVER}{doing(f'urlopen({url})')}"

    report = lint_files(tmp_path, {"app.py": source})

    assert {rule for rule in rules_found(report) if rule.startswith("tainted")} == rules


@pytest.mark.parametrize(
    ("statement", "ending"),
    [("open(path)", "(and 1 more like it)"), ("load(path)", "(also reached by `wind`)")],
)
def test_only_a_tool_that_reaches_the_line_is_said_to(tmp_path, statement, ending):
    helper = "def load(path):\n    return open(path)\n"
    source = SERVER + helper + doing(statement) + doing(statement, "wind")

    (finding,) = found(tmp_path, "tainted-path", {"app.py": source})

    assert finding.message.endswith(ending)


@pytest.mark.parametrize("form", ["text", "json", "sarif", "github", "gitlab", "junit"])
def test_a_folded_finding_names_its_other_tools_and_sinks(tmp_path, form):
    store = "def load(path):\n    open(path)\n\ndef scan(path):\n    open(path)\n"
    tools = doing("store.load(path)") + doing("store.load(path)", "wind")
    source = f"import store\n{SERVER}{tools}{doing('store.scan(path)', 'swell')}"
    report = lint_files(tmp_path, {"app.py": source, "store.py": store})
    paths = tuple(each for each in report.findings if each.rule == "tainted-path")

    text = render(report._replace(findings=paths), form)

    assert "(also reached by `wind`; and 1 more like it)" in text
    assert "in `swell`" in text and "store.py:5" in text


@pytest.mark.parametrize(
    ("agent", "count"),
    [
        ("from crewai import Agent", 0),
        ("from crewai import Agent\nmodel.bind_tools(tools)", 1),
        ("", 1),
    ],
)
def test_crewai_rewrites_the_names_of_langchains_tools_too(tmp_path, agent, count):
    source = 'from langchain.tools import tool\n@tool("Find tides")\ndef tide(): ...'
    files = {"pyproject.toml": "", "tides.py": source, "main.py": agent}

    assert len(found(tmp_path, "unportable-name", files)) == count


@pytest.mark.parametrize(("codes", "count"), [("E501, S113", 0), ("E501", 1)])
def test_a_timeout_that_is_waived_for_ruff_is_not_asked_for(tmp_path, codes, count):
    call = f'requests.get("https://sea.example")  # noqa: {codes}'
    source = f"import requests\n{SERVER}{doing(call)}"

    assert len(found(tmp_path, "missing-timeout", {"app.py": source})) == count


def test_no_one_is_told_to_edit_a_wheels_metadata(tmp_path):
    files = {
        "sea-1.dist-info/METADATA": "Name: sea\nRequires-Dist: mcp\n",
        "app.py": SERVER + doing("import yaml"),
    }

    (finding,) = found(tmp_path, "missing-dependency", files)

    assert finding.help.endswith("to the package's dependencies")


OPENING = {
    "tides.py": SERVER + doing("open(path)"),
    "winds.py": SERVER + doing("open(path, 'w')", "wind") + doing("open(f'/sky/{path}')", "gust"),
}


@pytest.mark.parametrize(
    ("pyproject", "tools"),
    [("", [("tide", "wind"), ("gust",)]), ("[build-system]", [("tide",), ("wind",), ("gust",)])],
)
def test_tools_that_take_any_path_are_one_finding_in_an_application(tmp_path, pyproject, tools):
    findings = found(tmp_path, "tainted-path", {"pyproject.toml": pyproject, **OPENING})

    assert [finding.tools for finding in findings] == tools


def test_every_format_shows_each_place_of_a_folded_finding(tmp_path):
    report = lint_files(tmp_path, {"pyproject.toml": "", **OPENING})

    assert "= also: winds.py:6:5: in `wind`, the model's `path` can write" in render(report, "text")
    findings = json.loads(render(report, "json"))["findings"]
    assert ("tainted-path", "winds.py", 6) in [(f["rule"], f["path"], f["line"]) for f in findings]
    assert "file=winds.py,line=6," in render(report, "github")


def test_copies_of_a_file_share_their_findings(tmp_path):
    source = SERVER + doing("open(f'/sea/{path}')")
    files = {f"{folder}/app.py": source for folder in "abc"} | {"c/other.py": source}

    first, second = found(tmp_path, "tainted-path", files)

    assert [place.path for place in (first.place, *first.others)] == [*files][:3]
    assert second.path == "c/other.py"


@pytest.mark.parametrize(
    ("folder", "pyproject", "rules"),
    [
        ("examples", "", {"missing-timeout"}),
        ("sea/examples", "", {"missing-timeout", "tainted-url", "missing-docstring"}),
        (
            "examples",
            "[tool.toolpen.pack]",
            {"missing-timeout", "tainted-url", "missing-docstring"},
        ),
    ],
)
def test_an_example_is_reported_only_for_mistakes(tmp_path, folder, pyproject, rules):
    source = f"import requests\n{SERVER}{doing('requests.get(path)')}"
    files = {".git/HEAD": "", f"{folder}/pyproject.toml": pyproject, f"{folder}/app.py": source}

    reported = rules_found(lint_files(tmp_path, files))

    assert reported - {"missing-dependency", "undeclared-import", "undeclared-network"} == rules


@pytest.mark.parametrize(("first", "count"), [("line", 1), ("'ls ' + line", 2)])
def test_a_tool_that_runs_any_command_is_one_finding(tmp_path, first, count):
    source = f"import os\n{served('line: str, folder: str')}"
    source += f"    os.system('cd ' + folder)\n    os.system({first})\n"

    report = folded(lint_files(tmp_path, {"app.py": source}))

    assert [each.rule for each in report.findings].count("tainted-shell") == count


def test_a_tool_that_takes_a_whole_query_may_paste_one_too(tmp_path):
    statement = "tree.xpath(path if '/' in path else f'//a[@b={path}]')"

    assert found(tmp_path, "tainted-query", {"app.py": SERVER + doing(statement)}) == []


@pytest.mark.parametrize(("parameters", "count"), [("operation", 0), ("operation, mode", 1)])
def test_a_classs_description_speaks_for_its_only_input(tmp_path, parameters, count):
    source = f"""
        from crewai.tools import BaseTool

        class Sums(BaseTool):
            name: str = "sums"
            description: str = "Work out a sum, such as 2 * 7."

            def _run(self, {parameters}): ...
        """

    assert len(found(tmp_path, "undocumented-argument", {"app.py": source})) == count
