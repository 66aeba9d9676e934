import json

import pytest

from toolpen_sdk.text import escape_commands, printable


@pytest.mark.parametrize(
    "text", ["5\xa0km\n\t", "\U0001f469\u200d\U0001f4bb", "\u0645\u06cc\u200c\u0631\u0648\u0645"]
)
def test_ordinary_writing_is_shown_as_it_is(text):
    assert printable(text) == text


@pytest.mark.parametrize(
    "text", ["\x1b[2J", "a\u200db", "\u200dé", "é\u200d\u200cé", "\u202eabc", "\U000e0041", "\r"]
)
def test_what_could_hide_or_drive_a_terminal_is_spelled_out(text):
    shown = printable(text)
    assert shown.isprintable()
    assert "\\" in shown


@pytest.mark.parametrize(
    "text",
    ["::error::x", "a\n  ::add-mask::x", "a\r::warning file=f::x", "a ##[error]x", "##vso[task.x]"],
)
@pytest.mark.parametrize("escape", [printable, escape_commands])
def test_text_starts_no_workflow_command(escape, text):
    shown = escape(text)
    assert not any(line.lstrip().startswith("::") for line in shown.splitlines())
    assert "##[" not in shown
    assert "##vso[" not in shown
    assert escape(shown) == shown


@pytest.mark.parametrize("text", ["std::error::Error", "::1", "## [Title]", "test.py::test_x"])
def test_text_that_only_resembles_a_command_is_unchanged(text):
    assert printable(text) == text


def test_escaped_json_keeps_its_value():
    value = ["##[error]x", "\n::error::y"]
    shown = escape_commands(json.dumps(value, indent=2), is_json=True)
    assert "##[" not in shown
    assert json.loads(shown) == value
