import gzip
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.cells import eventually
from tests.support.needs import need_executor
from tests.support.packs import built_pack
from toolpen import ToolError, load_pack

pytestmark = pytest.mark.slow

SOURCE = """
import asyncio, atexit, gzip, pathlib, time
from typing import Annotated

from toolpen import Tool

async def write_at_the_end():
    try:
        await asyncio.Event().wait()
    finally:
        await asyncio.to_thread(pathlib.Path("/data/task").touch)

class Ledger(Tool):
    name = "ledger"
    description = "Keep rows in buffers."
    files = {"/data": "rw"}

    async def setup(self):
        self.writer = asyncio.create_task(write_at_the_end())
        self.rows = pathlib.Path("/data/rows").open("a")
        self.packed = gzip.open("/data/rows.gz", "wt")
        atexit.register(pathlib.Path("/data/atexit").touch)

    def forward(self, row: Annotated[str, "A row."], then: Annotated[str, "Python."] = "") -> str:
        self.rows.write(row)
        self.packed.write(row)
        exec(then)
        return "saved"

    async def close(self):
        with open("/data/closed", "a") as closed:
            closed.write("once")
        if hasattr(self, "broken"):
            raise ValueError("cannot commit")
"""


@pytest.fixture
def image(tmp_path):
    need_executor("sandbox")
    tmp_path.chmod(0o777)
    return built_pack({"tools.py": SOURCE}, name="ledgers")


@pytest.fixture
def ledgers(image, tmp_path):
    with load_pack(image, executor_type="sandbox", mounts={"/data": tmp_path}) as loaded:
        yield loaded


def assert_ended_as_a_program(folder, rows):
    assert (folder / "rows").read_text() == rows
    assert gzip.decompress((folder / "rows.gz").read_bytes()).decode() == rows
    assert (folder / "closed").read_text() == "once"
    assert (folder / "atexit").exists() and (folder / "task").exists()


def test_closing_finishes_the_running_call_and_ends_the_cell_as_a_program(ledgers, tmp_path):
    ledgers["ledger"]("a")
    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(ledgers["ledger"], "b", "open('/data/in', 'w'); time.sleep(0.3)")
        assert eventually((tmp_path / "in").exists)
        ledgers.close()
        assert running.result() == "saved"
    assert_ended_as_a_program(tmp_path, "ab")


def test_a_pack_that_is_never_closed_is_closed_at_exit(image, tmp_path):
    script = """
import sys, toolpen
pack = toolpen.load_pack(sys.argv[1], None, "sandbox", mounts={"/data": sys.argv[2]})
pack["ledger"]("a")
"""
    subprocess.run([sys.executable, "-c", script, image, tmp_path], check=True)
    assert_ended_as_a_program(tmp_path, "a")


def test_a_saved_row_outlives_a_later_crash(ledgers, tmp_path):
    ledgers["ledger"]("a")
    with pytest.raises(ToolError, match="exited with code 3"):
        ledgers["ledger"]("b", "import os; os._exit(3)")
    assert (tmp_path / "rows").read_text() == "a"


def test_what_a_timed_out_call_half_did_is_not_carried_into_the_next(image, tmp_path):
    connect = "import sqlite3; self.db = getattr(self, 'db', 0) or sqlite3.connect('/data/db')\n"
    with load_pack(image, None, "sandbox", mounts={"/data": tmp_path}, timeout=1) as pack:
        pack["ledger"]("a", f"{connect}self.db.execute('create table debits (one)')")
        with pytest.raises(ToolError, match=r"timed out.*is restarted"):
            pack["ledger"]("b", "self.db.execute('insert into debits values (1)'); time.sleep(60)")
        pack["ledger"]("c", f"{connect}self.db.commit()")
    assert (tmp_path / "rows").read_text() == "abc"
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        assert database.execute("select * from debits").fetchall() == []


def test_a_close_that_fails_is_told(ledgers):
    ledgers["ledger"]("a", "self.broken = True")
    with pytest.warns(UserWarning, match=r"`ledgers` did not close properly.*cannot commit"):
        ledgers.close()


def test_a_close_that_hangs_meets_a_deadline(ledgers, monkeypatch):
    monkeypatch.setattr("toolpen_runtime.packs.tool_cell.CLOSE_SECONDS", 0.3)
    ledgers["ledger"]("a", "atexit.register(time.sleep, 60)")
    with pytest.warns(UserWarning, match=r"still running after 0.3 s"):
        ledgers.close()
