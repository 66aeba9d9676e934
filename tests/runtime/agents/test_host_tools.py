"""Where and when an agent's plain tools run, and what passes through them."""

import asyncio
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Annotated

import pytest

from tests.support.needs import need_module
from tests.support.scripts import answer, call, last_message
from toolpen import Tool, ToolCallingAgent, tool
from toolpen.testing import ScriptedModel


class Ledger(Tool):
    name = "add"
    description = "Add a row, and give them all."

    def setup(self):
        self.connection = sqlite3.connect(":memory:")
        self.connection.execute("create table rows (n)")

    def forward(self, n: Annotated[int, "The row."]) -> list[int]:
        self.connection.execute("insert into rows values (?)", (n,))
        return [row for (row,) in self.connection.execute("select n from rows")]

    def close(self):
        self.connection.close()
        self.was_closed = True


@pytest.mark.parametrize("elsewhere", [False, True])
def test_plain_tools_take_turns_in_order_on_one_thread_and_are_closed(elsewhere):
    ledger = Ledger()
    replies = [[call("add", n=n) for n in range(6)], answer(1), call("add", n=6), answer(1)]

    def run(agent):
        if not elsewhere:
            return agent.run("Add.")
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(agent.run, "Add.").result()

    with ToolCallingAgent([ledger], ScriptedModel(replies)) as agent:
        run(agent)
        run(agent)

    assert agent.logs[0].observations == str(list(range(7)))
    assert ledger.was_closed


def test_managed_agents_overlap_with_each_other_and_with_plain_tools():
    everyone = threading.Barrier(3, timeout=30)

    @tool
    def meet() -> int:
        """Wait for the others."""
        return everyone.wait()

    helpers = [
        ToolCallingAgent(
            [meet], ScriptedModel([call("meet"), answer(1)]), name=name, description="Meets."
        )
        for name in ("one", "two")
    ]
    calls = [call("meet"), call("one", task="Meet."), call("two", task="Meet.")]
    agent = ToolCallingAgent([meet, *helpers], ScriptedModel([calls, answer(1)]))
    agent.run("Meet.")

    assert not everyone.broken
    assert not agent.logs[0].error


def test_under_arun_async_tools_run_on_the_callers_loop():
    loops = []

    @tool
    async def look() -> None:
        """Note the loop."""
        loops.append(asyncio.get_running_loop())

    async def main():
        model = ScriptedModel([call("look"), [call("look"), call("look")], answer(1)])
        await ToolCallingAgent([look], model).arun("Look.")
        return asyncio.get_running_loop()

    assert loops == [asyncio.run(main())] * 3


def test_a_long_number_keeps_its_digits_for_a_decimal():
    @tool
    def show(exact: Annotated[list[Decimal], "Sums."], rough: Annotated[float, "A ratio."]) -> str:
        """Show them."""
        return f"{exact[0]} {rough}"

    written = '{"exact": [1.000000000000000001], "rough": 1.000000000000000001}'
    agent = ToolCallingAgent(
        [show], ScriptedModel([{"name": "show", "arguments": written}, answer(1)])
    )
    agent.run("Show.")

    assert agent.logs[0].observations == "1.000000000000000001 1.0"


@pytest.mark.slow
def test_a_table_is_shown_as_records_and_passed_on_whole():
    pandas = need_module("pandas")

    @tool
    def sales() -> pandas.DataFrame:
        """Give the sales."""
        return pandas.DataFrame({"cups": range(100_000)})

    @tool
    def total(table: Annotated[pandas.DataFrame, "Sales."]) -> int:
        """Add up the cups."""
        return int(table.cups.sum())

    totals = [call("total", table="table_a"), call("total", table=[{"cups": 2}, {"cups": 3}])]
    model = ScriptedModel([{**call("sales"), "id": "a"}, totals, answer(1)])
    agent = ToolCallingAgent([sales, total], model)
    agent.run("Add.")

    assert '"shape": [100000, 1]' in last_message(agent, 1)
    assert '"records": [{"cups": 0}' in last_message(agent, 1)
    assert [each.observation for each in agent.logs[1].tool_calls] == ["4999950000", "5"]
