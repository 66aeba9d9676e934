import pytest

from toolpen_sdk.text import printable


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
