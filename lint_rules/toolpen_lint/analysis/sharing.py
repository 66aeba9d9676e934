"""Which tools share state, and so must run in one process."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from toolpen_lint.analysis.mutations import State, StateUse, state_used_by
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.taint import Step
from toolpen_lint.flow.domain.values import HOLE, Text, texts_of
from toolpen_lint.flow.state.names import SHARED_SCRATCH
from toolpen_lint.project.memo import memoized
from toolpen_lint.tools.definition import ToolDefinition


class Sharing(NamedTuple):
    """Something that one tool changes and another reads."""

    writer: ToolDefinition
    reader: ToolDefinition
    what: str
    written_at: Step
    read_at: Step

    def __str__(self) -> str:
        return f"`{self.writer.name}` changes {self.what}, which `{self.reader.name}` reads"


class SharingGroup(NamedTuple):
    tools: tuple[ToolDefinition, ...]
    reasons: tuple[str, ...]


def sharing_groups(tools: Iterable[ToolDefinition]) -> list[SharingGroup]:
    """Return each set of tools that are linked, directly or not, by variables or scratch files."""
    members = {tool: [tool] for tool in tools}
    reasons: dict[ToolDefinition, str] = {}
    for writer, reader in possible_pairs(members):
        if members[writer] is members[reader]:
            continue
        sharing = shared_between(writer, reader)
        if sharing is not None:
            reasons[members[reader][0]] = str(sharing)
            merged = members[writer] + members[reader]
            members |= dict.fromkeys(merged, merged)
    groups = (group for tool, group in members.items() if group[0] is tool and len(group) > 1)
    return [
        SharingGroup(tuple(group), tuple(reasons[tool] for tool in group[1:])) for group in groups
    ]


def possible_pairs(
    tools: Collection[ToolDefinition],
) -> Iterator[tuple[ToolDefinition, ToolDefinition]]:
    """Yield each tool that changes something with each that reads. Most tools do neither."""
    readers = [tool for tool in tools if _uses(tool).reads_files]
    readers_of: dict[State, list[ToolDefinition]] = defaultdict(list)
    for tool in tools:
        for state in _uses(tool).state.read:
            readers_of[state].append(tool)
    for writer in tools:
        uses = _uses(writer)
        found = [reader for state in uses.state.changed for reader in readers_of[state]]
        if uses.scratch_writes or uses.returned_file:
            found += readers
        yield from ((writer, reader) for reader in dict.fromkeys(found))


def shared_between(writer: ToolDefinition, reader: ToolDefinition) -> Sharing | None:
    """Return something that the first tool changes and the second reads, if there is any."""
    if writer.definition is reader.definition:
        return None
    written, read = _uses(writer), _uses(reader)
    for state, step in written.state.changed.items():
        if state in read.state.read:
            return Sharing(writer, reader, f"`{state.name}`", step, read.state.read[state])
    for path, write in written.scratch_writes.items():
        effect = next((e for other, e in read.scratch_reads.items() if _overlap(path, other)), None)
        if effect is not None:
            shown = path.replace(HOLE, "...")
            return Sharing(writer, reader, f"the file `{shown}`", write.at, effect.at)
    if written.returned_file and read.chosen_read:
        what = "a scratch file whose path it returns"
        return Sharing(writer, reader, what, written.returned_file.at, read.chosen_read.at)
    return None


class _Uses(NamedTuple):
    state: StateUse
    scratch_writes: dict[str, Effect]
    scratch_reads: dict[str, Effect]
    returned_file: Effect | None
    chosen_read: Effect | None
    """The reading of a file whose whole path the model gives."""

    @property
    def reads_files(self) -> bool:
        return bool(self.scratch_reads or self.chosen_read)


@memoized
def _uses(tool: ToolDefinition) -> _Uses:
    reach = reach_of(tool, exact=True)
    writes = [effect for effect in reach.of(Kind.WRITE) if "mkdir" not in effect.name]
    writes = [effect for effect in writes if not effect.name.endswith("makedirs")]
    reads = reach.of(Kind.READ, Kind.STAT)
    # A database is opened to read and to write alike.
    if any(map(_is_writing_statement, reach.of(Kind.SQL))):
        writes += [effect for effect in reads if effect.name.endswith(".connect")]
    chosen = (
        effect
        for effect in reach.of(Kind.READ)
        if any(text.tainted and len(text.parts) == 1 for text in texts_of(effect.value))
    )
    return _Uses(
        state_used_by(tool),
        dict(_scratch_paths(writes)),
        dict(_scratch_paths(reads)),
        next(iter(reach.of(Kind.RETURNED_PATH)), None),
        next(chosen, None),
    )


def _is_writing_statement(effect: Effect) -> bool:
    starts = (text.prefix.lstrip().upper() for text in texts_of(effect.value))
    return not all(start.startswith(("SELECT", "PRAGMA", "WITH", "EXPLAIN")) for start in starts)


def _scratch_paths(effects: list[Effect]) -> Iterator[tuple[str, Effect]]:
    for effect in effects:
        for text in texts_of(effect.value):
            path = _spelled(text)
            if path.startswith("/tmp/") or not path.startswith(("/", "~", HOLE)):
                yield re.sub(r"^(\./+)+", "", path), effect


def _spelled(path: Text) -> str:
    is_shared = getattr(path.parts[0], "source", None) == SHARED_SCRATCH
    return "/tmp" + path.spelled[1:] if is_shared else path.spelled


def _overlap(first: str, second: str) -> bool:
    """Return whether two paths with unknown stretches can be one file, or a file and its folder."""
    if HOLE not in first + second:
        return first == second or first.startswith(second.rstrip("/") + "/")
    starts = sorted((path.partition(HOLE)[0] for path in (first, second)), key=len)
    ends = sorted((path.rpartition(HOLE)[2] for path in (first, second)), key=len)
    is_folder = HOLE not in second and first.startswith(second.rstrip("/") + "/")
    return is_folder or (starts[1].startswith(starts[0]) and ends[1].endswith(ends[0]))
