import io
import json
import sys

import pytest

from tests.support.cells import SECRET, sample_pack
from tests.support.packs import pack_folder
from toolpen.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The `local` executor")]


@pytest.fixture
def call(capsys):
    def run(*words, ref=None):
        code = main(["call", str(ref or sample_pack()), *words, "--executor", "local"])
        return code, *capsys.readouterr()

    return run


def python(code):
    return json.dumps({"code": code})


def test_the_result_goes_to_stdout_as_json_and_prints_to_stderr(call):
    code, out, err = call(
        "plain",
        python("import datetime; print('hi\\x1b'); result = [datetime.date(2020, 1, 2), 'é']"),
    )
    assert (code, out) == (0, '["2020-01-02", "é"]\n')
    assert err.endswith("hi\\x1b\n")


def test_a_number_that_json_lacks_is_printed_as_a_string(call):
    assert call("plain", python("result = [float('nan'), -1e999]"))[:2] == (
        0,
        '["NaN", "-Infinity"]\n',
    )


def test_a_source_folder_can_be_called_with_arguments_from_stdin(call, monkeypatch):
    source = """
        from typing import Annotated
        from toolpen import tool

        @tool(description="Shout.")
        def shout(text: Annotated[str, "Words."]) -> str:
            return text.upper()
    """
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'\xef\xbb\xbf{"text": "hi"}')))
    assert call("shout", "--raw", "-", ref=pack_folder({"tools.py": source}))[:2] == (0, "HI\n")


@pytest.mark.parametrize(
    ("words", "code", "told"),
    [
        (["double", "{"], 2, "not JSON"),
        (["double", "[1]"], 2, "must be a JSON object"),
        (["double", "[" * 100_000], 2, "nested too deeply"),
        (["double", '{"number": "x"}'], 2, "`number` must be an integer"),
        (["duble"], 2, "Did you mean `double`"),
        (["plain", python("1 / 0")], 1, "ZeroDivisionError"),
        (["keeper"], 2, "To grant it, add: --secret TOKEN --env REGION=VALUE"),
        (["keeper", "{}", "--secret", "NOT_SET_ANYWHERE"], 2, "NOT_SET_ANYWHERE is not set"),
        (["keeper", "{}", "--secret", "TOKEN=hunter2"], 2, "takes only a name"),
        (["reader", "{}", "--mount", "/data"], 2, "PATH=FOLDER"),
        (["roamer", "{}", "--allow-network"], 2, "--allow-network '*.example'"),
        (["echo", "{}", "--executor-option", "timeout=1"], 2, "no option `timeout`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_has_its_exit_code_and_says_what_to_do(call, words, code, told):
    result = call(*words)
    assert result[:2] == (code, "")
    assert told in result[2] and "hunter2" not in result[2]


def test_a_yes_on_a_terminal_grants_the_network(call, monkeypatch):
    monkeypatch.setattr("toolpen.cli.loading.is_terminal", lambda: True)
    monkeypatch.setattr(sys, "stdin", io.StringIO("yes\n"))
    assert call("roamer", python("result = 1"))[:2] == (0, "1\n")


def test_flags_grant_and_the_call_is_logged(call, monkeypatch, tmp_path):
    monkeypatch.setenv("TOKEN", SECRET)
    look = python("import os; result = [os.environ['TOKEN'], os.environ['REGION']]")
    result = call(
        "keeper",
        look,
        "--secret",
        "TOKEN",
        "--env",
        "REGION=a=b",
        "--audit-log",
        str(tmp_path / "log"),
    )
    assert result[:2] == (0, '["[redacted TOKEN]", "a=b"]\n')
    assert json.loads((tmp_path / "log").read_text().splitlines()[-1])["outcome"] == "ok"


@pytest.mark.parametrize(
    ("typed", "code", "out"), [("y\ny\nsouth\n", 0, '"south"\n'), ("\n", 2, "")]
)
def test_on_a_terminal_the_requests_are_shown_and_asked(call, monkeypatch, typed, code, out):
    monkeypatch.setenv("TOKEN", SECRET)
    monkeypatch.setattr("toolpen.cli.loading.is_terminal", lambda: True)
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    result = call("keeper", python("import os; result = os.environ['REGION']"))
    assert result[:2] == (code, out)
    assert (
        "(the tool holds it), for keeper\n  variable REGION, for keeper\nGrant all of this? [y/N]"
        in result[2]
    )


FAULTY = """
import json
from toolpen import tool

def parse(row):
    return json.loads(row)

@tool
def total() -> int:
    "Add up."
    rows = ["1", "two"]
    breakpoint()
    try:
        return sum(map(parse, rows))
    except ValueError as error:
        raise RuntimeError("bad row") from error
"""


def test_a_failure_shows_its_traceback_at_the_authors_paths(call):
    folder = pack_folder({"tools.py": FAULTY})
    code, _, err = call("total", ref=folder)
    assert code == 1 and "breakpoint() was skipped" in err and "JSONDecodeError" in err
    assert f'File "{folder}/demo/tools.py", line 5, in parse' in err
    assert err.endswith(
        "error: The tool `total` failed: RuntimeError: bad row (demo/tools.py:15)\n"
    )


def test_the_debugger_opens_at_a_breakpoint_and_at_the_failure(call, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("p rows[1] * 2\nc\np len(rows) + 40\nc\n"))
    folder = pack_folder({"tools.py": FAULTY})
    code, _, err = call("total", "--pdb", ref=folder)
    assert code == 1 and "(Pdb) 'twotwo'" in err and "(Pdb) 42" in err
    assert f"> {folder}/demo/tools.py(15)total()" in err


def test_the_debugger_needs_a_source_folder(call):
    assert "needs a pack's source folder" in call("echo", "--pdb")[2]
