"""The worker of a tool cell: it runs a pack's tools, each call on a thread of its own."""

import os
import site
import sys
import threading
import time
from queue import SimpleQueue

from toolpen_runtime.cell import frames
from toolpen_runtime.cell.values import BoundaryError, decode, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toolpen_runtime.cell.frames import Message
    from toolpen_runtime.cell.link import Link
    from toolpen_runtime.cell.network import Relay
    from toolpen_sdk.tool import Tool

_MESSAGE_LIMIT = 1_000_000
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class _Interrupted(BaseException):
    """The host no longer waits for this call."""


def serve(link: "Link") -> None:
    setup = link.receive_setup()
    if "job" in setup:
        from toolpen_runtime.cell import job

        job.serve(link, setup["job"])
        return
    site.setquit()
    if setup["certificates"]:
        _trust(setup["certificates"])
    os.environ.update(setup["environment"])
    time.tzset()

    from toolpen_runtime.cell import network

    relay = network.start(setup["network"], lambda data: link.send(frames.NETWORK, data))
    # This is most of what a first call costs. Here it is done while the model thinks, and off every clock.
    for module in ("toolpen_sdk.discovery", "toolpen_sdk.signatures"):
        __import__(module)
    closed = [path for path, writable in setup["mounts"].items() if not _is_open(path, writable)]
    link.tell({"op": "ready", "closed_mounts": closed})
    _ToolWorker(link, relay).serve()


def _trust(certificates: str) -> None:
    import ssl

    bundle = os.path.join(os.environ["TMPDIR"], ".toolpen-certificates.pem")
    with open(bundle, "wb") as stream:
        if own := ssl.get_default_verify_paths().cafile:
            with open(own, "rb") as known:
                stream.write(known.read() + b"\n")
        stream.write(certificates.encode())
    os.environ.update(dict.fromkeys(_CERTIFICATE_VARIABLES, bundle))


def _is_open(path: str, writable: bool) -> bool:
    return os.access(
        path, os.R_OK | (os.W_OK if writable else 0) | (os.X_OK if os.path.isdir(path) else 0)
    )


class _ToolWorker:
    def __init__(self, link: "Link", relay: "Relay") -> None:
        self._link, self._relay = link, relay
        self._tools: dict[str, Tool] = {}
        self._loading = threading.Lock()
        self._threads: dict[int, int] = {}
        self._main: SimpleQueue[Message] = SimpleQueue()
        self._idle = [self._main]

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        self._work(self._main)

    def _listen(self) -> None:
        try:
            while True:
                kind, body = self._link.receive()
                if kind == frames.NETWORK:
                    self._relay(body)
                elif kind == frames.INTERRUPT:
                    threading.Thread(target=self._halt, args=(int(body),), daemon=True).start()
                else:
                    self._hand_out(frames.parse(body))
        except BaseException as error:
            print(f"{type(error).__name__}: {error}")
            os._exit(1)

    def _hand_out(self, request: "Message") -> None:
        # Calls that come one at a time all run on the main thread, so a connection made at import stays usable.
        if self._main in self._idle:
            self._idle.remove(inbox := self._main)
        elif self._idle:
            inbox = self._idle.pop(0)
        else:
            inbox = SimpleQueue()
            try:
                threading.Thread(target=self._work, args=(inbox,), daemon=True).start()
            except RuntimeError:
                problem = f"`{request['name']}` was not called: its cell is at its limit of processes and threads."
                self._link.tell({"op": "done", "id": request["id"], "error": problem})
        inbox.put(request)

    def _work(self, inbox: "SimpleQueue[Message]") -> None:
        try:
            while True:
                self._serve_one(inbox.get(), inbox)
        except _Interrupted:
            threading.Event().wait()  # The host ends this cell once its other calls are over.

    def _serve_one(self, request: "Message", inbox: "SimpleQueue[Message]") -> None:
        number = request["id"]
        self._threads[number] = threading.get_ident()
        try:
            body = frames.dump({"op": "done", "id": number, "value": self._perform(request)})
        except _Interrupted:
            raise
        except BaseException as error:
            body = frames.dump({"op": "done", "id": number, **_failure(error, request["name"])})
        self._relay.settle()
        if not sys.stdout.closed:
            sys.stdout.flush()
        if self._threads.pop(number, None) is None:
            raise _Interrupted
        self._idle.append(inbox)
        self._link.send(frames.MESSAGE, body)

    def _perform(self, request: "Message") -> object:
        if request["op"] == "call":
            return encode(self._tools[request["name"]].invoke(decode(request["arguments"])))
        from toolpen_sdk.discovery import load_tool
        from toolpen_sdk.manifest import ToolEntry

        with self._loading:
            if request["name"] not in self._tools:
                self._tools[request["name"]] = load_tool(ToolEntry.from_json(request["entry"]))
        if request["op"] == "prepare":
            self._tools[request["name"]]._set_up()
        return None

    def _halt(self, number: int) -> None:
        """Stop one call so that the others may finish, and tell the host if that worked."""
        if (thread := self._threads.pop(number, None)) is not None:
            import ctypes

            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread), ctypes.py_object(_Interrupted)
            )
            # A thread that is blocked in a system call meets the exception when it wakes. Until then it does no work.
            clock = time.pthread_getcpuclockid(thread)
            time.sleep(0.05)
            before = time.clock_gettime(clock)
            time.sleep(0.1)
            if time.clock_gettime(clock) - before > 0.001:
                return
        self._link.tell({"op": "halted", "id": number})


def _failure(error: BaseException, name: str) -> "Message":
    from toolpen_sdk.errors import ToolArgumentError, ToolError, ToolpenError, ToolResultError

    if isinstance(error, BoundaryError):
        return {"kind": "result", "error": f"The result of `{name}` cannot be sent: {error}."}
    if isinstance(error, frames.FrameError):
        return {
            "kind": "result",
            "error": f"The result of `{name}` is too large: it makes {error}.",
        }
    message = str(error)[:_MESSAGE_LIMIT]
    for known, kind in (
        (ToolArgumentError, "arguments"),
        (ToolResultError, "result"),
        (ToolError, "tool"),
    ):
        if isinstance(error, known):
            return {"kind": kind, "error": message}
    if not isinstance(error, ToolpenError):
        message = f"{type(error).__name__}: {message}".removesuffix(": ") + _place_in_pack(error)
    return {"kind": "tool", "error": f"The tool `{name}` failed: {message}"}


def _place_in_pack(error: BaseException) -> str:
    place, entry = "", error.__traceback__
    while entry:
        if within := entry.tb_frame.f_code.co_filename.partition("/toolpen/pack/")[2]:
            place = f" ({within}:{entry.tb_lineno})"
        entry = entry.tb_next
    return place
