"""Code cells that are started ahead, for services."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from toolpen_runtime.executors.choice import Executor, choose_executor, wait_until_ready
from toolpen_runtime.executors.protocol import CellPlan, CellProcess, Launcher
from toolpen_runtime.executors.starting import is_abandoned, stop_if_abandoned
from toolpen_sdk.errors import ExecutorError, PoolFullError

# A start takes far more CPU than a step, so restocking lets the run's first step go by.
_RESTOCK_DELAY = 0.02
_POLL_SECONDS = 0.1
_CLOSING_SECONDS = 30


class CellPool:
    """Keeps code cells ready, as the `executor_type` of agents and sessions on any thread.

    A cell serves one run and is then destroyed.

    Args:
        executor_type: The executor that starts the cells.
        size: How many spare cells to keep ready.
        limit: The most cells at one time, spare and in use together. By default four times `size`.
        wait: The seconds that a run waits in line at that limit, before it gets PoolFullError.
        additional_authorized_imports: All the modules that any run will ask for.
        options: The executor's options.
    """

    def __init__(
        self,
        executor_type: str = "auto",
        *,
        size: int = 4,
        limit: int | None = None,
        wait: float = 30.0,
        additional_authorized_imports: Iterable[str] = (),
        **options: Any,
    ) -> None:
        if type(size) is not int or size < 1:
            raise ExecutorError(f"A pool's `size` must be a whole number, 1 or more, not {size!r}.")
        if limit is not None and (type(limit) is not int or limit < size):
            raise ExecutorError(
                f"A pool's `limit` must be a whole number, `size` ({size}) or more, not {limit!r}."
            )
        if type(wait) not in (int, float) or not wait >= 0:
            raise ExecutorError(
                f"A pool's `wait` must be a number of seconds, 0 or more, not {wait!r}."
            )
        if isinstance(additional_authorized_imports, str):
            raise ExecutorError(
                "`additional_authorized_imports` takes a list of modules, not one string."
            )
        imports = tuple(additional_authorized_imports)
        inner = choose_executor(executor_type, **options)
        plan = inner.code_plan(imports)
        self._stock = _Stock(inner.launcher, plan, size, limit or 4 * size, wait)
        self.executor: Executor = _PooledExecutor(
            self._stock, inner.limits, inner.base, plan=plan, modules=_shipped(imports)
        )

    def warm(self) -> None:
        """Wait until the spares are ready, or raise ExecutorError. `with` does this."""
        self._stock.wait_until_stocked()

    def close(self) -> None:
        """Destroy the spares, and refuse further runs. Runs that have a cell keep it."""
        self._stock.close()

    def __enter__(self) -> CellPool:
        try:
            self.warm()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True, kw_only=True)
class _PooledExecutor(Executor):
    plan: CellPlan
    modules: frozenset[str]

    def code_plan(self, imports: Iterable[str] = ()) -> CellPlan:
        if self.plan.image and (missing := sorted(_shipped(imports) - self.modules)):
            raise ExecutorError(
                f"The pool's cells were started without `{missing[0]}`. Add it to the pool's "
                "`additional_authorized_imports` as well."
            )
        return self.plan


def _shipped(imports: Iterable[str]) -> frozenset[str]:
    """Return the top-level modules that only an image made for them has."""
    return frozenset({name.partition(".")[0] for name in imports} - {"*"} - sys.stdlib_module_names)


class _Stock:
    """A launcher that hands out spare code cells, in order. Tool cells are not pooled."""

    def __init__(
        self, launcher: Launcher, plan: CellPlan, size: int, limit: int, wait: float
    ) -> None:
        self._launcher, self._plan = launcher, plan
        self._size, self._limit, self._wait = size, limit, wait
        self._changed = threading.Condition()
        self._spares: deque[CellProcess] = deque()
        self._line: deque[object] = deque()
        self._starting = self._lent = 0
        self._failure: Exception | None = None
        self._closed = False
        self._owner = os.getpid()
        threading.Thread(target=self._restock, name="toolpen-pool", daemon=True).start()
        atexit.register(self.close)

    @property
    def name(self) -> str:
        return self._launcher.name

    def platform(self) -> str:
        return Executor(self._launcher).platform

    @property
    def isolated(self) -> bool:
        return self._launcher.isolated

    def start(self, plan: CellPlan) -> CellProcess:
        if plan.role != "code":
            return self._launcher.start(plan)
        # Any number of spares may have died while they waited, as when an engine was restarted.
        for _ in range(self._limit):
            cell = self._lend()
            with contextlib.suppress(ExecutorError):
                return wait_until_ready(cell)
        return self._lend()

    def wait_until_stocked(self) -> None:
        with self._changed:
            self._try_again()
            while self._starting or self._shortfall():
                self._changed.wait()
            self._refuse_if_closed()
            if self._failure:
                raise self._failure

    def close(self) -> None:
        if os.getpid() != self._owner:
            return
        atexit.unregister(self.close)
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            spares, self._spares = self._spares, deque()
        for spare in spares:
            spare.kill()
        with self._changed:
            self._changed.wait_for(lambda: not self._starting, _CLOSING_SECONDS)

    def _lend(self) -> CellProcess:
        if os.getpid() != self._owner:
            raise ExecutorError(
                "A pool's cells belong to the process that made it. Make the pool after the fork."
            )
        turn, deadline = object(), time.monotonic() + self._wait
        with self._changed:
            self._line.append(turn)
            try:
                self._try_again()
                while not (self._spares and self._line[0] is turn):
                    self._wait_in_line(self._line.index(turn), deadline)
                self._lent += 1
                return _LentCell(self._spares.popleft(), self._take_back)
            finally:
                self._line.remove(turn)
                self._changed.notify_all()

    def _wait_in_line(self, place: int, deadline: float) -> None:
        self._refuse_if_closed()
        if self._failure and not (self._starting or self._spares):
            raise self._failure
        # Where there is room a cell is on its way, and its start has a time limit of its own.
        if place >= self._limit - self._lent and time.monotonic() >= deadline:
            raise PoolFullError(
                f"All {self._limit} cells of the pool stayed in use for {self._wait:g} seconds. "
                "Try again later, or raise the pool's `limit`."
            )
        self._changed.wait(_POLL_SECONDS)
        stop_if_abandoned()

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise ExecutorError("The pool has been closed.")

    def _try_again(self) -> None:
        """A failed start stops the restocking until someone asks, to spare a broken engine."""
        self._failure = None
        self._changed.notify_all()

    def _take_back(self) -> None:
        with self._changed:
            self._lent -= 1
            self._changed.notify_all()

    def _shortfall(self) -> int:
        if self._closed or self._failure:
            return 0
        wanted = min(self._size + len(self._line), self._limit - self._lent)
        return max(0, wanted - len(self._spares) - self._starting)

    def _restock(self) -> None:
        with self._changed:
            while not self._closed:
                self._changed.wait_for(lambda: self._closed or self._shortfall())
                self._changed.wait_for(lambda: len(self._line) > len(self._spares), _RESTOCK_DELAY)
                for _ in range(self._shortfall()):
                    self._starting += 1
                    threading.Thread(
                        target=self._start_spare, name="toolpen-pool", daemon=True
                    ).start()

    def _start_spare(self) -> None:
        spare, failure = None, None
        is_abandoned.set(lambda: self._closed)
        try:
            spare = wait_until_ready(self._launcher.start(self._plan))
        except Exception as error:
            failure = error
        with self._changed:
            if spare and not self._closed:
                self._spares.append(spare)
            elif spare:
                spare.kill()
            self._failure = failure or self._failure
            self._starting -= 1
            self._changed.notify_all()


class _LentCell:
    """Its place in the pool is free again only once it is gone."""

    def __init__(self, process: CellProcess, give_back: Callable[[], None]) -> None:
        self._process, self._give_back = process, give_back
        self._killing, self._killed = threading.Lock(), False

    def read(self) -> bytes:
        return self._process.read()

    def write(self, data: bytes) -> None:
        self._process.write(data)

    def exit_reason(self) -> str:
        return self._process.exit_reason()

    def kill(self) -> None:
        with self._killing:
            if not self._killed:
                self._process.kill()
                self._killed = True
                self._give_back()
