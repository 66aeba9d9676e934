"""What the model, and the author, are told of a tool's failure."""

import pytest

from tests.support.cells import SECRET, sample_pack
from toolpen import ToolError, load_pack

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The `local` executor")]


def failure(tool, code):
    with pytest.raises(ToolError) as raised:
        tool(code)
    return raised.value


def test_the_error_is_short_and_carries_the_whole_traceback(pack):
    code = "try: {}['root']\nexcept KeyError as error: raise RuntimeError('bad row') from error"
    error = failure(pack["plain"], code)
    assert "root" not in str(error) and "\n" not in str(error)
    assert "KeyError: 'root'" in error.traceback and 'File "sample/tools.py"' in error.traceback
    assert "toolpen_sdk" not in error.traceback


def test_an_exception_group_shows_its_real_errors(pack):
    code = "raise ExceptionGroup('many', [ValueError('a'), ExceptionGroup('more', [OSError('b')])])"
    assert "failed: ValueError: a; OSError: b" in str(failure(pack["plain"], code))
    wrapped = f"try: {code}\nexcept Exception as error: raise RuntimeError('no luck') from error"
    assert "ValueError: a; OSError: b" in str(failure(pack["plain"], wrapped))


@pytest.mark.parametrize("capture", [True, False])
def test_a_failed_program_shows_its_stderr(pack, capture):
    program = "[sys.executable, '-S', '-c', 'raise SystemExit(\"no such \" + \"branch\")']"
    code = (
        f"import subprocess, sys; subprocess.run({program}, check=True, capture_output={capture})"
    )
    assert "no such branch" in str(failure(pack["plain"], code))


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("import os; os.environ['REGION']", 'env=["REGION"], and grant it with --env REGION'),
        ("import os; os.environ['SHOP_TOKEN']", 'secrets=["SHOP_TOKEN"]'),
        ("raise ValueError('set the SHOP_API_KEY environment variable')", '["SHOP_API_KEY"]'),
        ("import subprocess; subprocess.run(['git', 'log'])", 'programs=["git"]'),
        ("open('/srv/reports/may.csv')", 'files={"/srv/reports": "ro"}'),
        ("open('/etc/report', 'w')", 'files={"/etc": "rw"}'),
        ("open('prices.csv')", "list it in `data`"),
    ],
)
def test_what_is_missing_names_its_grant(pack, code, advice):
    assert advice in str(failure(pack["plain"], code))


def test_a_secret_with_a_line_end_is_named_and_stays_out_of_the_traceback():
    grants = {"secrets": {"TOKEN": f"{SECRET}\r\n"}, "env": {"REGION": ""}}
    with pytest.warns(UserWarning, match="TOKEN ends in a line break"):
        pack = load_pack(sample_pack(), ["keeper"], "local", **grants)
    with pack:
        error = failure(pack["keeper"], "import os; int(os.environ['TOKEN'])")
    assert "TOKEN ends in a line break" in str(error)
    assert "[redacted TOKEN]" in error.traceback and "v4lue" not in error.traceback


def test_a_breakpoint_with_no_terminal_is_skipped(pack):
    assert pack["plain"]("breakpoint(); result = 1") == 1
