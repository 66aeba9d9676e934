import asyncio
import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from jsonschema import Draft202012Validator

from tests.support.needs import need_module
from toolpen import GrantError, Tool, ToolArgumentError, ToolDefinitionError, ToolResultError
from toolpen_sdk.adapters import as_tool
from toolpen_sdk.tool import close_tool

smolagents = need_module("smolagents")
LangChainTool = need_module("langchain_core.tools").Tool
langchain_tool = need_module("langchain_core.tools").tool
convert_to_openai_tool = need_module("langchain_core.utils.function_calling").convert_to_openai_tool


class Greet(Tool):
    name = "greet"
    description = "Greet someone."
    secrets = ["TOKEN"]

    def __init__(self, word):
        self.word = word
        self.setups = 0

    def setup(self):
        self.setups += 1

    def forward(self, who: str, times: int = 1) -> str:
        """Greet.

        Args:
            who: Whom to greet.
            times: How often.

        Returns:
            The whole greeting.
        """
        return f"{self.word} {who}" * times


def declared(base):
    class Stock(base):
        name = "stock"
        description = "Count stock."
        inputs = {
            "shelf": {"type": "integer", "description": "Shelf.", "nullable": True},
            "sku": {"type": "string", "description": "Code.", "pattern": "^[a-z]+$"},
        }
        output_type = "integer"

        def setup(self):
            self.base = 100

        def forward(self, sku, shelf=None):
            return "none" if sku == "lost" else self.base + len(sku) + (shelf or 0)

    return Stock()


def test_a_typed_class_is_described_by_its_forward():
    greet = Greet("Hi")
    assert greet.description == "Greet someone.\n\nReturns:\n    The whole greeting."
    assert greet.input_schema["required"] == ["who"]
    assert greet.grants.secrets == ("TOKEN",)
    assert greet.invoke({"who": "Al"}) == greet("Al") == "Hi Al"


def test_setup_runs_once_at_the_first_valid_call():
    greet = Greet("Hi")
    with pytest.raises(ToolArgumentError):
        greet.invoke({})
    assert greet.setups == 0
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(greet.invoke, [{"who": "Al"}] * 8))
    assert greet.setups == 1


def test_a_tool_can_be_copied_and_renamed():
    other = copy.deepcopy(Greet("Hi"))
    other.name = "hail"
    assert (other.export("anthropic")["name"], other.invoke({"who": "Al"})) == ("hail", "Hi Al")


def test_a_frozen_dataclass_can_be_a_tool():
    @dataclass(frozen=True)
    class Fixed(Tool):
        """Give the number."""

        number: int
        name = "fixed"

        async def forward(self) -> int:
            return self.number

    assert (Fixed(3).description, Fixed(3).invoke({})) == ("Give the number.", 3)


@pytest.mark.parametrize("base", [Tool, smolagents.Tool])
def test_inputs_stand_in_for_annotations(base):
    stock = as_tool(declared(base))
    Draft202012Validator.check_schema(stock.input_schema)
    assert list(stock.input_schema["properties"]) == ["sku", "shelf"]
    assert (
        stock.invoke({"sku": "ab", "shelf": None}),
        stock.invoke({"sku": "ab", "shelf": "3"}),
    ) == (102, 105)
    for wrong in ({"sku": 1}, {"sku": "AB"}, {}):
        with pytest.raises(ToolArgumentError):
            stock.invoke(wrong)


def test_output_type_binds_our_classes_but_not_another_frameworks():
    with pytest.raises(ToolResultError, match="must be an integer"):
        declared(Tool).invoke({"sku": "lost"})
    assert as_tool(declared(smolagents.Tool)).invoke({"sku": "lost"}) == "none"


def test_inputs_that_differ_from_forward_fail_at_the_class():
    with pytest.raises(
        ToolDefinitionError, match=r"test_tool_classes.py:\d+: tool `stock`: `inputs` has `sku`"
    ):

        class Stock(Tool):
            name = "stock"
            description = "Count."
            inputs = {"sku": {"type": "string", "description": "Code."}}
            output_type = "integer"

            def forward(self, code):
                return 1


def test_a_smolagents_function_is_taken():
    @smolagents.tool
    def repeat(words: list[str], times: int = 2) -> str:
        """Repeat words.

        Args:
            words: The words.
            times: How often.
        """
        return " ".join(words * times)

    assert as_tool(repeat).invoke({"words": '["a"]'}) == "a a"


def test_langchain_tools_are_taken():
    @langchain_tool("half-of")
    async def half(n: int) -> float:
        """Halve a number."""
        return n / 2

    assert (as_tool(half).name, as_tool(half).invoke({"n": 3})) == ("half_of", 1.5)
    assert as_tool(LangChainTool("shout", str.upper, "Shout."))("a") == "A"
    with pytest.raises(ToolArgumentError):
        as_tool(half).invoke({"n": "x"})


def test_langchain_takes_our_tools_unless_they_need_approval():
    greet = Greet("Hi")
    wrapped = greet.to_langchain()
    assert wrapped.invoke({"who": "Al"}) == asyncio.run(wrapped.ainvoke({"who": "Al"})) == "Hi Al"
    assert convert_to_openai_tool(wrapped)["function"]["parameters"]["required"] == ["who"]
    message = wrapped.invoke({"type": "tool_call", "id": "1", "name": greet.name, "args": {}})
    assert (message.status, "`who` is missing" in message.content) == ("error", True)
    assert as_tool(wrapped) is greet
    with pytest.raises(GrantError, match="approval"):
        type("Risky", (Greet,), {"approval": True})("Hi").to_langchain()


def test_close_runs_once_and_only_after_setup():
    events = []

    class Log(Tool):
        name = description = "log"

        def setup(self):
            events.append("open")

        async def close(self):
            events.append("close")

        def forward(self) -> None:
            events.append("call")

    log = Log()
    for _ in range(2):
        close_tool(log)
        log()
        close_tool(log)
    assert events == ["open", "call", "close"] * 2


def test_smolagents_takes_our_tools_unless_they_need_approval():
    wrapped = Greet("Hi").to_smolagents()
    assert isinstance(wrapped, smolagents.Tool)
    assert wrapped("Al", times=None) == "Hi Al"
    assert "who: string" in wrapped.to_code_prompt()
    with pytest.raises(GrantError, match="approval"):
        type("Risky", (Greet,), {"approval": True})("Hi").to_smolagents()
