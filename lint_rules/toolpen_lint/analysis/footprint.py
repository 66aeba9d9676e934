"""All that a tool needs in order to run in an image: grants, modules, libraries and data."""

from __future__ import annotations

import ast
import os
from collections.abc import Mapping
from dataclasses import dataclass

from toolpen_lint.analysis.data_files import data_files
from toolpen_lint.analysis.dependencies import TOOLPEN_PACKAGES, is_standard
from toolpen_lint.analysis.distributions import lazy_imports_of
from toolpen_lint.analysis.hints import suggested_hints
from toolpen_lint.analysis.imports import import_statements, required_imports
from toolpen_lint.analysis.loading import imported_modules, loaded_modules
from toolpen_lint.analysis.needs import (
    files_used_on_import,
    needed_files,
    needed_hosts,
    needed_imports,
    needed_variables,
    optional_variables,
    variable_grant,
    variables_used_on_import,
)
from toolpen_lint.analysis.programs import needed_programs
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.analysis.requests import declared_form, possible_seals
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.library.online_libraries import OFFLINE_LIBRARIES, service_of
from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Module
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import GrantError

DATA_FOLDER = "/data"


@dataclass(frozen=True)
class Footprint:
    """What one tool needs, as far as its code shows."""

    grants: Grants
    guesses: tuple[str, ...]
    """A sentence for each grant that is a guess, or that could not be worked out."""
    modules: tuple[Module, ...]
    """The project's modules that loading and calling the tool imports."""
    import_paths: tuple[str, ...]
    """The folders in which those modules' absolute imports of one another were found."""
    required_imports: frozenset[str]
    """The third-party modules without which the tool cannot load or run."""
    optional_imports: frozenset[str]
    """Those that have a fallback, or that a library imports for a call that the tool makes."""
    data_files: tuple[str, ...]
    """The absolute paths of the project's files that it opens."""
    sealable: Mapping[str, object]
    """The secrets that only go into requests, each with its place as `secrets` takes it."""
    hints: Mapping[str, bool]
    """Proposals for `open_world`, `private`, `sends` and `destructive`."""


def footprint_of(tool: ToolDefinition) -> Footprint:
    """Return what a tool needs. It may be of any framework, and need not be in a pack."""
    modules = loaded_modules(tool)
    proposal = _Proposal()
    proposal.add(imports=list(needed_imports(tool)))
    _propose_network(tool, proposal)
    _propose_variables(tool, proposal)
    _propose_files(tool, proposal)
    _propose_programs(tool, proposal)
    required, optional = _third_party_imports(tool, modules)
    return Footprint(
        grants=proposal.grants,
        guesses=tuple(dict.fromkeys(proposal.guesses)),
        modules=tuple(module for module in modules if not module.is_bare_folder),
        import_paths=_import_paths(modules),
        required_imports=required,
        optional_imports=optional,
        data_files=tuple(data_files(tool, modules)),
        sealable={
            name: declared_form(seals)
            for name, seals in possible_seals(tool).items()
            if name in proposal.grants.secrets
        },
        hints=suggested_hints(tool, proposal.grants),
    )


class _Proposal:
    def __init__(self) -> None:
        self.grants = Grants()
        self.guesses: list[str] = []

    def add(self, **wanted: object) -> None:
        try:
            self.grants |= Grants(**wanted)
        except GrantError as error:
            self.guesses.append(f"no grant can allow all that it does: {error}")


def _propose_network(tool: ToolDefinition, proposal: _Proposal) -> None:
    known = _propose_services(tool, proposal)
    for host in needed_hosts(tool):
        if host.name is None and host.effect.name.partition(".")[0] in known:
            continue
        if host.name is None:
            caller = host.effect.name.replace("()", "")
            proposal.guesses.append(f"`{caller}` connects to hosts that the code does not name")
            host = host._replace(name="*")
        elif host.name == "*":
            proposal.guesses.append("the model picks the host")
        proposal.add(network=[host.grant])


def _propose_services(tool: ToolDefinition, proposal: _Proposal) -> set[str]:
    """Propose what libraries need out of sight, and return those whose hosts are known."""
    reach = reach_of(tool, exact=True)
    is_given_key = any(
        variable_grant(name or "") == "secrets" for name, _ in needed_variables(tool)
    )
    known = set()
    for effect in reach.of(Kind.IMPORT):
        library, service = effect.name.partition(".")[0], service_of(effect.name)
        if service is not None:
            known.add(library)
            proposal.add(network=service.hosts.split())
            proposal.guesses.append(f"`{library}` is taken to reach `{service.hosts}`")
            if service.key and not is_given_key:
                proposal.add(secrets=[service.key])
    seen = {host.effect.name.partition(".")[0] for host in needed_hosts(tool)}
    for library in sorted(needed_imports(tool).keys() - known - seen - OFFLINE_LIBRARIES):
        if not is_standard(library):
            proposal.guesses.append(f"`{library}` may need hosts, keys or files of its own")
    return known


def _propose_variables(tool: ToolDefinition, proposal: _Proposal) -> None:
    for optional in optional_variables(tool):
        proposal.add(**{variable_grant(optional): [optional]})
    for name, _ in (*needed_variables(tool), *variables_used_on_import(tool)):
        if name is None:
            proposal.guesses.append("it reads variables that the code does not name")
        else:
            proposal.add(**{variable_grant(name): [name]})


def _propose_files(tool: ToolDefinition, proposal: _Proposal) -> None:
    for file in files_used_on_import(tool):
        if file.start.startswith("/") and file.folder != "/" and file.effect.kind != Kind.STAT:
            proposal.add(files={file.folder: "rw" if file.is_written else "ro"})
    chosen = []
    for file in needed_files(tool):
        if file.start.startswith("/") and file.folder != "/":
            proposal.add(files={file.folder: "rw" if file.is_written else "ro"})
        elif file.is_chosen and file.effect.kind != Kind.STAT:
            chosen.append(file)
    if chosen and not proposal.grants.files:
        is_written = any(file.is_written for file in chosen)
        proposal.add(files={DATA_FOLDER: "rw" if is_written else "ro"})
        proposal.guesses.append(
            f"it is given its paths, so `{DATA_FOLDER}` stands for their folder"
        )


def _propose_programs(tool: ToolDefinition, proposal: _Proposal) -> None:
    for name, _ in needed_programs(tool):
        if name is None:
            proposal.guesses.append("it runs a program that the code does not name")
        else:
            proposal.add(programs=[name])


def _third_party_imports(
    tool: ToolDefinition, modules: list[Module]
) -> tuple[frozenset[str], frozenset[str]]:
    """Return the modules that a tool requires, and the others that it can use."""

    def is_third_party(name: str) -> bool:
        return not is_standard(name) and name not in TOOLPEN_PACKAGES

    required = {name for name, _ in required_imports(tool, is_third_party, exact=True)}
    usable = set(needed_imports(tool))
    for module in modules:
        for name, has_fallback in import_statements(module):
            (usable if has_fallback else required).add(name)
    for function in reach_of(tool, exact=True).functions:
        usable |= lazy_imports_of(function.text)
    usable = {name for name in usable if not tool.module.import_module(name)}
    return (
        frozenset(filter(is_third_party, required)),
        frozenset(filter(is_third_party, usable - required)),
    )


def _import_paths(modules: list[Module]) -> tuple[str, ...]:
    loaded, folders = set(modules), dict[str, None]()
    for module in modules:
        for top in _imported_packages(module):
            if top in loaded or top.is_bare_folder:
                folders[os.path.dirname(top.path.removesuffix(f"{os.sep}__init__.py"))] = None
    return tuple(folders)


@memoized
def _imported_packages(module: Module) -> list[Module]:
    """Return the project's top-level modules that the absolute imports of a module name."""
    nodes = (node for node, _ in module.nodes_on(module.lines_holding("import")))
    imports = (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))
    absolute = (node for node in imports if not vars(node).get("level"))
    return [top for node in absolute for top in imported_modules(module, node)[:1]]
