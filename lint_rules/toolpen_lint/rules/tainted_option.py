from toolpen_lint.files.findings import Severity
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.rules._taint import TaintRule
from toolpen_lint.rules.rule import Bad, Good

_CODE = """
    import subprocess
    from toolpen import tool

    @tool
    def history(name: str) -> str:
        return subprocess.check_output(["git", "log", {}name], text=True)
    """


class TaintedOption(TaintRule):
    """A program can take a model's argument for an option.

    No shell is needed: `git log --output=FILE` overwrites a file, `tar --to-command` and
    `ssh -oProxyCommand` run one, and `kubectl --server` sends the credentials elsewhere. The rule
    knows about 70 such programs, and GitPython. For any other it reports only an argument that
    becomes several words. Safe forms: `--` before the argument, a check that it does not start with
    `-`, or the place of an option's value, as in `["-n", name]` and `f"--author={name}"`. A tool
    that passes on a whole command line for one program is taken to mean that. `find` and `pytest`
    read options even after `--`.
    """

    code = "TP411"
    severity = Severity.WARNING
    sinks = {Kind.OPTION: "be an option of"}
    advice = "refuse an argument that starts with `-`; or, for most programs, put `--` before it"
    once_per_argument = True
    examples = (Bad(_CODE.format(""), line=6), Good(_CODE.format('"--", ')))

    def describe(self, effect: Effect) -> str:
        if "." in effect.name:  # The program's name is not known, so this is the function's.
            return f"be an option of the program that `{effect.name}` runs"
        return super().describe(effect)
