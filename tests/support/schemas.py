"""Small JSON Schemas, and values that often fit them."""

from hypothesis import strategies as st

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 3) | st.sampled_from([0.5, 2.0, "", "a", "ab"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner, max_size=2)
    ),
    max_leaves=5,
)
LEAVES = [
    {"type": kind}
    for kind in ("string", "integer", "number", "boolean", "null", ["integer", "null"])
]
LEAVES += [
    {},
    {"minimum": 1},
    {"exclusiveMaximum": 2},
    {"maxLength": 1},
    {"enum": [1, "a", None]},
    {"multipleOf": 2},
]
SCHEMAS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.one_of(
        st.fixed_dictionaries({"anyOf": st.lists(inner, min_size=1, max_size=2)}),
        st.fixed_dictionaries(
            {"items": inner},
            optional={"prefixItems": st.tuples(inner).map(list), "minItems": st.just(1)},
        ),
        st.fixed_dictionaries(
            {"properties": st.fixed_dictionaries({"a": inner})},
            optional={"required": st.just(["a"]), "additionalProperties": st.booleans() | inner},
        ),
    ),
    max_leaves=4,
)
