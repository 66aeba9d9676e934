"""What differs between two manifests, and which of those changes the author must accept by name."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from toolpen.releases.code import PackCode
from toolpen.releases.compatibility import input_breaks, output_breaks
from toolpen.releases.sources import ACCEPT_WAIVER, Release
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.access.powers import powers_of
from toolpen_sdk.manifest import Manifest, ToolEntry
from toolpen_sdk.schema.json_schema import without_python_types
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.text import shorten

_HINT_POWERS = {
    "open_world": "outside",
    "private": "private",
    "sends": "sends",
    "destructive": "destructive",
}


@dataclass(frozen=True)
class Change:
    kind: str  # tool, schema, grant, description, setting, dependency, waiver or code.
    tool: str | None
    message: str
    name: str | None = None  # What to accept it by. Only a change that must be accepted has one.
    accepted: bool = False
    old: str | None = None
    new: str | None = None
    is_spent: bool = False  # Whether the earlier release already had its name in `accept`.

    @property
    def blocks(self) -> bool:
        return self.name is not None and not self.accepted

    @property
    def sentence(self) -> str:
        return f"{self.tool}: {self.message}" if self.tool else self.message

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in asdict(self).items() if name != "is_spent"}
        return {**fields, "blocks": self.blocks}


def compare_releases(old: Release, new: Release, accept: Collection[str]) -> list[Change]:
    """Return every change, those that block first."""
    # An image cannot accept its own changes, and an entry that was already released is spent.
    listed = new.accept - old.accept if new.is_source else frozenset()
    changes = compare(old.manifest, new.manifest, {*accept, *listed})
    changes = [replace(change, is_spent=change.name in old.accept) for change in changes]
    return [*changes, *_code_changes(old, new)]


def compare(old: Manifest, new: Manifest, accept: Collection[str] = ()) -> list[Change]:
    """Return the changes between two manifests, those that block first."""
    changes = [*_tool_changes(old, new), *_pack_changes(old, new)]
    changes = [replace(change, accepted=change.name in accept) for change in changes]
    return sorted(changes, key=lambda change: (not change.blocks, not change.accepted))


def _code_changes(old: Release, new: Release) -> Iterator[Change]:
    before, after = PackCode(old.image), PackCode(new.image)
    files = before.digests.keys() | after.digests.keys()
    changed = sorted(name for name in files if before.digests.get(name) != after.digests.get(name))
    if not changed:
        return
    old_entries = {entry.spec.name: entry for entry in old.manifest.tools}
    for entry in new.manifest.tools:
        old_entry = old_entries.get(entry.spec.name)
        if old_entry and before.of_tool(old_entry) != after.of_tool(entry):
            yield Change("code", entry.spec.name, "its code changed")
    yield Change("code", None, f"these files differ: {shorten(', '.join(changed), 2000)}")


def _tool_changes(old: Manifest, new: Manifest) -> Iterator[Change]:
    before = {entry.spec.name: entry for entry in old.tools}
    after = {entry.spec.name: entry for entry in new.tools}
    for name in sorted(before.keys() | after.keys()):
        if name not in after:
            yield Change("tool", name, "was removed", f"removed-tool:{name}")
            continue
        spec = after[name].spec
        if name in before:
            yield from _schema_changes(before[name].spec, spec)
            yield from _setting_changes(before[name], after[name])
            previous = before[name].spec
            yield from _weakened_hints(previous, spec)
        else:
            yield Change("tool", name, "was added")
            previous = ToolSpec(name, "", {})
        yield from _grant_changes(name, previous.grants, spec.grants)
        yield from _description_changes(previous, spec)


def _grant_changes(tool: str, old: Grants, new: Grants) -> Iterator[Change]:
    wider = new.beyond(old)
    unsealed = set(wider.held_secrets) & set(old.secrets)
    for grant, item in _items(wider):
        message = f"now asks for {grant} {item}"
        if grant == "secrets" and item in unsealed:
            message = f"now holds {item}, which was sealed"
        yield Change("grant", tool, message, f"grant:{tool}:{grant}:{item}")
    for grant, item in _items(old.beyond(new)):
        is_sealed = grant == "secrets" and item in new.secrets
        message = f"no longer holds {item}" if is_sealed else f"no longer asks for {grant} {item}"
        yield Change("grant", tool, message)


def _items(grants: Grants) -> Iterator[tuple[str, str]]:
    for grant in ("imports", "network", "env", "programs"):
        yield from ((grant, item) for item in getattr(grants, grant))
    yield from (("files", f"{path}={mode}") for path, mode in grants.files.items())
    yield from (("secrets", name) for name in grants.held_secrets)
    for seal in grants.seals:
        place = seal.header or (seal.query and f"?{seal.query}")
        yield "secrets", "@".join(filter(None, (seal.name, seal.host, place)))


def _weakened_hints(old: ToolSpec, new: ToolSpec) -> Iterator[Change]:
    """Yield each change of a hint by which fewer calls would need approval."""
    before, after = (powers_of(new.grants, spec.hints) for spec in (old, new))
    for hint, power in _HINT_POWERS.items():
        if getattr(before, power) and not getattr(after, power):
            message = f"is no longer `{hint}`, so fewer calls need approval"
            yield Change("grant", new.name, message, f"hint:{new.name}:{hint}")


def _schema_changes(old: ToolSpec, new: ToolSpec) -> Iterator[Change]:
    sides = (
        ("input", "the argument list", old.input_schema, new.input_schema, input_breaks),
        ("output", "the result", old.output_schema, new.output_schema, output_breaks),
    )
    for side, whole, before, after, find in sides:
        breaks = find(before, after)
        for found in breaks:
            part = found.path[1:] if side == "input" else f"result{found.path}"
            subject = f"`{part}`" if found.path else whole
            name = f"schema:{new.name}:{side}{found.path}:{found.keyword}"
            yield Change("schema", new.name, f"{subject} {found.message}", name)
        # The model reads defaults, choices and names too, so a harmless change is still shown.
        was, now = (_outline(without_python_types(schema)) for schema in (before, after))
        if was != now:
            message = f"the {side} schema changed" + ("" if breaks else ", and no caller breaks")
            yield Change("schema", new.name, message, old=was, new=now)


def _description_changes(old: ToolSpec, new: ToolSpec) -> Iterator[Change]:
    before, after = _descriptions(old), _descriptions(new)
    for place in {**before, **after}:
        if before.get(place) != after.get(place):
            subject = f"the description of `{place}`" if place else "the description"
            message = f"{subject} {_verb(before.get(place), after.get(place))}"
            yield Change(
                "description", new.name, message, old=before.get(place), new=after.get(place)
            )


def _verb(before: str | None, after: str | None) -> str:
    if before is None:
        return "is new"
    return "is gone" if after is None else "changed"


def _descriptions(spec: ToolSpec) -> dict[str, str]:
    texts = {"": spec.description} if spec.description else {}
    for prefix, schema in (((), spec.input_schema), (("result",), spec.output_schema)):
        for path, value in _leaves(schema, prefix):
            if _is_description(path, value):
                place = _short(path[:-1]) or "arguments"
                texts[place] = f"{texts[place]}\n{value}" if place in texts else value
    return texts


def _outline(schema: object) -> str:
    leaves = [
        (path, value) for path, value in _leaves(schema, ()) if not _is_description(path, value)
    ]
    return "\n".join(
        sorted(f"{_short(path)}: {json.dumps(value, ensure_ascii=False)}" for path, value in leaves)
    )


def _leaves(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = {str(index): item for index, item in enumerate(value)}
    if isinstance(value, dict) and (value or not path):
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    else:
        yield path, value


def _is_description(path: tuple[str, ...], value: object) -> bool:
    return path[-1] == "description" and isinstance(value, str)


def _short(path: tuple[str, ...]) -> str:
    return ".".join(part for part in path if part not in ("properties", "$defs"))


def _setting_changes(old: ToolEntry, new: ToolEntry) -> Iterator[Change]:
    def settings(entry: ToolEntry) -> dict[str, object]:
        spec = entry.spec
        return {
            "approval": spec.approval,
            "timeout": spec.timeout,
            "parallel": spec.parallel,
            **asdict(spec.hints),
            "arguments": entry.arguments,
            "factory": entry.factory,
            "server arguments": entry.server and entry.server.args,
        }

    tool, before = new.spec.name, settings(old)
    for setting, value in settings(new).items():
        if setting == "approval" and before[setting] and not value:
            yield Change("grant", tool, "no longer needs approval", f"approval:{tool}")
        elif value != before[setting]:
            yield Change("setting", tool, f"`{setting}` was {before[setting]}, and is now {value}")


def _pack_changes(old: Manifest, new: Manifest) -> Iterator[Change]:
    if old.description != new.description:
        yield Change(
            "description",
            None,
            "the pack's description changed",
            old=old.description,
            new=new.description,
        )
    for name in sorted({*old.dependencies, *new.dependencies}):
        before, after = old.dependencies.get(name), new.dependencies.get(name)
        if before and after and before != after:
            yield Change("dependency", None, f"the dependency {name} {before} is now {after}")
        elif before != after:
            change = f"{after} was added" if after else f"{before} is gone"
            yield Change("dependency", None, f"the dependency {name} {change}")
    if old.gate and new.gate:
        known = {(waiver.rule, waiver.tool, waiver.reason) for waiver in old.gate.waivers}
        for waiver in new.gate.waivers:
            is_new = (waiver.rule, waiver.tool, waiver.reason) not in known
            if is_new and waiver.rule != ACCEPT_WAIVER:
                yield Change(
                    "waiver", waiver.tool, f"`{waiver.rule}` is now waived: {waiver.reason}"
                )
