"""Placeholder arguments, which let one function summary serve every caller.

A function is interpreted once for each shape of its arguments (which are objects of which class,
which are `None`), never for each text. That keeps a hundred tools with shared helpers fast.
"""

from __future__ import annotations

from toolpen_lint.flow.domain.facts import facts_about
from toolpen_lint.flow.domain.joins import joined, resolve
from toolpen_lint.flow.domain.operations import concatenate, derived, map_taints, union
from toolpen_lint.flow.domain.taint import (
    JOINED,
    LISTED,
    NAMED,
    OPTION,
    PATH,
    PLACEHOLDER,
    PROGRAM,
    SINK_MASK,
    URL,
    URL_PATH,
    WHOLE,
    Facts,
    Source,
    Step,
    Taint,
    combined_facts,
    extend_trace,
)
from toolpen_lint.flow.domain.values import UNKNOWN, Condition, Text, Union, Value, constant_of
from toolpen_lint.flow.state.environment import holds_secret, value_of_variable
from toolpen_lint.flow.state.names import is_opaque

_HTTP_METHODS = frozenset(
    spelling
    for name in ("GET", "POST", "PUT", "PATCH", "DELETE")
    for spelling in (name, name.lower())
)
_PLACEHOLDERS: dict[tuple[int, bool], Text] = {}


def _speaks_for_whole(sinks: int) -> bool:
    """Return whether a guard is one of where a name leads, and not of its characters."""
    return bool(sinks & (PATH | URL)) and not sinks & ~(PATH | URL | OPTION | URL_PATH)


class Placeholders:
    """The texts that one call passes, by the placeholder that stands for each."""

    def __init__(self, selector: Text | None) -> None:
        self._selector = selector
        self._passed: dict[Source, tuple[Value, Step]] = {}

    def abstract(self, value: Value, passing: Step) -> Value:
        """Return an argument with placeholders in place of the texts that vary."""
        if not value.tainted and self._is_kept(value):
            return value
        if type(value) is Text:
            return self._placeholder(value, value.resolved, passing)
        if type(value) is Union:
            texts = tuple(option for option in value.options if type(option) is Text)
            others = [
                self.abstract(option, passing)
                for option in value.options
                if type(option) is not Text
            ]
            if texts:
                passed = texts[0] if len(texts) == 1 else Union(texts)
                others.insert(
                    0, self._placeholder(passed, all(text.resolved for text in texts), passing)
                )
            return others[0] if len(others) == 1 else Union(tuple(others))
        if type(value) is Condition:
            return UNKNOWN
        if not value.tainted:
            return value

        def abstract_tainted(inner: Value) -> Value:
            return self.abstract(inner, passing) if inner.tainted else inner

        return value.rebuild(abstract_tainted)

    def _is_kept(self, value: Value) -> bool:
        """Return whether a summary must be made for this very value, as it decides much."""
        if value is self._selector or constant_of(value) in _HTTP_METHODS:
            return True
        return is_opaque(value) or holds_secret(value)

    def _placeholder(self, value: Value, resolved: bool, passing: Step) -> Text:
        number = len(self._passed)
        if (placeholder := _PLACEHOLDERS.get((number, resolved))) is None:
            placeholder = _PLACEHOLDERS[number, resolved] = Text(
                (Taint(Source(PLACEHOLDER, str(number))),), resolved
            )
        assert isinstance(placeholder.parts[0], Taint)
        self._passed[placeholder.parts[0].source] = value, passing
        return placeholder

    def substitute(self, value: Value) -> Value:
        """Return a value of the summary with this call's arguments for its placeholders."""
        if not value.tainted:
            return value
        if type(value) is Text:
            if len(value.parts) == 1 and type(only := value.parts[0]) is Taint:
                filled = self._piece(only)
            else:
                filled = concatenate(
                    [self._piece(p) if type(p) is Taint else Text((p,)) for p in value.parts]
                )
            return resolve(filled) if value.resolved else filled
        if type(value) is Condition:
            return Condition(
                self.substitute_facts(value.if_true), self.substitute_facts(value.if_false)
            )
        if type(value) is Union:
            return union(map(self.substitute, value.options))
        return value.rebuild(self.substitute)

    def _piece(self, placeholder: Taint) -> Value:
        if placeholder.source not in self._passed:
            return Text((placeholder,))
        value, passing = self._passed[placeholder.source]
        if placeholder.form == NAMED:
            value = value_of_variable(value)
        elif placeholder.form != WHOLE:
            value = derived(value, form=placeholder.form)
        if placeholder.safe >> JOINED:
            value = joined(value, placeholder.safe >> JOINED)
        if not value.tainted and not placeholder.safe:
            return value
        safe, steps = placeholder.safe & SINK_MASK, (passing, *placeholder.trace)
        return map_taints(
            value, lambda m: Taint(m.source, m.safe | safe, m.form, extend_trace(m.trace, steps))
        )

    def substitute_facts(self, facts: Facts) -> Facts:
        """Return the summary's facts as facts about this call's arguments."""
        filled: Facts = {}
        for key, sinks in facts.items():
            if isinstance(key, Source) and key in self._passed:
                value = self._passed[key][0]
                about = facts_about(value, sinks, of_sources=_speaks_for_whole(sinks))
                filled = combined_facts(filled, about)
                if sinks & LISTED or sinks == PROGRAM:
                    chosen = facts_about(value, PROGRAM | LISTED, of_sources=True)
                    filled = combined_facts(filled, chosen)
        return filled
