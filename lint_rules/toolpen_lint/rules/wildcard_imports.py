from collections.abc import Iterator

from toolpen_lint.analysis.agents import runners_in
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.scopes import Module
from toolpen_lint.rules.rule import Bad, Good, Rule


class WildcardImports(Rule):
    """An agent may import anything.

    With `"*"` the model's code has `os`, `subprocess` and `socket`. In a local executor that gives
    it the machine.
    """

    code = "TP502"
    severity = Severity.ERROR
    examples = (
        Bad(
            """
            from smolagents import CodeAgent

            agent = CodeAgent(tools=[], model=model, additional_authorized_imports=["*"])
            """,
            line=3,
        ),
        Good(
            """
            from smolagents import CodeAgent

            agent = CodeAgent(tools=[], model=model, additional_authorized_imports=["csv", "xml.*"])
            """
        ),
    )

    def check_module(self, module: Module) -> Iterator[Finding]:
        if module.is_test:
            return
        for runner in runners_in(module):
            is_bare_star = runner.value("additional_authorized_imports") == "*"
            if is_bare_star or "*" in runner.authorized_imports:
                place = runner.place("additional_authorized_imports")
                yield self.finding(
                    place,
                    "the model's code may import anything",
                    help="list the modules that it needs",
                    group=module.view.root,
                )
