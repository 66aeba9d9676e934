"""The first process of a cell. It runs none of the cell's code, so it is never stuck.

It forks the worker, passes frames to and fro, gathers what the worker prints, reports how the
worker ended, and ends the cell when the host's end of stdin closes.
"""

import os
import select
import sys
import time

from toolpen_runtime.cell import frames
from toolpen_runtime.cell.link import Link
from toolpen_runtime.cell.output import Output, open_stdout
from toolpen_runtime.cell.quick_imports import signal

_PR_SET_DUMPABLE = 4
MAX_OUTPUT = 2 << 20
MAX_BACKLOG = 1 << 20


def main(role: str) -> None:
    """Run a cell. A further argument on the command line is a folder to remove at the end."""
    library, scratch, supervisor = sys.argv[1], sys.argv[3:], os.getpid()
    if os.getpgrp() != supervisor:
        os.setpgid(0, 0)
    requests, replies, printed = os.pipe(), os.pipe(), os.pipe()
    worker = os.fork()
    if worker == 0:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(printed[1], 1)
        os.dup2(printed[1], 2)
        for descriptor in (requests[1], replies[0], *printed):
            os.close(descriptor)
        sys.exit(_work(role, Link(requests[0], replies[1], library, supervisor)))
    for descriptor in (requests[0], replies[1], printed[1]):
        os.close(descriptor)
    try:
        if supervisor == 1:
            _shut_out_the_worker()
        _Supervisor(role, worker, requests[1], replies[0], printed[0]).run()
    except Exception as error:
        print(f"the cell's supervisor failed: {error!r}", file=sys.stderr)
    finally:
        _end_cell(scratch)


def _work(role: str, link: Link) -> int:
    try:
        sys.argv = [""]
        sys.stdout = sys.stderr = open_stdout()
        if role == "code":
            from toolpen_runtime.cell.code import worker

            return worker.serve(link)
        setup = link.receive_setup()  # Only then is the SDK on the import path.
        if "job" in setup:
            from toolpen_runtime.cell import job

            job.serve(link, setup["job"])
            return 1
        from toolpen_runtime.cell.tool.worker import ToolWorker

        return ToolWorker(link, setup).serve()
    except BaseException as error:
        os.write(2, f"{type(error).__name__}: {error}\n".encode(errors="replace"))
        os._exit(1)


def _shut_out_the_worker() -> None:
    """Keep the cell's code, which has the same user, from tracing us or opening our pipes.

    It could otherwise hold stdin open, and so outlive the host. As process 1 we are already safe
    from its signals.
    """
    import ctypes

    if ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0):
        raise OSError("prctl(PR_SET_DUMPABLE) failed")


def _end_cell(scratch: list[str]) -> None:
    # The kernel ends a PID namespace along with its first process.
    if os.getpid() != 1:
        try:
            from toolpen_runtime.cell.strays import kill_strays

            kill_strays(os.getpid())
            for folder in scratch:
                import shutil

                shutil.rmtree(folder, ignore_errors=True)
        finally:
            os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)


class _Outbox:
    """Writes to a pipe without ever waiting for its reader."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._descriptor = descriptor
        self.backlog = bytearray()

    def fileno(self) -> int:
        return self._descriptor

    def send(self, *pieces: bytes) -> None:
        try:
            sent = os.writev(self._descriptor, (self.backlog, *pieces))
        except BlockingIOError:
            sent = 0
        except OSError:
            self.backlog.clear()  # The reader has gone, as the pipe that comes from it will show.
            return
        from_backlog = min(sent, len(self.backlog))
        del self.backlog[:from_backlog]
        sent -= from_backlog
        for piece in pieces:
            if sent < len(piece):
                self.backlog += memoryview(piece)[sent:]
            sent = max(0, sent - len(piece))


class _Supervisor:
    def __init__(self, role: str, worker: int, requests: int, replies: int, printed: int) -> None:
        self._role, self._worker = role, worker
        self._to_host, self._to_worker = _Outbox(1), _Outbox(requests)
        self._from_host = frames.FrameReader(
            frames.MESSAGE, frames.PING, frames.NETWORK, frames.INTERRUPT
        )
        self._from_worker = frames.FrameReader(frames.MESSAGE, frames.PING, frames.NETWORK)
        self._replies, self._printed = replies, printed
        self._output = Output(MAX_OUTPUT)
        self._chunks = frames.ChunkReader()
        self._host_has_spoken = False
        self._worker_deadline: float | None = None
        self._ending: str | None = None

        self._signals, wake = os.pipe()
        for descriptor in (replies, printed, self._signals, wake):
            os.set_blocking(descriptor, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._sources = {
            0: self._read_host,
            printed: self._read_output,
            replies: self._read_worker,
            self._signals: self._reap,
        }

    def run(self) -> None:
        self._reap()
        while 0 in self._sources and not (self._ending and self._host_has_spoken):
            self._wait()
            if self._worker_deadline and time.monotonic() > self._worker_deadline:
                self._ending = self._ending or "it closed its pipe to the host"
        if self._ending:
            self._send_with_output(frames.pack(frames.EXIT, self._ending.encode()))
            while self._to_host.backlog and select.select([], [1], [], 5)[1]:
                self._to_host.send()

    def _wait(self) -> None:
        sources = list(self._sources)
        blocked = []
        if self._to_worker.backlog:
            blocked.append(self._to_worker)
        if self._to_host.backlog:
            blocked.append(self._to_host)
            if len(self._to_host.backlog) > MAX_BACKLOG and self._replies in sources:
                sources.remove(self._replies)
        timeout = 0.1 if self._worker_deadline else None
        readable, writable, _ = select.select(sources, blocked, (), timeout)
        for outbox in writable:
            outbox.send()
        for descriptor in readable:
            if descriptor in self._sources:
                self._sources[descriptor]()

    def _read(self, descriptor: int) -> memoryview:
        """Return what a source has now, and forget the source once it has ended."""
        try:
            data = self._chunks.read(descriptor)
            if data:
                return data
        except BlockingIOError:
            return memoryview(b"")
        except OSError:
            pass
        self._sources.pop(descriptor, None)
        return memoryview(b"")

    def _read_host(self) -> None:
        for kind, body in self._from_host.feed(self._read(0)):
            self._host_has_spoken = True
            if kind == frames.INTERRUPT and self._role == "code" and not self._ending:
                os.kill(self._worker, signal.SIGINT)
                self._send_with_output()  # The host may have to kill the cell next.
            self._to_worker.send(frames.header(kind, body), body)

    def _read_worker(self) -> None:
        try:
            received = self._from_worker.feed(self._read(self._replies))
            for kind, body in received:
                # What was printed before a lone frame has been seen by `select`, and read.
                if kind == frames.MESSAGE and (self._output or len(received) > 1):
                    self._send_with_output(frames.header(kind, body), body)
                else:
                    self._to_host.send(frames.header(kind, body), body)
        except frames.FrameError as error:
            self._ending = f"it sent {error}"
        if self._replies not in self._sources:
            # Most likely the worker is dying, and how it died will be the better thing to tell.
            self._worker_deadline = time.monotonic() + 2

    def _read_output(self) -> bool:
        data = self._read(self._printed)
        if data:
            self._output.add(bytes(data))
        return len(data) >= frames.SMALL_PIPE

    def _send_with_output(self, *frame: bytes) -> None:
        # All that was printed before this frame is in the pipe. A thread may never stop, though.
        for _ in range(16):
            if not self._read_output():
                break
        self._to_host.send(self._output.take_frames(), *frame)

    def _reap(self) -> None:
        self._read(self._signals)
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._worker:
                    self._ending = self._ending or str(os.waitstatus_to_exitcode(child[1]))
        except ChildProcessError:
            pass
