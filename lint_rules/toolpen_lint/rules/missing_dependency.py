from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial

from toolpen_lint.analysis.dependencies import Dependencies, dependencies_of
from toolpen_lint.analysis.distributions import (
    is_known_distribution,
    known_provider,
    once_installed_by,
)
from toolpen_lint.analysis.granted import in_pack
from toolpen_lint.analysis.imports import is_anticipated, required_imports
from toolpen_lint.analysis.places import locate
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.flow.domain.effects import Effect
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition

_WITH_TOOLPEN = ("pydantic", "typing_extensions", "annotated_types")
_CODE = """
    import yaml
    from toolpen import tool

    @tool(imports=["yaml"])
    def settings(text: str) -> list[str]:
        return list(yaml.safe_load(text))
    """


class MissingDependency(Rule):
    """A tool needs a module that none of the project's dependencies provides.

    It works where the module happens to be installed, and fails everywhere else. Dependencies are
    read from pyproject.toml, requirements files, a Pipfile, setup.cfg, setup.py or a script's PEP
    723 block, with nothing installed; environment.yml and a lock file add to them. For a pack only
    its own `dependencies` count, since only they reach the image. Not reported: what a well-known
    dependency installs in turn, an import under `except ImportError`, a repository's examples, and
    a project that lists no dependencies. A module that only some releases of a dependency install
    is a warning.
    """

    code = "TP306"
    severity = Severity.ERROR
    examples = (
        Bad(_CODE, line=1, files={"requirements.txt": "httpx\n"}),
        Good(_CODE, files={"requirements.txt": "PyYAML>=6\n"}),
    )

    @cached_property
    def _reported(self) -> set[str]:
        return set()

    @cached_property
    def _dependencies(self) -> Callable[..., Dependencies | None]:
        return cache(partial(dependencies_of, self.module))

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        dependencies = self._dependencies(of_pack=in_pack(tool))
        if dependencies is None or self.module.is_test or self.module.is_example:
            return
        exempt = _WITH_TOOLPEN if tool.framework == "toolpen" else ()

        def is_missing(name: str) -> bool:
            return not (name in self._reported or name in exempt or dependencies.provide(name))

        for name, effect in required_imports(tool, is_missing):
            self._reported.add(name)
            if not in_pack(tool) and _may_be_meant(name, effect, dependencies):
                continue
            message = f"`{name}` is not a declared dependency"
            other = once_installed_by(name, dependencies.names)
            if other:
                message += f", and only some releases of `{other}` install it"
            provider = known_provider(name)
            wanted = f"`{provider}`" if provider else "its distribution"
            is_generated = dependencies.place.endswith(".dist-info/METADATA")
            listed_in = "the package's dependencies" if is_generated else dependencies.place
            place, way = locate(effect, self.module, "imported here")
            yield self.finding(
                place,
                message,
                help=f"add {wanted} to {listed_in}",
                related=way,
                severity=Severity.WARNING if other else None,
                flaw=f"{self.module.view.root} {dependencies.place} {name}",
            )


def _may_be_meant(name: str, effect: Effect, dependencies: Dependencies) -> bool:
    """Return whether an import is an optional feature's, or may have a distribution after all."""
    view = effect.at.module.view
    if is_anticipated(effect.at):
        return True
    if known_provider(name):
        return False
    # A distribution that no file imports under its own name may provide this module.
    strangers = (each for each in dependencies.declared if not is_known_distribution(each))
    return any(not view.find("import", importing=[each.replace("-", "_")]) for each in strangers)
