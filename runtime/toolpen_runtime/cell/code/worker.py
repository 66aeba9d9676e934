"""The worker of a code cell: it runs the model's code, a step at a time."""

import _thread
import builtins
import os
import sys
import time

from toolpen_runtime.cell import frames
from toolpen_runtime.cell.code.imports import ImportPolicy
from toolpen_runtime.cell.code.steps import FINAL_ANSWER, Steps
from toolpen_runtime.cell.code.stubs import ToolArgumentError, ToolError, ready_names
from toolpen_runtime.cell.output import open_stdout
from toolpen_runtime.cell.quick_imports import signal
from toolpen_runtime.cell.values import BoundaryError, decode, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toolpen_runtime.cell.frames import Message
    from toolpen_runtime.cell.link import Link

MAX_REPR = 10_000


class _Finished(BaseException):
    """Raised by `final_answer`, past any `except Exception`."""


class _Interrupted(BaseException):
    """The host wants the step to end."""


def serve(link: "Link") -> int:
    Steps({}).run("0")  # The compiler's first use is slow, and the host may not have spoken yet.
    return _CodeWorker(link, link.receive_setup()).serve()


class _CodeWorker:
    def __init__(self, link: "Link", setup: "Message") -> None:
        self._link = link
        self._tools = setup["tools"]
        self._running = self._interrupted = False
        self._answer: list[object] = []
        # Whoever holds the lock owns the pipe from the host.
        self._asking = _thread.allocate_lock()
        self._asker: int | None = None
        self._unanswered = 0
        self._stdout = sys.stdout

        def final_answer(answer: object) -> None:
            """End the run with this answer."""
            self._answer.append(encode(answer))
            raise _Finished

        final_answer.__qualname__ = "final_answer"
        self._steps = Steps(
            vars(builtins)
            | ready_names(self._tools, self._ask)
            | {"__import__": ImportPolicy(setup["safe"], setup["authorized"], self._tools)}
            | {"final_answer": final_answer, FINAL_ANSWER: final_answer}
        )

    def serve(self) -> int:
        signal.signal(signal.SIGINT, self._on_signal)
        self._link.tell({"op": "ready"})
        while True:
            kind, body = self._link.receive()
            if kind == frames.MESSAGE and "code" in (request := frames.parse(body)):
                try:
                    self._link.tell(self._step(request))
                except frames.FrameError as error:
                    self._link.tell(
                        {"op": "done", "error": f"The result is too large: it makes {error}."}
                    )

    def _step(self, request: "Message") -> "Message":
        # The last step may have replaced these.
        signal.signal(signal.SIGINT, self._on_signal)
        if self._stdout.closed:
            self._stdout = open_stdout()
        sys.stdout = sys.stderr = self._stdout
        threads = len(sys._current_frames())
        self._interrupted, self._unanswered, self._answer = False, 0, []
        reply: Message = {"op": "done"}
        try:
            try:
                self._running = True
                self._steps.namespace.update(
                    {name: decode(data) for name, data in request["variables"].items()}
                )
                reply["output"] = _shown(self._steps.run(request["code"]), request["max_result"])
            finally:
                self._running = False
        except _Finished:
            pass
        except _Interrupted as error:
            reply["trace"] = self._steps.trace(error)
        except BaseException as error:
            reply["error"] = self._steps.describe(error, self._tools)
        if self._link.in_forked_child:
            os._exit(0)
        with self._asking:  # A thread of the step may still be waiting for a tool.
            if not self._stdout.closed:
                self._stdout.flush()
        if self._interrupted:
            return reply | {"interrupted": True, "settled": _settle(self._link.supervisor, threads)}
        # The first answer stands even if a bare `except:` swallowed it.
        return {"op": "done", "output": self._answer[0], "final": True} if self._answer else reply

    def _on_signal(self, *_: object) -> None:
        if self._running:
            self._interrupted = True
            # Half a frame must never be left in a pipe. The asker reads the interrupt from there.
            if self._asker != _thread.get_ident():
                raise _Interrupted

    def _ask(self, question: "Message") -> object:
        """Put a question to the host and wait for its answer. The step's threads take turns."""
        if self._link.in_forked_child:
            raise ToolError("tools cannot be called from a child process")
        try:
            body = frames.dump(question)
        except frames.FrameError as error:
            raise ToolArgumentError(f"The call was not made: its arguments make {error}") from None
        with self._asking:
            if self._interrupted or not self._running:
                raise _Interrupted
            self._asker = _thread.get_ident()
            try:
                self._link.send(frames.MESSAGE, body)
                self._unanswered += 1
                # More than one is owed if the code's own signal handler broke off an earlier wait.
                while self._unanswered and not self._interrupted:
                    kind, body = self._link.receive()
                    self._unanswered -= 1
                    self._interrupted |= kind == frames.INTERRUPT
            finally:
                self._asker = None
        if self._interrupted:
            raise _Interrupted
        answer = frames.parse(body)
        if "error" in answer:
            raise (ToolArgumentError if answer["in_arguments"] else ToolError)(answer["error"])
        return decode(answer["value"])


def _shown(value: object, limit: int | None) -> object:
    """Return a step's last expression, or its text if it cannot cross or is over the limit."""
    try:
        data = encode(value)
        kind = data.get("$") if type(data) is dict else None
        if limit is None or kind == "image":
            return data
        # A table reads best as its own library prints it.
        if kind != "table" and len(frames.dump({"": data})) <= 8 * limit:
            return data
    except BoundaryError:
        limit = MAX_REPR
    except frames.FrameError:
        pass
    text = value if type(value) is str else repr(value)
    if limit is None or len(text) <= limit:
        return text
    half = limit * 2 // 5
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"


def _settle(supervisor: int, threads_before: int) -> bool:
    """End what an interrupted step left running. If that fails, the host kills the cell."""
    from toolpen_runtime.cell.strays import kill_strays

    if not kill_strays(supervisor):
        return False
    for _ in range(10):
        if len(sys._current_frames()) <= threads_before:
            return True
        time.sleep(0.01)
    return False
