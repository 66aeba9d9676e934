from collections.abc import Iterator

from toolpen_lint.analysis.agents import runners_in
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.scopes import Module
from toolpen_lint.rules.rule import Bad, Good, Rule

_ADVICE = {
    "smolagents": 'pass `executor_type="docker"`, or port the agent with `toolpen migrate`',
    "toolpen": "leave `executor_type` out, and the best sandbox present is used",
}


class UnsandboxedAgent(Rule):
    """An agent runs a model's code with no sandbox.

    smolagents' default executor interprets the code inside your own process, and toolpen's `local`
    is a plain subprocess. Neither is a security boundary: code that a prompt injection wrote has
    your files and your network. Tests and examples are not reported.
    """

    code = "TP501"
    severity = Severity.WARNING
    examples = (
        Bad(
            """
            from smolagents import CodeAgent, InferenceClientModel

            agent = CodeAgent(tools=[], model=InferenceClientModel())
            """,
            line=3,
        ),
        Good(
            """
            from toolpen import CodeAgent, InferenceClientModel

            agent = CodeAgent(tools=[], model=InferenceClientModel())
            """
        ),
    )

    def check_module(self, module: Module) -> Iterator[Finding]:
        if module.is_test or module.is_example:
            return
        for runner in runners_in(module):
            defaults_to_local = runner.executor is None and runner.framework == "smolagents"
            is_local = defaults_to_local or runner.executor == "local"
            if is_local and runner.name != "LocalPythonExecutor":
                whose = "the pack's" if runner.name == "load_pack" else "the model's"
                message = f"this `{runner.name}` runs {whose} code with no sandbox"
                yield self.finding(
                    runner.place("executor_type"),
                    message,
                    help=_ADVICE[runner.framework],
                    flaw=f"{module.view.root} {message}",  # A project chooses its sandbox once.
                )
