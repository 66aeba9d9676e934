import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from tests.support.schemas import LEAVES, SCHEMAS, VALUES
from toolpen_sdk.schema.json_schema import schema_problem
from toolpen_sdk.schema.validation import validate

ONE = ("not", "if", "then", "else", "contains", "items", "propertyNames", "additionalProperties")
MANY = ("oneOf", "anyOf", "allOf", "prefixItems")
NAMED = ("properties", "patternProperties", "dependentSchemas")
OTHERS = [{"dependentRequired": {"a": ["b"]}}, {"maxContains": 1}, {"uniqueItems": True}]


def keywords(inner):
    return st.one_of(
        st.tuples(st.sampled_from([*ONE, "unevaluatedItems", "unevaluatedProperties"]), inner),
        st.tuples(st.sampled_from(MANY), st.lists(inner, min_size=1, max_size=2)),
        st.tuples(st.sampled_from(NAMED), st.fixed_dictionaries({"a": inner})),
        st.sampled_from([next(iter(other.items())) for other in OTHERS]),
    )


CONDITIONS = st.recursive(
    st.sampled_from([*LEAVES, {"pattern": "^a$"}, {"const": [1]}, {"not": {}}]),
    lambda inner: st.lists(keywords(inner), min_size=1, max_size=3).map(dict),
    max_leaves=6,
)


def problems(schema, value, patterns=False, repair=False):
    return " ".join(map(str, validate(schema, value, patterns=patterns, repair=repair)[1]))


@pytest.mark.slow
@settings(max_examples=700)
@given(SCHEMAS | CONDITIONS, VALUES, st.booleans())
def test_the_verdict_is_that_of_jsonschema(schema, value, trusted):
    value = json.loads(json.dumps(value))
    assert (not problems(schema, value, trusted)) == Draft202012Validator(schema).is_valid(value)


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        ({"not": {"const": "root"}}, "root", "`not`"),
        ({"oneOf": [{"type": "integer"}, {"minimum": 1}]}, 2, "exactly one"),
        ({"if": {"required": ["a"]}, "then": {"required": ["b"]}}, {"a": 1}, "`b` is missing"),
        ({"contains": {"type": "string"}}, [1], "a string"),
        ({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": False}, {"b": 1}, "`b`"),
        ({"dependencies": {"a": ["b"]}}, {"a": 1}, "`b` is missing"),
        ({"enum": [[1]]}, [True], "must be one of"),
        ({"uniqueItems": True}, [{"a": 1, "b": 2}, {"b": 2.0, "a": 1}], "twice"),
        ({"multipleOf": 0.0001}, 0.00751, "multiple"),
        ({"$ref": "https://a.example/schema"}, 1, "`$ref`"),
        ({"$dynamicRef": "#a"}, 1, "`$dynamicRef`"),
    ],
)
def test_a_refusal_names_its_cause(schema, value, expected):
    assert expected in problems(schema, value)


def test_a_floats_rounding_is_no_fault():
    assert not problems({"multipleOf": 0.1}, 0.1 + 0.2)


def test_a_repair_that_breaks_another_keyword_is_refused():
    assert problems({"allOf": [{"type": "string"}, {"type": "integer"}]}, "5", repair=True)


def test_an_untrusted_pattern_runs_in_linear_time():
    assert "must match" in problems({"pattern": "^(a+)+$"}, "a" * 5000 + "!")


def test_a_pattern_that_cannot_be_run_safely_is_left_to_the_tool_under_not_too():
    look_ahead = {"pattern": "^(?!x)"}
    assert not problems(look_ahead, "x")
    assert not problems({"not": look_ahead}, "x")
    assert problems(look_ahead, "x", patterns=True)


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"$dynamicRef": "#a"}, "`$dynamicRef`"),
        ({"items": {"$id": "a", "items": {"$ref": "#"}}}, "`$id`"),
        ({"dependentRequired": {"a": 1}}, "`dependentRequired`"),
    ],
)
def test_a_schema_that_cannot_be_checked_is_refused_by_name(schema, expected):
    assert expected in schema_problem(schema)


@pytest.mark.slow
def test_a_schema_built_to_explode_is_cut_short():
    levels = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    schema = {"$ref": "#/$defs/d0", "$defs": {**levels, "d40": {"type": "null"}}}
    assert "too large" in problems(schema, 1)
