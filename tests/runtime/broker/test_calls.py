import threading
import time
from dataclasses import dataclass
from typing import Annotated, Any

import pytest

from tests.support.cells import eventually
from toolpen import ToolArgumentError, ToolError, tool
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
    assert broker.call("account", {"key": "hunter2hunter2"}) == Account("[redacted KEY]")
    with pytest.raises(ToolError, match=r"\[redacted KEY\]") as failure:
        broker.call("account", {"key": ""})
    assert failure.value.__cause__ is None and failure.value.__suppress_context__
