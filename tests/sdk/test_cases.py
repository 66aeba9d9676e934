import json
import sys
import tomllib
import types

import pytest
from jsonschema import Draft202012Validator

from tests.support.command import REPOSITORY
from toolpen import ToolArgumentError, tool

CASES = tomllib.loads((REPOSITORY / "tests/cases/schema.toml").read_text(encoding="utf-8"))["case"]


@pytest.mark.parametrize(
    "prelude", ["", "from __future__ import annotations\n"], ids=["plain", "postponed"]
)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_case_holds_with_no_source_file(case, prelude, monkeypatch):
    module = types.ModuleType("typed_in")
    monkeypatch.setitem(sys.modules, "typed_in", module)
    module.tool = tool
    exec(prelude + case["source"], vars(module))
    t = module.t

    Draft202012Validator.check_schema(t.input_schema)
    Draft202012Validator.check_schema(t.output_schema)
    for text in case.get("shows", ()):
        assert text in t.description + json.dumps(t.input_schema)
    for call in case.get("calls", ()):
        assert t.invoke(json.loads(call["arguments"])) == call["returns"]
    for arguments in case.get("refuses", ()):
        with pytest.raises(ToolArgumentError):
            t.invoke(json.loads(arguments))
