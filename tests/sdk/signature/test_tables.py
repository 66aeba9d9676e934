import json

import pytest
from jsonschema import Draft202012Validator

from tests.sdk.signature.tool_makers import returning, taking
from tests.support.needs import need_module
from toolpen import ToolArgumentError, ToolDefinitionError, ToolResultError
from toolpen_sdk.signature.shapes import to_json
from toolpen_sdk.tables import MAX_SHOWN_CHARACTERS

np, pd = need_module("numpy"), need_module("pandas")
NDArray = need_module("numpy.typing").NDArray

FRAME = pd.DataFrame({"cups": [1, 2]})


def shown(annotation, value):
    t = returning(annotation, value)
    data = to_json(t.dump_result(t.invoke({})))
    Draft202012Validator(t.output_schema).validate(data)
    return data


def test_a_frame_is_taken_as_it_is_or_as_records():
    t = taking(pd.DataFrame | None)
    assert t.invoke({"value": FRAME}) is FRAME
    assert t.invoke({"value": [{"cups": 1}, {"cups": 2}]}).equals(FRAME)
    with pytest.raises(ToolArgumentError, match=r"not a value of type pandas\.Series"):
        t.invoke({"value": FRAME.cups})
    assert "x-python-type" not in json.dumps(t.export("mcp"))


def test_an_array_gets_the_dtype_that_it_is_declared_with():
    assert taking(NDArray[np.float32]).invoke({"value": [[1, 2]]}).dtype == np.float32
    assert taking(NDArray[np.floating]).invoke({"value": [0.5]}).tolist() == [0.5]
    for wrong in ([1.5], [300], ["a"], [[1], [1, 2]]):
        with pytest.raises(ToolArgumentError, match="`value`"):
            taking(NDArray[np.int8]).invoke({"value": wrong})


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (pd.DataFrame, FRAME[1:], {"shape": [1, 1], "records": [{"cups": 2}]}),
        (pd.Series, pd.Series([0.5, None]), {"shape": [2], "values": [0.5, None]}),
        (
            pd.Series,
            pd.Series([7], pd.Index([2031], name="year"), name="cups"),
            {"shape": [1], "values": [{"year": 2031, "cups": 7}]},
        ),
        (np.ndarray, np.eye(2, dtype=int), {"shape": [2, 2], "values": [[1, 0], [0, 1]]}),
        (dict[str, NDArray[np.int64]], {"a": np.arange(1)}, {"a": {"shape": [1], "values": [0]}}),
    ],
    ids=range(5),
)
def test_a_table_is_shown_with_its_shape(annotation, value, expected):
    assert shown(annotation, value) == expected


@pytest.mark.parametrize(
    "value",
    [pd.DataFrame({"n": range(100_000)}), pd.DataFrame(np.ones((2, 900))), np.ones((9, 9000))],
)
def test_a_large_table_is_cut_and_says_so(value):
    data = shown(type(value), value)
    assert data["shape"] == list(value.shape)
    assert f"of {len(value):,} rows" in data["note"]
    assert data.get("records") or data["values"]
    assert len(json.dumps(data)) < MAX_SHOWN_CHARACTERS + 200


def test_records_are_no_frame():
    with pytest.raises(ToolResultError, match="DataFrame"):
        returning(pd.DataFrame, [{"cups": 1}]).invoke({})


@pytest.mark.slow
def test_a_figure_is_a_result_and_no_parameter():
    figure = need_module("matplotlib.figure").Figure
    assert shown(figure, figure(figsize=(1, 1))).startswith("iVBOR")
    with pytest.raises(ToolDefinitionError, match="PIL"):
        taking(figure)
