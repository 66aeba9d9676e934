"""The linter on published tool code. That code is only ever read: fixes are made in memory."""

import warnings
from collections import Counter

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import missing
from toolpen_lint.engine.fixer import fix
from toolpen_lint.engine.linting import Request, answer

CORPUS = REPOSITORY / ".cache/corpus"
# Each wheel's tools. The counts in benchmarks/corpus.txt leave out indirect subclasses.
TOOLS = {
    "smolagents": 17,
    "bpsa": 107,
    "smolagents_colony": 32,
    "smoltrace": 18,
    "signnow_smolagents": 7,
    "smolagents_nory": 4,
    "workspace_mcp": 119,
    "office_word_mcp_server": 54,
    "crewai_tools": 126,
}


@pytest.mark.slow
def test_tools_are_found_and_fixes_compile_and_settle():
    if not CORPUS.is_dir():
        missing("the corpus is not here: run `python benchmarks/lint_corpus.py` to run this test")
    request = Request((str(CORPUS),), str(CORPUS), baseline=False)

    outcome = fix(request, {}, unsafe=True)
    report = answer(request, cache=False, overlay=outcome.contents)

    assert Counter(tool.path.partition("/")[0] for tool in report.tools) == pytest.approx(
        TOOLS, rel=0.02
    )
    assert outcome.fixed > 50
    assert not outcome.failures
    assert [finding for finding in report.findings if finding.fix or finding.code < "TP1"] == []
    with warnings.catch_warnings(action="ignore"):
        for path, content in outcome.contents.items():
            compile(content, path, "exec")
