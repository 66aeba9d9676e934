"""Findings that would be true, but that no maintainer would act on."""

import pytest

from tests.lint.linting import lint_files, rules_found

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

    (finding,) = report.folded().findings
    assert finding.message == "`day` is not described (and 1 more like it in this file)"
    assert [place.label for place in finding.related] == ["`mode` is not described"]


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
    findings = lint_files(root, files).folded().findings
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
    [("open(path)", "(likewise in `wind`)"), ("load(path)", "(also reached by `wind`)")],
)
def test_only_a_tool_that_reaches_the_line_is_said_to(tmp_path, statement, ending):
    helper = "def load(path):\n    return open(path)\n"
    source = SERVER + helper + doing(statement) + doing(statement, "wind")

    (finding,) = found(tmp_path, "tainted-path", {"app.py": source})

    assert finding.message.endswith(ending)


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
