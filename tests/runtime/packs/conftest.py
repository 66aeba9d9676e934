import pytest

from tests.support.cells import sample_pack
from tests.support.needs import need_executor
from toolpen import load_pack

RUNNERS = ["plain", "hasty", "threadsafe", "threadsafe_hasty", "awaiting", "awaiting_hasty"]


@pytest.fixture(scope="package")
def shared_pack():
    """One sandboxed cell for the tests that need none of their own."""
    need_executor("sandbox")
    with load_pack(sample_pack(), [*RUNNERS, "tally"], "sandbox", scratch="16m") as loaded:
        yield loaded


@pytest.fixture
def pack(shared_pack, monkeypatch):
    monkeypatch.setattr("toolpen_runtime.packs.tool_cell.HALT_SECONDS", 20)  # For a busy machine.
    for name in RUNNERS:
        shared_pack[name]("async def main(): pass\nkept.clear()")
    return shared_pack
