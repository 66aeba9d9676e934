import datetime

import jsonschema
import pytest

from tests.support.needs import need_module
from toolpen import tool
from toolpen_sdk.signature.media import EncodedImage
from toolpen_sdk.spec import ToolSpec

need_module("mcp")
results = need_module("toolpen_runtime.mcp.results")

JPEG = EncodedImage.of(b"picture", "image/jpeg")
FILE = {"type": "object", "properties": {"file": {}}, "additionalProperties": False}


def returning(schema):
    return ToolSpec("f", "Do.", {"type": "object"}, schema)


def test_a_time_with_no_zone_fits_the_listed_schema_as_strict_clients_check_it():
    @tool
    def now() -> datetime.datetime:
        """Give the time."""

    schema = results.describe(now.spec, "now").output_schema
    result = results.success(now.spec, datetime.datetime(2031, 1, 2))

    assert result.structured_content == {"result": "2031-01-02T00:00:00"}
    assert schema["properties"]["result"] == {
        "type": "string",
        "description": "(format: date-time)",
    }
    jsonschema.validate(result.structured_content, schema)


@pytest.mark.parametrize("schema", [{"type": "array"}, {"items": {"type": ["number", "null"]}}])
def test_nan_is_an_error_that_shows_the_result_and_never_null(schema):
    result = results.success(returning(schema), [1.5, float("nan")])

    assert (result.is_error, result.structured_content) == (True, None)
    assert "[1.5, NaN]" in result.content[0].text


def test_a_result_that_breaks_its_schema_is_an_error():
    assert results.success(returning({"type": "integer"}), "five").is_error


@pytest.mark.parametrize(
    ("schema", "value", "structured"),
    [
        (FILE, {"file": "a.txt", "content": ["The body.", JPEG]}, {"file": "a.txt"}),
        ({"type": "integer"}, [5, "The body.", JPEG], {"result": 5}),
        ({}, ["First.", "The body.", JPEG], None),
    ],
)
def test_a_servers_text_and_images_come_out_as_blocks_again(schema, value, structured):
    result = results.success(returning(schema), value, is_relayed=True)

    assert result.structured_content == structured
    assert (result.content[1].text, result.content[2].mime_type) == ("The body.", "image/jpeg")


def test_an_image_inside_a_result_is_shown_as_one():
    result = results.success(returning(FILE), {"file": JPEG})

    assert result.content[0].text == '{"file": "(image 1)"}'
    assert result.content[1].data == result.structured_content["file"]


@pytest.mark.slow
def test_a_table_is_records_with_its_shape():
    pandas = need_module("pandas")

    @tool
    def rates() -> pandas.DataFrame:
        """Give the rates."""

    table = pandas.DataFrame({"rate": [float("nan"), *range(50_000)]})
    shown = results.success(rates.spec, table).structured_content

    assert (shown["shape"], shown["records"][:2]) == ([50_001, 1], [{"rate": None}, {"rate": 0}])
    assert "of 50,001 rows" in shown["note"]
