"""What a step does, whatever the executor."""

import gc
import json
import sqlite3
import threading
import time
from typing import Annotated, Any

import pytest

from tests.support.cells import Marker, eventually, run_briefly
from toolpen import ExecutorError, ToolDefinitionError, open_executor, tool
from toolpen_runtime.broker.stops import Stop

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The `local` executor")]


@tool
def add(a: Annotated[int, "One number."], b: Annotated[int, "Another."] = 1) -> int:
    """Add two whole numbers."""
    return a + b


@tool
def weather_report(city: Annotated[str, "Where."]) -> Any:
    """Give the temperatures of a city."""
    return {"Oslo": [3, 4], "Atlantis": object()}[city]


@tool
def wait(seconds: Annotated[float, "How long."]) -> None:
    """Wait."""
    time.sleep(seconds)


@pytest.fixture(scope="module")
def session():
    imports = ["asyncio", "concurrent.futures", "os.path", "sys", "signal", "xml.*", "PIL"]
    with open_executor("local", [add, weather_report, wait], imports) as opened:
        yield opened


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr("toolpen_runtime.session.code_cell.GRACE", 20)


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("", None),
        ("add(1, 2) + add(b=3, a=4) + add(5)", 16),
        ("[add(n) for n in range(3)]", [1, 2, 3]),
        ("import datetime\ndatetime.datetime.strptime('2020', '%Y').year", 2020),
        ("from collections.abc import Sized\nisinstance([], Sized)", True),
        (
            "import xml.dom.minidom\nfrom os import path\n"
            "from os.path import basename\nbasename('a/b')",
            "b",
        ),
        ("from dataclasses import dataclass\n@dataclass\nclass P:\n    x: 'int'\nP(1)", {"x": 1}),
        ("import asyncio\nawait asyncio.sleep(0)\nawait asyncio.sleep(0, 'woken')", "woken"),
        (
            "from concurrent.futures import ThreadPoolExecutor as T\n"
            "list(T(4).map(add, range(40)))",
            [*range(1, 41)],
        ),
        ("try:\n    add('x')\nexcept ValueError:\n    said = 'caught'\nsaid", "caught"),
        ("try:\n    import socket\nexcept ImportError:\n    socket = None\nsocket", None),
        ("range(3)", "range(0, 3)"),
        ("__name__", "__main__"),
    ],
)
def test_ordinary_python_works(session, code, output):
    result = session.run(code)
    assert (result.error, result.output) == (None, output)


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("x = 1\ny = (", "SyntaxError: '(' was never closed\n  line 2: y = ("),
        (
            "def f():\n    1 / 0\nf()",
            "ZeroDivisionError: division by zero\n  line 3: f()\n  line 2: 1 / 0",
        ),
        ("from tools import add", "`add` already exists: call it"),
        ("import socket", "import of `socket` is not allowed"),
        ("from os import system", "import of `os.system` is not allowed"),
        ("__import__('subprocess')", "import of `subprocess` is not allowed"),
        ("exec('import subprocess')", "import of `subprocess` is not allowed"),
        ("weather_reprt('Oslo')", "Did you mean `weather_report`?"),
        ("add('x')", "`a` must be an integer"),
        ("add(1, 2, 3)", "add(a, b) was given 3 arguments"),
        ("add(1, a=2)", "given `a` twice"),
        ("add(print)", "type `builtin_function_or_method`"),
        ("weather_report('Rome')", "ToolError: The tool `weather_report` failed: KeyError: 'Rome'"),
        ("weather_report('Atlantis')", "type `object`"),
        ("final_answer(object())", "type `object`"),
        ("a = []\na.append(a)\nfinal_answer(a)", "holding itself"),
        ("exit()", "call final_answer"),
        ("input()", "EOFError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("class E(Exception):\n    __str__ = None\nraise E", "E\n  line 3"),
        ("x = '\0'", "null bytes"),
        ("x = '\ud800'", "surrogate"),
    ],
)
def test_a_mistake_is_a_step_error_that_says_what_went_wrong(session, code, told):
    result = session.run(code)
    assert told in result.error
    assert not result.variables_lost and not result.is_final


@pytest.mark.parametrize(
    "code",
    [
        "final_answer(answer=7)",
        "final_answer = 7\nfinal_answer(final_answer)",
        "def final_answer(x): return x\nfinal_answer(7)",
        "try:\n    final_answer(7)\nexcept:\n    final_answer('failed')",
        "x = [7]\ntry:\n    final_answer(x[0])\nfinally:\n    1 / 0",
    ],
)
def test_the_first_final_answer_stands(session, code):
    result = session.run(code)
    assert (result.output, result.is_final, result.error) == (7, True, None)


def test_a_variable_that_hides_a_tool_is_pointed_out(session):
    assert "run `del add`" in session.run("add = add(1)\nadd(2)").error
    assert session.run("del add\nadd(2)").output == 3


def test_the_code_can_find_and_read_about_tools(session):
    assert session.run("search_tools('temperature in a city', limit=1)").output.startswith(
        "weather_report(city: str)"
    )
    assert session.run("search_tools('zebra')").output.startswith("No tool matches")
    assert (
        "add(a: int, b: int = 1) -> int\n  Add two whole numbers."
        in session.run("help(add)").stdout
    )
    assert "Return the number of items" in session.run("help(len)").stdout


def test_the_result_names_the_calls(session):
    assert session.run("add(1); weather_report('Oslo')").calls == ("add", "weather_report")


def test_an_image_crosses_as_an_image(session):
    image = session.run(
        "from PIL import Image\nfinal_answer(Image.new('RGB', (3, 2), 'red'))"
    ).output
    assert (image.size, image.getpixel((0, 0))) == ((3, 2), (255, 0, 0))


def test_printing_works_again_after_a_step_has_closed_it(session):
    session.run("import sys\nsys.stdout.close()")
    assert session.run("print('back')").stdout == "back\n"


def test_a_wait_for_a_tool_that_the_code_broke_off_does_not_cross_results(session):
    code = """
import signal
signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    wait(0.4)
    signal.pause()
except ZeroDivisionError:
    pass
add(20, 22)
"""
    assert session.run(code).output == 42


def test_each_step_has_a_budget_of_calls():
    with open_executor("local", [add], max_calls=3) as session:
        assert "budget of 3 calls" in session.run("while True: add(1)").error
        assert session.run("add(1)").output == 2


@pytest.mark.parametrize("on_main_thread", [True, False])
def test_the_time_limit_ends_a_step_that_waits_for_a_host_tool(patient, on_main_thread):
    results = []
    with open_executor("local", [wait]) as session:
        session.run("kept = 1")
        thread = threading.Thread(
            target=lambda: results.append(run_briefly(session, "wait(600)", 0.5))
        )
        if on_main_thread:
            thread.run()
        else:
            thread.start()
            thread.join()
        assert "timed out" in results[0].error
        assert session.run("kept").output == 1


def test_a_host_tool_may_use_a_connection_made_on_the_main_thread():
    database = sqlite3.connect(":memory:")

    @tool
    def ask() -> int:
        """Ask the database."""
        return database.execute("select 5").fetchone()[0]

    with open_executor("local", [ask]) as session:
        assert session.run("ask()").output == 5
    database.close()


def test_waiting_for_approval_is_off_the_clock_and_in_the_log(tmp_path):
    @tool(approval=True)
    def launch() -> str:
        """Launch."""
        return "launched"

    def approve(name, arguments):
        time.sleep(2.2)
        return True

    with open_executor(
        "local", [launch], timeout=2, approve=approve, audit_log=tmp_path / "log"
    ) as session:
        assert session.run("launch()").output == "launched"
    assert json.loads((tmp_path / "log").read_text().splitlines()[-1])["tool"] == "launch"


def test_a_cell_that_died_between_steps_is_replaced_and_the_loss_is_told():
    with open_executor("local", additional_authorized_imports=["signal"]) as session:
        session.run("import signal\nlost = 1\nsignal.setitimer(signal.ITIMER_REAL, 0.5)")
        assert eventually(lambda: session._cells[-1].ending)
        result = session.run("lost")
    assert result.variables_lost and "NameError" in result.error and "were lost" in result.error


def test_a_session_that_is_dropped_ends_its_cell():
    marker = Marker()
    session = open_executor("local", additional_authorized_imports=["ctypes"])
    session.run(marker.code)
    assert marker.processes()
    del session
    gc.collect()
    assert eventually(lambda: not marker.processes())


def test_a_closed_session_says_so():
    with open_executor("local") as session:
        pass
    with pytest.raises(ExecutorError, match="closed"):
        session.run("1")


def test_a_variable_that_cannot_cross_is_refused_by_name(session):
    with pytest.raises(ExecutorError, match=r"`handle`.*type `object`"):
        session.set_variables({"handle": object()})


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"timeout": 0}, "positive number"),
        ({"additional_authorized_imports": "numpy"}, r"Write \['numpy'\]"),
        ({"additional_authorized_imports": ["scikit-learn"]}, "not a module's name"),
        ({"max_output": None}, "max_output"),
    ],
)
def test_bad_settings_are_refused(arguments, told):
    with pytest.raises(ExecutorError, match=told):
        open_executor("local", **arguments)


def test_no_tool_may_hide_another():
    with pytest.raises(ToolDefinitionError, match="Two tools are named `add`"):
        open_executor("local", [add, tool(name="add")(wait.forward)])


def test_a_cancellation_that_comes_just_before_a_step_keeps_it_from_running():
    cancelled = Stop()
    cancelled.fire("was cancelled")
    with open_executor("local") as session:
        assert (
            session.run_within(cancelled, "x = 1").error
            == "The step was cancelled before it began."
        )
        assert "NameError" in session.run("x").error


def test_a_long_last_expression_is_cut_in_the_cell_but_a_final_answer_is_not():
    with open_executor("local") as session:
        cut = session.run_within(None, "['x' * 100_000]", max_result=100).output
        assert cut.startswith("['xxx") and "left out" in cut and len(cut) < 200
        assert session.run_within(None, "[1, 2]", max_result=100).output == [1, 2]
        assert len(session.run_within(None, "final_answer('x' * 9999)", 100).output) == 9999
