"""Arguments and results keep the meaning that their declared types give them."""

import dataclasses
import datetime
import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, TypeVar

import pytest
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    PlainSerializer,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypeAliasType, TypedDict

from tests.sdk.signature.tool_makers import returning, taking
from tests.support.needs import need_module
from toolpen import Tool, ToolArgumentError, ToolDefinitionError, ToolResultError, tool
from toolpen_sdk.schema.validation import validate
from toolpen_sdk.signature.arguments import check_arguments
from toolpen_sdk.signature.shapes import to_json
from toolpen_sdk.spec import ToolSpec

T = TypeVar("T")


class Member(BaseModel):
    name: str


class StoredMember(Member):
    pin: str


class Page(BaseModel, Generic[T]):
    items: list[T]


@dataclasses.dataclass
class Seat:
    row: Annotated[int, Field(serialization_alias="rowNumber")]


@dataclasses.dataclass
class SoldSeat(Seat):
    card: str


class Loose(TypedDict):
    details: Annotated[Any, Field(description="Anything.")]


KIM = StoredMember(name="Kim", pin="4471")
Masked = Annotated[str, PlainSerializer(lambda text: text[-2:], return_type=str)]
MaskedInJson = Annotated[str, PlainSerializer(lambda text: "*", return_type=str, when_used="json")]


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (Member, KIM, {"name": "Kim"}),
        (list[Member], [KIM], [{"name": "Kim"}]),
        (dict[str, Member | None], {"a": KIM}, {"a": {"name": "Kim"}}),
        (Member | str, KIM, {"name": "Kim"}),
        (Page[Member], Page(items=[KIM]), {"items": [{"name": "Kim"}]}),
        (Page[Member] | str, Page(items=[KIM]), {"items": [{"name": "Kim"}]}),
        (Seat, SoldSeat(1, "4000"), {"rowNumber": 1}),
        (Iterable[Member], [KIM], [{"name": "Kim"}]),
        (Masked, "12345", "45"),
        (list[MaskedInJson], ["12345"], ["*"]),
        (HttpUrl, HttpUrl("https://a.example/"), "https://a.example/"),
        (Loose, {"details": {"a": 1}}, {"details": {"a": 1}}),
        (Decimal, Decimal("12345678901234567.89"), "12345678901234567.89"),
    ],
)
def test_a_result_is_written_as_its_declared_type_says(annotation, value, expected):
    t = returning(annotation, value)
    assert t.invoke({}) is value
    written = to_json(t.dump_result(value))
    assert written == expected
    assert not validate(t.output_schema, written, patterns=True, repair=False)[1]


def test_a_class_with_inputs_also_keeps_to_its_return_type():
    class Members(Tool):
        name = description = "members"
        inputs = {}
        output_type = "array"

        def forward(self) -> list[Member]:
            return [KIM]

    assert Members().dump_result(Members().invoke({})) == [{"name": "Kim"}]


def test_a_written_result_keeps_pythons_own_types():
    value = (datetime.date(2031, 1, 1), {Decimal(1)}, b"\xff")
    assert returning(tuple[datetime.date, set[Decimal], bytes], value).dump_result(value) == value


@pytest.mark.parametrize(
    ("annotation", "value"),
    [(Page[int], Page(items=["a"])), (list[int], [1, "2"]), (HttpUrl, 5), (Loose, {})],
)
def test_a_result_of_another_type_is_refused(annotation, value):
    with pytest.raises(ToolResultError, match="does not fit"):
        returning(annotation, value).invoke({})


def test_checking_a_result_runs_no_validator_on_it():
    class Bill(BaseModel):
        total: int

        @model_validator(mode="after")
        def add_tip(self):
            self.total += 1
            return self

    t = returning(list[Bill], [Bill(total=10)])
    assert t.dump_result(t.invoke({})) == [{"total": 11}]


def test_nan_never_becomes_null():
    class Reading(BaseModel):
        typed: float
        loose: Any

    reading = Reading(typed=math.nan, loose=math.nan)
    for written in (to_json(reading), to_json(returning(Reading, reading).dump_result(reading))):
        assert all(map(math.isnan, written.values()))


class Parcel(BaseModel):
    size: Literal["small", "large"]
    insured: SkipJsonSchema[bool] = False

    @field_validator("size", mode="before")
    @classmethod
    def in_lower_case(cls, value):
        return value.lower()


class Order(BaseModel):
    count: int

    @model_validator(mode="before")
    @classmethod
    def from_text(cls, value):
        return {"count": value.split()[0]} if isinstance(value, str) else value


class Aliased(BaseModel):
    user_id: int = Field(0, alias="userId")
    first: int = Field(0, validation_alias=AliasPath("items", 0))


class Chosen(BaseModel):
    model_config = ConfigDict(extra="forbid")
    code: int = Field(validation_alias=AliasChoices("sku", "code"))


class Twins(BaseModel):
    id: int = Field(0, alias="_id")
    id_: int = Field(0, alias="id")


@pytest.mark.parametrize(
    ("annotation", "sent", "expected"),
    [
        (Parcel, {"size": "Large"}, Parcel(size="large")),
        (list[Parcel] | None, '[{"size": "small"}]', [Parcel(size="small")]),
        (Order, "3 boxes", Order(count=3)),
        (Annotated[list[str], BeforeValidator(lambda text: text.split())], "a b", ["a", "b"]),
        (Aliased, {"userId": 1, "first": 2}, Aliased(userId=1, items=[2])),
        (Chosen, {"sku": 1}, Chosen(sku=1)),
        (Twins, {"id": 1}, Twins(id=1)),
    ],
)
def test_validators_and_aliases_get_their_turn(annotation, sent, expected):
    t = taking(annotation)
    stored = ToolSpec.from_json(t.spec.to_json())
    assert t.invoke(check_arguments(stored, {"value": sent}, patterns=False)) == expected


@pytest.mark.parametrize(
    ("annotation", "sent", "expected"),
    [
        (Parcel, {"size": "huge"}, "`value.size`"),
        (Parcel, {}, "`value.size` is missing"),
        (Parcel, {"size": "small", "insured": True}, "`value.insured` is not a known field"),
        (list[Parcel], [{"size": "Large", "insured": True}], "insured` is not a known field"),
        (Parcel | Member, {"size": "small", "name": "a", "insured": True}, "insured"),
        (Aliased, {"user_id": 1}, "Did you mean `userId`"),
    ],
)
def test_what_the_schema_does_not_show_is_refused_by_name(annotation, sent, expected):
    with pytest.raises(ToolArgumentError, match=expected):
        taking(annotation).invoke({"value": sent})


def test_a_skipped_parameter_is_hidden_and_keeps_its_default():
    @tool
    def invoices(account: SkipJsonSchema[str] = "own") -> str:
        """List invoices."""
        return account

    assert (invoices.input_schema["properties"], invoices.invoke({})) == ({}, "own")
    with pytest.raises(ToolArgumentError, match="`account` is not a known parameter"):
        invoices.invoke({"account": "other"})


def test_a_hidden_field_with_no_default_is_refused_where_the_tool_is_defined():
    class Query(BaseModel):
        account: SkipJsonSchema[str]

    for annotation, expected in ((Query, "account"), (SkipJsonSchema[str], "`value`")):
        with pytest.raises(ToolDefinitionError, match=expected):
            taking(annotation)


def test_a_type_alias_describes_its_parameter():
    Guests = TypeAliasType("Guests", Annotated[int, Field(ge=1, description="How many.")])

    @tool
    def book(page: Page[Member], guests: Guests, children: Guests | None = None) -> int:
        """Book a table.

        Args:
            page: Who comes.
        """
        return guests

    properties = book.input_schema["properties"]
    assert properties["guests"] == {"type": "integer", "minimum": 1, "description": "How many."}
    assert properties["children"]["description"] == "How many."


@pytest.mark.slow
def test_a_langchain_tool_keeps_its_validators_and_hides_what_is_injected():
    tools = need_module("langchain_core.tools")

    @tools.tool
    def send(parcel: Parcel, account: Annotated[str, tools.InjectedToolArg] = "own") -> str:
        """Send a parcel."""
        return f"{parcel.size} {account}"

    t = Tool.from_langchain(send)
    assert t.invoke({"parcel": {"size": "Large"}}) == "large own"
    for wrong in (
        {"parcel": {"size": "huge"}},
        {"parcel": {"size": "small"}, "account": "other"},
        {"parcel": {"size": "Small", "insured": True}},
    ):
        with pytest.raises(ToolArgumentError):
            t.invoke(wrong)
