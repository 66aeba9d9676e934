"""For tests of cells: a pack of tools that misbehave on request, and ways to see what runs."""

import os
import subprocess
import time
import tomllib
import uuid
from pathlib import Path
from unittest.mock import patch

from tests.support.command import REPOSITORY
from tests.support.packs import built_pack

SECRET = "s3cr3t/v4lue+of=the token"
SCHEMA_CASES = tomllib.loads((REPOSITORY / "tests/cases/schema.toml").read_text(encoding="utf-8"))[
    "case"
]


def _runner(name, options=""):
    return f'''
@tool({options})
def {name}(code: Annotated[str, "Python. Its `result` is returned."]) -> Any:
    """Run some Python in the cell."""
    names = {{"kept": KEPT}}
    exec(code, names)
    return names.get("result")
'''


def _async_runner(name, options=""):
    return f'''
@tool({options})
async def {name}(code: Annotated[str, "Python that defines `async def main()`."]) -> Any:
    """Await some Python in the cell."""
    names = {{"kept": KEPT}}
    exec(code, names)
    return await names["main"]()
'''


_TOOLS = '''
import sqlite3
from typing import Annotated, Any

from toolpen import Tool, tool

KEPT = {}

@tool
def echo(value: Annotated[Any, "Anything."]) -> Any:
    """Give a value back."""
    return value

@tool
def double(number: Annotated[int, "A number."]) -> int:
    """Double a number."""
    return number * 2 if number != 13 else "unlucky"

@tool(approval=True)
def erase(what: Annotated[str, "What to erase."]) -> str:
    """Erase something."""
    return f"erased {what}"

class Tally(Tool):
    name = "tally"
    description = "Count the calls, in a database that only one thread may use."

    def setup(self):
        self.database = sqlite3.connect(":memory:")
        self.database.execute("create table calls (one)")

    def forward(self) -> int:
        self.database.execute("insert into calls values (1)")
        return self.database.execute("select count(*) from calls").fetchone()[0]
'''
_RUNNERS = {
    "plain": "",
    "hasty": "timeout=0.5",
    "threadsafe": "parallel=True",
    "threadsafe_hasty": "parallel=True, timeout=0.5",
    "leisurely": "timeout=120",
    "keeper": 'secrets=["TOKEN"], env=["REGION"]',
    "reader": 'files={"/data": "ro"}',
    "writer": 'files={"/data": "rw"}',
    "archivist": 'files={"/archive": "ro"}',
    "neighbour": 'network=["localhost:9"]',
    "caller": 'network=["api.example"]',
    "roamer": 'network=["*.example"]',
}
UNGRANTED = ["echo", "double", "erase", "tally", "plain", "hasty", "threadsafe"]


def sample_pack():
    """Return the archive of the pack. Case N of schema.toml is its tool `case_N`."""
    files = {"tools.py": _TOOLS + "".join(_runner(*pair) for pair in _RUNNERS.items())}
    files["tools.py"] += _async_runner("awaiting") + _async_runner("awaiting_hasty", "timeout=0.5")
    for number, case in enumerate(SCHEMA_CASES):
        named = f"tool = functools.partial(toolpen.tool, name='case_{number}')"
        files[f"case_{number}.py"] = f"import functools, toolpen\n{named}\n{case['source']}"
    return built_pack(files, name="sample")


class Marker:
    """A name that a cell's process can take, by which this machine finds it and its children."""

    def __init__(self):
        self.name = uuid.uuid4().hex[:15]
        self.code = f"import ctypes; ctypes.CDLL(None).prctl(15, b'{self.name}', 0, 0, 0)\n"

    def processes(self):
        found = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            try:
                text = path.read_text(errors="replace")
            except OSError:
                continue
            if f"({self.name}) " in text and f"({self.name}) Z" not in text:
                found.append(int(path.parent.name))
        return found


def containers_of(pid):
    listing = [
        "docker",
        "ps",
        "--all",
        "--quiet",
        "--filter",
        f"label=toolpen.owner={os.uname().nodename}:{pid}",
    ]
    return subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def run_briefly(session, code, seconds=1):
    """Run a step that is meant to time out. The session's other steps keep their generous limit."""
    with patch.object(session, "_timeout", seconds):
        return session.run(code)
