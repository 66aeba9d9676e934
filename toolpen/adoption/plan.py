"""What goes into the pack of an existing project, given which tools are left out."""

from __future__ import annotations

import shutil
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolpen.adoption.candidates import Candidate
from toolpen.adoption.data import reason_barred, reason_not_data
from toolpen.adoption.layout import Layout
from toolpen.adoption.recovery import Recovery, Target
from toolpen.adoption.requirements import Needs, loosened, requirements_of
from toolpen.adoption.settings import (
    PACK,
    SERVER,
    TOOLS,
    Pyproject,
    Table,
    Tables,
    grant_settings,
    hint_settings,
    required_variables,
    sealed_grants,
    server_settings,
)
from toolpen.adoption.start_up import start_up_footprint
from toolpen_lint.analysis.distributions import normalise
from toolpen_lint.analysis.footprint import Footprint, footprint_of
from toolpen_lint.analysis.granted import written_grants
from toolpen_lint.analysis.sharing import sharing_groups
from toolpen_lint.engine.inventory import find_tools
from toolpen_lint.files.findings import Finding
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.app_code import Trimmed, trim
from toolpen_sdk.manifest import ToolEntry
from toolpen_sdk.packs.pack_config import PackConfig, read_pack
from toolpen_sdk.storage import write_atomically

MADE_BY_THE_APP = "it only becomes a tool while the app runs; a `factory` can make it"


@dataclass
class Member:
    """A tool that is in the pack."""

    definition: ToolDefinition
    footprint: Footprint
    needs: Needs
    grants: Grants
    remarks: list[str]


@dataclass
class Plan:
    """Each check of the draft changes the plan, and `write` then makes the next draft."""

    root: Path
    pyproject: Pyproject
    candidates: list[Candidate]
    recovery: Recovery
    left_out: dict[str, str] = field(default_factory=dict)  # The reason for each key.
    loosenings: Counter[str] = field(default_factory=Counter)
    more_imports: dict[Candidate, set[str]] = field(default_factory=dict)
    server: Target | None = None  # The main function, where only a running server has the tools.
    tests: list[str] = field(default_factory=list)
    members: dict[Candidate, Member] = field(default_factory=dict)
    trimmed: Trimmed = field(default_factory=lambda: Trimmed({}, {}, (), ()))
    findings: list[Finding] = field(default_factory=list)  # In the code that is packed.
    offered: tuple[ToolEntry, ...] = ()  # What the last import gave.
    unpacked_data: dict[str, str] = field(default_factory=dict)  # The reason for each file.
    notes: list[str] = field(default_factory=list)

    def leave_out(self, candidate: Candidate, reason: str) -> None:
        self.left_out.setdefault(candidate.key, " ".join(reason.split()))
        self.offered = tuple(one for one in self.offered if one.spec.name != candidate.offered_as)

    def write(self) -> PackConfig:
        """Write the settings that follow from the plan, leaving out what cannot be packed."""
        while True:
            remaining = [one for one in self.candidates if one.key not in self.left_out]
            self.members = {}
            layout = self._lay_out(remaining)
            self._examine(remaining, self.trimmed)
            if len(self.members) == len(remaining):
                self._share_grants(self.trimmed)
                return self._write(replace(layout, data=self._data_files()), remaining)

    @property
    def dependencies(self) -> dict[str, list[str]]:
        """The lines for each distribution. Of two projects' differing lines, the first counts."""
        lines: dict[str, list[str]] = {}
        for member in reversed(self.members.values()):
            lines |= member.needs.lines
        for name in self.loosenings.keys() & lines.keys():
            lines[name] = sorted({loosened(line, self.loosenings[name]) for line in lines[name]})
        return dict(sorted(lines.items()))

    def _lay_out(self, candidates: list[Candidate]) -> Layout:
        """Start from the tools' own files, and add those that they load until no more turn up."""
        files = {self.root / one.file for one in candidates}
        files |= {file for one, file in self.recovery.instances.items() if one in candidates}
        files |= {self.server.file} if self.server and files else set()
        while True:
            self.trimmed = trim(self._write(Layout(self.root, sorted(files)), candidates))
            if files.issuperset(self.trimmed.files):
                return Layout(self.root, self.trimmed.files, self.trimmed.import_folders)
            files.update(self.trimmed.files)

    def _examine(self, candidates: list[Candidate], trimmed: Trimmed) -> None:
        files = {self.root / candidate.file for candidate in candidates}
        found = find_tools(sorted(files), sources=trimmed.sources)
        tools = {(Path(tool.module.path), tool.name): tool for tool in found}
        for candidate in candidates:
            tool = tools.get((self.root / candidate.file, candidate.name))
            if tool is None:
                if self.server or not self.recovery.try_function(candidate):
                    self.leave_out(candidate, MADE_BY_THE_APP)
                continue
            footprint = footprint_of(tool)
            asked = self.more_imports.get(candidate, ())
            more = [name for name in asked if not tool.module.import_module(name)]
            needs = requirements_of(tool.module, footprint, more)
            problem = needs.problem or _missing_program(footprint, needs) or self._barred(footprint)
            if problem:
                self.leave_out(candidate, problem)
                continue
            # An author who states grants in the code has chosen them.
            grants = Grants() if written_grants(tool) else sealed_grants(footprint)
            self.members[candidate] = Member(tool, footprint, needs, grants, [*footprint.guesses])

    def _barred(self, footprint: Footprint) -> str:
        for module in footprint.modules:
            reason = reason_barred(Path(module.path), self.root, is_module=True)
            if reason:
                return f"it loads {self._relative(Path(module.path))}, which {reason}"
        return ""

    def _share_grants(self, trimmed: Trimmed) -> None:
        """Give tools that share state the same grants, which is what puts them in one process."""
        if self.server:
            self._add_start_up(self.server, trimmed)
            return
        members = {member.definition: member for member in self.members.values()}
        for group in sharing_groups(members):
            shared = Grants.union(members[tool].grants for tool in group.tools).to_json()
            for tool in group.tools:
                member = members[tool]
                own = {"imports": member.grants.imports, "programs": member.grants.programs}
                grants = Grants(**{**shared, **own})
                if grants != member.grants:
                    member.remarks.append(f"it shares a process, as {group.reasons[0]}")
                member.grants = grants

    def _add_start_up(self, server: Target, trimmed: Trimmed) -> None:
        """Give each tool of a server what the server's main function needs as well."""
        footprint = start_up_footprint(self.root, server, trimmed.sources)
        if footprint is None:
            return
        for member in self.members.values():
            member.grants |= sealed_grants(footprint)
            member.needs.lines |= requirements_of(member.definition.module, footprint).lines

    def _data_files(self) -> list[Path]:
        opened = {file for one in self.members.values() for file in one.footprint.data_files}
        reasons = {file: reason_not_data(file, self.root) for file in sorted(map(Path, opened))}
        self.unpacked_data = {self._relative(file): why for file, why in reasons.items() if why}
        return [file for file, why in reasons.items() if not why]

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _write(self, layout: Layout, candidates: list[Candidate]) -> PackConfig:
        recovery = self.recovery
        pack = layout.settings()
        pack["dependencies"] = [line for same in self.dependencies.values() for line in same]
        pack |= self.pyproject.python_setting()
        pack |= {"omit-app-code": True, "tests": self.tests, "doctests": False}
        included = [recovery.included[one] for one in candidates if one in recovery.included]
        if included:
            pack["include"] = list(map(layout.spell, included))
        tables: Tables = {PACK: pack}
        if self.left_out:
            tables[*PACK, "left-out"] = dict(sorted(self.left_out.items()))
        for candidate in (one for one in candidates if one in recovery.arguments):
            tables[*PACK, "arguments", candidate.name] = recovery.arguments[candidate]
        if self.server and candidates:
            grants = Grants.union(member.grants for member in self.members.values())
            required = required_variables(one.footprint for one in self.members.values())
            tables[SERVER] = server_settings(layout.spell(self.server), grants, required)
        for candidate in candidates:
            tables[*TOOLS, candidate.key] = self._tool_table(candidate, layout)
        urls = (member.needs.index_url for member in self.members.values())
        tables |= self.pyproject.index_table(next(filter(None, urls), ""))
        write_atomically(self.pyproject.path, self.pyproject.text_with(tables))
        return read_pack(self.root)

    def _tool_table(self, candidate: Candidate, layout: Layout) -> Table:
        table: Table = {}
        if candidate.offered_as != candidate.name:
            table["name"] = candidate.offered_as
        if candidate in self.recovery.factories:
            table["factory"] = layout.spell(self.recovery.factories[candidate])
        member = self.members.get(candidate)
        if member is None:
            return table
        proposed, stated = member.footprint.hints, member.definition.option
        hints = {name: value for name, value in proposed.items() if stated(name) is None}
        # A server's tools all have its grants.
        grants = Grants(imports=member.grants.imports) if self.server else member.grants
        table |= grant_settings(grants, required_variables([member.footprint]))
        return table | hint_settings(hints)


def _missing_program(footprint: Footprint, needs: Needs) -> str:
    for name in footprint.grants.programs:
        if normalise(name) not in needs.lines and not shutil.which(name):
            return f"it runs `{name}`, which this machine lacks, so no image can get it"
    return ""
