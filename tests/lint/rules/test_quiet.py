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
