"""What the rules share that follow a model's argument to where it does harm."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from toolpen_lint.analysis.places import labelled, main_step
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.files.findings import Finding
from toolpen_lint.flow.domain.effects import SINK_KINDS, Effect, Kind
from toolpen_lint.flow.domain.operations import unsafe_arguments
from toolpen_lint.rules.rule import Rule
from toolpen_lint.tools.definition import ToolDefinition


class TaintRule(Rule):
    """A rule that reports each place where an argument reaches one kind of sink."""

    sinks: ClassVar[dict[Kind, str]]
    """For each kind of effect: the message's words between the argument and the call."""
    advice: ClassVar[str]
    once_per_argument: ClassVar[bool] = False

    def is_mitigated(self, tool: ToolDefinition, effect: Effect) -> bool:
        """Return whether something other than the data's own safety answers an effect."""
        return False

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        reported: set[object] = set()
        for effect in reach_of(tool).of(*self.sinks):
            place = main_step(effect, self.module)
            taints = {
                (taint.source, self.once_per_argument or place.node): taint
                for taint in reversed(unsafe_arguments(effect.value, SINK_KINDS[effect.kind]))
            }
            new = [taint for key, taint in reversed(taints.items()) if key not in reported]
            if not new or self.is_mitigated(tool, effect):
                continue
            reported.update(taints)
            names = " and ".join(f"`{taint.source.name}`" for taint in new[:3])
            yield self.finding(
                place.module.place(place.node),
                f"the model's {names} can {self.sinks[effect.kind]} `{_short(effect.name)}`",
                help=self.advice,
                related=[
                    *labelled(new[0].trace),
                    effect.at.module.place(effect.at.node, "used here"),
                ],
            )


def _short(name: str) -> str:
    return name.replace("()", "")
