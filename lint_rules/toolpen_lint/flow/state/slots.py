"""Standing numbered slots in for a call's arguments, and putting the arguments back into what the function gave.

A function is read once for each shape of arguments (which are objects of which class, which are `None`), never for
each text. That is what keeps the analysis quick when a hundred tools share their helpers.
"""

from __future__ import annotations

from toolpen_lint.flow.domain.combining import (
    concatenate,
    derived,
    either,
    joined,
    map_marks,
    resolve,
)
from toolpen_lint.flow.domain.marks import (
    ANY_HARM,
    JOINED,
    NAMED,
    PATH,
    SLOT,
    URL,
    WHOLE,
    Mark,
    Proofs,
    Source,
    Step,
    both,
    extend_trail,
)
from toolpen_lint.flow.domain.proofs import proof_about
from toolpen_lint.flow.domain.values import UNKNOWN, Either, Text, Value, Verdict
from toolpen_lint.flow.state.environment import value_of_variable

_SLOT_TEXTS: dict[tuple[int, bool], Text] = {}


class Slots:
    """The texts that one call passes, by the slot that stands for each."""

    def __init__(self) -> None:
        self._passed: dict[Source, tuple[Value, Step]] = {}

    def hide(self, value: Value, passing: Step) -> Value:
        """Give an argument with slots in place of the texts that vary."""
        if type(value) is Text:
            return value if value is UNKNOWN else self._slot(value, value.resolved, passing)
        if type(value) is Either:
            texts = tuple(option for option in value.options if type(option) is Text)
            others = [
                self.hide(option, passing) for option in value.options if type(option) is not Text
            ]
            if texts:
                passed = texts[0] if len(texts) == 1 else Either(texts)
                others.insert(0, self._slot(passed, all(text.resolved for text in texts), passing))
            return others[0] if len(others) == 1 else Either(tuple(others))
        if type(value) is Verdict:
            return UNKNOWN
        return (
            value.rebuild(lambda inner: self.hide(inner, passing) if inner.varies else inner)
            if value.varies
            else value
        )

    def _slot(self, value: Value, resolved: bool, passing: Step) -> Text:
        number = len(self._passed)
        if (slot := _SLOT_TEXTS.get((number, resolved))) is None:
            slot = _SLOT_TEXTS[number, resolved] = Text(
                (Mark(Source(SLOT, str(number))),), resolved
            )
        assert isinstance(slot.parts[0], Mark)
        self._passed[slot.parts[0].source] = value, passing
        return slot

    def fill(self, value: Value) -> Value:
        """Give one of the function's values with this call's arguments in place of the slots."""
        if not value.varies:
            return value
        if type(value) is Text:
            if len(value.parts) == 1 and type(only := value.parts[0]) is Mark:
                filled = self._piece(only)
            else:
                filled = concatenate(
                    [self._piece(p) if type(p) is Mark else Text((p,)) for p in value.parts]
                )
            return resolve(filled) if value.resolved else filled
        if type(value) is Verdict:
            return Verdict(self.fill_proofs(value.if_true), self.fill_proofs(value.if_false))
        if type(value) is Either:
            return either(map(self.fill, value.options))
        return value.rebuild(self.fill)

    def _piece(self, slot: Mark) -> Value:
        if slot.source not in self._passed:
            return Text((slot,))
        value, passing = self._passed[slot.source]
        if slot.form == NAMED:
            value = value_of_variable(value)
        elif slot.form != WHOLE:
            value = derived(value, form=slot.form)
        if slot.safe >> JOINED:
            value = joined(value, slot.safe >> JOINED)
        if not value.varies and not slot.safe:
            return value
        safe, steps = slot.safe & ANY_HARM, (passing, *slot.trail)
        return map_marks(
            value, lambda m: Mark(m.source, m.safe | safe, m.form, extend_trail(m.trail, steps))
        )

    def fill_proofs(self, proofs: Proofs) -> Proofs:
        """Give what the function proved of its slots as proofs about this call's arguments."""
        filled: Proofs = {}
        for key, harms in proofs.items():
            if isinstance(key, Source) and key in self._passed:
                filled = both(
                    filled,
                    proof_about(self._passed[key][0], harms, of_sources=not harms & ~(PATH | URL)),
                )
        return filled
