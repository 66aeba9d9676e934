import json
import threading
import time
from dataclasses import dataclass
from typing import Annotated, Any

import pytest

from tests.support.cells import eventually
from toolpen import ToolArgumentError, ToolError, ToolpenError, tool
from toolpen_runtime.broker.calls import Broker
from toolpen_runtime.broker.stops import Stop, clock_paused


@tool
def repeat(text: Annotated[str, "A text."], times: Annotated[int, "How often."] = 1) -> str:
    """Repeat a text."""
    return text * times


@tool(approval=True)
def erase(names: Annotated[list[str], "What to erase."]) -> int:
    """Erase things."""
    return len(names)


def test_an_unknown_tool_names_the_nearest():
    with pytest.raises(ToolArgumentError, match="Did you mean `repeat`"):
        Broker([repeat]).call("repaet", {})


def test_the_approver_sees_the_arguments_as_they_will_run():
    seen = []
    broker = Broker([erase], approve=lambda *call: seen.append(call) is None)
    assert broker.call("erase", {"names": '["a", "b"]'}) == 2
    with pytest.raises(ToolArgumentError):
        broker.call("erase", {})
    assert seen == [("erase", {"names": ["a", "b"]})]


async def _refuse(*_):
    return False


@pytest.mark.parametrize(
    "approve", [None, lambda *_: False, lambda *_: "no", lambda *_: 1 / 0, _refuse]
)
def test_anything_but_a_yes_refuses(approve):
    with pytest.raises(ToolError, match="approv"):
        Broker([erase], approve=approve).call("erase", {"names": []})


def test_sizes_have_a_budget():
    broker = Broker([repeat], max_call_bytes=100)
    assert broker.call("repeat", {"text": "a", "times": 90}) == "a" * 90
    with pytest.raises(ToolError, match="its arguments are about 211 bytes, over the limit of 100"):
        broker.call("repeat", {"text": "a" * 200})
    with pytest.raises(ToolError, match="its result is about 202 bytes"):
        broker.call("repeat", {"text": "a", "times": 200})


@pytest.mark.parametrize("on_main_thread", [True, False])
def test_a_host_tools_time_limit_stops_its_loop(on_main_thread):
    ended, errors = threading.Event(), []

    @tool(timeout=0.2)
    def spin() -> None:
        """Spin."""
        try:
            while True:
                time.sleep(0.01)
        finally:
            ended.set()

    def call():
        with pytest.raises(ToolError) as failure:
            Broker([spin]).call("spin", {})
        errors.append(str(failure.value))

    thread = threading.Thread(target=call)
    (thread.run if on_main_thread else thread.start)()
    assert eventually(lambda: errors and ended.is_set())
    assert errors == ["The tool `spin` timed out at its time limit of 0.2 s."]


def test_a_tool_can_keep_its_time_off_the_clock():
    @tool
    def delegate() -> str:
        """Delegate."""
        with clock_paused():
            time.sleep(1.2)
        return "done"

    with Stop(1) as stop:
        assert Broker([delegate]).call("delegate", {}, stop) == "done"


def test_a_host_tools_secret_is_redacted(monkeypatch):
    monkeypatch.setenv("KEY", "hunter2hunter2")

    @dataclass
    class Account:
        key: str

    @tool(secrets=["KEY"])
    def account(key: Annotated[str, "A key."]) -> Any:
        """Give an account."""
        return Account(key) if key else int("hunter2hunter2")

    broker = Broker([account])
    assert broker.call("account", {"key": "other"}) == Account("other")
    assert broker.call("account", {"key": "hunter2hunter2"}) == {"key": "[redacted KEY]"}
    with pytest.raises(ToolError, match=r"\[redacted KEY\]") as failure:
        broker.call("account", {"key": ""})
    assert failure.value.__cause__ is None and failure.value.__suppress_context__


def test_the_log_has_a_line_of_strict_json_for_each_outcome(tmp_path):
    log = tmp_path / "audit.jsonl"
    broker = Broker([repeat, erase], audit_log=log)
    broker.call("repeat", {"text": "a\n" * 5000})
    for name, arguments in [
        ("repeat", {"text": float("nan")}),
        ("erase", {"names": []}),
        ("repeat", {"text": "a", "times": 1 << 70}),
    ]:
        with pytest.raises(ToolpenError):
            broker.call(name, arguments)
    lines = [json.loads(line, parse_constant=pytest.fail) for line in log.read_text().splitlines()]
    assert [line["outcome"] for line in lines] == ["ok", "invalid", "refused", "failed"]
    assert set(lines[0]) == {
        "version",
        "time",
        "event",
        "tool",
        "arguments",
        "outcome",
        "error",
        "seconds",
    }
    assert len(lines[0]["arguments"]["text"]) == 2000
    assert log.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("content", "told"), [('{"version": 2}\n', "has version 2"), ("notes\n", "other than")]
)
def test_a_file_that_is_not_this_versions_log_is_left_alone(tmp_path, content, told):
    (tmp_path / "log").write_text(content)
    with pytest.raises(ToolpenError, match=told):
        Broker([], audit_log=tmp_path / "log")
    assert (tmp_path / "log").read_text() == content


def test_a_log_that_cannot_be_written_fails_before_any_call(tmp_path):
    with pytest.raises(ToolpenError, match="cannot be written"):
        Broker([], audit_log=tmp_path / "missing" / "log")
