"""What the rules share that follow a model's argument to a sink."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from toolpen_lint.analysis.places import labelled, main_step, position
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.flow.domain.effects import SINK_KINDS, Effect, Kind
from toolpen_lint.flow.domain.operations import unsafe_arguments
from toolpen_lint.flow.domain.taint import Taint
from toolpen_lint.flow.domain.values import texts_of
from toolpen_lint.rules.rule import Rule
from toolpen_lint.tools.definition import ToolDefinition

MAX_NAMED_ARGUMENTS = 3
SANDBOX_ADVICE = (
    "if the model is meant to run anything, run the tool in a sandbox, such as a pack's, "
    "and give that reason in a `# toolpen: ignore` comment"
)


class TaintRule(Rule):
    """A rule that reports each place where an argument reaches one kind of sink."""

    sinks: ClassVar[dict[Kind, str]]
    """For each kind of effect: the message's words between the argument and the call."""
    advice: ClassVar[str]
    once_per_argument: ClassVar[bool] = False

    def is_mitigated(self, tool: ToolDefinition, effect: Effect) -> bool:
        """Return whether something other than a sanitizer or a guard answers an effect."""
        return False

    def describe(self, effect: Effect) -> str:
        return f"{self.sinks[effect.kind]} `{effect.name.replace('()', '')}`"

    def advise(self, effect: Effect) -> str:
        return self.advice

    def is_unrestricted(self, effect: Effect) -> bool:
        """Return whether an argument is all that the sink is given, and not pasted into it."""
        return any(text.tainted and len(text.parts) == 1 for text in texts_of(effect.value))

    def flaw(self, effect: Effect, taint: Taint) -> str:
        """Return what is equal for the findings that one change would mend."""
        return position(effect.at)

    def statement_flaw(self, effect: Effect) -> str:
        """Return a key for each statement, since a helper that only runs them cannot mend them."""
        return f"{position(effect.at)} {texts_of(effect.value)[0].spelled!r}"

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        if self.module.is_test:
            return
        reported: set[object] = set()
        effects = reach_of(tool).of(*self.sinks)
        is_wide_open = self.severity is Severity.ERROR and any(map(self._is_wide_open, effects))
        for effect in effects:
            place = main_step(effect, self.module)
            new: dict[object, Taint] = {}
            for taint in unsafe_arguments(effect.value, SINK_KINDS[effect.kind]):
                key = taint.source, self.once_per_argument or place.node
                if key not in reported:
                    new.setdefault(key, taint)
            if not new or self.is_mitigated(tool, effect):
                continue
            if self.module.is_example and self._may_be_meant(effect):
                continue
            reported.update(new)
            taints = list(new.values())[:MAX_NAMED_ARGUMENTS]
            names = " and ".join(f"`{taint.source.name}`" for taint in taints)
            sink = effect.at.module.place(effect.at.node, "used here")
            yield self.finding(
                place.module.place(place.node),
                f"the model's {names} can {self.describe(effect)}",
                help=self.advise(effect),
                related=[*labelled(taints[0].trace), sink],
                flaw=self.flaw(effect, taints[0]),
                group=self._group(tool, effect, taints[0], is_wide_open),
            )

    def _may_be_meant(self, effect: Effect) -> bool:
        return self.severity is Severity.WARNING and self.is_unrestricted(effect)

    def _is_wide_open(self, effect: Effect) -> bool:
        is_unsafe = bool(unsafe_arguments(effect.value, SINK_KINDS[effect.kind]))
        return is_unsafe and self.is_unrestricted(effect)

    def _group(self, tool: ToolDefinition, effect: Effect, taint: Taint, is_wide_open: bool) -> str:
        if is_wide_open:
            return f"{self.module.path} {tool.name}"  # Its other arguments can add nothing to that.
        if not self._may_be_meant(effect):  # One check of the argument would mend all its uses.
            return f"{self.module.path} {tool.name} {taint.source.name}"
        # An application decides once how far its tools reach. A library's tools stand alone.
        view = self.module.view
        return self.module.path if view.settings.is_distribution else view.root
