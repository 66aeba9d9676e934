import importlib.metadata
import sys

import pytest

from tests.support.files import write_files
from toolpen import PackError
from toolpen_sdk import discovery
from toolpen_sdk.manifest import Manifest, ToolEntry
from toolpen_sdk.packs import targets
from toolpen_sdk.packs.pack_config import read_pack

PYPROJECT = '[project]\nname = "my-shop"\nversion = "1.4"\n[tool.toolpen.pack]\n'
TOOLS = '''
from toolpen import Tool, tool

@tool
def plain() -> int:
    """Give one."""
    return 1

class Base(Tool):
    description = "Give a number."
    def __init__(self, number):
        self.number = number
    def forward(self) -> int:
        return self.number

class Configured(Base):
    name = "configured"

class Made(Base):
    name = "made"

made = Made(3)

class Service:
    @tool
    def method(self) -> int:
        """Give four."""
        return 4
'''
SEARCH = '''
from toolpen import tool

@tool
def search() -> str:
    """Search."""
    return __name__
'''
LIVE = '''
import sqlite3
from toolpen import Tool, tool

class Query(Tool):
    name = description = "query"
    def __init__(self, connection):
        self.connection = connection
    def forward(self) -> int:
        return self.connection.execute("select 7").fetchone()[0]

def arguments():
    return {"connection": sqlite3.connect(":memory:")}

def instance():
    return Query(**arguments())

def several():
    @tool
    def inner() -> int:
        """Give eight."""
        return 8
    return [inner, instance()]
'''


@pytest.fixture
def pack(tmp_path, monkeypatch):
    """Return a function that writes a pack, whose modules are forgotten after the test."""
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "meta_path", sys.meta_path[:])
    monkeypatch.chdir(tmp_path)
    before = set(sys.modules)
    yield lambda files, settings="": read_pack(
        write_files(tmp_path, {"pyproject.toml": PYPROJECT + settings, **files})
    )
    targets.run_factory.cache_clear()
    for name in sys.modules.keys() - before:
        module = vars(sys.modules[name])
        if str(tmp_path) in f"{module.get('__file__')}{module.get('__path__')}":
            del sys.modules[name]


def results(config):
    """Call each tool as a cell would get it: from its stored entry."""
    entries = [ToolEntry.from_json(entry.to_json()) for entry, _ in discovery.find_tools(config)]
    return {entry.spec.name: discovery.load_tool(entry).invoke({}) for entry in entries}


def test_every_kind_of_tool_is_found_once(pack):
    settings = "arguments.configured.number = 2\n[tool.toolpen.tools.plain]\nenv = ['A']\n"
    files = {"my_shop/__init__.py": "from my_shop.tools import *", "my_shop/tools.py": TOOLS}
    entries = tuple(entry for entry, _ in discovery.find_tools(pack(files, settings)))
    assert [(entry.target, entry.arguments, entry.spec.grants.env) for entry in entries] == [
        ("my_shop.tools:Configured", {"number": 2}, ()),
        ("my_shop.tools:made", {}, ()),
        ("my_shop.tools:Service.method", {}, ()),
        ("my_shop.tools:plain", {}, ("A",)),
    ]
    assert Manifest("p", "1", tools=entries).format == 1


@pytest.mark.parametrize(
    ("settings", "source", "expected"),
    [
        ("", TOOLS, r"\[tool.toolpen.pack.arguments.configured\](.|\n)*left-out"),
        ("only = ['plian']", TOOLS, "names `plian`"),
        ("[tool.toolpen.tools.serch]\napproval = true", SEARCH, "Did you mean `search`"),
        ("", "\n\nx = 1\nimport nowhere", "tools.py:2"),
    ],
    ids=range(4),
)
def test_a_pack_that_cannot_be_loaded_says_why(pack, settings, source, expected):
    with pytest.raises(PackError, match=expected):
        discovery.find_tools(pack({"tools.py": source}, settings))


def test_one_tool_blocks_no_other_and_each_failure_has_its_reason(pack):
    files = {
        "broken.py": "import nowhere",
        "done.py": SEARCH.replace("search", "final_answer"),
        "tools.py": TOOLS,
    }
    found = discovery.survey(pack(files))
    assert [entry.spec.name for entry, _ in found.tools] == ["made", "method", "plain"]
    reasons = {(one.file, one.name): one.reason for one in found.failures}
    assert len(reasons) == 3
    assert "nowhere" in reasons["broken.py", None]
    assert "every agent has" in reasons["done.py", "final_answer"]
    assert "'number'" in reasons["tools.py", "configured"]


def test_a_tool_that_its_adapter_cannot_read_blocks_no_other(pack):
    odd = 'odd = type("Tool", (), {"__module__": "pydantic_ai.tools", "name": "odd"})()'
    found = discovery.survey(pack({"tools.py": f"{SEARCH}\n{odd}"}))
    assert [entry.spec.name for entry, _ in found.tools] == ["search"]
    assert [(one.name, "cannot be read" in one.reason) for one in found.failures] == [("odd", True)]


def test_a_class_that_is_left_out_is_never_made(pack):
    assert results(pack({"tools.py": LIVE + SEARCH}, "left-out.query = 'live'")).keys() == {
        "search"
    }


def test_namesakes_in_loose_scripts_get_their_own_names_and_grants(pack):
    files = {"week-1/my-tools.py": SEARCH, "week-2/my-tools.py": SEARCH}
    modules = f"modules = {list(files)}\n"
    with pytest.raises(PackError, match="both named `search`"):
        discovery.find_tools(pack(files, modules))
    table = '[tool.toolpen.tools."week-2/my-tools.py:search"]\nname = "later"\nenv = ["A"]'
    config = pack(files, modules + table)
    entries = tuple(entry for entry, _ in discovery.find_tools(config))
    assert [entry.spec.grants.env for entry in entries] == [("A",), ()]
    assert Manifest("p", "1", tools=entries).format == 2
    assert results(config) == {"later": "week-2.my-tools", "search": "week-1.my-tools"}


@pytest.mark.parametrize("factory", ["arguments", "instance", "several"])
def test_a_factory_supplies_live_objects(pack, factory):
    settings = f"[tool.toolpen.tools.query]\nfactory = 'tools:{factory}'"
    assert results(pack({"tools.py": LIVE}, settings)) == {"query": 7}


def test_a_factory_supplies_a_tool_that_is_defined_in_a_function(pack):
    settings = "left-out.query = 'live'\n[tool.toolpen.tools.inner]\nfactory = 'tools:several'"
    assert results(pack({"tools.py": LIVE}, settings)) == {"inner": 8}


def test_an_instance_in_a_list_is_taken_as_it_was_made(pack):
    source = LIVE + "TOOLS = [instance(), print]"
    assert results(pack({"tools.py": source})) == {"query": 7}


def test_a_pack_that_is_not_installed_reads_its_own_version(pack):
    source = "from importlib.metadata import version\nVERSION = version('my_shop')\n"
    source += SEARCH.replace("__name__", "VERSION")
    assert results(pack({"tools.py": source})) == {"search": "1.4"}
    assert importlib.metadata.version("My-Shop") == "1.4"
