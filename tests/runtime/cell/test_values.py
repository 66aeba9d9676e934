import base64
import collections
import dataclasses
import datetime
import decimal
import enum
import io
import sys
import zoneinfo
from pathlib import PurePosixPath

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.needs import need_module
from toolpen_runtime.cell import frames
from toolpen_runtime.cell.values import MAX_DEPTH, BoundaryError, decode, encode
from toolpen_sdk.signature.media import EncodedImage

Image = need_module("PIL.Image")


def crossed(value):
    return decode(frames.parse(frames.dump({"value": encode(value)}))["value"])


_ATOMS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(st.characters(), max_size=5),
    st.just("$"),
    st.binary(max_size=5),
    st.dates(),
    st.times(),
    st.datetimes(timezones=st.sampled_from([None, datetime.UTC])),
    st.timedeltas(),
    st.decimals(allow_nan=False),
    st.uuids(),
)
_KEYS = _ATOMS | st.tuples(_ATOMS, _ATOMS) | st.frozensets(_ATOMS, max_size=2)
_VALUES = st.recursive(
    _KEYS | st.sets(_KEYS, max_size=3),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(_KEYS, inner),
    max_leaves=8,
)


@given(_VALUES)
def test_a_value_crosses_unchanged(value):
    assert crossed(value) == value and type(crossed(value)) is type(value)


def test_a_number_too_long_to_print_crosses():
    assert crossed(-(7**20000)) == -(7**20000)


class Colour(enum.StrEnum):
    RED = "red"


@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    colour: Colour = Colour.RED


class Page(pydantic.BaseModel):
    day: datetime.date = pydantic.Field(alias="Day")


class Link(pydantic.BaseModel):
    url: pydantic.AnyUrl


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (Colour.RED, "red"),
        (Point(1), {"x": 1, "colour": "red"}),
        (Page(Day=datetime.date(2020, 1, 1)), {"Day": datetime.date(2020, 1, 1)}),
        (Link(url="https://a.example/"), {"url": "https://a.example/"}),
        (collections.Counter("aa"), {"a": 2}),
        (collections.namedtuple("Pair", "a b")(1, 2), (1, 2)),
        (PurePosixPath("/a/b"), "/a/b"),
    ],
)
def test_a_richer_value_crosses_as_data(value, data):
    assert crossed(value) == data and type(crossed(value)) is type(data)


@pytest.mark.parametrize(
    ("value", "told"),
    [
        ([io.StringIO()], "`_io.StringIO`"),
        (Point, "`type`"),
        ({Point(1)}, "`Point`"),
        ({(Point(1),): 1}, "`Point`"),
    ],
)
def test_anything_else_is_refused_by_its_type(value, told):
    with pytest.raises(BoundaryError, match=told):
        encode(value)


@pytest.mark.parametrize(
    "wrap", [lambda value: [value], lambda value: (value,), lambda value: {1: value}]
)
def test_nesting_has_a_limit(wrap):
    value = b""
    for _ in range(MAX_DEPTH - 1):
        value = wrap(value)
    assert crossed(value) == value
    with pytest.raises(BoundaryError, match="nested"):
        encode(wrap(wrap(value)))
    with pytest.raises(BoundaryError, match="nested"):
        decode([[[encode(value)]]])


def test_an_image_passes_through_a_side_that_has_no_pillow(monkeypatch):
    sent = encode(Image.new("CMYK", (4, 3)))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "PIL", None)
        held = decode(sent)
    assert bytes(held).startswith(b"\x89PNG")
    assert crossed(held).size == (4, 3)


def test_a_small_file_that_claims_a_huge_image_is_refused():
    png = bytearray(base64.b64decode(encode(Image.new("L", (1, 1)))["v"]))
    png[16:24] = (100_000).to_bytes(4) * 2
    with pytest.raises(BoundaryError, match="pixels"):
        decode({"$": "image", "v": base64.b64encode(png).decode()})


def test_keys_made_to_collide_are_refused():
    with pytest.raises(BoundaryError, match="repeat a hash"):
        decode({"$": "set", "v": [n * sys.hash_info.modulus for n in range(50_000)]})


_TAGS = st.sampled_from(
    [
        "int",
        "bytes",
        "datetime",
        "date",
        "time",
        "decimal",
        "uuid",
        "tuple",
        "set",
        "frozenset",
        "timedelta",
        "dict",
        "image",
        "x",
    ]
)
_TEXTS = st.sampled_from(
    ["", "ff", "2020-01-01", "sNaN", "1e9999999999999999999", "AA==", "12:00"]
) | st.text(max_size=4)
_FORGED = st.recursive(
    st.none() | st.integers() | st.floats() | _TEXTS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.fixed_dictionaries({"$": _TAGS | inner, "v": inner})
        | st.dictionaries(st.sampled_from(["$", "v", "a"]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=400)
@given(_FORGED)
def test_any_data_gives_a_value_that_can_cross_or_a_boundary_error(data):
    try:
        value = decode(data)
    except BoundaryError:
        return
    assert type(crossed(value)) is type(value)


@pytest.mark.parametrize(("day", "fold"), [((3, 1), 0), ((3, 30), 0), ((10, 26), 0), ((10, 26), 1)])
def test_a_named_time_zone_crosses_as_itself(day, fold):
    oslo = zoneinfo.ZoneInfo("Europe/Oslo")
    moment = datetime.datetime(2031, *day, 2, 30, tzinfo=oslo, fold=fold)
    values = [moment, datetime.time(9, tzinfo=oslo), oslo]
    assert repr(decode(encode(values))) == repr(values)


def test_an_unknown_time_zone_is_named():
    with pytest.raises(BoundaryError, match="Mars/Olympus"):
        decode({"$": "datetime", "v": "2031-01-01T00:00:00+00:00", "zone": "Mars/Olympus"})


def test_an_encoded_image_keeps_its_format():
    image = decode(encode(EncodedImage.of(b"\xff\xd8", "image/jpeg")))
    assert (image, image.mime_type) == (b"\xff\xd8", "image/jpeg")


def test_pydantics_own_types_cross_as_pydantic_writes_them():
    values = [pydantic.PostgresDsn("postgres://a,b/d"), pydantic.SecretStr("hunter2")]
    assert crossed(values) == ["postgres://a,b/d", "**********"]


def test_a_url_beside_a_decimal_changes_neither():
    class Offer(pydantic.BaseModel):
        link: pydantic.HttpUrl
        price: decimal.Decimal

    offer = Offer(link="https://a.example/", price="0.10")
    assert decode(encode(offer)) == {"link": "https://a.example/", "price": offer.price}
