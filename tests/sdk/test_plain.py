"""The short way for JSON's own types gives what pydantic gives."""

import json
import subprocess
import sys
from typing import Annotated, Any

import pytest

from toolpen_sdk.signature.plain import PlainShape
from toolpen_sdk.signature.shapes import Shape

TYPES = [Any, str, int, float, bool, type(None), list, dict, Annotated[int, "A note."]]
TYPES += [list[str], list[Any], dict[str, float], dict[str, Any], str | None, list[dict] | None]
VALUES = [None, "1", 1, 1.0, True, [], ["a"], [1], ("a",), {"a": 1}, {1: 1.5}, [{"a": [b"x"]}]]


def outcome(function, value):
    try:
        return repr(function(value))
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("mode", ["validation", "serialization"])
@pytest.mark.parametrize("annotation", TYPES, ids=str)
def test_schemas_and_values_agree_with_pydantic(annotation, mode):
    plain, full = PlainShape(annotation, mode), Shape(annotation, mode)

    assert json.dumps(plain.schema) == json.dumps(full.schema)
    for value in VALUES:
        assert outcome(plain.convert, value) == outcome(full.convert, value)
        assert outcome(plain.dump, value) == outcome(full.dump, value)
        assert not plain.fits(value) or full.mismatch(value) is None


@pytest.mark.slow
def test_a_plain_tool_is_defined_and_called_without_pydantic():
    script = '''
import sys, toolpen
@toolpen.tool
def pair(word: str, times: int = 2) -> list[str]:
    """Repeat.

    Args:
        word: A word.
        times: How often.
    """
    return [word] * times
assert pair.dump_result(pair.invoke({"word": "a"})) == ["a", "a"]
assert "pydantic" not in sys.modules
'''
    subprocess.run([sys.executable, "-c", script], check=True)
