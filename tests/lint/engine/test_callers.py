"""Naming a helper checks the tools that reach it, as a hook that gets only changed files needs."""

import pytest

from tests.support.files import write_files
from toolpen_lint.engine.linting import answer
from toolpen_lint.engine.request import Request

HELPER = (
    "LIMIT = 3\ndef work(text):\n    return eval(text)\nclass Worker:\n    def run(self): ...\n"
)


def tools(opening, body):
    def tool(name, statement):
        return f'@tool\ndef {name}(text: str):\n    """Use `text`."""\n    {statement}\n'

    return f"from strands import tool\n{opening}\n{tool('near', body)}{tool('far', 'eval(text)')}"


def checked(root, files):
    write_files(root, {"pyproject.toml": "", "kit/helper.py": HELPER, **files})
    report = answer(Request((str(root / "kit/helper.py"),), str(root), callers=True), cache=False)
    assert "far" not in [finding.tool for finding in report.findings]
    return [tool.name for tool in report.tools]


@pytest.mark.parametrize(
    "files",
    [
        {"tools.py": tools("from kit.helper import work", "work(text)")},
        {"tools.py": tools("import kit.helper as h", "return h.LIMIT")},
        {"tools.py": tools("from kit.helper import Worker\nshared = Worker()", "shared.run()")},
        {
            "kit/__init__.py": "from .helper import *",
            "kit/between.py": "from . import work\ndef step(text):\n    return work(text)",
            "tools.py": tools("from kit import between", "between.step(text)"),
        },
        {"tools.py": tools("", "from kit.helper import work as w; w(text)")},
        {
            "kit/__init__.py": "from .between import step as go\nfrom .helper import LIMIT",
            "kit/between.py": "from . import helper\ndef step(text):\n    helper.work(text)",
            "tools.py": tools("from kit import go", "go(text)"),
        },
    ],
    ids=["a call", "a constant", "an object", "a chain", "a local import", "a re-export"],
)
def test_a_tool_that_reaches_a_named_file_is_checked(tmp_path, files):
    assert checked(tmp_path, files) == ["near"]


def test_an_excluded_caller_is_not(tmp_path):
    files = {
        "old/tools.py": tools("from kit.helper import work", "work(text)"),
        "pyproject.toml": '[tool.toolpen.lint]\nexclude = ["old"]',
    }

    assert checked(tmp_path, files) == []
