import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cells import SCHEMA_CASES, SECRET, Marker, eventually
from tests.support.websites import website
from toolpen import ExecutorError, GrantError, ToolArgumentError, ToolError, ToolResultError

WAIT_FOR_A_SECOND_CALL = """
import threading
kept.setdefault("meeting", threading.Barrier(2)).wait(30)
result = "met"
"""


def test_the_schema_cases_hold_through_a_cell(executor):
    with executor.load([f"case_{number}" for number in range(len(SCHEMA_CASES))]) as pack:
        for case, tool in zip(SCHEMA_CASES, pack.tools, strict=True):
            for text in case.get("shows", ()):
                assert text in tool.description + json.dumps(tool.input_schema)
            for call in case.get("calls", ()):
                assert tool.invoke(json.loads(call["arguments"])) == call["returns"]
            for arguments in case.get("refuses", ()):
                with pytest.raises(ToolArgumentError):
                    tool.invoke(json.loads(arguments))


def test_a_tools_failures_come_back_as_errors(pack):
    with pytest.raises(
        ToolError, match=r"`plain` failed: KeyError: 'gone' \(sample/tools.py:\d+\)"
    ):
        pack["plain"]("raise KeyError('gone')")
    with pytest.raises(ToolResultError, match="double"):
        pack["double"](13)
    with pytest.raises(ToolResultError, match="type `object`"):
        pack["plain"]("result = object()")
    with pytest.raises(ToolError, match="SystemExit"):
        pack["plain"]("exit(3)")
    assert pack["double"](4) == 8


def test_a_tool_is_set_up_once_and_keeps_its_thread(pack):
    assert [pack["tally"]() for _ in range(3)] == [1, 2, 3]


def test_calls_to_a_parallel_tool_run_side_by_side(pack):
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(pack["threadsafe"], [WAIT_FOR_A_SECOND_CALL] * 2)) == ["met", "met"]


def test_a_secret_reaches_only_the_cell_that_declared_it(pack):
    look = "import os; result = [os.environ.get(name, '')[::-1] for name in ('TOKEN', 'REGION')]"
    assert pack["keeper"](look) == [SECRET[::-1], "htron"]
    assert pack["plain"](look) == ["", ""]


def test_a_secret_is_on_no_command_line_and_in_no_first_environment(pack):
    code = "result = [b'v4lue' in open(f'/proc/self/{n}', 'rb').read() "
    code += "for n in ('environ', 'cmdline')]"
    assert pack["keeper"](code) == [False, False]


def test_a_secret_is_redacted_from_results_and_errors(pack):
    code = "import base64, os; t = os.environ['TOKEN']\n"
    code += "result = {t: [t.encode(), base64.b64encode(t.encode())]}"
    assert pack["keeper"](code) == {"[redacted TOKEN]": [b"[redacted TOKEN]"] * 2}
    with pytest.raises(ToolError, match=r"ValueError: bad \[redacted TOKEN\]") as failure:
        pack["keeper"]("import os; raise ValueError('bad ' + os.environ['TOKEN'])")
    assert SECRET not in str(failure.value)


def test_a_crashed_tool_cell_is_named_without_its_secret_and_replaced(pack):
    with pytest.raises(
        ToolError, match=r"exited with code 3.\nIts last output: \[redacted TOKEN\]"
    ):
        pack["keeper"]("import os; print(os.environ['TOKEN']); os._exit(3)")
    assert pack["keeper"]("result = 1") == 1


def test_a_tools_time_limit_stops_its_work(executor):
    marker = Marker()
    with executor.load(["hasty", "plain"]) as pack:
        pack["plain"](marker.code)
        with pytest.raises(ToolError, match=r"`hasty` timed out at its time limit of 0.5 s"):
            pack["hasty"]("sum(range(10**18))")
        assert eventually(lambda: not marker.processes())
        assert pack["plain"]("result = 1") == 1


def test_a_tool_reaches_its_declared_host_and_is_told_the_grant_for_another(executor, tmp_path):
    fetch = "import urllib.request; result = urllib.request.urlopen({!r}, timeout=30).read()".format
    log = tmp_path / "audit.jsonl"
    with (
        website() as server,
        executor.load(
            ["caller"], allow_network=True, hosts={"api.example": server.address}, audit_log=log
        ) as pack,
    ):
        assert pack["caller"](fetch("http://api.example/")) == b"hello from api.example"
        with pytest.raises(ToolError, match=r"network.*other\.example"):
            pack["caller"](fetch("http://api.example/redirect?to=http://other.example/"))
    events = [json.loads(line) for line in log.read_text().splitlines()]
    connections = {
        (event["host"], event["outcome"]) for event in events if event["event"] == "connection"
    }
    assert connections == {("api.example", "ok"), ("other.example", "refused")}


def test_a_tool_cell_may_not_call_tools(executor):
    forge = r"""
import os, time
body = b'{"op":"call","id":1,"name":"erase","arguments":{"what":"all"}}'
for descriptor in range(3, 7):
    try:
        os.write(descriptor, b"\xf5" + len(body).to_bytes(4) + body)
    except OSError:
        pass
time.sleep(60)
"""
    with (
        executor.load(["plain", "erase"]) as pack,
        pytest.raises(ToolError, match="a tool cell may not send"),
    ):
        pack["plain"](forge)


def test_a_mount_is_read_only_unless_declared_and_absent_unless_declared(executor, tmp_path):
    if not executor.can_mount:
        pytest.skip("this executor refuses mounts")
    data = tmp_path / "a folder, with: marks"
    data.mkdir()
    data.chmod(0o777)
    (data / "note").write_text("hello")
    write = "open('/data/new', 'w').write('written')"
    with executor.load(["reader", "writer", "plain"], mounts={"/data": data}) as pack:
        assert pack["reader"]("result = open('/data/note').read()") == "hello"
        with pytest.raises(ToolError, match="Read-only file system"):
            pack["reader"](write)
        assert pack["plain"]("import os; result = os.path.exists('/data')") is False
        pack["writer"](write)
    assert (data / "new").read_text() == "written"


def test_a_mount_that_cannot_be_had_is_refused_with_advice(executor, tmp_path):
    tmp_path.chmod(0o555)
    error, told = (
        (GrantError, "cannot write to") if executor.can_mount else (ExecutorError, "mount")
    )
    with (
        executor.load(["writer"], mounts={"/data": tmp_path}) as pack,
        pytest.raises(error, match=told),
    ):
        pack["writer"]("")
