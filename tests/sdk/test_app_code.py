"""What `omit-app-code` keeps of a project, and how its scripts import each other."""

import json
import subprocess
import sys
import textwrap

import pytest

from tests.support.files import write_files
from toolpen_sdk.app_code import APP, LEFT_OUT, trim
from toolpen_sdk.packs.pack_config import read_pack

TOOL = "from smolagents import tool\n@tool\ndef job():\n    return {}\n"


def trimmed(folder, files, modules=("app.py",), settings=""):
    pyproject = f"[tool.toolpen.pack]\nomit-app-code = true\nmodules = {json.dumps(modules)}\n"
    write_files(folder, {"pyproject.toml": pyproject + settings, **files})
    return trim(read_pack(folder))


def shipped(folder, result, name="app.py"):
    return result.sources.get(folder / name, (folder / name).read_text())


# Each line that ends in `#-` must go, and every other must stay on its line.
@pytest.mark.parametrize(
    "source",
    [
        """
        import torch  #-
        from smolagents import tool
        from smolagents import CodeAgent, InferenceClientModel  #-
        @tool
        def job(question):
            agent = result = question
            return agent, result
        model = InferenceClientModel(  #-
            torch.device("cuda"))  #-
        agent = CodeAgent([job], model)  #-
        result = agent.run("Go.")  #-
        print(result)  #-
        """,
        """
        import os
        import gradio as gr  #-
        from dotenv import load_dotenv
        from smolagents import tool
        load_dotenv()
        KEY = os.environ["KEY"]
        if not KEY:
            raise SystemExit
        MODEL_KEY = os.environ["MODEL_KEY"]  #-
        if not MODEL_KEY:  #-
            raise SystemExit  #-
        HF_TOKEN = "abc"  #-
        @tool
        def job():
            return KEY
        print(job())  #-
        with gr.Blocks() as page:  #-
            gr.Button().click(job)  #-
        while True:  #-
            input()  #-
        """,
        """
        from mcp.server import MCPServer
        server = MCPServer("a")
        def job(): ...
        server.add_tool(job)
        def register(on):
            @on.tool()
            def more(): ...
        register(server)
        @server.resource("a://b")  #-
        def page(): ...  #-
        server.run()  #-
        if __name__ == "__main__":  #-
            server.run()  #-
        """,
        """
        from openai import OpenAI
        from smolagents import Tool
        import sqlite3
        client = OpenAI()
        client.timeout = 5
        rows = sqlite3.connect(":memory:")
        def prepare():
            return rows.execute("create table t(a)")
        is_ready = prepare()
        for number in range(3):
            rows.execute("insert into t values (?)", [number])
        class Ask(Tool):
            def forward(self) -> "Answer":
                return client, rows
        from answers import Answer
        ask = Ask(limit=3)
        ask.forward()  #-
        """,
        """
        from pydantic_ai import Agent
        import hvplot.pandas
        try:  #-
            import torch  #-
        except ImportError:  #-
            torch = None  #-
        HANDLERS = {}
        def handler(function):
            HANDLERS[function.__name__] = function
        @handler
        def first(): ...
        agent = Agent("openai:gpt-5")
        @agent.tool_plain
        def job(name):
            return HANDLERS[name]()
        def train():  #-
            return torch.zeros(1)  #-
        agent.run_sync("Go.")  #-
        """,
    ],
    ids=["agent", "ui", "server", "used-model", "registry"],
)
def test_the_app_goes_and_every_other_line_stays_in_its_place(tmp_path, source):
    lines = textwrap.dedent(source).lstrip().split("\n")
    result = trimmed(tmp_path, {"app.py": "\n".join(lines)})

    expected = ["" if line.endswith("#-") else line for line in lines]
    assert shipped(tmp_path, result).split("\n") == expected


def test_a_package_loads_only_what_its_tools_reach(tmp_path):
    files = {
        "kit/__init__.py": "from .ui import page\nfrom .text import clean, spell\n",
        "kit/ui.py": "import gradio\npage = gradio.Blocks()\n",
        "kit/text.py": "import nltk\ndef clean(): ...\ndef spell():\n    return nltk\n",
        "app.py": "import kit\n" + TOOL.format("kit.clean()"),
    }
    result = trimmed(tmp_path, files)

    assert [path.name for path in result.files] == ["app.py", "__init__.py", "text.py"]
    assert shipped(tmp_path, result, "kit/__init__.py") == "\nfrom .text import clean\n"
    assert "nltk" not in shipped(tmp_path, result, "kit/text.py")


def test_a_module_that_is_used_as_an_object_keeps_its_names(tmp_path):
    files = {
        "steps.py": "import nltk\ndef spell():\n    return nltk\n",
        "app.py": "import steps\n" + TOOL.format("getattr(steps, 'spell')"),
    }

    assert trimmed(tmp_path, files).sources == {}


def test_a_left_out_tool_goes_with_what_only_it_needs(tmp_path):
    source = (
        TOOL.format(1) + "import torch\n@tool\ndef bad():\n    return torch\nALL = [job, bad]\n"
    )
    result = trimmed(tmp_path, {"app.py": source}, settings="left-out = {bad = 'It is bad.'}")

    assert shipped(tmp_path, result).rstrip() == TOOL.format(1).rstrip()
    [omission] = [one for one in result.omissions[tmp_path / "app.py"] if one.reason == LEFT_OUT]
    assert (omission.line, omission.end_line, omission.text) == (6, 8, "def bad")


def test_the_list_of_omissions_shows_no_key(tmp_path):
    source = TOOL.format(1) + "from x import OpenAIModel\nmodel = OpenAIModel(key='hunter2')\n"
    omissions = trimmed(tmp_path, {"app.py": source}).omissions[tmp_path / "app.py"]

    assert [one.text for one in omissions if one.reason == APP] == ["model = OpenAIModel(...)"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_a_file_keeps_its_encoding_and_shared_lines_stay_valid(tmp_path, encoding):
    header = "# coding: latin-1\r\n" if encoding == "latin-1" else ""
    source = header + "é = 'é'; ui = GradioUI(\r\n  1); b = 2\r\ndef tool(f): return f\r\n"
    source += "@tool\r\ndef job(): return é * b\r\n"
    result = trimmed(tmp_path, {"app.py": source.encode(encoding)})

    namespace = {}
    exec(result.encoded()[tmp_path / "app.py"], namespace)
    assert namespace["job"]() == "éé"
    assert namespace["job"].__code__.co_firstlineno == source.count("\n") - 1


def test_scripts_in_two_folders_each_import_their_own_sibling(tmp_path):
    script = "import utils\nfrom parts.one import name\nimport parts.one\n"
    files = {"week-1/my-agent.py": script, "2.0 final/v1.2.py": script}
    for folder in ("week-1", "2.0 final"):
        files |= {f"{folder}/utils.py": "", f"{folder}/parts/one.py": f"name = {folder!r}"}
    settings = "import-paths = ['week-1', '2.0 final']"
    result = trimmed(tmp_path, files, sorted(files), settings)
    program = """
        import importlib
        from toolpen_sdk.packs.pack_config import read_pack
        from toolpen_sdk.packs.script_imports import use_import_paths
        config = read_pack(".")
        use_import_paths(config.import_paths)
        for script in ("week-1/my-agent.py", "2.0 final/v1.2.py"):
            module = importlib.import_module(config.module_name(config.root / script))
            same = importlib.import_module(module.__package__ + ".utils") is module.utils
            print(module.name, module.parts.one.name, same, sep="|")
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.stdout == "week-1|week-1|True\n2.0 final|2.0 final|True\n", done.stderr
    assert len(result.files) == len(files)
