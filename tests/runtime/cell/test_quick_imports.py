"""The private names that a cell uses on this Python do what the public ones do."""

import json
import runpy
import signal
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolpen_runtime.cell import quick_imports

DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(DATA)
def test_json_is_written_and_read_as_by_the_public_module(value):
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    assert quick_imports.write_json(value) == text
    assert repr(quick_imports.read_json(text, 0)) == repr((json.loads(text), len(text)))


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL", "SIGCHLD", "SIG_IGN", "set_wakeup_fd"])
def test_signal_has_the_public_modules_values(name):
    assert getattr(quick_imports.signal, name) == getattr(signal, name)


def test_a_later_python_gets_the_public_modules(monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    names = runpy.run_path(quick_imports.__file__)
    assert names["signal"] is signal and "_json" not in names
    assert names["read_json"](names["write_json"]({"a": ["é"]}), 0) == ({"a": ["é"]}, 11)
