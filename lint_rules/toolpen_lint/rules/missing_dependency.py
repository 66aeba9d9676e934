from collections.abc import Iterator
from functools import cached_property

from toolpen_lint.analysis.dependencies import dependencies_of
from toolpen_lint.analysis.distributions import installed_by, known_provider
from toolpen_lint.analysis.granted import in_pack
from toolpen_lint.analysis.imports import required_imports
from toolpen_lint.analysis.places import locate
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.rules.rule import Bad, Good, Rule
from toolpen_lint.tools.definition import ToolDefinition

_CODE = """
    import yaml
    from toolpen import tool

    @tool(imports=["yaml"])
    def settings(text: str) -> list[str]:
        return list(yaml.safe_load(text))
    """


class MissingDependency(Rule):
    """A tool needs a module that none of the project's dependencies provides.

    It works where the module happens to be installed, and fails everywhere else. Dependencies are read from
    pyproject.toml, requirements files, a Pipfile, setup.cfg, setup.py or a script's PEP 723 block, with nothing
    installed; environment.yml adds to them. For a pack only its own `dependencies` count, since only they reach
    the image. An import with a fallback under `except ImportError` is not reported, and neither is a project that
    lists no dependencies anywhere. A module that a declared dependency is known to install for its own use is only a
    warning.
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

    def check(self, tool: ToolDefinition) -> Iterator[Finding]:
        dependencies = dependencies_of(self.module, of_pack=in_pack(tool))
        if dependencies is None:
            return

        def is_missing(name: str) -> bool:
            is_exempt = tool.framework == "toolpen" and name in (
                "pydantic",
                "typing_extensions",
                "annotated_types",
            )
            return not (name in self._reported or is_exempt or dependencies.provide(name))

        for name, effect in required_imports(tool, is_missing):
            self._reported.add(name)
            provider, other = known_provider(name), installed_by(name, dependencies.names)
            aside = f", and is there only because `{other}` needs it" if other else ""
            place, way = locate(effect, self.module, "imported here")
            yield self.finding(
                place,
                f"`{name}` is not a declared dependency{aside}",
                help=f"add {f'`{provider}`' if provider else 'its distribution'} to {dependencies.place}",
                related=way,
                severity=Severity.WARNING if other else None,
            )
