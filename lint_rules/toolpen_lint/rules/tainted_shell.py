from toolpen_lint.files.findings import Severity
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.taint import Taint
from toolpen_lint.flow.domain.values import texts_of
from toolpen_lint.rules._taint import SANDBOX_ADVICE, TaintRule
from toolpen_lint.rules.rule import Bad, Good


class TaintedShell(TaintRule):
    """A model's argument reaches a shell, or names the program to run.

    Whatever a model has read can steer its arguments, so a web page or a mail can run commands
    through this tool. Safe forms: a list of arguments with a fixed program and no shell,
    `shlex.quote`, or a value from a fixed set.
    """

    code = "TP401"
    severity = Severity.ERROR
    sinks = {Kind.SHELL: "run commands through", Kind.PROGRAM: "choose the program for"}
    advice = (
        "pass a list with a fixed program and no shell, or quote the argument with `shlex.quote`"
    )
    examples = (
        Bad(
            """
            import subprocess
            from toolpen import tool

            @tool
            def count_lines(name: str) -> str:
                return subprocess.check_output(f"wc -l {name}", shell=True, text=True)
            """,
            line=6,
        ),
        Good(
            """
            import subprocess
            from toolpen import tool

            @tool
            def count_lines(name: str) -> str:
                return subprocess.check_output(["wc", "-l", "--", name], text=True)
            """
        ),
    )

    def advise(self, effect: Effect) -> str:
        if effect.kind is Kind.PROGRAM:
            return "take the program from a fixed set, such as a `Literal`"
        starts = [text.parts[0] for text in texts_of(effect.value) if text.tainted]
        if any(isinstance(start, Taint) for start in starts):  # Quoting would break the command.
            return f"offer a fixed set of commands; {SANDBOX_ADVICE}"
        return self.advice
