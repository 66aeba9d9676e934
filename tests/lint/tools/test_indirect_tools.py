"""Tools that are lambdas, are reached by reflection, or have no framework at all."""

import textwrap

import pytest

from tests.lint.linting import lint_files

SEA = """
    def tide(harbour: str) -> str:
        \"""Run `harbour`.\"""
        return eval(harbour)
    def _unlisted(harbour: str) -> str:
        return eval(harbour)
    """
SERVER = "import inspect\nfrom fastmcp import FastMCP\nserver = FastMCP('sea')\n"
FOUND = (["tide"], ["tainted-eval"])


def summary(root, app, **modules):
    files = {f"{name}.py": text for name, text in modules.items()}
    report = lint_files(root, {"pyproject.toml": "", "app.py": app, **files})
    rules = [each.rule for each in report.findings if each.code.startswith(("TP0", "TP4"))]
    return [tool.name for tool in report.tools], rules


FACTORIES = {
    "keywords": "def writing(**options):\n    return server.tool(tags={'write'}, **options)",
    "a parameter": "def writing(name=None):\n    return server.tool(name)",
    "a variable": "def writing(name):\n    decorate = server.tool(name=name)\n    return decorate",
    "a choice": "def writing(**given):\n    return server.tool(**given) if ON else lambda f: f",
}


@pytest.mark.parametrize("factory", FACTORIES.values(), ids=FACTORIES)
def test_a_function_that_returns_the_servers_decorator_passes_the_name_by(tmp_path, factory):
    sea = "from app import writing\n@writing(name='tide')\ndef run(harbour):\n    eval(harbour)"

    assert summary(tmp_path, SERVER + factory, sea=sea) == FOUND


REGISTRATIONS = {
    "a factory with no options": """
        def writing():
            return server.tool()
        writing()(sea.tide)
        """,
    "a mixin": """
        from fastmcp.contrib.mcp_mixin import MCPMixin, mcp_tool
        class Sea(MCPMixin):
            @mcp_tool("tide")
            def run(self, harbour):
                return eval(harbour)
        """,
    "a subclass of Tool": """
        from fastmcp.tools import Tool
        class Tide(Tool):
            name: str = "tide"
            async def run(self, arguments):
                return eval(arguments["harbour"])
        server.add_tool(Tide(parameters={}))
        """,
    "a decorator that returns an object": """
        class Entry:
            run: object
        def define(description):
            def decorate(function):
                return Entry(run=function)
            return decorate
        @define("Tides.")
        def tide(harbour):
            return eval(harbour)
        @define("Moons.")
        def unlisted(harbour):
            return eval(harbour)
        for entry in [tide]:
            server.add_tool(entry.run)
        """,
    "a module's members": """
        for name, run in inspect.getmembers(sea, inspect.isfunction):
            if not name.startswith("_"):
                server.tool()(run)
        """,
    "marked methods": """
        def expose(method):
            method.is_exposed = True
            return method
        class Sea:
            @expose
            def tide(self, harbour):
                return eval(harbour)
            def unlisted(self, harbour):
                return eval(harbour)
        for _, method in inspect.getmembers(Sea(), inspect.ismethod):
            if getattr(method, "is_exposed", False):
                server.add_tool(method)
        """,
    "methods with a prefix": """
        class Sea:
            def tool_tide(self, harbour):
                return eval(harbour)
            def register(self):
                for name in dir(self):
                    if name.startswith("tool_"):
                        server.tool(name="tide")(getattr(self, name))
        """,
    "subclasses": """
        class Action:
            def tide(self): ...
        class Tide(Action):
            def tide(self, harbour):
                return eval(harbour)
        for action in Action.__subclasses__():
            server.add_tool(action().tide)
        """,
    "a lambda": "server.tool(lambda harbour: sea.tide(harbour), name='tide')",
    "a lambda in a loop": "[server.tool(lambda text, f=run: f(text)) for run in [sea.tide]]",
    "a lambda in a method": """
        class Sea:
            def run(self, harbour):
                return eval(harbour)
            def register(self):
                server.tool(lambda harbour: self.run(harbour), name="tide")
        """,
}


@pytest.mark.parametrize("registration", REGISTRATIONS.values(), ids=REGISTRATIONS)
def test_a_servers_tool_is_found_through(tmp_path, registration):
    app = f"import sea\n{SERVER}{textwrap.dedent(registration)}"

    assert summary(tmp_path, app, sea=SEA) == FOUND


@pytest.mark.parametrize(
    ("function", "rules"),
    [
        ("lambda harbour: eval(harbour)", ["tainted-eval"]),
        ("lambda harbour: tide(harbour.strip())", ["tainted-eval"]),
        ("lambda days: tide(str(int(days)))", []),
        ("lambda query: search.run(query)", []),
        ("lambda _, run=tide: run('1 + 1')", []),
        ("lambda query, code=code: eval(code)", []),
    ],
)
def test_a_lambda_gets_only_the_security_rules(tmp_path, function, rules):
    app = f"from langchain.agents import Tool\nfrom sea import tide\nTool('tide', {function}, '')"
    report = lint_files(tmp_path, {"pyproject.toml": "", "app.py": app, "sea.py": SEA})

    assert [tool.name for tool in report.tools] == ["tide"]
    assert [finding.rule for finding in report.findings] == rules


SCHEMA = "{'type': 'object', 'properties': {'harbour': {'type': 'string'}}}"
OPENAI = f"[{{'type': 'function', 'function': {{'name': 'tide', 'parameters': {SCHEMA}}}}}]"
ANTHROPIC = f"[{{'name': 'tide', 'input_schema': {SCHEMA}}}]"
ASK = "def ask(client):\n    return client.create(tools=%s).tool_calls\n"
OFFERS = {
    "a function's name": "from sea import tide\n" + ASK % OPENAI,
    "a table": "import sea\nRUN = {'tide': sea._unlisted}\n" + ASK % ANTHROPIC,
    "a table of lambdas": "RUN = {'tide': lambda given: eval(given['harbour'])}\n" + ASK % OPENAI,
    "a method": f"""
        class Sailor:
            def tide(self, code, harbour):
                return eval(harbour), exec(code)
            def ask(self):
                return self.client.create(tools={OPENAI}, tool_choice="auto").tool_calls
        """,
    "JSON-RPC": f"""
        from sea import tide
        def answer(method):
            if method != "tools/call":
                return {{"tools": [{{"name": "tide", "inputSchema": {SCHEMA}}}]}}
        """,
    "Ollama": "import ollama, sea\nollama.Client().chat('llama', tools=[sea.tide])",
}


@pytest.mark.parametrize("app", OFFERS.values(), ids=OFFERS)
def test_a_tool_with_no_framework_is_found_by(tmp_path, app):
    assert summary(tmp_path, app, sea=SEA) == FOUND


@pytest.mark.parametrize("harbour", ["{'type': 'integer'}", "{'enum': ['near', 'far']}"])
def test_a_hand_written_schema_limits_its_arguments(tmp_path, harbour):
    offer = OPENAI.replace("{'type': 'string'}", harbour)
    report = lint_files(tmp_path, {"app.py": "from sea import tide\n" + ASK % offer, "sea.py": SEA})

    assert ([tool.name for tool in report.tools], report.findings) == (["tide"], ())


def test_a_schema_in_a_project_that_runs_no_call_is_only_data(tmp_path):
    files = {"app.py": f"from sea import tide\nROW = {{'tools': {OPENAI}}}", "sea.py": SEA}

    assert lint_files(tmp_path, files).tools == ()


def test_strands_is_given_a_spec_and_a_function(tmp_path):
    app = f"""
        from strands.tools import PythonAgentTool
        from sea import run
        SPEC = {{"name": "tide", "inputSchema": {{"json": {SCHEMA}}}}}
        PythonAgentTool("tide", SPEC, tool_func=run)
        """
    sea = "def run(use, **state):\n    return eval(use['input']['harbour']), exec(state['code'])"

    assert summary(tmp_path, app, sea=sea) == FOUND


@pytest.mark.parametrize(
    ("unseen", "quiet"),
    [
        (ASK % OPENAI, ASK % f"{OPENAI}, tool_choice={{'function': {{'name': 'tide'}}}}"),
        (ASK % ANTHROPIC, ASK % f"{ANTHROPIC}, tool_choice={{'type': 'any'}}"),
        (ASK % OPENAI, ASK % "[{'name': t.name, 'input_schema': t.schema} for t in client.tools]"),
        (ASK % OPENAI, "import ollama\ndef ask(**given):\n    ollama.chat(tools=given.get('a'))"),
        (f"{SERVER}for run in load():\n    server.add_tool(lambda text: run(text))", ""),
        (f"from ships import Ship\ndef tide(ship: Ship): ...\n{ASK % OPENAI}", ""),
        ("import fastmcp\nfastmcp.FastMCP.from_openapi(spec)", "OwnMCP.from_openapi(spec)"),
        ("from fastmcp import FastMCP\nFastMCP.from_fastapi(app)", "OwnMCP.from_fastapi(app)"),
    ],
)
def test_unseen_tools_are_reported_only_where_they_are_the_projects(tmp_path, unseen, quiet):
    assert summary(tmp_path, unseen) == ([], ["tools-not-found"])
    assert summary(tmp_path, quiet) == ([], [])


def test_an_adapter_is_not_blamed_for_its_callers_schemas(tmp_path):
    files = {
        "pyproject.toml": "",
        "adapter.py": "def ask(client, tools):\n    return client.create(tools=tools).tool_calls",
        "app.py": f"from adapter import ask\nask(client, tools={OPENAI})",
    }

    assert [each.path for each in lint_files(tmp_path, files).findings] == ["app.py"]
