import json
import runpy
import subprocess
import sys

import pytest
import smolagents

import toolpen
from tests.support.command import REPOSITORY
from tests.support.files import write_files
from tests.support.needs import missing
from toolpen.cli import main
from toolpen.testing import ScriptedModel
from toolpen_lint.migrate import counterparts

TOOLS = '''
    import os
    from urllib.parse import quote
    import requests
    from smolagents import Tool, tool

    @tool
    def rate(currency: str) -> str:
        """Give a rate.

        Args:
            currency: Three-letter code.
        """
        address = f"https://rates.example/{quote(currency, safe='')}"
        return requests.get(address, auth=os.environ["RATES_TOKEN"], timeout=5).text

    class Shout(Tool):
        name = "shout"
        description = "Shout a text."
        inputs = {"text": {"type": "string", "description": "What to shout."}}
        output_type = "string"

        def forward(self, text):
            return text.upper() + os.getenv("ENDING", "!")
    '''


@pytest.fixture
def migrate(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(files, *flags):
        write_files(tmp_path, files)
        code = main(["migrate", ".", *flags])
        return code, capfd.readouterr()

    return run


@pytest.mark.slow
def test_ported_tools_run_with_their_grants_and_lint_clean(tmp_path, migrate):
    assert migrate({"tools.py": TOOLS})[0] == 0
    ported = runpy.run_path(str(tmp_path / "tools.py"))
    assert ported["rate"].grants.to_json() == {
        "imports": ["os", "requests", "urllib"],
        "network": ["rates.example"],
        "secrets": ["RATES_TOKEN"],
        "env": [],
        "files": {},
    }
    shout = ported["Shout"]()
    assert isinstance(shout, toolpen.Tool) and shout.grants.env == ("ENDING",)
    assert shout.invoke({"text": "hi"}) == "HI!"
    assert main(["lint", "--strict", "--no-cache"]) == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "from smolagents.tools import Tool as Base  # why\n",
            "from toolpen import Tool as Base  # why\n",
        ),
        (
            "from smolagents import tool, GradioUI\n",
            "from smolagents import GradioUI\nfrom toolpen import tool\n",
        ),
        (
            "from smolagents import (\n    tool,  # ours\n    GradioUI,\n    Tool,\n)\n",
            "# ours\nfrom smolagents import (\n    GradioUI,\n)\nfrom toolpen import tool, Tool\n",
        ),
        (
            "from smolagents import (\n    GradioUI,  # ui\n    tool,  # ours\n)\n",
            "# ours\nfrom smolagents import (\n    GradioUI,  # ui\n)\nfrom toolpen import tool\n",
        ),
        (
            "if a: from smolagents import (tool,  # ours\n    Monitor)\n",
            "if a: from smolagents import (Monitor); from toolpen import tool  # ours\n",
        ),
        (
            "from smolagents import tool as t, Monitor  # noqa: F401\n",
            "from smolagents import Monitor  # noqa: F401\n"
            "from toolpen import tool as t  # noqa: F401\n",
        ),
        (
            "from smolagents import tools, models as m\ntools.Tool, m.Monitor\n",
            "from smolagents import models as m\nimport toolpen\ntoolpen.Tool, m.Monitor\n",
        ),
        (
            "import smolagents, os\nsmolagents.Tool\nimport toolpen\n",
            "import os\nimport toolpen\ntoolpen.Tool\nimport toolpen\n",
        ),
        (
            "import smolagents\nx: 'smolagents.Tool' = smolagents.tool\n",
            "import smolagents\nimport toolpen\nx: 'smolagents.Tool' = toolpen.tool\n",
        ),
        (
            "from smolagents import *\ntool, [tool for tool in ()]\n",
            "from toolpen import tool\ntool, [tool for tool in ()]\n",
        ),
        ("import smolagents as s\ndef name(s): return s.tool\n",) * 2,
        ("import smolagents\ntoolpen = smolagents.tool\n",) * 2,
        ("import smolagents as sa\nsa.tools.Tool\n", "import toolpen\ntoolpen.Tool\n"),
        (
            "import os, smolagents\nsmolagents.tool, smolagents.GradioUI\n",
            "import os, smolagents\nimport toolpen\ntoolpen.tool, smolagents.GradioUI\n",
        ),
        (
            "from smolagents import *\nCodeAgent, tool\n",
            "from toolpen import CodeAgent, tool\nCodeAgent, tool\n",
        ),
        (
            "from smolagents import *\ntool, GradioUI\n",
            "from smolagents import *\nfrom toolpen import tool\ntool, GradioUI\n",
        ),
        (
            "if a: from smolagents import tool, Monitor\n",
            "if a: from smolagents import Monitor; from toolpen import tool\n",
        ),
        (
            "\ufefffrom smolagents import tool\r\nx = 'smolagents'\r\n",
            "\ufefffrom toolpen import tool\r\nx = 'smolagents'\r\n",
        ),
        ("from .smolagents import tool\nimport smolagents_extra\n",) * 2,
    ],
)
def test_imports_are_rewritten_once_and_nothing_else_changes(tmp_path, migrate, before, after):
    for files in ({"a.py": before.encode()}, {}):
        migrate(files)
        assert (tmp_path / "a.py").read_bytes().decode() == after


def test_what_cannot_be_ported_is_listed_at_its_new_line(migrate):
    source = """
        from smolagents import CodeAgent, Tool, TransformersModel
        agent = CodeAgent([], TransformersModel(), grammar=3, executor_type="modal")
        agent.push_to_hub("a/b")
        class Read(Tool):
            name = "read"
            timeout = 5
            def forward(self, path: str):
                return open(path).read()
        """
    lines = migrate({"a.py": source})[1].out.splitlines()
    words = {
        1: "TransformersModel",
        3: "grammar",
        4: "push_to_hub",
        7: "timeout",
        9: "`files`",
    }
    for line, word in [*words.items(), (3, "modal")]:
        assert any(text.startswith(f"a.py:{line}: ") and word in text for text in lines)
    assert len(lines) == 6


def test_a_use_that_cannot_safely_be_rewritten_is_listed(migrate):
    source = (
        "import smolagents as s\nfrom unittest import mock\n"
        "mock.patch('smolagents.tool')\ns = s.tools.Tool\n"
    )
    first, second = migrate({"a.py": source})[1].out.splitlines()

    assert first.startswith("a.py:1: `Tool` is named in quotes, or through a name with other uses")
    assert second.startswith("a.py:3: this reaches `smolagents.tool` by a string")


def test_a_tool_whose_base_is_ported_in_another_file_gets_grants(tmp_path, migrate):
    tool = (
        "import os\nfrom base import Base\nclass A(Base):\n"
        "    name = 'a'\n    def forward(self): os.getpid()\n"
    )
    migrate({"base.py": "from smolagents import Tool\nclass Base(Tool): ...\n", "a.py": tool})
    assert 'imports = ["os"]' in (tmp_path / "a.py").read_text()


def test_diff_changes_nothing(tmp_path, migrate):
    code, output = migrate({"tools.py": TOOLS}, "--diff")
    assert (
        code == 0
        and "+from toolpen import Tool, tool\n" in output.out
        and '+    env = ["ENDING"]\n' in output.out
    )
    assert "toolpen" not in (tmp_path / "tools.py").read_text()


def test_a_broken_file_is_named_and_the_others_are_ported(tmp_path, migrate):
    code, output = migrate({"bad.py": "import smolagents\ndef (:\n", "tools.py": TOOLS})
    assert code == 1 and "bad.py was not ported: line 2" in output.err
    assert "toolpen" in (tmp_path / "tools.py").read_text()


def test_a_notebook_is_ported(tmp_path, migrate):
    cell = {
        "cell_type": "code",
        "metadata": {},
        "source": ["%pip install smolagents\n", "from smolagents import tool"],
    }
    migrate(
        {
            "a.ipynb": json.dumps(
                {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
            )
        }
    )
    source = "".join(json.loads((tmp_path / "a.ipynb").read_text())["cells"][0]["source"])
    assert source == "%pip install smolagents\nfrom toolpen import tool"


@pytest.mark.slow
def test_published_code_still_compiles_and_a_second_run_changes_nothing():
    if not (REPOSITORY / ".cache/corpus").is_dir():
        missing("the corpus is not here: run `python benchmarks/lint_corpus.py` to run this test")
    done = subprocess.run(
        [sys.executable, REPOSITORY / "benchmarks/migrate.py"], capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("ported 61 tools in 5 files")


def test_every_name_that_both_packages_have_is_ported():
    assert set(toolpen.__all__) & {*dir(smolagents), "HfApiModel"} == counterparts.PORTED


@pytest.mark.parametrize("name", counterparts.AGENT_ARGUMENTS)
def test_an_argument_that_is_listed_is_one_that_an_agent_refuses(name):
    with pytest.raises((toolpen.ToolpenError, TypeError), match=name):
        toolpen.CodeAgent([], ScriptedModel([]), **{name: 1})
