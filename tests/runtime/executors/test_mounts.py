import pytest

from tests.support.needs import need_executor
from tests.support.packs import pack_folder
from toolpen import ToolError, load_pack

FILL = '''
import time

from toolpen import tool


@tool(files={"/data": "rw"})
def fill(name: str, mebibytes: int, seconds: float) -> str:
    """Write a file, and linger.

    Args:
        name: The file's name.
        mebibytes: Its size.
        seconds: How long to linger.
    """
    with open(f"/data/{name}", "wb") as file:
        file.write(bytes(mebibytes << 20))
    time.sleep(seconds)
    return name
'''


@pytest.mark.slow
def test_only_what_a_tool_adds_to_a_mount_counts_against_the_cap(tmp_path):
    need_executor("sandbox")
    tmp_path.chmod(0o777)
    (tmp_path / "earlier").write_bytes(bytes(16 << 20))
    options = {"executor_type": "sandbox", "mounts": {"/data": tmp_path}, "disk": "4m"}
    with load_pack(pack_folder({"tools.py": FILL}), **options) as pack:
        assert pack["fill"]("small", 3, 0.5) == "small"
        with pytest.raises(ToolError, match="mounts grew by more than 4 MiB"):
            pack["fill"]("too much", 3, 20)
        assert pack["fill"]("next", 0, 0) == "next"
