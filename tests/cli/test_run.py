import io
import json
import os
import re
import subprocess
import sys
import threading

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import need_docker, need_module
from tests.support.providers import Provider, Silence, Status
from tests.support.scripts import answer, call
from toolpen.cli import main

need_module("openai")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*sandbox")]

SHOP = str(REPOSITORY / "benchmarks" / "shop")
CODE = "final_answer({item: price(item) for item in list_items()[:1]})"


def run(server, *arguments):
    return main(["run", *arguments, "--model", "openai/m", "--api-base", f"{server.url}/v1"])


@pytest.mark.parametrize(
    ("kind", "replies"),
    [
        ("code", [f"```python\n{CODE}\n```"]),
        ("structured", [{"thought": "Look.", "code": CODE}]),
        (
            "tool-calling",
            [
                call("price", item="bread"),
                lambda body: answer({"bread": float(body["messages"][-1]["content"].split()[0])}),
            ],
        ),
    ],
)
@pytest.mark.docker
def test_each_agent_uses_a_pack_in_docker_with_steps_on_stderr_and_the_answer_on_stdout(
    kind, replies, capsys
):
    need_docker()
    with Provider(replies) as server:
        assert (
            run(server, "Price it.", "--pack", SHOP, "--agent", kind, "--executor", "docker") == 0
        )

    out, err = capsys.readouterr()
    assert json.loads(out) == {"bread": 2.75}
    assert "Step 1" in err
    assert "price(item" in err


def test_code_is_highlighted_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with Provider(["import math\nfinal_answer(math.floor(1.5))"]) as server:
        run(server, "Round.", "--executor", "local")

    assert "mimport\x1b[0m" in capsys.readouterr().err


def test_a_trace_replays_with_no_model(tmp_path, capsys, monkeypatch):
    trace = str(tmp_path / "trace.jsonl")
    monkeypatch.setattr("sys.stdin", io.StringIO("Multiply."))
    with Provider(["final_answer(6 * 7)"]) as server:
        run(
            server,
            "-",
            "--executor",
            "local",
            "--trace",
            trace,
            "--stream",
            "--model-option",
            "temperature=0.5",
        )
    assert (server.requests[0]["temperature"], server.requests[0]["messages"][1]["content"]) == (
        0.5,
        "Multiply.",
    )

    assert main(["run", "--replay", trace, "--executor", "local", "--quiet"]) == 0
    assert capsys.readouterr().out == "42\n42\n"


def test_a_trace_replays_from_a_pipe(tmp_path, capsys):
    with Provider([answer("piped")]) as server:
        run(
            server,
            "Answer.",
            "--agent",
            "tool-calling",
            "--trace",
            str(tmp_path / "trace"),
            "--quiet",
        )
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            pipe.write((tmp_path / "trace").read_bytes())

        assert main(["run", "--replay", f"/dev/fd/{reading}", "--quiet"]) == 0
    assert capsys.readouterr().out == "piped\npiped\n"


def test_running_out_of_steps_exits_1_and_keeps_the_trace(tmp_path, capsys):
    with Provider(lambda body: "Hm.") as server:
        code = run(
            server,
            "Think.",
            "--agent",
            "tool-calling",
            "--max-steps",
            "2",
            "--trace",
            str(tmp_path / "trace"),
        )

    out, err = capsys.readouterr()
    assert (code, out) == (1, "")
    assert "error: No answer after 2 steps" in err
    assert len((tmp_path / "trace").read_text().splitlines()) == 4


def test_a_replay_takes_its_kind_of_agent_and_its_length_from_the_trace(tmp_path, capsys):
    trace = str(tmp_path / "trace")
    with Provider([call("price")] * 21 + [answer("late")]) as server:
        run(
            server,
            "Dawdle.",
            "--agent",
            "tool-calling",
            "--max-steps",
            "30",
            "--trace",
            trace,
            "--quiet",
        )

    assert main(["run", "--replay", trace, "--quiet"]) == 0
    assert capsys.readouterr().out == "late\nlate\n"


def test_a_steps_time_limit_can_be_set(capsys):
    with Provider(["```python\nwhile True: pass\n```"]) as server:
        assert (
            run(server, "Loop.", "--executor", "local", "--step-timeout", "0.1", "--max-steps", "1")
            == 1
        )

    assert "time limit of 0.1 s" in capsys.readouterr().err


def test_a_providers_error_is_one_clean_message(capsys):
    with Provider([Status(401, "Bad key.")]) as server:
        assert run(server, "Think.", "--agent", "tool-calling", "--quiet") == 1

    assert "set OPENAI_API_KEY" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Do it."], "--model provider/name"),
        (["--model", "openai/m"], "Give a task"),
        (["Do it.", "--model", "opnai/m"], "Did you mean `openai`"),
        (["Do it.", "--model", "openai/m", "--trace", "no/such/folder/trace"], "does not exist"),
        (["--replay", "no-such-trace"], "No such file"),
        (["--replay", "a", "--trace", "./a"], "would overwrite"),
        (["--replay", "a", "--model-option", "temperature=0"], "Leave out --model-option"),
        (
            ["Do it.", "--agent", "tool-calling", "--allow-import", "os"],
            "--allow-import has no effect",
        ),
        (
            ["Do it.", "--model", "openai/m", "--model-option", "client=1"],
            "cannot be made with these options",
        ),
    ],
)
def test_bad_usage_exits_2_and_says_what_to_do(arguments, message, capsys):
    assert main(["run", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_sigterm_still_writes_the_trace(tmp_path):
    asked_again = threading.Event()
    trace = tmp_path / "trace.jsonl"
    with Provider(["Hm.", lambda body: asked_again.set() or Silence()]) as server:
        flags = ["--model", "openai/m", "--api-base", f"{server.url}/v1", "--trace", str(trace)]
        command = [sys.executable, "-m", "toolpen", "run", "Go.", "--agent", "tool-calling", *flags]
        with subprocess.Popen(command) as process:
            assert asked_again.wait(120)
            process.terminate()

    steps = map(json.loads, trace.read_text().splitlines()[2:])
    assert [step["error_kind"] for step in steps] == ["parse", "cancelled"]
    assert process.returncode == 143


def test_no_text_of_the_models_starts_a_workflow_command(capsys):
    planted = "\n::error::planted\n##[error]planted"
    # The stand-in streams a text in halves, so the first is split inside its mark.
    with Provider(["      \n::error::", planted, answer(planted)]) as server:
        flags = ["--model", "openai/m", "--api-base", f"{server.url}/v1", "--stream"]
        assert main(["run", "Go.", "--agent", "tool-calling", *flags]) == 0

    shown = "".join(capsys.readouterr())
    assert "planted" in shown
    assert not re.search(r"(?m)^\s*::error|##\[", shown)
