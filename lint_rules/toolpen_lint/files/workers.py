"""Sharing a large run among processes."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from toolpen_sdk.errors import ToolpenError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Result = TypeVar("Result")
_MAX_WORKERS = 4  # Each holds syntax trees of its own.
_MIN_SHARE_BYTES = (
    150_000  # Less is done sooner than a worker can repeat the imports and helpers that it needs.
)


def in_shares(
    work: Callable[[list[str]], Result], projects: Sequence[list[str]]
) -> Iterator[Result]:
    """Give what `work` makes of each share of the projects' files, in any order."""
    workers = _workers()
    shares = (
        _shares(projects, workers)
        if workers > 1
        else [[path for paths in projects for path in paths]]
    )
    return _in_processes(work, shares, workers) if len(shares) > 1 else map(work, shares)


def _workers() -> int:
    # Only a fork starts quickly enough, and that is not safe beside other threads.
    if not hasattr(os, "fork") or (
        "threading" in sys.modules and sys.modules["threading"].active_count() > 1
    ):
        return 1
    return min(
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1,
        _MAX_WORKERS,
    )


def _shares(projects: Sequence[list[str]], workers: int) -> list[list[str]]:
    """Cut the files into shares, largest first. A project stays whole if it can, as its files use the same helpers."""
    sizes = {
        path: os.path.getsize(path) if os.path.isfile(path) else 0
        for paths in projects
        for path in paths
    }
    limit = max(sum(sizes.values()) // workers, _MIN_SHARE_BYTES)
    shares: list[list[str]] = [[]]
    size = 0
    for paths in sorted(projects, key=lambda paths: -sum(map(sizes.__getitem__, paths))):
        for path in paths:
            if size > limit or (path is paths[0] and size > max(limit / 4, _MIN_SHARE_BYTES)):
                shares.append([])
                size = 0
            shares[-1].append(path)
            size += sizes[path]
    return shares


def _in_processes(
    work: Callable[[list[str]], Result], shares: list[list[str]], workers: int
) -> Iterator[Result]:
    import multiprocessing
    from multiprocessing.connection import wait

    context = multiprocessing.get_context("fork")
    waiting = shares[::-1]
    processes: dict[Any, Any] = {}
    try:
        # A worker takes share after share, so its imports, patterns and memory serve more than one.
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
