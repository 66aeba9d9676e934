import datetime
import enum
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar
from uuid import UUID

import pytest
from jsonschema import Draft202012Validator
from pydantic import AfterValidator, BaseModel, Field, field_validator

from tests.support.needs import need_module
from toolpen import ToolArgumentError, ToolDefinitionError, tool
from toolpen_sdk.providers import can_be_strict, drop_strict_nulls
from toolpen_sdk.schema.json_schema import walk
from toolpen_sdk.schema.validation import validate
from toolpen_sdk.signature.media import image_to_base64
from toolpen_sdk.signature.shapes import to_json

FunctionDeclaration = need_module("google.genai.types").FunctionDeclaration
McpTool = need_module("mcp.types").Tool
Image = need_module("PIL.Image")

T = TypeVar("T")


class Speed(enum.IntEnum):
    SLOW = 1
    FAST = 2


class Size(enum.Enum):
    SMALL = "s"
    WIDE = (2, 1)


class Spot(TypedDict):
    row: int
    note: NotRequired[str]


class Tree(TypedDict):
    children: "list[Tree]"


class Held(TypedDict, Generic[T]):
    item: T


class Point(NamedTuple):
    x: int
    y: int


@dataclass
class Booking:
    spot: Spot
    seats: int = 1


class Order(BaseModel):
    count: int = Field(gt=0)

    @field_validator("count")
    @classmethod
    def lucky(cls, count):
        if count == 13:
            raise ValueError("13 is unlucky")
        return count


def echo(annotation):
    def t(value):
        """Give it back.

        Args:
            value: Anything.
        """
        return value

    t.__annotations__ = {"value": annotation, "return": annotation}
    return tool(t)


TYPES = [
    (int, 2.0, 2, [True, 2.5, None, "two"]),
    (float, 2, 2.0, [False, "NaN"]),
    (str, "5", "5", [5, None]),
    (bool, "true", True, [1, "yes"]),
    (int | str, "5", "5", [1.5]),
    (list[int] | None, "[1]", [1], [["a"]]),
    (Literal["a", 1], 1, 1, [True, "b"]),
    (Speed, 2, Speed.FAST, [3, True]),
    (Size, [2, 1], Size.WIDE, [[1, 2]]),
    (Literal[Size.SMALL], "s", Size.SMALL, ["m"]),
    (dict[Annotated[str, Field(pattern="^a")], int], {"a": 1}, {"a": 1}, [{"b": 1}, {"a": True}]),
    (Annotated[str, Field(pattern="^(?!x)")], "a", "a", ["x"]),
    (PurePosixPath, "a/b", PurePosixPath("a/b"), [1]),
    (set[int], [1, 2], {1, 2}, [[1, 1]]),
    (tuple[int, str], [1, "a"], (1, "a"), [[1], [1, 2], [1, "a", 2]]),
    (dict[int, list[str]], {"1": ["a"]}, {1: ["a"]}, [{"x": []}, {"1": [2]}]),
    (list[Spot], [{"row": 1}], [{"row": 1}], [[{"row": 1, "nite": "x"}]]),
    (
        Tree,
        {"children": [{"children": []}]},
        {"children": [{"children": []}]},
        [{"children": [{}]}],
    ),
    (Held[int], {"item": 1}, {"item": 1}, [{"item": "a"}]),
    (Point, [1, 2], Point(1, 2), [[1]]),
    (Booking, {"spot": '{"row": 1}'}, Booking({"row": 1}), [{"spot": {}}]),
    (Order, {"count": 1}, Order(count=1), [{"count": 0}, {"count": 13}]),
    (datetime.date, "2031-02-03", datetime.date(2031, 2, 3), ["0", 0, "2031-02-30"]),
    (datetime.datetime, "2031-02-03T04:05:00", datetime.datetime(2031, 2, 3, 4, 5), ["1700000000"]),
    (datetime.timedelta, "PT1H", datetime.timedelta(hours=1), ["soon"]),
    (UUID, str(UUID(int=1)), UUID(int=1), ["1"]),
    (Decimal, "0.10", Decimal("0.10"), ["ten", True]),
    (Path, "a/b", Path("a/b"), [1]),
    (bytes, "ab", b"ab", [1]),
    (Annotated[str, Field(pattern=r"^\p{L}+$", max_length=3)], "é", "é", ["1", "abcd"]),
    (Any, {"a": [None]}, {"a": [None]}, []),
]
each_type = pytest.mark.parametrize(
    ("annotation", "sent", "expected", "wrong"), TYPES, ids=[str(row[0]) for row in TYPES]
)


@each_type
def test_a_type_arrives_as_itself_or_is_refused(annotation, sent, expected, wrong):
    t = echo(annotation)
    for form in (sent, expected):
        result = t.invoke({"value": form})
        assert (result, type(result)) == (expected, type(expected))
    for value in wrong:
        with pytest.raises(ToolArgumentError, match="`value"):
            t.invoke({"value": value})


@each_type
def test_schemas_are_valid_and_every_provider_gets_its_form(annotation, sent, expected, wrong):
    t = echo(annotation)
    Draft202012Validator.check_schema(t.input_schema, format_checker=None)
    Draft202012Validator.check_schema(t.output_schema, format_checker=None)
    assert not validate(t.output_schema, to_json(expected), patterns=False, repair=False)[1]
    assert FunctionDeclaration.model_validate(t.export("gemini")).parameters_json_schema[
        "required"
    ] == ["value"]
    assert McpTool.model_validate(t.export("mcp")).input_schema == t.input_schema
    if can_be_strict(t.spec, "openai"):
        for part in walk(t.export("openai", strict=True)["function"]["parameters"]):
            assert "$ref" not in part or len(part) == 1
            if part.get("type") == "object":
                assert (part["additionalProperties"], part["required"]) == (
                    False,
                    list(part["properties"]),
                )
    else:
        with pytest.raises(ToolDefinitionError, match="cannot be strict"):
            t.export("openai", strict=True)


def test_the_schema_allows_the_keys_of_an_int_enum():
    Draft202012Validator(echo(dict[Speed, int]).input_schema).validate({"value": {"1": 5}})


def test_a_bound_after_a_validator_is_json_schemas_own():
    schema = echo(Annotated[int, AfterValidator(abs), Field(lt=9)]).input_schema
    assert schema["properties"]["value"]["exclusiveMaximum"] == 9


def test_defaults_are_json_that_the_model_could_send_and_in_a_fixed_order():
    @dataclass
    class Options:
        tags: frozenset[str] = frozenset("hgfedcba")
        mark: bytes = b"hi"
        most: float = float("inf")

    fields = echo(Options).input_schema["properties"]["value"]["properties"]
    assert [part.get("default") for part in fields.values()] == [list("abcdefgh"), "hi", None]


def test_strict_nulls_are_dropped_by_the_record_that_was_meant():
    @dataclass
    class Long:
        seats: int | None
        row: int

    @dataclass
    class Short:
        seats: int = 1

    assert drop_strict_nulls(echo(Long | Short).spec, {"value": {"seats": None}}) == {"value": {}}


def test_an_image_arrives_as_an_image():
    t = echo(Image.Image | None)
    assert t.invoke({"value": image_to_base64(Image.new("L", (3, 2)))}).size == (3, 2)
    with pytest.raises(ToolArgumentError, match="image"):
        t.invoke({"value": "/etc/hostname"})


def test_strict_mode_can_still_leave_a_field_out():
    t = echo(Booking)
    sent = {"value": {"spot": {"row": 1, "note": None}, "seats": None}}
    Draft202012Validator(t.export("openai", strict=True)["function"]["parameters"]).validate(sent)
    assert t.invoke(drop_strict_nulls(t.spec, sent)) == Booking({"row": 1}, 1)


def test_a_bound_that_anthropic_refuses_moves_into_the_description():
    exported = echo(Annotated[int, Field(ge=1)]).export("anthropic", strict=True)
    assert exported["input_schema"]["properties"]["value"] == {
        "type": "integer",
        "description": "Anything. (minimum: 1)",
    }
    assert not can_be_strict(echo(Tree).spec, "anthropic")


def test_a_deep_value_is_refused_by_a_named_limit():
    tree = {"children": []}
    for _ in range(5000):
        tree = {"children": [tree]}
    with pytest.raises(ToolArgumentError, match="too deeply nested"):
        echo(Tree).invoke({"value": tree})
