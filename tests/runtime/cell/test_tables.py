import copy
import datetime
import json
import sys
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.needs import need_module
from toolpen_runtime.cell import frames
from toolpen_runtime.cell.values import BoundaryError, Packed, decode, encode, unpacked
from toolpen_sdk.signature.shapes import to_json

np, pd, pa = map(need_module, ("numpy", "pandas", "pyarrow"))

DAYS = pd.to_datetime(["2031-03-30 01:00:00.000000001", None, "2031-10-26"], format="ISO8601")
TEXT = ["a", None, "é\0😀"]
COLUMNS = {
    "int": [1, 2, 2**62],
    "float": np.array([0.1, np.nan, np.inf], "f4"),
    "bool": [True, False, True],
    "complex": [1j, 2, 3],
    "day": DAYS,
    "zoned": DAYS.tz_localize("Europe/Oslo"),
    "utc": DAYS.tz_localize("UTC"),
    "span": DAYS - DAYS[0],
    "period": DAYS.to_period("M"),
    "str": TEXT,
    "sliced": pd.array(["secret", *TEXT], dtype="str")[1:],
    "string": pd.array(TEXT, dtype="string"),
    "plain_objects": pd.Series(["a", "b", "é"], dtype=object),
    "objects": pd.Series([Decimal("0.10"), pd.NA, {"a": (datetime.date(2031, 1, 1),)}]),
    "vectors": [np.arange(2), np.arange(3), None],
    "nullable": pd.array([2**62 + 1, None, 3], dtype="Int64"),
    "maybe": pd.array([True, None, False], dtype="boolean"),
    "category": pd.Categorical(["b", None, "a"], categories=["b", "z", "a"], ordered=True),
    "bins": pd.cut([1, 5, 9], 2),
    "sparse": pd.arrays.SparseArray([0, 0, 1]),
    "arrow_int": pd.array([1, None, 3], dtype="int32[pyarrow]"),
    "arrow_text": pd.array(TEXT, dtype=pd.ArrowDtype(pa.string())),
    "arrow_list": pd.array([[1], None, []], dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
}
FRAME = pd.DataFrame(COLUMNS)


def sent(value):
    return frames.parse(frames.dump({"value": encode(value)}))["value"]


def through_the_host(value):
    return decode(sent(decode(sent(value), unpack=False)))


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_keeps_its_type_and_missing_values(name):
    for series in (FRAME[name], FRAME[name].iloc[::-1], FRAME[name].iloc[:1]):
        pd.testing.assert_series_equal(through_the_host(series), series, check_exact=True)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index(["str", "zoned"]),
        FRAME.set_index("category"),
        FRAME.drop(columns="arrow_list").iloc[:0],
        FRAME[[]],
        FRAME[["int", "int"]].set_axis([0, 0], axis=1),
        FRAME.groupby("bool")[["int"]].agg(["min", "max"]),
        pd.DataFrame({"a": [1, 2]}, pd.date_range("2031-01-01", periods=2, name="day")),
        pd.DataFrame(),
    ],
    ids=range(9),
)
def test_a_frame_keeps_its_index_and_labels(frame):
    pd.testing.assert_frame_equal(through_the_host(frame), frame, check_exact=True)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24, dtype=">i2").reshape(2, 3, 4).T,
        np.array(1.5),
        np.zeros((0, 3)),
        np.array([["a", "éé"]]),
        np.array([b"a"]),
        np.array([1, "a", None], object),
        np.array(["2031-01-01", "NaT"], "M8[D]"),
        np.ma.array([1, 2], mask=[0, 1]),
    ],
    ids=repr,
)
def test_an_array_keeps_its_shape_and_dtype_and_can_be_written(array):
    result = through_the_host(array)
    assert (repr(result), result.dtype, result.flags.writeable) == (repr(array), array.dtype, True)


def test_text_crosses_to_and_from_a_side_without_pyarrow():
    for sender, receiver in (("python", "pyarrow"), ("pyarrow", "python")):
        with pd.option_context("mode.string_storage", sender):
            data = sent(pd.Series(TEXT))
        with pd.option_context("mode.string_storage", receiver):
            pd.testing.assert_series_equal(decode(data), pd.Series(TEXT))


def test_a_slice_carries_none_of_the_other_rows():
    assert b"secret" not in frames.dump({"value": encode(FRAME["sliced"])})


def test_the_host_shows_and_passes_on_a_table_that_it_cannot_read(monkeypatch):
    data = sent({"rows": [FRAME[["int", "day"]]]})
    monkeypatch.setitem(sys.modules, "pandas", None)
    value = decode(data, unpack=False)
    assert isinstance(value["rows"][0], Packed)
    assert to_json(value)["rows"][0]["records"][1] == {"int": 2, "day": None}
    with pytest.raises(BoundaryError, match="without `pandas`"):
        decode(data)
    with pytest.raises(AttributeError, match="install `pandas`"):
        unpacked(value)["rows"][0].head()


def test_every_kind_of_column_has_a_json_form():
    assert len(json.loads(json.dumps(to_json(FRAME), allow_nan=False))["records"]) == 3


def test_pandas_missing_values_cross_as_none():
    records = FRAME[["day", "nullable"]].astype(object).to_dict("records")
    assert through_the_host(records)[1] == {"day": None, "nullable": None}


def test_a_layout_cannot_ask_for_pointers_or_use_a_buffer_twice():
    data = sent(np.arange(2))
    data["layout"]["dtype"] = "|O8"
    twice = sent(FRAME[["int", "int"]])
    twice["layout"]["columns"][1] = twice["layout"]["columns"][0]
    for damaged in (data, twice):
        with pytest.raises(BoundaryError):
            decode(damaged)


PACKED = decode(sent(FRAME), unpack=False)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@settings(max_examples=80, deadline=None)
@given(st.data())
def test_a_damaged_layout_is_read_or_refused_but_never_crashes(data):
    layout = copy.deepcopy(PACKED.layout)
    holder = data.draw(st.sampled_from(layout["columns"]))
    key = data.draw(st.sampled_from(sorted(holder)))
    holder[key] = data.draw(st.sampled_from([None, -1, 0, "x", "table", [2**40], {}, "<i8"]))
    try:
        result = Packed(PACKED.packed_type, layout, {}, PACKED.buffers).unpack()
    except BoundaryError as error:
        assert "cannot be read" in str(error) or "malformed" in str(error)
    else:
        assert result.shape == FRAME.shape


@pytest.mark.slow
def test_a_figure_crosses_as_an_image():
    figure = need_module("matplotlib.figure").Figure(figsize=(2, 1), dpi=50)
    assert through_the_host(figure).size == through_the_host(figure.subplots()).size == (100, 50)
