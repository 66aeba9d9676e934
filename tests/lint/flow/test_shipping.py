"""`not-self-contained`, held to what the installed smolagents does when it ships each tool."""

import importlib.util
import sys
import textwrap

import pytest
from smolagents import Tool
from smolagents.tools import get_tools_definition_code

from tests.lint.flow.programs import cases
from tests.lint.linting import fix_files, lint_files, rules_found

HEADER = """\
import json, os.path, re
from datetime import datetime
from decimal import Decimal as Number
from typing import Any, List, Optional
from smolagents import Tool, tool
LIMIT = 3
def helper(text): return text
"""
FUNCTION = (
    '@tool\ndef {head}:\n    """Act.\n\n    Args:\n        x: Text.\n    """\n'
    "{body}\nshipped = {name}\n"
)
CLASS = """\
class Base(Tool):
    def shout(self, text): return text.upper()
class Act({base}):
    name = "act"
    description = "Act."
    inputs = {{"x": {{"type": "string", "description": "Text."}}}}
    output_type = "string"
{body}
shipped = Act()
"""
DESTINATIONS = {
    "remote": "from smolagents import CodeAgent\nfrom tools import shipped\n"
    'CodeAgent([shipped], None, executor_type="e2b")\n',
    "hub": 'from tools import shipped\nshipped.push_to_hub("a/b")\n',
}
TOOLS = cases(r"""
== act(x: str) -> str
return x.upper()
== act(x: str) -> str # an import outside
return json.dumps(x)
== act(x: str) -> str # an alias outside
return str(Number(1))
== act(x: str) -> str # a dotted import outside
return os.path.basename(x)
== act(x: str) -> str # a module that the executor loads
return re.escape(x)
== act(x: str) -> str # a class named like such a module
return str(datetime.min)
== act(x: str) -> str # an import inside
import json
return json.dumps(x)
== act(x: str) -> str # a dotted import inside
import urllib.parse
return urllib.parse.quote(x)
== act(x: str) -> str # a constant
return x[:LIMIT]
== act(x: str) -> str # a helper
return helper(x)
== act(x: str) -> str # a nested function
def inner():
    return "a"
return inner()
== act(x: str) -> str # a generator
return "".join(c for c in x)
== act(x: str) -> str # a comprehension
return "".join([c for c in x])
== act(x: str) -> str # a lambda
key = lambda c: c
return min(x, key=key)
== act(x: str) -> str # a walrus
return y if (y := x) else ""
== act(x: Optional[str] = None) -> str
return x
== act(x: str | None = None) -> Any
return x
== act(x: str) -> List[str]
return [x]
== act(x: str) -> list[str]
return [x]
== split(x: str) -> str
return x.split()[0]
== Tool
def forward(self, x):
    return self.twice(x)
def twice(self, text):
    return text * 2
== Tool # a list among the attributes
words = ["a"]
def forward(self, x):
    return x
== Tool # an import outside
def forward(self, x):
    return json.dumps(x)
== Tool # a default that is no literal
def __init__(self, limit=LIMIT):
    super().__init__()
def forward(self, x):
    return x
== Tool # setup
def setup(self):
    self.end = "!"
def forward(self, x):
    return x + self.end
== Base
def forward(self, x):
    return self.shout(x)
== Base # nothing inherited is used
def forward(self, x):
    return x
""")


def source_of(name):
    head, body = name.partition(" #")[0], textwrap.indent(TOOLS[name], "    ")
    if "(" in head:
        return HEADER + FUNCTION.format(head=head, body=body, name=head.partition("(")[0])
    return HEADER + CLASS.format(base=head, body=body)


def survives(path, destination, monkeypatch):
    spec = importlib.util.spec_from_file_location("shipped_tools", path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, spec.name, module)
    exec(compile(path.read_text(), path, "exec"), vars(module))
    tool, expected = module.shipped, module.shipped("a b")
    try:
        code = tool.to_dict()["code"]  # A remote executor calls this too, for the requirements.
        if destination == "hub":
            return Tool.from_code(code)("a b") == expected
        exec(get_tools_definition_code({tool.name: tool}), far_end := {})
        return far_end[tool.name]("a b") == expected
    except (ValueError, NameError, AttributeError):
        return False


@pytest.mark.parametrize("destination", DESTINATIONS)
@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_is_reported_exactly_when_smolagents_fails_to_ship_it(
    tmp_path, monkeypatch, name, destination
):
    if "(x: Optional[" in name and destination == "remote" and sys.version_info >= (3, 14):
        pytest.skip("this Python writes Optional[str] as str | None, which needs no import")
    report = lint_files(
        tmp_path, {"tools.py": source_of(name), "ship.py": DESTINATIONS[destination]}, ["tools.py"]
    )
    is_reported = "not-self-contained" in rules_found(report)
    assert is_reported != survives(tmp_path / "tools.py", destination, monkeypatch)


@pytest.mark.parametrize(
    "name", [name for name in TOOLS if "import" in name or "alias" in name or "module" in name]
)
def test_moving_the_imports_makes_the_tool_ship(tmp_path, monkeypatch, name):
    files = {
        "tools.py": source_of(name),
        **{f"{key}.py": text for key, text in DESTINATIONS.items()},
    }
    fix_files(tmp_path, files, select=["not-self-contained"])
    assert all(
        survives(tmp_path / "tools.py", destination, monkeypatch) for destination in DESTINATIONS
    )


def test_an_import_that_other_code_uses_stays_at_the_top(tmp_path):
    source = source_of("act(x: str) -> str # an import outside") + "print(json.dumps(1))\n"
    fixed = fix_files(
        tmp_path, {"tools.py": source, "ship.py": DESTINATIONS["remote"]}, select=["TP308"]
    )
    assert fixed["tools.py"] == source.replace(
        "    return json", "    import json\n\n    return json"
    )


def test_the_rule_is_off_in_a_project_that_ships_nothing(tmp_path):
    other = (
        "import smolagents\nmodel.push_to_hub('a/b')\n"
        "smolagents.CodeAgent([], None, executor_type='local')\n"
    )
    report = lint_files(
        tmp_path, {"tools.py": source_of("act(x: str) -> str # a helper"), "train.py": other}
    )
    assert "not-self-contained" not in rules_found(report)
