import base64
import json
import uuid
from collections import namedtuple
from urllib.parse import quote, urlencode

import pydantic
import pytest

from tests.support.needs import need_module
from toolpen import ToolResultError
from toolpen_runtime.broker.redaction import Redactor
from toolpen_runtime.cell.values import decode, encode

SECRET = 'pa ss/wo"rd+é-0123456789'
KEY = "dummy_pat_Zq8Xv3Lm9Tp2Rw7Yb4Nc6Hd1Jf5Gk0As"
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
    redactor = Redactor([("A", "abcd1234"), ("B", "abcd1234efgh")])
    assert redactor.text("abcd1234efgh abcd1234") == "[redacted B] [redacted A]"


@pytest.mark.parametrize("piece", [KEY[:24], KEY[-14:], KEY[13:29]])
def test_a_clipped_key_is_redacted(piece):
    assert Redactor([("KEY", KEY)]).text(f"bad: {piece}!") == "bad: [redacted KEY]!"


@pytest.mark.parametrize(
    ("secret", "innocent"),
    [
        ('{"type": "service_account", "private_key": "KEY"}', "service_account"),
        ('{"web": {"project_id": "shop-eu-42", "client_secret": "KEY"}}', "shop-eu-42"),
        ("postgresql://reporting:KEY@db.example/shop", "postgresql://reporting at db.example"),
        ("https://hooks.example/services/team/KEY", "https://hooks.example/services/team/"),
        ("https://api.example/v1/items?format=json&key=KEY", "api.example/v1/items?format=json"),
        ("Server=db.example;Database=warehouse;Password=KEY", "Server=db.example;Database="),
        ("reports@company.example:KEY", "reports@company.example"),
        ("eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJhIjoxfQ.KEY", "eyJhbGciOiJIUzI1NiIsInR5cCI6"),
        ("KEY", "Keys begin with dummy_pat_."),
    ],
)
def test_only_the_private_part_of_a_compound_secret_is_redacted(secret, innocent):
    redactor = Redactor([("S", secret.replace("KEY", KEY))])
    for redact in (redactor.text, redactor.message):
        assert redact(f"{innocent} {KEY} {KEY[:-5]}") == f"{innocent} [redacted S] [redacted S]"


def test_a_line_of_a_private_key_is_redacted():
    body = base64.encodebytes(bytes(range(256)) * 2).decode()
    label = "PRIVATE KEY"
    pem = f"-----BEGIN {label}-----\n{body}-----END {label}-----\n"
    redactor = Redactor([("PEM", json.dumps({"private_key": pem}))])
    assert redactor.text(f"-----BEGIN {label}----- {body[80:130]}").endswith("- [redacted PEM]")


@pytest.mark.parametrize("word", ["password", "postgres", "Administrator", "1234"])
def test_a_password_that_is_a_word_is_redacted_only_in_its_address(word):
    redactor = Redactor([("DSN", f"postgresql://app:{word}@db/app")])
    article = {word: f"Reset your {word} here"}
    assert redactor.value(article) is article
    assert word not in redactor.message(f"cannot reach app:{word}@db")


@pytest.mark.parametrize("secret", ["1", "test", "884213", "password"])
def test_a_secret_that_data_may_equal_corrupts_no_result(secret):
    result = {"id": 884213, "count": 1, "text": "1 test of a password", "bytes": b"1 test"}
    assert Redactor([("KEY", secret)]).value(result) is result


def test_a_short_secret_is_still_hidden_in_errors():
    assert Redactor([("PIN", "8842")]).message("8842 of 188420") == "[redacted PIN] of 188420"


def test_a_result_keeps_its_types():
    class Account(pydantic.BaseModel):
        key: str

    pair = namedtuple("pair", "key count")
    mark = "[redacted KEY]"
    clean = Redactor([("KEY", KEY)]).value([Account(key=KEY), pair(KEY, 1), {KEY: 1, KEY[1:]: 2}])
    assert clean == [Account(key=mark), (mark, 1), {mark: 1, f"{mark} (1)": 2}]
    assert type(clean[1]) is pair


@pytest.mark.parametrize("value", [918273645546372819, uuid.UUID(int=0x1234ABCD << 70 | 987654)])
def test_a_secret_of_a_type_with_no_room_for_a_mark_is_withheld(value):
    with pytest.raises(ToolResultError, match="ran, but its result was withheld"):
        Redactor([("KEY", str(value))]).value({"key": value})


def test_a_table_is_masked_and_keeps_its_type():
    pandas = need_module("pandas")
    frame = pandas.DataFrame({"note": ["fine", f"key {SECRET}"], "count": [1, 2]})
    packed = REDACTOR.value(decode(encode(frame), unpack=False))
    assert "0123" not in repr(packed.summary)
    for clean in (packed.unpack(), REDACTOR.value(frame)):
        assert clean["note"].tolist() == ["fine", "key " + "*" * len(SECRET.encode())]
        assert clean.dtypes.equals(frame.dtypes)
