"""OpenTelemetry spans by the GenAI conventions. They hold names and counts, and no content."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from toolpen_runtime.models.messages import TokenUsage
from toolpen_sdk import __version__


class Span:
    """A span, or nothing if the program has not imported OpenTelemetry and so has no exporter."""

    def __init__(
        self, operation: str, subject: str | None, parent: Span | None, attributes: dict[str, Any]
    ) -> None:
        self._trace: Any = sys.modules.get("opentelemetry.trace")
        self._span: Any = None
        if not self._trace:
            return
        context = None
        if parent and parent._span:
            context = self._trace.set_span_in_context(parent._span)
        kinds = self._trace.SpanKind
        self._span = self._trace.get_tracer("toolpen", __version__).start_span(
            f"{operation} {subject or ''}".rstrip(),
            context=context,
            kind=kinds.CLIENT if operation == "chat" else kinds.INTERNAL,
            attributes=_named({"operation.name": operation, **attributes}),
        )

    def __enter__(self) -> Span:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: object
    ) -> None:
        if self._span:
            if kind and kind is not GeneratorExit:
                self._span.set_attribute("error.type", getattr(error, "state", kind.__qualname__))
                self._span.set_status(self._trace.StatusCode.ERROR)
            self._span.end()

    def set_attributes(self, attributes: dict[str, Any]) -> None:
        if self._span:
            self._span.set_attributes(_named(attributes))

    def set_usage(self, usage: TokenUsage) -> None:
        self.set_attributes(
            {"usage.input_tokens": usage.input_tokens, "usage.output_tokens": usage.output_tokens}
        )

    @contextmanager
    def current(self) -> Iterator[None]:
        """Be the parent of spans that other code starts. Never hold this across a `yield`."""
        if not self._span:
            yield
            return
        with self._trace.use_span(
            self._span, record_exception=False, set_status_on_exception=False
        ):
            yield


def _named(attributes: dict[str, Any]) -> dict[str, Any]:
    return {f"gen_ai.{name}": value for name, value in attributes.items() if value is not None}
