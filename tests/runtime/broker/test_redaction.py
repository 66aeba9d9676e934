import base64
import json
from urllib.parse import quote, urlencode

import pytest

from toolpen_runtime.broker.redaction import Redactor

SECRET = 'pa ss/wo"rd+é-0123456789'
REDACTOR = Redactor([("KEY", SECRET)])


@pytest.mark.parametrize(
    "written",
    [
        SECRET,
        SECRET.upper(),
        quote(SECRET),
        urlencode({"k": SECRET}),
        json.dumps(SECRET),
        repr(SECRET.encode()),
    ],
)
def test_common_spellings_are_redacted(written):
    assert "[redacted KEY]" in REDACTOR.text(written) and "0123" not in REDACTOR.text(written)


@pytest.mark.parametrize("user", ["", "a", "ab", "abc"])
def test_a_basic_authorization_header_is_redacted(user):
    assert "[redacted KEY]" in REDACTOR.text(
        base64.b64encode(f"{user}:{SECRET}!".encode()).decode()
    )


def test_a_secret_that_an_error_shortened_is_redacted():
    shortened = f"input_value='{SECRET[:10]}...{SECRET[-9:]}' is bad"
    assert REDACTOR.message(shortened) == "input_value='[redacted KEY]...[redacted KEY]' is bad"


def test_the_password_of_a_database_address_is_redacted_alone():
    redactor = Redactor([("DSN", "postgresql://app:correct-horse@db.example/shop")])
    assert (
        redactor.text("password correct-horse failed at db.example")
        == "password [redacted DSN] failed at db.example"
    )


def test_a_secret_that_holds_another_is_redacted_whole():
    assert (
        Redactor([("A", "abcd"), ("B", "abcdefgh")]).text("abcdefgh abcd")
        == "[redacted B] [redacted A]"
    )


def test_a_secret_that_became_a_number_is_redacted_and_other_values_stay():
    value = (884213, {1.5}, b"\xff", None)
    assert Redactor([("PIN", "884213"), ("EMPTY", "")]).value(value) == (
        "[redacted PIN]",
        *value[1:],
    )
