"""What goes into the pack of an existing project, given which tools are left out."""

from __future__ import annotations

import glob
import re
import shutil
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from toolpen.adoption.candidates import Candidate
from toolpen.adoption.requirements import Needs, requirements_of, without_versions
from toolpen.adoption.settings import (
    Pyproject,
    Table,
    Tables,
    grant_settings,
    hint_settings,
    sealed_grants,
)
from toolpen_lint.analysis.footprint import Footprint, footprint_of
from toolpen_lint.analysis.granted import written_grants
from toolpen_lint.analysis.sharing import sharing_groups
from toolpen_lint.engine.inventory import find_tools
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_runtime.image.build.contents import reason_to_leave_out
from toolpen_sdk.app_code import Trimmed, trim
from toolpen_sdk.app_code.graph import Project as Graph
from toolpen_sdk.errors import PackError
from toolpen_sdk.grants import Grants
from toolpen_sdk.manifest import ToolEntry
from toolpen_sdk.pack_config import PackConfig, read_pack
from toolpen_sdk.storage import write_atomically

MAX_DATA_FILE_BYTES = 100 << 20

_TOOLPEN = ("tool", "toolpen")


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
    left_out: dict[str, str] = field(default_factory=dict)  # The reason for each key.
    unpinned: set[str] = field(default_factory=set)
    more_imports: dict[Candidate, set[str]] = field(default_factory=dict)
    included: dict[Candidate, str] = field(default_factory=dict)
    tests: list[str] = field(default_factory=list)
    members: dict[Candidate, Member] = field(default_factory=dict)
    offered: tuple[ToolEntry, ...] = ()  # What the last import gave.
    notes: list[str] = field(default_factory=list)

    def leave_out(self, candidate: Candidate, reason: str) -> None:
        self.left_out.setdefault(candidate.key, " ".join(reason.split()))

    def write(self) -> PackConfig:
        """Write the settings that follow from the plan, leaving out what cannot be packed."""
        while True:
            remaining = [one for one in self.candidates if one.key not in self.left_out]
            files = sorted({self.root / one.file for one in remaining})
            # First just the tools' own files, to learn which others they load.
            self.members = {}
            trimmed = trim(self._write({"modules": self._relative(files)}, remaining))
            layout = self._layout(trimmed, data=[])
            trimmed = trim(self._write(layout, remaining))
            self._examine(remaining, trimmed)
            if len(self.members) == len(remaining):
                self._share_grants()
                return self._write(self._layout(trimmed, self._data_files()), remaining)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.root)

    @property
    def dependencies(self) -> dict[str, list[str]]:
        """The lines for each distribution. Of two projects' differing lines, the first counts."""
        lines: dict[str, list[str]] = {}
        for member in reversed(self.members.values()):
            lines |= member.needs.lines
        for name in self.unpinned & lines.keys():
            lines[name] = sorted(set(map(without_versions, lines[name])))
        return dict(sorted(lines.items()))

    def _examine(self, candidates: list[Candidate], trimmed: Trimmed) -> None:
        files = {self.root / candidate.file for candidate in candidates}
        found = find_tools(sorted(files), sources=trimmed.sources)
        tools = {(Path(tool.module.path), tool.name): tool for tool in found}
        for candidate in candidates:
            tool = tools.get((self.root / candidate.file, candidate.name))
            if tool is None:
                self.leave_out(candidate, "it only becomes a tool while the app runs")
                continue
            footprint = footprint_of(tool)
            needs = requirements_of(tool.module, footprint, self.more_imports.get(candidate, ()))
            problem = needs.problem or _missing_program(footprint.grants) or self._barred(footprint)
            if problem:
                self.leave_out(candidate, problem)
                continue
            # An author who states grants in the code has chosen them.
            grants = Grants() if written_grants(tool) else sealed_grants(footprint)
            self.members[candidate] = Member(tool, footprint, needs, grants, [*footprint.guesses])

    def _barred(self, footprint: Footprint) -> str:
        for module in footprint.modules:
            reason = self._reason_barred(Path(module.path), is_module=True)
            if reason:
                return f"it loads {self._relative([Path(module.path)])[0]}, which {reason}"
        return ""

    def _reason_barred(self, file: Path, *, is_module: bool = False) -> str | None:
        try:
            return reason_to_leave_out(file, self.root, is_module=is_module)
        except PackError:
            return "is a link that leads out of the project"

    def _share_grants(self) -> None:
        """Give tools that share state the same grants, which is what puts them in one process."""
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

    def _data_files(self) -> list[Path]:
        files = {
            Path(one) for member in self.members.values() for one in member.footprint.data_files
        }
        packed = []
        for file in sorted(files):
            reason = self._reason_barred(file)
            if not reason and file.stat().st_size > MAX_DATA_FILE_BYTES:
                reason = f"is over {MAX_DATA_FILE_BYTES >> 20} MiB: add it to `data`, or mount it"
            note = f"{self._relative([file])[0]} is not packed, as it {reason}."
            if not reason:
                packed.append(file)
            elif note not in self.notes:
                self.notes.append(note)
        return packed

    def _layout(self, trimmed: Trimmed, data: list[Path]) -> Table:
        """Return the settings that say which files the pack has, and how they import each other."""
        source = self.root / "src"
        places = [*trimmed.files, *trimmed.import_folders, *data]
        if not all(place.is_relative_to(source) for place in places):
            source = self.root
        folders = [folder for folder in trimmed.import_folders if folder != source]
        layout = {
            "modules": self._relative(list(trimmed.files), source),
            "import-paths": self._relative(folders, source),
            "data": list(map(glob.escape, self._relative(data))),
        }
        return {key: value for key, value in layout.items() if value or key == "modules"}

    def _relative(self, paths: list[Path], start: Path | None = None) -> list[str]:
        return [path.relative_to(start or self.root).as_posix() for path in paths]

    def _write(self, layout: Table, candidates: list[Candidate]) -> PackConfig:
        lines = [line for same in self.dependencies.values() for line in same]
        pack = {**layout, "dependencies": lines}
        pack |= {"omit-app-code": True, "tests": self.tests, "doctests": False}
        included = [self.included[one] for one in candidates if one in self.included]
        tables: Tables = {(*_TOOLPEN, "pack"): pack | ({"include": included} if included else {})}
        if self.left_out:
            tables[*_TOOLPEN, "pack", "left-out"] = dict(sorted(self.left_out.items()))
        for candidate in candidates:
            tables[*_TOOLPEN, "tools", candidate.key] = self._tool_table(candidate)
        tables |= self._index_table()
        write_atomically(self.pyproject.path, self.pyproject.text_with(tables))
        return read_pack(self.root)

    def _tool_table(self, candidate: Candidate) -> Table:
        table: Table = (
            {} if candidate.offered_as == candidate.name else {"name": candidate.offered_as}
        )
        member = self.members.get(candidate)
        if member is None:
            return table
        hints = {
            name: value
            for name, value in member.footprint.hints.items()
            if member.definition.option(name) is None
        }
        return table | grant_settings(member.grants) | hint_settings(hints)

    def _index_table(self) -> Tables:
        """Name the index that the project uses. On the public one, a name may be a stranger's."""
        url = next(
            (one.needs.index_url for one in self.members.values() if one.needs.index_url), ""
        )
        if not url or any(self.pyproject.has("tool", "uv", key) for key in ("index", "index-url")):
            return {}
        if self.pyproject.has("tool", "uv", "pip"):
            raise PackError(
                "The project's dependencies come from an index of its own. Name it under [tool.uv]."
            )
        return {("tool", "uv", "pip"): {"index-url": re.sub(r"(?<=//)[^/]*@", "", url)}}


def _missing_program(grants: Grants) -> str:
    missing = [name for name in grants.programs if not shutil.which(name)]
    return (
        f"it runs `{missing[0]}`, which this machine lacks, so no image can get it"
        if missing
        else ""
    )
