from toolpen_lint.analysis.granted import granted, in_pack
from toolpen_lint.files.findings import Severity
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.operations import unsafe_arguments
from toolpen_lint.flow.domain.taint import ABSOLUTE_PATH, JOINED, PATH, Taint
from toolpen_lint.rules._taint import TaintRule
from toolpen_lint.rules.rule import Bad, Good
from toolpen_lint.tools.definition import ToolDefinition


class TaintedPath(TaintRule):
    """A model's argument decides which file is read or written.

    With `..` or an absolute path it reaches any folder of the machine. Safe forms: resolve the
    path and check that it is inside its folder, or keep only the last part of the name. A test with
    `startswith` needs a separator after the folder. In a pack a `files` grant answers the rule,
    since a packed tool sees no other folders. Each argument is reported once.
    """

    code = "TP404"
    severity = Severity.WARNING
    sinks = {Kind.WRITE: "write in any folder through", Kind.READ: "read in any folder through"}
    advice = (
        "resolve the path and check `is_relative_to` its folder; or, in a pack, declare `files`"
    )
    once_per_argument = True
    examples = (
        Bad(
            """
            from pathlib import Path
            from toolpen import tool

            @tool
            def read_note(name: str) -> str:
                return (Path("/notes") / name).read_text()
            """,
            line=6,
        ),
        Good(
            """
            from pathlib import Path
            from toolpen import tool

            @tool
            def read_note(name: str) -> str:
                path = (Path("/notes") / name).resolve()
                if not path.is_relative_to("/notes"):
                    raise ValueError("There is no such note.")
                return path.read_text()
            """
        ),
    )

    def advise(self, effect: Effect) -> str:
        if self.is_unrestricted(effect):
            return f"choose a folder, then {self.advice}"
        return f"`..` leaves the folder: {self.advice}"

    def is_unrestricted(self, effect: Effect) -> bool:
        under_folder = ABSOLUTE_PATH | ABSOLUTE_PATH << JOINED
        return any(not taint.safe & under_folder for taint in unsafe_arguments(effect.value, PATH))

    def flaw(self, effect: Effect, taint: Taint) -> str:
        # A helper that builds the path for many tools is the place for the check.
        on_the_way = {step.node for step in effect.calls}
        for step in taint.trace:
            if step.action.startswith("passed to") and step.node not in on_the_way:
                return f"{step.module.view.root} {step.action}"
        return super().flaw(effect, taint)

    def is_mitigated(self, tool: ToolDefinition, effect: Effect) -> bool:
        grants = granted(tool, "files") if in_pack(tool) else None
        return grants is not None and bool(grants.files)
