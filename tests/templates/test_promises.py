"""What the templates promise, tried with bad arguments and bad surroundings."""

import runpy
import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from tests.support.websites import website
from tests.testing.inner import write_pack
from toolpen import ToolError
from toolpen.cli import main

pytestmark = pytest.mark.slow

FOR_EVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    root = write_pack(tmp_path_factory.mktemp("promises"))
    shape = [
        "--param",
        "since:datetime=None:From when.",
        "--param",
        "where:dict[str, str]=None:What to match.",
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        for template, flags in {"sql": [], "files": [], "http": shape}.items():
            assert main(["new", "tool", f"my_{template}", "--template", template, *flags]) == 0
    return root


def load(pack, name, **constants):
    tool = runpy.run_path(str(pack / "demo" / f"{name}.py"))[name]
    tool.forward.__globals__.update(constants)
    return tool


@pytest.fixture
def sql(pack, tmp_path):
    with closing(sqlite3.connect(tmp_path / "my.sqlite")) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE VIRTUAL TABLE notes USING fts5(text);
            INSERT INTO notes VALUES ('hello pen');
        """)
    before = (tmp_path / "my.sqlite").read_bytes()
    yield load(pack, "my_sql", DATABASE=tmp_path / "my.sqlite", MAX_SECONDS=0)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize(
    ("query", "value"),
    [
        ("SELECT text FROM notes WHERE notes MATCH 'pen'", "hello pen"),
        ("SELECT value FROM json_each('[7]')", 7),
        ("SELECT CAST(x'ff' AS TEXT)", "\ufffd"),
    ],
)
def test_sql_reads_and_makes_no_file_beside_the_database(sql, query, value):
    assert sql(query)["rows"] == [[value]]


@pytest.mark.parametrize(
    "query",
    [
        "UPDATE sqlite_master SET sql = ''",
        "PRAGMA writable_schema = 1",
        "INSERT INTO notes(notes) VALUES ('rebuild')",
        "CREATE TEMP TABLE other(a)",
        "VACUUM INTO '{folder}/copy.sqlite'",
        "SELECT 1; DROP TABLE notes",
        "SELECT fts3_tokenizer('simple')",
        "SELECT zeroblob(1e9)",
        "SELECT hex(zeroblob(40000)), hex(zeroblob(40000))",
        f"{FOR_EVER} SELECT count(*) FROM n",
    ],
)
def test_sql_refuses_what_writes_or_has_no_end(sql, tmp_path, query):
    with pytest.raises(ToolError):
        sql(query.format(folder=tmp_path))


def test_sql_caps_the_size_of_its_answer(sql):
    table = sql(f"{FOR_EVER} SELECT hex(zeroblob(20000)) FROM n")

    assert (len(table["rows"]), table["truncated"]) == (2, True)


@pytest.mark.parametrize(
    "path", ["link", "up/other.txt", "../inside-not/a.txt", "loop", "\0", "a" * 5000], ids=range(6)
)
def test_files_gives_nothing_from_outside_its_folder(pack, tmp_path, path):
    for folder in ("inside", "inside-not"):
        (tmp_path / folder).mkdir()
    for file in ("other.txt", "inside-not/a.txt"):
        (tmp_path / file).write_text("private")
    for name, target in {"link": "../other.txt", "up": "..", "loop": "loop"}.items():
        (tmp_path / "inside" / name).symlink_to(target)

    with pytest.raises(ToolError):
        load(pack, "my_files", ROOT=tmp_path / "inside")(path)


@pytest.fixture(scope="module")
def site():
    pages = {
        "/fine": ({}, '{"items": []}'),
        "/endless": ({}, '{"items": [], "next_cursor": "again"}'),
        "/vast": ({}, " " * 1_000_001),
        "/binary": ({}, b"\xff\xff\xff"),
        "/garbled": ({"Content-Encoding": "gzip"}, "plain"),
    }
    with website(pages) as server:
        yield server


def test_http_sends_values_as_json_spells_them(pack, site, monkeypatch):
    monkeypatch.setenv("MY_HTTP_TOKEN", "hunter2")
    load(pack, "my_http", URL=f"http://{site.address}/fine")(datetime(2030, 1, 31), {"a": "b"})

    assert (
        site.requests[-1][1] == "/fine?since=2030-01-31T00%3A00%3A00&where=%7B%22a%22%3A+%22b%22%7D"
    )


@pytest.mark.parametrize(
    ("page", "token", "size", "message"),
    [
        ("endless", "hunter2", 1, "10 pages"),
        ("vast", "hunter2", 1, "longer than"),
        ("binary", "hunter2", 1, "not answer in JSON"),
        ("garbled", "hunter2", 1, "cannot be reached"),
        ("fine", "hunter2\n", 1, "has a character"),
        ("fine", "hunter2", 70_000, "too long"),
    ],
)
def test_http_explains_a_failure_without_its_secret(
    pack, site, monkeypatch, page, token, size, message
):
    monkeypatch.setenv("MY_HTTP_TOKEN", token)

    with pytest.raises(ToolError, match=message) as failure:
        load(pack, "my_http", URL=f"http://{site.address}/{page}")(where={"a": "b" * size})
    assert "hunter2" not in str(failure.value)
