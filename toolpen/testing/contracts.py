"""The tests that every pack gets for free. Their IDs are `pyproject.toml::TOOL::CHECK`."""

import json
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from toolpen.testing import agreement, examples, fuzzing, snapshots
from toolpen.testing.packs import FoundTool, PackUnderTest
from toolpen_lint.files.findings import Report
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.schema.json_schema import Schema, children, walk
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.text import printable

if TYPE_CHECKING:
    from toolpen_lint.tools.definition import ToolDefinition

# A check returns what is wrong, or None.
Check = Callable[[pytest.FixtureRequest], str | None]


class Contract(pytest.Function):
    """One check. It is a test function, so that the pack's autouse fixtures apply to it."""

    @classmethod
    def of(cls, parent: pytest.Collector, name: str, check: Check) -> "Contract":
        def run(request: pytest.FixtureRequest) -> None:
            try:
                problem = check(request)
            except ToolpenError as error:
                problem = str(error)
            if problem:
                pytest.fail(printable(problem), pytrace=False)

        return cls.from_parent(parent, name=name, callobj=run)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid.partition("::")[2]


class ToolContracts(pytest.Collector):
    def __init__(self, *, checks: dict[str, Check], **options: Any) -> None:
        super().__init__(**options)
        self._checks = checks

    def collect(self) -> Iterator[Contract]:
        return (Contract.of(self, name, check) for name, check in self._checks.items())


class PackContracts(pytest.Module):
    """A module to pytest, since fixtures of that scope need one."""

    def __init__(self, *, pack: PackUnderTest, **options: Any) -> None:
        super().__init__(**options)
        self.obj = ModuleType("toolpen_contracts")
        self._pack = pack

    def collect(self) -> Iterator[Contract | ToolContracts]:
        pack, options = self._pack, self.config.option
        # These have a hyphen, so that no tool can have the same name.
        yield Contract.of(self, "has-tools", lambda _: pack.import_problem or self._tools_problem())
        if not options.toolpen_gate:
            yield Contract.of(self, "modules-lint", lambda _: self._findings(None))
        if snapshots.folder(pack).is_dir() and not pack.import_problem:
            yield Contract.of(
                self,
                "no-stale-snapshots",
                lambda _: snapshots.stale(pack, update=options.toolpen_update),
            )
        for name in pack.tools if not pack.import_problem else self._names_read():
            yield ToolContracts.from_parent(self, name=name, checks=self._checks(name))

    def _checks(self, name: str) -> dict[str, Check]:
        pack, options = self._pack, self.config.option
        checks: dict[str, Check] = {"imports": lambda _: pack.import_problem}
        if not options.toolpen_gate:
            checks["lint"] = lambda _: self._findings(name)
        if not (found := pack.tools.get(name)):
            return checks
        checks["schema"] = lambda _: _schema_problem(found)
        if pack.owns(found.location[0]):
            checks["agrees"] = lambda _: agreement.disagreement(pack, found, self._definitions)
        if pack.config.doctests and examples.has_examples(pack, found):
            checks["examples"] = lambda request: examples.run(pack, found, request)
        if options.toolpen_update or snapshots.folder(pack).is_dir():
            checks["snapshot"] = lambda _: snapshots.compare(
                pack, found, update=options.toolpen_update
            )
        if options.toolpen_fuzz and fuzzing.is_wanted(pack, found):
            checks["fuzz"] = lambda request: fuzzing.fuzz(pack, found, request)
        return checks

    @cached_property
    def _report(self) -> Report:
        from toolpen_lint.engine.linting import lint

        return lint(self._pack.config.python_files(), cwd=self._pack.config.root)

    @cached_property
    def _definitions(self) -> "list[ToolDefinition]":
        return agreement.read_definitions(self._pack)

    def _names_read(self) -> list[str]:
        """When the pack cannot be imported, only the linter can say which tools that leaves out."""
        config = self._pack.config
        tools = self._report.tools
        return sorted(
            {one.name for one in tools if config.offers(one.name, config.root / one.path)}
        )

    def _findings(self, name: str | None) -> str | None:
        """Return a tool's findings. With no name, return those that belong to none of the tools."""
        from toolpen_lint.reports import render

        names = self._pack.tools or self._names_read()
        findings = tuple(
            f
            for f in self._report.findings
            if f.severity != "note" and (f.tool if f.tool in names else None) == name
        )
        return render(Report(findings=findings), "concise") if findings else None

    def _tools_problem(self) -> str | None:
        if not self._pack.tools:
            return (
                "The pack has no tools. Add one with `toolpen new tool NAME`, "
                "or check `modules` in pyproject.toml."
            )
        return agreement.never_imported(self._pack, self._definitions)


def _schema_problem(found: FoundTool) -> str | None:
    ToolSpec.from_json(found.spec.to_json())  # A loader reads it so.
    for kind, schema in (("input", found.spec.input_schema), ("output", found.spec.output_schema)):
        # jsonschema is slow over a whole schema, and a pack's schemas repeat a few keywords.
        if any(map(_metaschema_problem, _own_keywords(schema))):
            problem = _metaschema_problem(json.dumps(schema))
            return f"The {kind} schema of `{found.name}` is not valid JSON Schema {problem}"
    return None


def _own_keywords(schema: Schema) -> Iterator[str]:
    """Yield as JSON each keyword that holds no schema, and that a loader may not have vetted."""
    for part in walk(schema):
        for key, value in part.items():
            if key != "description" and not list(children({key: value})):
                yield json.dumps({key: value})


@cache
def _metaschema_problem(schema: str) -> str | None:
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError

    try:
        # No formats: a pattern may be written for pydantic's engine, and not for Python's.
        no_formats = FormatChecker(formats=())
        Draft202012Validator.check_schema(json.loads(schema), format_checker=no_formats)
    except SchemaError as error:
        return f"at {error.json_path}: {error.message}"
    return None
