"""Finding a pack's tools by importing it, and getting one back in a cell.

All of this runs the pack's code. `python -m toolpen_sdk.discovery FOLDER OUTPUT [--survey]` does it
for a builder that must not.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from toolpen_sdk.adapters import as_tool
from toolpen_sdk.errors import PackError, ToolpenError, suggestion
from toolpen_sdk.frameworks.pydantic_ai import defer_model_checks
from toolpen_sdk.manifest import Manifest, SealedServer, ToolEntry
from toolpen_sdk.names import portable_name
from toolpen_sdk.packs import targets
from toolpen_sdk.packs.candidates import Candidate, CandidateFinder
from toolpen_sdk.packs.script_imports import use_import_paths
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.storage import write_atomically
from toolpen_sdk.tool import ForeignTool, Tool

if TYPE_CHECKING:
    from toolpen_sdk.packs.pack_config import PackConfig, ServerSettings

_UNREAD = ToolSpec("", "", {})  # In an entry whose tool is not loaded yet.


@dataclass(frozen=True)
class Failure:
    """A tool, or a whole module, that cannot be packed."""

    target: str  # `module:attribute`, or only the module.
    name: str | None  # The tool's name in its code, if that is known.
    file: str | None  # The file that defines it, from the pack's root.
    reason: str


@dataclass
class Survey:
    tools: list[tuple[ToolEntry, Tool]] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


def find_tools(config: PackConfig) -> list[tuple[ToolEntry, Tool]]:
    """Return a pack's tools in order of name, with what pyproject.toml adds to them.

    Raises:
        PackError: Some tool that is not left out cannot be loaded. All such tools are named.
    """
    surveyor = _Surveyor(config)
    found = surveyor.run()
    if found.failures:
        raise PackError(_describe_failures(found.failures))
    surveyor.check_settings()
    return found.tools


def survey(config: PackConfig) -> Survey:
    """Return the tools of a pack that load, and the reason for each that does not."""
    return _Surveyor(config).run()


def load_tool(entry: ToolEntry) -> Tool:
    """Return the tool that a manifest's entry describes, under the name that it has there."""
    use_import_paths(entry.import_paths)
    defer_model_checks()
    if entry.server is None:
        tool = targets.load(entry)
    else:
        from toolpen_sdk.frameworks.mcp.published import shared_server

        sealed = entry.server
        server = shared_server(entry.target, sealed.args, entry.import_paths, sealed.digest)
        tool = as_tool(next(one for one in server.tools() if one.name == entry.member))
    vars(tool)["name"] = entry.spec.name
    return tool


def _describe_failures(failures: list[Failure]) -> str:
    lines = list(dict.fromkeys(failure.reason for failure in failures))
    if any(failure.name for failure in failures):
        lines.append(
            'To pack the other tools, leave such a tool out: write `NAME = "the reason"` under '
            "[tool.toolpen.pack.left-out]."
        )
    return "\n".join(lines)


class _Surveyor:
    def __init__(self, config: PackConfig) -> None:
        self._config = config
        self._tools: dict[str, tuple[ToolEntry, Tool]] = {}
        self._failures: list[Failure] = []
        self._keys: set[str] = set()  # Every key by which the settings could name a tool here.
        self._files = {config.module_name(path): path for path in config.python_files()}
        self._finder = CandidateFinder(self._files, set(config.arguments))

    def run(self) -> Survey:
        from toolpen_sdk.packs.metadata import provide_metadata

        config = self._config
        if str(config.source_root) not in sys.path:
            sys.path.insert(0, str(config.source_root))
        provide_metadata(config.name, config.version, config.source_root)
        use_import_paths(config.import_paths)
        # Under pytest it may be installed for other code, which is not to be touched.
        if any(b"pydantic_ai" in path.read_bytes() for path in self._files.values()):
            defer_model_checks()
        if config.server is None:
            self._add_own_tools()
        else:
            self._add_server_tools(config.server)
        return Survey([self._tools[name] for name in sorted(self._tools)], self._failures)

    def check_settings(self) -> None:
        """Refuse settings for a tool that does not exist: a mistyped `approval` is no approval."""
        config = self._config
        unknown = {"`only`": set(config.only) - self._tools.keys()}
        if not config.only:
            known = self._keys | config.left_out.keys()
            unknown["[tool.toolpen.tools]"] = config.tools.keys() - known
            unknown["`arguments`"] = config.arguments.keys() - known
        for place, names in unknown.items():
            for name in sorted(names):
                raise PackError(
                    f"{place} in {config.root / 'pyproject.toml'} names `{name}`, which is no "
                    f"tool here.{suggestion(name, self._keys)}"
                )

    def _add_own_tools(self) -> None:
        modules = []
        for name, path in self._files.items():
            try:
                if not name.endswith("__main__"):
                    modules.append(targets.import_module(name))
            except ToolpenError as error:
                self._fail(Candidate(name, None, path, name), error)
        candidates = {one.identity: one for one in self._finder.find(modules)}
        for target in self._config.include:
            for one in self._candidates_at(target, is_factory=False):
                candidates.setdefault(one.identity, one)
        for candidate in candidates.values():
            self._add(candidate)
        # A factory for a name that no module offers makes the tool itself.
        for key, settings in self._config.tools.items():
            if settings.factory and key not in self._keys:
                for one in self._candidates_at(settings.factory, is_factory=True):
                    if one.problem or key.rpartition(":")[2] == one.name:
                        self._add(one)

    def _candidates_at(self, target: str, *, is_factory: bool) -> Iterator[Candidate]:
        try:
            value = targets.run_factory(target) if is_factory else targets.resolve(target)
            yield from self._finder.included(target, value)
        except ToolpenError as error:
            self._fail(Candidate(target, None, None, target), error)

    def _add(self, candidate: Candidate) -> None:
        """Load a candidate, unless it is left out. A class is then not even instantiated."""
        config, file = self._config, candidate.file
        key = self._key(candidate.name or candidate.attribute, file)
        self._keys.add(candidate.attribute)
        if config.reason_left_out(key, file) or (candidate.name and not config.offers(key, file)):
            return
        source = ToolEntry(
            _UNREAD,
            candidate.target,
            config.arguments.get(key, config.arguments.get(candidate.attribute, {})),
            candidate.member,
            config.settings_for(key, file).factory,
            config.import_paths,
            registered_by=candidate.registered_by,
        )
        try:
            if candidate.problem:
                raise PackError(f"{candidate.target}: {candidate.problem}")
            tool = targets.load(source)
            self._offer(source, tool, key if candidate.name else self._key(tool.name, file), file)
        except Exception as error:
            self._fail(candidate, error)

    def _add_server_tools(self, settings: ServerSettings) -> None:
        from toolpen_sdk.frameworks.mcp.published import PublishedServer

        import_paths = self._config.import_paths
        server = PublishedServer(settings.run, settings.args, import_paths, digest=None)
        try:
            adapters = server.tools()
        except ToolpenError as error:
            self._fail(Candidate(settings.run, None, None, server), error)
            return
        finally:
            server.close()
        sealed = SealedServer(settings.args, str(server.digest))
        for adapter in adapters:
            source = ToolEntry(_UNREAD, settings.run, {}, adapter.name, None, import_paths, sealed)
            key = self._key(adapter.name, None)
            try:
                if self._config.offers(key):
                    self._offer(source, as_tool(adapter), key, None)
            except ToolpenError as error:
                self._fail(Candidate(settings.run, adapter.name, None, adapter), error)

    def _key(self, name: str, file: Path | None) -> str:
        """Return the spelling by which the settings know a tool: its own, or the portable one."""
        config = self._config
        stated = {*config.tools, *config.left_out, *config.only, *config.arguments}
        keys = {
            spelling: {spelling, config.tool_key(spelling, file) if file else spelling}
            for spelling in (name, portable_name(name))
        }
        self._keys.update(*keys.values())
        return next((spelling for spelling in keys if keys[spelling] & stated), name)

    def _offer(self, source: ToolEntry, tool: Tool, key: str, file: Path | None) -> None:
        config = self._config
        if not config.offers(key, file):
            return
        settings = config.settings_for(key, file)
        spec = tool.spec
        if spec.name == "final_answer" and settings.name is None:
            raise PackError("The tool `final_answer` hides the one that every agent has.")
        if isinstance(tool, ForeignTool):
            spec = replace(spec, name=portable_name(spec.name))
        if config.server is not None:
            server = config.server
            spec = replace(spec, grants=server.grants, optional_env=server.optional_env)
        entry = replace(source, spec=settings.apply(spec), is_async=tool.is_async)
        ToolEntry.from_json(entry.to_json())  # What no loader would open is refused now.
        name = entry.spec.name
        if name in self._tools:
            table = f'[tool.toolpen.tools."{config.tool_key(key, file) if file else key}"]'
            raise PackError(
                f"{self._tools[name][0].target} and {source.target} are both named `{name}`. "
                f"Rename one, or give it another `name` under {table}."
            )
        self._tools[name] = entry, tool

    def _fail(self, candidate: Candidate, error: Exception) -> None:
        reason = str(error)
        if not isinstance(error, ToolpenError):
            reason = f"Reading {candidate.target} failed: {targets.failure_text(error)}."
        file = candidate.file.relative_to(self._config.root).as_posix() if candidate.file else None
        name = candidate.name or candidate.attribute or None
        self._failures.append(Failure(candidate.target, name, file, reason))


def _main(folder: str, output: str, *flags: str) -> int:
    """Write a pack's entries as a JSON list or, with `--survey`, beside its failures."""
    from toolpen_sdk.packs.pack_config import read_pack

    try:
        config = read_pack(folder)
        found = survey(config) if "--survey" in flags else Survey(find_tools(config))
        entries = tuple(entry for entry, _ in found.tools)
        manifest = Manifest(config.name, config.version, tools=entries).to_json()
        Manifest.from_json(manifest)
    except ToolpenError as error:
        print(error, file=sys.stderr)
        return 2
    report = {"tools": manifest["tools"], "failures": list(map(asdict, found.failures))}
    write_atomically(output, json.dumps(report if "--survey" in flags else report["tools"]))
    return 0


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
