"""One run, and how it waits for slow work while staying open to cancellation."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

from toolpen_runtime.agents.errors import AgentError
from toolpen_runtime.agents.history import BUDGETS
from toolpen_runtime.agents.observing.telemetry import Span
from toolpen_runtime.agents.steps import Logs, Step, TaskStep, TextDelta
from toolpen_runtime.broker.host_tools import caller_loop
from toolpen_runtime.broker.stops import Stop, current_stop
from toolpen_runtime.models.base import Model
from toolpen_runtime.models.messages import Reply, Request, TokenUsage

T = TypeVar("T")
_Outcome = tuple[Any, BaseException | None]

WIND_UP_SECONDS = 2


class Run:
    """The state of one call of `Agent.run`."""

    def __init__(self, task: TaskStep, values: dict[str, Any], max_steps: int, reset: bool) -> None:
        self.task, self.values, self.max_steps, self.reset = task, values, max_steps, reset
        self.steps: list[Step] = [task]
        self.over = threading.Event()
        self.stop = Stop()
        """Fired on cancellation, for the code and the tools that are running."""
        self.span: Span | None = None
        self.budgets = list(BUDGETS)
        """The lengths of history that the model has not yet refused."""
        self._usage = TokenUsage()
        self._inbox: SimpleQueue[TextDelta | _Outcome | None] = SimpleQueue()

    @property
    def logs(self) -> Logs:
        return Logs(self.steps)

    def cancel(self) -> None:
        """End the run. Safe from any thread."""
        self.over.set()
        self._inbox.put(None)
        self.stop.fire("was cancelled")

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """End with the tool call that this run is part of, if any, and leave nothing in flight."""
        if caller := current_stop.get():
            caller.listen(self.cancel)
        try:
            yield
        except BaseException as error:
            if not isinstance(error, Exception):  # Ctrl-C, or a stream of events that was dropped.
                self.cancel()
            raise
        finally:
            if caller:
                caller.forget(self.cancel)

    def check(self) -> None:
        if self.over.is_set():
            raise AgentError("The run was cancelled.", "cancelled")

    def pass_on(self, text: str) -> None:
        self._inbox.put(TextDelta(text))

    def ask(self, model: Model, request: Request) -> Generator[TextDelta, None, Reply]:
        attributes = {"provider.name": model.provider_name, "request.model": model.model_id}
        with Span("chat", model.model_id, self.span, attributes) as span:

            def complete() -> Reply:
                with span.current():
                    return model.complete(request)

            self.start(complete)
            reply: Reply = yield from self.wait()
            span.set_attributes({"response.finish_reasons": [reply.finish]})
            span.set_usage(reply.usage)
        self._usage += reply.usage
        if self.span:
            self.span.set_usage(self._usage)
        return reply

    @contextmanager
    def tool_span(self, name: str, call_id: str | None = None) -> Iterator[None]:
        attributes = {"tool.name": name, "tool.type": "function", "tool.call.id": call_id}
        with Span("execute_tool", name, self.span, attributes) as span, span.current():
            yield

    async def on_a_thread(self, job: Callable[[], T]) -> T:
        """Await a job on a thread of its own. asyncio's few would cap how many agents run."""
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        context = contextvars.copy_context()
        context.run(caller_loop.set, asyncio.get_running_loop())
        thread = ThreadPoolExecutor(1)
        outcome = asyncio.wrap_future(thread.submit(context.run, job))
        thread.shutdown(wait=False)
        try:
            return await asyncio.shield(outcome)
        except asyncio.CancelledError:
            self.cancel()
            # Let the run wind up, so that the agent is free for another.
            ended = asyncio.gather(outcome, return_exceptions=True)
            await asyncio.wait([ended], timeout=WIND_UP_SECONDS)
            raise

    def start(self, job: Callable[[], object]) -> None:
        """Do a job on a daemon thread, which, if abandoned, cannot keep Python from exiting."""

        def do() -> None:
            try:
                self._inbox.put((job(), None))
            except BaseException as error:
                self._inbox.put((None, error))

        self.check()
        threading.Thread(target=contextvars.copy_context().run, args=(do,), daemon=True).start()

    def wait(self) -> Generator[TextDelta, None, Any]:
        """Return the result of the next job to end, yielding the text that is passed on."""
        while True:
            self.check()
            match self._inbox.get():
                case TextDelta() as delta:
                    yield delta
                case (result, None):
                    return result
                case (_, BaseException() as error):
                    self.check()
                    raise error
