"""A seeded mix of overlapping calls, time limits, disconnects and closes, over tools with state."""

import random
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.cells import Marker, eventually
from tests.support.packs import built_pack
from toolpen import ToolpenError, load_pack
from toolpen_runtime.broker.calls import Broker
from toolpen_runtime.broker.stops import Stop

_TOOLS = '''
import asyncio, ctypes, os, sqlite3, subprocess, sys, time
from typing import Annotated

from toolpen import Tool, tool

ctypes.CDLL(None).prctl(15, os.environ.get("MARKER", "").encode(), 0, 0, 0)
GRANTS = {"files": {"/data": "rw"}, "env": ["MARKER"]}
DATABASE = sqlite3.connect(":memory:")
DATABASE.execute("create table seen (caller)")
Token = Annotated[str, "The caller's name and the call's number."]
LATE = "import time; time.sleep(30); open('/data/late', 'a').write('x')"


def callers_seen(token):
    DATABASE.execute("insert into seen values (?)", [token.partition("-")[0]])
    return [caller for caller, in DATABASE.execute("select distinct caller from seen")]


class Save(Tool):
    name, description = "save", "Save a row, by way of a scratch file and a buffer."
    files, env = GRANTS["files"], GRANTS["env"]

    def setup(self):
        self.rows = open("/data/rows", "a")

    def forward(self, token: Token) -> list[str]:
        with open("scratch.txt", "w") as scratch:
            scratch.write(token)
        time.sleep(0.001)
        with open("scratch.txt") as scratch:
            row = scratch.read()
        self.rows.write(row + "\\n")
        return [row, *callers_seen(token)]


@tool(**GRANTS)
async def fetch(token: Token) -> list[str]:
    """Wait a little."""
    await asyncio.sleep(0.002)
    return [token, *callers_seen(token)]


@tool(parallel=True, **GRANTS)
def echo(token: Token) -> list[str]:
    """Wait a little."""
    time.sleep(0.002)
    return [token]


@tool(**GRANTS)
def fail(token: Token) -> None:
    """Fail."""
    print(token)
    raise ValueError(token)


@tool(timeout=0.05, **GRANTS)
def stall(token: Token) -> None:
    """Overrun."""
    print(token)
    exec(LATE)


@tool(timeout=0.05, **GRANTS)
async def stall_async(token: Token) -> None:
    """Overrun."""
    await asyncio.sleep(30)
    open("/data/late", "a").write("x")


@tool(timeout=0.05, parallel=True, **GRANTS)
def stall_in_child(token: Token) -> None:
    """Overrun."""
    subprocess.run([sys.executable, "-S", "-c", LATE])


@tool(timeout=0.05, **GRANTS)
def stall_in_c(token: Token) -> None:
    """Overrun where only a kill helps."""
    sum(range(10**18))


@tool(**GRANTS)
def crash(token: Token) -> None:
    """End the process."""
    print(token)
    os._exit(3)
'''

# The rare ones replace a cell, which takes as long as some hundred calls.
_COMMON = {"save": 40, "fetch": 20, "echo": 20, "fail": 5, "stall_async": 2}
_RARE = ("stall", "stall_in_child", "stall_in_c", "crash", "close")
_ALLOWED = re.compile(r"ValueError|timed out|cancelled|process of the tool .* ended|closed")


class _Caller:
    def __init__(self, name, pack):
        self.name, self.pack = name, pack.clone()
        self.broker = Broker(self.pack.tools)
        self._lock = threading.Lock()

    def reconnect(self):
        with self._lock:
            old, self.pack = self.pack, self.pack.clone()
            self.broker = Broker(self.pack.tools)
        old.close()


def _plan(seed, calls, callers, rare_rounds):
    """Return each call's caller and tool, and how and when its client leaves, if it does."""
    chance = random.Random(seed)
    rare = list(_RARE) * rare_rounds
    names = chance.choices(list(_COMMON), list(_COMMON.values()), k=calls - len(rare)) + rare
    chance.shuffle(names)
    endings = chance.choices([None, "disconnect", "cancel"], [92, 5, 3], k=calls)
    return [
        (number, chance.choice(callers), name, ending, chance.uniform(0, 0.01))
        for number, (name, ending) in enumerate(zip(names, endings, strict=True))
    ]


def stress(executor, folder, *, calls, callers=3, threads=12, rare_rounds=1, seed=1):
    """Return the faults that were seen, and a count of how the calls ended."""
    folder.chmod(0o777)
    marker, faults, saved, outcomes = Marker(), [], [], []

    def make(call):
        number, caller, name, ending, delay = call
        if name == "close":
            caller.reconnect()
            outcomes.append("closes")
            return
        token, stop = f"{caller.name}-{number}", Stop(gentle=ending == "disconnect")
        if ending and name not in _RARE:
            threading.Timer(delay, stop.fire, ["was cancelled"]).start()
        try:
            result = caller.broker.call(name, {"token": token}, stop)
        except ToolpenError as error:
            kind = _ALLOWED.search(str(error))
            outcomes.append(kind and re.sub(".* ended", "process ended", kind[0]))
            if not kind or set(re.findall(r"caller\d+-\d+", str(error))) - {token}:
                faults.append(f"{token} to {name} failed with: {error}")
            return
        outcomes.append("results")
        if result not in ([token], [token, caller.name]):
            faults.append(f"{token} to {name} gave {result}")
        if name == "save":
            saved.append(token)

    image = built_pack({"tools.py": _TOOLS}, name="stress")
    grants = {"mounts": {"/data": folder}, "env": {"MARKER": marker.name}}
    with load_pack(image, executor_type=executor, **grants) as pack:
        everyone = [_Caller(f"caller{number}", pack) for number in range(callers)]
        try:
            pack["echo"]("probe")
            assert marker.processes(), "the cells cannot be seen, so none could be found left"
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(make, _plan(seed, calls, everyone, rare_rounds)))
        finally:
            for caller in everyone:
                caller.pack.close()

    rows = Counter((folder / "rows").read_text().split())
    faults += [f"{token} is on disk {rows[token]} times" for token in saved if rows[token] != 1]
    if (folder / "late").exists():
        faults.append("a call went on after its time limit")
    if not eventually(lambda: not marker.processes(), 5):
        faults.append("a process is left")
    return faults, Counter(outcomes)
