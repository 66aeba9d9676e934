import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from tests.support.needs import need_module
from toolpen import tool
from toolpen_runtime.session.signatures import describe
from toolpen_sdk.spec import ToolSpec


class Part(BaseModel):
    name: str = Field(description="As on the label.")
    parts: list["Part"] = []


def test_a_signature_loses_nothing_that_the_author_said():
    @tool
    def order(
        part: Part, count: Annotated[int, Field(ge=1)] = 1, by: Literal["air", "sea"] | None = None
    ) -> list[str]:
        """Order a part.

        It ships within a week.

        Args:
            part: What to order.
            count: How many.
            by: The way.
        """
        return []

    text = describe(order.spec)

    assert text.startswith(
        "order(part: Part, count: int = 1, by: Literal['air', 'sea'] | None = None) -> list[str]\n"
    )
    for said in (
        "ships within a week",
        "count: How many. (minimum 1)",
        "As on the label.",
        "'parts'?: list[Part]",
    ):
        assert said in text


def test_definitions_that_each_use_the_next_twice_stay_short():
    definitions = {
        f"D{n}": {
            "type": "object",
            "properties": {key: {"$ref": f"#/$defs/D{n + 1}"} for key in "ab"},
        }
        for n in range(50)
    }
    schema = {
        "type": "object",
        "properties": {"x": {"$ref": "#/$defs/D0"}, "y": True},
        "$defs": definitions,
    }

    assert len(describe(ToolSpec("f", "Do.", schema))) < 2000


def test_a_result_is_shown_as_the_type_that_the_code_gets():
    image = need_module("PIL.Image").Image
    frame = need_module("pandas").DataFrame

    @tool
    def draw(table: Annotated[frame, "Rows."]) -> tuple[image, datetime.date, bytes, set[int]]:
        """Draw."""

    assert describe(draw.spec, ["PIL"]).startswith(
        "draw(table: pandas.DataFrame) -> tuple[PIL.Image.Image, datetime.date, bytes, set[int]]\n"
    )
    assert "-> tuple[PngImage, " in describe(draw.spec)
