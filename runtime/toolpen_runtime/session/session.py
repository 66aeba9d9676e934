"""`open_executor`: a code cell whose variables last from step to step, and its tools."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from toolpen_runtime.broker.calls import Broker
from toolpen_runtime.broker.flows.guard import FlowGuard
from toolpen_runtime.broker.host import abandon
from toolpen_runtime.broker.stops import Stop
from toolpen_runtime.cell import frames
from toolpen_runtime.cell.values import BoundaryError, encode
from toolpen_runtime.executors.choice import Executor, ExecutorSource, choose_executor
from toolpen_runtime.session.code_cell import CodeCell, StepResult
from toolpen_sdk.errors import ExecutorError
from toolpen_sdk.spec import is_timeout

if TYPE_CHECKING:
    from toolpen_runtime.broker.approvals import Approver
    from toolpen_runtime.broker.calls import Watcher
    from toolpen_runtime.broker.host_tools import HostThread

_LOST = "All variables and imports from earlier steps were lost."


def open_executor(
    executor_type: str | ExecutorSource = "auto",
    tools: Iterable[object] = (),
    additional_authorized_imports: Iterable[str] = (),
    timeout: float | None = 60,
    *,
    approve: Approver | None = None,
    audit_log: str | os.PathLike[str] | None = None,
    max_calls: int | None = 1000,
    max_call_bytes: int | None = None,
    max_output: int = 100_000,
    check_flows: bool = True,
    watch: Watcher | None = None,
    host_thread: HostThread | None = None,
    **options: Any,
) -> Session:
    """Return a session that runs Python in a sandboxed cell. Use it in a `with` block.

    Args:
        executor_type: `auto`, `sandbox`, `docker`, `kubernetes`, `e2b`, `local`, or a `CellPool`.
        tools: What the code may call. A pack's tools run in their cells, others in this process.
        additional_authorized_imports: Modules that the code may import beyond the safe list.
        timeout: The seconds that one step may take, its tool calls included.
        approve: `approve(name, arguments) -> bool`, asked before each call that needs approval.
            If it has a third parameter, that is given the reason.
        audit_log: A file to which each call and connection is added as JSON Lines.
        max_calls: How many tool calls one step may make.
        max_call_bytes: The most that a call's arguments, or its result, may come to as JSON.
        max_output: How many bytes of a step's printed output are kept.
        check_flows: After outside text, ask before a call that could destroy or leak data.
        watch: Given each call's tool and arguments. It returns a context to enter round the call.
        host_thread: The thread for tools that run in this process, if several sessions share one.
        **options: The cell's `memory`, `cpus`, `processes`, `scratch` and `base`, and the
            executor's own.
    """
    if timeout is not None and not is_timeout(timeout):
        raise ExecutorError(
            f"`timeout` must be a positive number of seconds, or None, not {timeout!r}."
        )
    if type(max_output) is not int or max_output < 2:
        raise ExecutorError(f"`max_output` must be a number of bytes, not {max_output!r}.")
    imports = _module_names(additional_authorized_imports)
    broker = Broker(
        tools,
        approve=approve,
        audit_log=audit_log,
        max_calls=max_calls,
        max_call_bytes=max_call_bytes,
        watch=watch,
        flows=FlowGuard(check_flows),
        host_thread=host_thread,
    )
    return Session(choose_executor(executor_type, **options), broker, imports, timeout, max_output)


def _module_names(given: Iterable[str]) -> tuple[str, ...]:
    if isinstance(given, str):
        raise ExecutorError(f"`additional_authorized_imports` takes a list. Write [{given!r}].")
    names = tuple(given or ())
    for name in names:
        parts = name.removesuffix(".*").split(".") if isinstance(name, str) else [""]
        if name != "*" and not all(part.isidentifier() for part in parts):
            raise ExecutorError(
                f"{name!r} in `additional_authorized_imports` is not a module's name. Write it as "
                "it follows `import`."
            )
    return names


class Session:
    """Runs one step at a time. `cancel` and `close` may be called from any thread."""

    def __init__(
        self,
        executor: Executor,
        broker: Broker,
        imports: tuple[str, ...],
        timeout: float | None,
        max_output: int,
    ) -> None:
        self.broker = broker
        self._executor, self._imports = executor, imports
        self._timeout, self._max_output = timeout, max_output
        # The last one is in use. The others are being cleared away.
        self._cells: list[CodeCell] = []
        self._given: dict[str, object] = {}
        self._unsent: set[str] = set()
        self._lost_unseen = False
        self._closed = False
        self._stop: Stop | None = None
        self._changing = threading.RLock()
        self._stepping = threading.Lock()
        weakref.finalize(self, abandon, self._cells).atexit = False

    @property
    def executor_name(self) -> str:
        """For `auto`, the executor that was chosen, once a cell has started."""
        return self._executor.name

    def __enter__(self) -> Session:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self, wait: bool = False) -> None:
        """Start the cells in the background, so that the first step need not wait for them."""
        cell = self._living_cell()
        self.broker.warm()
        if wait:
            cell.wait_until_ready(None)

    def run(self, code: str) -> StepResult:
        """Run one step. Whatever the code does is told in the result.

        Raises:
            ExecutorError: No cell can be started.
        """
        return self.run_within(None, code)

    def run_within(
        self, outer: Stop | None, code: str, max_result: int | None = None
    ) -> StepResult:
        """Run a step that ends when `outer` fires, even if that was before the step began.

        A last expression of more than `max_result` bytes is cut in the cell, and comes as text.
        """
        if not isinstance(code, str):
            raise ExecutorError(f"`run` takes Python code as text, not {type(code).__name__}.")
        with self._stepping, Stop(self._timeout, outer) as stop:
            self._stop = stop
            cell = self._living_cell()
            cell.wait_until_ready(stop)
            self.broker.renew_budget()
            if stop.reason:
                return StepResult(error=f"The step {stop.reason} before it began.")
            variables = {name: self._given[name] for name in self._unsent}
            step = {"op": "run", "code": code, "variables": variables, "max_result": max_result}
            try:
                request = frames.dump(step)
            except frames.FrameError as error:
                return StepResult(error=f"The code was not run: it makes {error}.")
            self._unsent.clear()
            return self._with_losses(cell.run(request, stop), cell)

    def set_variables(self, variables: Mapping[str, object]) -> None:
        """Set variables for the next step. They are set again if the cell is lost."""
        encoded = {}
        for name, value in variables.items():
            if not isinstance(name, str) or not name.isidentifier():
                raise ExecutorError(f"{name!r} cannot be the name of a variable.")
            try:
                encoded[name] = encode(value)
                frames.dump(self._given | encoded)
            except (BoundaryError, frames.FrameError) as error:
                raise ExecutorError(
                    f"The variable `{name}` cannot be given to the code: {error}."
                ) from None
        self._given |= encoded
        self._unsent |= encoded.keys()

    def reset(self) -> None:
        """Forget all that earlier steps did, their files included, by taking a new cell."""
        with self._changing:
            self.broker.flows.reset()
            self._given.clear()
            self._unsent.clear()
            self._lost_unseen = False
            if self._cells and self._cells[-1].used:
                self._cells[-1].used = False
                self._cells[-1].kill("it was reset")
                self._living_cell()

    def cancel(self) -> None:
        """End the step that is running, if one is."""
        if stop := self._stop:
            stop.fire("was cancelled")

    def close(self) -> None:
        with self._changing:
            self._closed = True
        self.cancel()
        for cell in self._cells:
            cell.close()
        self.broker.flush_log()

    def _living_cell(self) -> CodeCell:
        with self._changing:
            if self._closed:
                raise ExecutorError("This session is closed. Open another with `open_executor`.")
            if self._cells and not self._cells[-1].is_spent:
                return self._cells[-1]
            self._lost_unseen |= bool(self._cells) and self._cells[-1].used
            self._unsent = set(self._given)
            cell = CodeCell(self._executor, self.broker, self._imports, self._max_output)
            self._cells[:] = [*(old for old in self._cells if not old.is_gone), cell]
            cell.start()
            return cell

    def _with_losses(self, result: StepResult, cell: CodeCell) -> StepResult:
        if result.variables_lost:
            cell.used = self._lost_unseen = False
            with self._changing:
                if not self._closed:
                    self._living_cell()  # It starts while the model reads the bad news.
            return replace(result, error=f"{result.error}\n{_LOST}")
        if self._lost_unseen:
            self._lost_unseen = False
            note = f"The code's process had to be restarted before this step. {_LOST}"
            if result.error:
                return replace(result, error=f"{result.error}\n{note}", variables_lost=True)
            return replace(result, stdout=f"[{note}]\n{result.stdout}", variables_lost=True)
        return result
