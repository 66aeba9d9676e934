"""The worker of a tool cell: it runs a pack's tools. The host decides which calls may overlap."""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING

from toolpen_runtime.cell import frames
from toolpen_runtime.cell.interrupts import Awaiter, Interrupted, raise_in
from toolpen_runtime.cell.tool.calls import STOP_SIGNAL, Call, current_call
from toolpen_runtime.cell.tool.threads import MainThread, Pool, start_thread
from toolpen_runtime.cell.tool.workspace import Workspace, flush_stdout, working_folder
from toolpen_runtime.cell.values import BoundaryError, decode, encode
from toolpen_sdk import running
from toolpen_sdk.errors import ToolArgumentError

if TYPE_CHECKING:
    from toolpen_runtime.cell.frames import Message
    from toolpen_runtime.cell.link import Link
    from toolpen_sdk.tool import Tool

MAX_BLOCKED_CALLS = 8
"""How many halted calls may still hold a thread before the cell asks to be replaced."""

_HALT_SECONDS = 10.0  # The host gives up sooner.
_FINISH_SECONDS = 1.5
"""How long a closing cell lets running calls go on, and later the tools' own threads."""


class ToolWorker:
    def __init__(self, link: Link, setup: Message) -> None:
        from toolpen_runtime.cell import network

        self._link = link
        self._workspace = Workspace(setup)
        self._relay = network.start(setup["network"], partial(link.send, frames.NETWORK))
        self._tools: dict[str, Tool] = {}
        self._folders: dict[str, str] = {}
        self._main, self._pool = MainThread(), Pool()
        # Whoever takes a call out of here answers for it.
        self._calls: dict[int, Call] = {}
        self._halted: list[Call] = []
        self._terminal = _Terminal(self._tell)
        self._post_mortem = setup.get("post_mortem")
        if setup.get("has_terminal"):
            sys.stdin = self._terminal
        else:
            sys.breakpointhook = _skip_breakpoint

    def serve(self) -> int:
        """Serve until the host closes the cell, and return the exit code."""
        # This is most of what a first call costs. Here it is done while the model thinks.
        for module in ("toolpen_sdk.discovery", "toolpen_sdk.signature.typed"):
            __import__(module)
        signal.signal(STOP_SIGNAL, self._on_signal)
        closed = self._workspace.closed_mounts()
        self._tell({"op": "ready", "closed_mounts": closed, "closes": True})
        start_thread(self._listen)
        self._main.run()
        return self._close_tools()

    def _tell(self, message: Message) -> None:
        flush_stdout()
        self._link.tell(message)

    def _listen(self) -> None:
        try:
            while True:
                kind, body = self._link.receive()
                if kind == frames.NETWORK:
                    self._relay(body)
                elif kind == frames.INTERRUPT:
                    start_thread(self._halt, int(body))
                else:
                    self._dispatch(frames.parse(body))
        except BaseException as error:
            print(f"{type(error).__name__}: {error}")
            os._exit(1)

    def _dispatch(self, request: Message) -> None:
        if request["op"] == "close":
            start_thread(self._finish_calls)
        elif request["op"] == "line":
            self._terminal.lines.put(request["text"])
        elif not request.get("overlaps"):
            call = self._calls[request["id"]] = Call(request, self._main_awaiter())
            self._main.submit(partial(self._run, call))
        else:
            call = self._calls[request["id"]] = Call(request, Awaiter(self._main.loop))
            try:
                self._pool.submit(partial(self._run, call))
            except RuntimeError:
                problem = f"`{request['name']}` was not called: too many threads are running."
                self._tell({"op": "done", "id": request["id"], "error": problem})
                del self._calls[request["id"]]

    def _main_awaiter(self) -> Awaiter:
        return Awaiter(self._main.loop, self._main.run_loop_until)

    def _run(self, call: Call) -> bool:
        """Make a call and answer it. Return False if it was halted."""
        thread = threading.current_thread()
        try:
            body = self._reply_to(call, thread)
        except Interrupted:
            return False
        finally:
            call.threads.discard(thread)
        if self._calls.pop(call.request["id"], None) is None:
            return False
        self._relay.settle()
        self._workspace.flush()
        flush_stdout()
        self._link.send(frames.MESSAGE, body)
        return True

    def _reply_to(self, call: Call, thread: threading.Thread) -> bytes:
        reply: Message = {"op": "done", "id": call.request["id"]}
        try:
            current_call.set(call)
            running.awaiter.set(call.awaiter)
            call.threads.add(thread)
            if call.request["id"] not in self._calls:
                raise Interrupted
            reply["value"] = self._perform(call.request)
            body = frames.dump(reply)
        except BaseException as error:
            call.threads.discard(thread)
            if call.is_halted or call.request["id"] not in self._calls:
                raise Interrupted from None
            reply |= {"value": None, **self._report(error, call.request["name"])}
            body = frames.dump(reply)
        finally:
            current_call.set(None)
        is_spent = self._workspace.is_scratch_spent(body, failed="error" in reply)
        if is_spent or "error" in reply:
            return frames.dump(reply | {"scratch_full": is_spent})
        return body

    def _perform(self, request: Message) -> object:
        name = request["name"]
        if name not in self._folders:
            self._folders[name] = working_folder(request["entry"])
        self._workspace.enter(self._folders[name])
        if request["op"] == "call":
            tool = self._tools[name]
            return encode(tool.dump_result(tool.invoke(_read_arguments(request))))
        from toolpen_sdk.discovery import load_tool
        from toolpen_sdk.manifest import ToolEntry
        from toolpen_sdk.tool import set_up_tool

        if name not in self._tools:
            self._tools[name] = load_tool(ToolEntry.from_json(request["entry"]))
        if request["op"] == "prepare":
            set_up_tool(self._tools[name])
        return None

    def _report(self, error: BaseException, name: str) -> Message:
        from toolpen_runtime.cell.tool import failures

        report = failures.report(error, name, self._workspace)
        if self._post_mortem and report.get("traceback"):
            print(report["traceback"], end="")
            failures.debug(error, self._workspace.pack)
        return report

    def _on_signal(self, *_: object) -> None:
        # The call that is running comes last, as it raises.
        for call in sorted(self._halted, key=lambda call: call is current_call.get()):
            call.on_signal()

    def _halt(self, number: int) -> None:
        """Stop one call, and tell the host once that has worked."""
        call = self._calls.pop(number, None)
        if call is None:
            return  # Its answer is on the way.
        self._halted.append(call)
        outcome = call.halt(self._link.supervisor, _HALT_SECONDS, is_alone=not self._calls)
        if outcome is None:
            return
        if sum(bool(one.threads) for one in self._halted) > MAX_BLOCKED_CALLS:
            outcome["settled"] = False
        self._tell({"op": "halted", "id": number, **outcome})
        start_thread(self._watch_halted, call)

    def _watch_halted(self, call: Call) -> None:
        """A bare `except:` may swallow the interrupt, and then only a new cell ends the call."""
        if not call.wait_until_unwound():
            self._tell({"op": "retire"})
        self._halted.remove(call)

    def _finish_calls(self) -> None:
        deadline = time.monotonic() + _FINISH_SECONDS
        while self._calls and time.monotonic() < deadline:
            time.sleep(0.005)
        for number in list(self._calls):
            self._halt(number)
        self._workspace.flush()
        self._main.submit(None)

    def _close_tools(self) -> int:
        """Python's own shutdown follows: it waits for threads, runs `atexit` and closes files."""
        from toolpen_sdk.tool import close_tool

        exit_code = 0
        running.awaiter.set(self._main_awaiter())
        while self._tools:
            name, tool = self._tools.popitem()
            try:
                close_tool(tool)
            except BaseException as error:
                print(self._report(error, name)["error"])
                exit_code = 1
        self._main.end_tasks(_FINISH_SECONDS)
        self._workspace.flush()
        self._relay.settle()
        start_thread(_end_lingering_threads)
        return exit_code


def _read_arguments(request: Message) -> Message:
    try:
        arguments: Message = decode(request["arguments"])
    except BoundaryError as error:
        raise ToolArgumentError(f"`{request['name']}` was not called: {error}.") from None
    return arguments


def _end_lingering_threads() -> None:
    """A thread that never ends would keep `atexit` from running."""
    time.sleep(_FINISH_SECONDS)
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.main_thread():
            raise_in(thread, SystemExit)


class _Terminal(io.TextIOBase):
    """Stands in for stdin under `toolpen call`, so that a debugger reads the author's terminal."""

    def __init__(self, tell: Callable[[Message], None]) -> None:
        self.lines: SimpleQueue[str] = SimpleQueue()
        self._tell = tell

    def readline(self, size: int = -1, /) -> str:  # type: ignore[override]
        self._tell({"op": "prompt"})
        return self.lines.get()


def _skip_breakpoint(*args: object, **kwargs: object) -> None:
    print("breakpoint() was skipped. Run `toolpen call` on the pack's folder, in a terminal.")
