import pytest
from hypothesis import given, settings
from jsonschema import Draft202012Validator

from tests.support.schemas import SCHEMAS, VALUES
from toolpen.releases.changes import compare
from toolpen.releases.compatibility import input_breaks
from toolpen.releases.report import render_changes
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.manifest import Manifest, ToolEntry
from toolpen_sdk.spec import Hints, ToolSpec

CODE = {"type": ["string", "null"], "pattern": "^x"}
TEXT, WHOLE, NUMBER, NULL = ({"type": kind} for kind in ("string", "integer", "number", "null"))


def record(required=(), defs=None, **properties):
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }
    return {**schema, "$defs": defs} if defs else schema


def array(items):
    return {"type": "array", "items": items}


def keyed(*keys):
    return record(
        a={"type": "object", "propertyNames": {"$ref": "#/$defs/K"}},
        defs={"K": {"enum": list(keys)}},
    )


def holding(item):
    return record(a={"type": "array", "contains": {"$ref": "#/$defs/K"}}, defs={"K": item})


def tree(leaf):
    node = {"$ref": "#/$defs/Node"}
    return record(root=node, defs={"Node": record(leaf=leaf, children=array(node))})


def release(dependencies=None, **fields):
    spec = ToolSpec(**{"name": "t", "description": "Do.", "input_schema": record(), **fields})
    return Manifest("p", "1", tools=(ToolEntry(spec, "m:t"),), dependencies=dependencies or {})


def blocking(old, new, accept=()):
    return [change.name for change in compare(old, new, accept) if change.blocks]


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        (record(a=TEXT), record(a=TEXT, b=TEXT), []),
        (record(a=WHOLE), record(a={"anyOf": [NUMBER, NULL]}), []),
        (record("a", a={"enum": ["x"]}), record(a=TEXT), []),
        (record(a={**WHOLE, "minimum": 1}), record(a={**WHOLE, "exclusiveMinimum": 0}), []),
        (record(a=TEXT), record(a={"$ref": "#/$defs/A"}, defs={"A": TEXT}), []),
        (tree(WHOLE), tree(NUMBER), []),
        (
            record(a=CODE, b={**CODE, "enum": ["x"]}),
            record(a=CODE, b={**CODE, "enum": ["x"]}, c=TEXT),
            [],
        ),
        (record(a=TEXT), record(a={**TEXT, "format": "path"}), []),
        (keyed("x"), keyed("x", "y"), []),
        (keyed("x", "y"), keyed("x"), [".a.keys:enum=y"]),
        (holding(NUMBER), holding(WHOLE), [".a:contains"]),
        (record(a={"enum": ["x"]}), record(a={**TEXT, "format": "uuid"}), [".a:type"]),
        (record(a=TEXT), record("b", a=TEXT, b=TEXT), [".b:required"]),
        (record(a=TEXT), record(), [".a:removed"]),
        (record(a=TEXT, b=TEXT), record(b=TEXT, a=TEXT), [":order"]),
        (record(a=NUMBER), record(a=WHOLE), [".a:type"]),
        (record(a={"anyOf": [TEXT, NULL]}), record(a=TEXT), [".a:type"]),
        (record(a={"enum": ["x", "y"]}), record(a={"const": "x"}), [".a:enum=y"]),
        (record(a=TEXT), record(a={**TEXT, "pattern": "^x"}), [".a:pattern"]),
        (
            record(a=array(record(n=WHOLE))),
            record(a=array(record(n={**WHOLE, "maximum": 9}))),
            [".a[].n:maximum"],
        ),
        (
            record(a={"type": "object"}),
            record(a={"type": "object", "additionalProperties": TEXT}),
            [".a.*:type"],
        ),
    ],
)
def test_only_an_input_change_that_breaks_a_caller_blocks(old, new, names):
    found = blocking(release(input_schema=old), release(input_schema=new))
    assert found == [f"schema:t:input{name}" for name in names]


def test_a_change_inside_a_recursive_type_is_found():
    assert "schema:t:input.root.leaf:type" in blocking(
        release(input_schema=tree(NUMBER)), release(input_schema=tree(WHOLE))
    )


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        (record("a", a=NUMBER), record("ab", a=WHOLE, b=TEXT), []),
        (record("a", a=TEXT), record(b=TEXT), [".a:removed"]),
        (record("a", a=TEXT), record(a=TEXT), [".a:required"]),
        (array(TEXT), array({"anyOf": [TEXT, NULL]}), ["[]:type"]),
        ({"enum": ["x"]}, {"enum": ["x", "y"]}, [":enum=y"]),
        (TEXT, {}, [":type"]),
    ],
)
def test_only_an_output_change_that_breaks_a_reader_blocks(old, new, names):
    found = blocking(release(output_schema=old), release(output_schema=new))
    assert found == [f"schema:t:output{name}" for name in names]


@settings(max_examples=400)
@given(SCHEMAS, SCHEMAS, VALUES)
def test_a_value_that_stops_fitting_is_never_missed(old, new, value):
    if Draft202012Validator(old).is_valid(value) and not Draft202012Validator(new).is_valid(value):
        # Keys that a record never named are the one thing that a caller may not rely on.
        assert input_breaks(old, new) or "'b'" in repr(value)


def test_each_wider_grant_blocks_until_it_is_accepted_by_name():
    old = release(
        grants=Grants(network=["*.example"], files={"/data": "ro"}, secrets=["A"]), approval=True
    )
    new = release(
        grants=Grants(
            network=["a.example", "b.test"], files={"/data": "rw"}, env=["A"], imports=["os"]
        )
    )
    names = [
        "approval:t",
        "grant:t:imports:os",
        "grant:t:network:b.test",
        "grant:t:env:A",
        "grant:t:files:/data=rw",
    ]
    assert blocking(old, new) == names
    assert blocking(old, new, names[1:]) == names[:1]


def test_a_renamed_tool_is_one_removed_and_one_with_new_grants():
    grants = Grants(secrets=["A"])
    assert blocking(release(grants=grants), release(name="u", grants=grants)) == [
        "removed-tool:t",
        "grant:u:secrets:A",
    ]


def test_descriptions_and_dependencies_are_shown_with_nothing_hidden():
    old = release({"httpx": "1"}, input_schema=record(a={**TEXT, "description": "A city."}))
    new = release(
        {"httpx": "2"},
        description="Do.\u200b\x1b[2K",
        input_schema=record(a={**TEXT, "description": "A key."}),
    )
    text = render_changes(compare(old, new))
    assert not blocking(old, new)
    for shown in ("+ Do.\\u200b\\x1b[2K", "- A city.", "+ A key.", "httpx 1 is now 2"):
        assert shown in text
    assert compare(new, new) == []


SEALED = {"KEY": {"host": "a.example"}}


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        (["KEY"], SEALED, []),
        (SEALED, ["KEY"], ["grant:t:secrets:KEY"]),
        (SEALED, {"KEY": {"host": "b.example"}}, ["grant:t:secrets:KEY@b.example@Authorization"]),
        (
            SEALED,
            {"KEY": {"host": "a.example", "query": "key"}},
            ["grant:t:secrets:KEY@a.example@?key"],
        ),
    ],
)
def test_unsealing_a_secret_or_sending_it_elsewhere_blocks(old, new, names):
    before, after = (
        release(grants=Grants(network=["a.example", "b.example"], secrets=secrets))
        for secrets in (old, new)
    )
    assert blocking(before, after) == names


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        (Hints(), Hints(private=False), ["hint:t:private"]),
        (Hints(), Hints(open_world=False), ["hint:t:open_world"]),
        (Hints(sends=True, destructive=True), Hints(), ["hint:t:sends", "hint:t:destructive"]),
        (Hints(private=True), Hints(), []),
        (Hints(private=False), Hints(sends=True), []),
    ],
)
def test_weakening_a_hint_blocks(old, new, names):
    grants = Grants(network=["a.example"], secrets=["KEY"])
    assert blocking(release(grants=grants, hints=old), release(grants=grants, hints=new)) == names
