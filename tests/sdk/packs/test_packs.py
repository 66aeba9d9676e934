import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.files import write_files
from toolpen import PackError
from toolpen_sdk.manifest import Manifest
from toolpen_sdk.packs.pack_config import find_pack, read_pack

PYPROJECT = '[project]\nname = "my-shop"\nversion = "1.0"\n[tool.toolpen.pack]\n'


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            ["my_shop/__init__.py", "my_shop/tests/a.py", "my_shop/test_a.py", "other/a.py"],
            ["my_shop"],
        ),
        (["src/my_shop/a.py", "setup.py"], ["my_shop.a"]),
        (
            ["tools.py", "lib/a.py", "tests/a.py", "conftest.py", "env/pyvenv.cfg", "env/a.py"],
            ["lib.a", "tools"],
        ),
    ],
)
def test_a_packs_modules_are_found_without_a_list(tmp_path, files, expected):
    config = read_pack(
        write_files(tmp_path, {"pyproject.toml": PYPROJECT, **dict.fromkeys(files, "")})
    )
    assert [config.module_name(path) for path in config.python_files()] == expected
    assert find_pack(tmp_path / files[0]) == config


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (PYPROJECT + "date = []", "Did you mean `data`"),
        (PYPROJECT + "only = 'a'", "`only` must be a list"),
        (PYPROJECT + "modules = ['../x']", "top-level packages"),
        (PYPROJECT + "[tool.toolpen.tools.a]\nwaive = {tainted-sql = ' '}", "needs a reason"),
        (PYPROJECT + "[", "not valid TOML"),
        (PYPROJECT.encode("utf-16"), "not UTF-8"),
        ("a = " + "[" * 5000 + "]" * 5000, "nested"),
        ("[project]", "toolpen new pack"),
    ],
    ids=range(8),
)
def test_bad_settings_are_explained(tmp_path, content, expected):
    with pytest.raises(PackError, match=expected):
        read_pack(write_files(tmp_path, {"pyproject.toml": content}))


def test_settings_saved_on_windows_are_read(tmp_path):
    content = PYPROJECT.replace("\n", "\r\n").encode("utf-8-sig")
    assert read_pack(write_files(tmp_path, {"pyproject.toml": content})).name == "my-shop"


SCHEMA = {
    "type": "object",
    "properties": {"b": {"$ref": "#/$defs/B"}, "a": {}},
    "$defs": {"B": {"type": "string"}},
}
ENTRY = {
    "name": "t",
    "description": "Do.",
    "input_schema": SCHEMA,
    "parameters": ["a", "b"],
    "target": "m:t",
}
MANIFEST = {
    "format": 1,
    "name": "p",
    "version": "1",
    "tools": [ENTRY],
    "gate": {"passed": True, "waivers": []},
}


def test_a_manifest_survives_storage_with_its_parameter_order():
    manifest = Manifest.from_json(MANIFEST)
    again = Manifest.from_json(json.loads(json.dumps(manifest.to_json(), sort_keys=True)))
    assert again == manifest
    assert list(again.tools[0].spec.input_schema["properties"]) == ["a", "b"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"format": 3}, "Upgrade toolpen"),
        ({"tools": [ENTRY, ENTRY]}, "hide the other"),
        ({"tools": [{**ENTRY, "name": "final_answer"}]}, "hides"),
        ({"tools": [{**ENTRY, "name": "print"}]}, "hides"),
        ({"tools": [{**ENTRY, "output_schema": {"$ref": "https://a.example/s"}}]}, "ref"),
        ({"tools": [{**ENTRY, "target": "os; x:y"}]}, "target"),
    ],
)
def test_a_manifest_that_overreaches_is_refused(change, expected):
    with pytest.raises(PackError, match=expected):
        Manifest.from_json({**MANIFEST, **change})


@given(st.data())
def test_a_damaged_manifest_is_read_or_refused_but_never_crashes(data):
    damaged = holder = copy.deepcopy(MANIFEST)
    while True:
        key = data.draw(
            st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder)))
        )
        if (
            not holder[key]
            or not isinstance(holder[key], dict | list)
            or not data.draw(st.integers(0, 4))
        ):
            break
        holder = holder[key]
    holder[key] = data.draw(st.sampled_from([None, True, -1, "x", [], [[]], {}, {"a": [1]}]))
    try:
        manifest = Manifest.from_json(damaged)
    except PackError as error:
        assert str(error)
    else:
        assert Manifest.from_json(manifest.to_json()) == manifest
