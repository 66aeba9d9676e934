import sys
from collections.abc import Iterator

from toolpen_lint.analysis.agents import SMOLAGENTS_REMOTE_EXECUTORS, Runner, runners_in
from toolpen_lint.analysis.dependencies import dependencies_of, is_standard
from toolpen_lint.analysis.distributions import known_provider, module_of, normalise
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.scopes import Module
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_sdk.errors import suggestion

_CODE = """
    from smolagents import CodeAgent

    agent = CodeAgent(tools=[], model=model, additional_authorized_imports=["{}"])
    """
_FILES = {"requirements.txt": "smolagents\npandas\n"}


class UnknownAuthorizedImport(Rule):
    """An agent is allowed a module that neither Python, the project nor its dependencies have.

    It is a typing mistake, a distribution's name in place of its module's, or a dependency that
    nobody declared. The agent fails when it starts; or, with one of smolagents' remote executors,
    installs whatever has that name on PyPI.
    """

    code = "TP503"
    severity = Severity.ERROR
    examples = (
        Bad(_CODE.format("pandsa"), line=3, files=_FILES),
        Good(_CODE.format("pandas"), files=_FILES),
    )

    def check_module(self, module: Module) -> Iterator[Finding]:
        if module.is_test:
            return
        for runner in runners_in(module):
            for entry in runner.authorized_imports:
                name = entry.partition(".")[0]
                advice = None if entry == "*" else self._problem(name, runner)
                if advice:
                    yield self.finding(
                        runner.place("additional_authorized_imports"),
                        f"`{name}` is authorized, but is no module that the project has",
                        help=advice,
                        flaw=f"{module.view.root} {name}",
                        group=module.view.root,
                    )

    def _problem(self, name: str, runner: Runner) -> str | None:
        if is_standard(name) or (name.isidentifier() and self.module.import_module(name)):
            return None
        dependencies = dependencies_of(self.module)
        declared = dependencies.names if dependencies else frozenset()
        if runner.framework == "smolagents" and runner.executor in SMOLAGENTS_REMOTE_EXECUTORS:
            # There the list goes to `pip install`, so a distribution's name is right.
            if module_of(name) or known_provider(name) or normalise(name) in declared:
                return None
        elif module_of(name) or not name.isidentifier():
            advice = "write the name that follows `import`"
            return f"{advice}, which is `{module_of(name)}`" if module_of(name) else advice
        if dependencies is None or dependencies.provide(name):
            return None
        provider = known_provider(name)
        if provider and self.module.is_example:  # Whoever runs it installs what it needs.
            return None
        if provider:
            return f"add `{provider}` to {dependencies.place}"
        near = suggestion(
            name, [*declared, *(known for known in sys.stdlib_module_names if known[0] == name[0])]
        )
        return f"check its spelling, or add its distribution to {dependencies.place}.{near}"
