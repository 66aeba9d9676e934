"""Sharing a large run among processes."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from toolpen_sdk.errors import ToolpenError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Result = TypeVar("Result")
_MAX_WORKERS = 4  # Each holds syntax trees of its own.
_MIN_TOTAL_BYTES = 2_000_000  # For less, workers add a third to the CPU time and save no waiting.
_MIN_SHARE_BYTES = 150_000  # Smaller projects go together.
_MIN_SPLIT_BYTES = 1_000_000  # Each part of a project parses and follows its helpers again.
_BYTES_PER_FILE = 2_000  # A file costs as much as this much more code.
_MAX_NOTEBOOK_BYTES = 20_000  # The rest of a larger one is mostly output.


def in_shares(
    work: Callable[[list[str]], Result], projects: Sequence[list[str]]
) -> Iterator[Result]:
    """Yield the result of `work` for each share of the projects' files, in any order."""
    workers = _workers()
    shares = _shares(projects, workers) if workers > 1 else []
    if len(shares) > 1:
        return _in_processes(work, shares, workers)
    return iter([work([path for paths in projects for path in paths])])


def _workers() -> int:
    # Only a fork starts quickly enough, and that is not safe beside other threads.
    has_threads = "threading" in sys.modules and sys.modules["threading"].active_count() > 1
    if has_threads or not hasattr(os, "fork"):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_WORKERS)


def _shares(projects: Sequence[list[str]], workers: int) -> list[list[str]]:
    """Split the files into shares, largest first, keeping a project whole where it fits."""
    sizes = {path: _size(path) for paths in projects for path in paths}
    if sum(sizes.values()) < _MIN_TOTAL_BYTES:
        return [list(sizes)]
    limit = max(sum(sizes.values()) // workers, _MIN_SPLIT_BYTES)
    shares: list[list[str]] = [[]]
    size = 0
    for paths in sorted(projects, key=lambda paths: -sum(map(sizes.__getitem__, paths))):
        for path in paths:
            if size > limit or (path is paths[0] and size > _MIN_SHARE_BYTES):
                shares.append([])
                size = 0
            shares[-1].append(path)
            size += sizes[path]
    return shares


def _size(path: str) -> int:
    size = os.path.getsize(path) if os.path.isfile(path) else 0
    if path.endswith(".ipynb"):
        size = min(size, _MAX_NOTEBOOK_BYTES)
    return _BYTES_PER_FILE + size


def _in_processes(
    work: Callable[[list[str]], Result], shares: list[list[str]], workers: int
) -> Iterator[Result]:
    import multiprocessing
    from multiprocessing.connection import wait

    context = multiprocessing.get_context("fork")
    waiting = shares[::-1]
    processes: dict[Any, Any] = {}
    try:
        # A worker takes share after share, so that its caches serve more than one.
        for _ in range(min(workers, len(shares))):
            ours, theirs = context.Pipe()
            processes[ours] = context.Process(
                target=_serve, args=(work, waiting.pop(), theirs, [ours, *processes])
            )
            processes[ours].start()
            theirs.close()
        busy = list(processes)
        while busy:
            answered: list[Any] = wait(busy)
            for ready in answered:
                result = _received(ready)
                if waiting:
                    ready.send(waiting.pop())
                else:
                    busy.remove(ready)
                    processes[ready].kill()  # Its memory is then freed while the others work.
                yield result
    finally:
        for connection, process in processes.items():
            connection.close()
            if process.pid:
                process.kill()
                process.join()


def _serve(
    work: Callable[[list[str]], Any], share: list[str], parent: Connection, others: list[Connection]
) -> None:
    gc.freeze()  # A search of the parent's objects would copy every page that holds one.
    for connection in others:
        connection.close()  # Or a worker whose parent was killed would wait for ever.
    try:
        while True:
            parent.send(work(share))
            share = parent.recv()
    except ToolpenError as error:
        parent.send(error)
    except (KeyboardInterrupt, EOFError, ConnectionError):
        pass


def _received(reader: Any) -> Any:
    try:
        result = reader.recv()
    except (EOFError, ConnectionError):
        raise ToolpenError(
            "a process of the linter ended early, perhaps for lack of memory. Lint fewer files."
        ) from None
    if isinstance(result, ToolpenError):
        raise result
    return result
