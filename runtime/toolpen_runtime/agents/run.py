"""One run, and its means of waiting for slow work while staying open to cancellation."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

from toolpen_runtime.agents.errors import AgentError
from toolpen_runtime.agents.observing.telemetry import Span
from toolpen_runtime.agents.steps import ActionStep, TaskStep, TextDelta
from toolpen_runtime.broker.stops import Stop, current_stop
from toolpen_runtime.models.base import Model
from toolpen_runtime.models.messages import Reply, Request, TokenUsage

T = TypeVar("T")


class Run:
    """The state of one call of `Agent.run`."""

    def __init__(self, task: TaskStep, values: dict[str, Any], limit: int, *, reset: bool) -> None:
        self.task, self.values, self.limit, self.reset = task, values, limit, reset
        self.steps: list[ActionStep] = []
        self.over = threading.Event()
        self.stop = Stop()
        """Fired on cancellation, for the code and the tools that are running."""
        self.span: Span | None = None
        self.room = 0
        """Which of `history.ROOMS` the model's context has room for."""
        self._usage = TokenUsage()
        self._inbox: SimpleQueue[TextDelta | tuple[int, Any, BaseException | None] | None] = (
            SimpleQueue()
        )

    def cancel(self) -> None:
        """End the run. Safe from any thread."""
        self.over.set()
        self._inbox.put(None)
        self.stop.fire("was cancelled")

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """End with the tool call that this run is a part of, if any, and leave nothing in flight when torn down."""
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
        about = {"provider.name": model.provider_name, "request.model": model.model_id}
        with Span("chat", model.model_id, self.span, about) as span:

            def complete() -> Reply:
                with span.current():
                    return model.complete(request)

            [reply] = yield from self.wait_for([complete])
            span.note({"response.finish_reasons": [reply.finish]})
            span.count(reply.usage)
        self._usage += reply.usage
        if self.span:
            self.span.count(self._usage)
        return reply

    @contextmanager
    def tool_span(self, name: str, call_id: str | None = None) -> Iterator[None]:
        about = {"tool.name": name, "tool.type": "function", "tool.call.id": call_id}
        with Span("execute_tool", name, self.span, about) as span, span.current():
            yield

    async def on_a_thread(self, job: Callable[[], T]) -> T:
        """Await a job. It gets its own thread, since asyncio's shared few would cap how many agents run at once."""
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        thread = ThreadPoolExecutor(1)
        outcome = asyncio.wrap_future(thread.submit(contextvars.copy_context().run, job))
        thread.shutdown(wait=False)
        try:
            return await asyncio.shield(outcome)
        except asyncio.CancelledError:
            self.cancel()
            # Let the run wind up, so that the agent is free for another. A host tool cannot be made to, though.
            await asyncio.wait([asyncio.gather(outcome, return_exceptions=True)], timeout=2)
            raise

    def wait_for(
        self, jobs: Sequence[Callable[[], T]], threads: int = 1
    ) -> Generator[TextDelta, None, list[T]]:
        """Do jobs on other threads and give their results in order, yielding the text that they pass on meanwhile.

        The threads are daemons, unlike a pool's, so that an abandoned request cannot keep Python from exiting.
        """
        results: dict[int, T] = {}
        started = 0
        while len(results) < len(jobs):
            self.check()
            while started < min(len(jobs), len(results) + threads):
                arguments = (self._do, started, jobs[started])
                threading.Thread(
                    target=contextvars.copy_context().run, args=arguments, daemon=True
                ).start()
                started += 1
            match self._inbox.get():
                case TextDelta() as delta:
                    yield delta
                case (index, result, None):
                    results[index] = result
                case (_, _, BaseException() as error):
                    self.check()
                    raise error
        return [results[index] for index in range(len(jobs))]

    def _do(self, index: int, job: Callable[[], object]) -> None:
        try:
            self._inbox.put((index, job(), None))
        except BaseException as error:
            self._inbox.put((index, None, error))
