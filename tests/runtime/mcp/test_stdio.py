import asyncio
import json
import os
import signal
import subprocess

import pytest

from tests.support.needs import need_executor, need_module

mcp = need_module("mcp")
pytestmark = pytest.mark.slow

ENVIRONMENT = {**os.environ, "KEY": "hunter22"}


def line(method, id=None, **params):
    number = {} if id is None else {"id": id}
    return json.dumps({"jsonrpc": "2.0", **number, "method": method, "params": params}) + "\n"


def greeting(**capabilities):
    client = {"clientInfo": {"name": "test", "version": "1"}, "capabilities": capabilities}
    hello = line("initialize", 0, protocolVersion="2025-06-18", **client)
    return hello + line("notifications/initialized")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_calls_tools_in_their_cells_and_is_asked_for_approval(command, mode):
    need_executor("sandbox")
    program, *arguments = command("sandbox")
    server = mcp.StdioServerParameters(command=program, args=arguments, env=ENVIRONMENT)
    questions = []

    async def answer(context, params):
        questions.append(params.message)
        return mcp.types.ElicitResult(action="accept" if "old" in params.message else "decline")

    calls = [
        ("next_day", {"day": "2031-02-28"}),
        ("who", {}),
        ("next_day", {"day": 5}),
        ("wipe", {"what": "old files"}),
        ("wipe", {"what": "new files"}),
    ]

    async def talk():
        async with mcp.Client(server, mode=mode, elicitation_callback=answer) as client:
            listed = {tool.name: tool for tool in (await client.list_tools()).tools}
            return listed, [await client.call_tool(*call) for call in calls]

    listed, (day, who, wrong, allowed, refused) = asyncio.run(talk())
    assert listed["next_day"].annotations.read_only_hint is True
    assert listed["who"].output_schema["required"] == ["user", "key"]
    assert day.structured_content == {"result": "2031-03-01"}
    assert who.structured_content["user"] == 65532
    assert "hunter22" not in who.model_dump_json()
    assert (wrong.is_error, "`day` must be a date" in wrong.content[0].text) == (True, True)
    assert allowed.structured_content == {"result": "wiped"}
    assert (refused.is_error, "not approved" in refused.content[0].text) == (True, True)
    assert ['what = "old files"' in question for question in questions] == [True, False]


def test_piped_calls_are_answered_before_the_server_ends(command):
    exact = line("tools/call", 2, name="amount", arguments={"value": 0.5})
    piped = [
        greeting(elicitation={}),
        line("tools/call", 1, name="note", arguments={"text": "a", "seconds": 0.3}),
        exact.replace("0.5", "12345678901234567.89"),
        line("tools/call", 3, name="wipe"),  # Nobody is left to answer its question.
        line("tools/call", 4, name="note", arguments={"text": "b", "seconds": 600}),
        line("notifications/cancelled", requestId=4),
        "not JSON\n",
    ]
    done = subprocess.run(
        command("local"), input="".join(piped), env=ENVIRONMENT, capture_output=True, text=True
    )

    messages = map(json.loads, done.stdout.splitlines())
    results = {message["id"]: message["result"] for message in messages if "result" in message}
    assert results[1]["structuredContent"] == {"result": ["a"]}
    assert results[2]["structuredContent"] == {"result": "12345678901234567.89"}
    assert (results[3]["isError"], done.returncode) == (True, 0)


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_it_outlives_text_that_is_no_unicode_and_ends_cleanly_on_a_signal(command, ending, code):
    with subprocess.Popen(
        command("local"),
        env=ENVIRONMENT,
        text=True,
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        # A shell's background job ignores it.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:

        def ask(text):
            print(text, end="", file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"]

        ask(greeting())
        for fail in (False, True):
            assert ask(line("tools/call", 1, name="odd", arguments={"fail": fail}))["isError"]
        server.send_signal(ending)
        assert server.wait(60) == code
        assert "Traceback" not in server.stderr.read()


def test_a_pack_that_cannot_start_ends_the_server_while_the_client_is_still_there(command):
    without_programs = {**ENVIRONMENT, "PATH": ""}
    pipes = dict.fromkeys(("stdin", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command("sandbox"), env=without_programs, text=True, **pipes) as server:
        assert server.wait(120) == 2
        assert "bubblewrap" in server.stderr.read()
