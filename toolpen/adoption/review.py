"""The grants that adoption wrote, as text for the author to review."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from toolpen.adoption.settings import without_covered_hosts
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.text import counted

MAX_REMARKS = 4


@dataclass(frozen=True)
class Granted:
    name: str
    grants: Grants
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Review:
    written: Sequence[str]
    tools: Sequence[Granted]
    left_out: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def lines(self) -> Iterator[str]:
        yield f"{counted(len(self.tools), 'tool')} in the pack. Review the grants, widest first:"
        alike: dict[tuple[str, ...], list[str]] = {}
        for tool in sorted(self.tools, key=lambda one: _width(one.grants), reverse=True):
            details = (
                *_described(tool.grants),
                *(f"({remark})" for remark in tool.remarks[:MAX_REMARKS]),
            )
            alike.setdefault(details, []).append(tool.name)
        for details, names in alike.items():
            yield f"  {', '.join(names)}"
            yield from (f"      {line}" for line in details or ["no grants"])
        if self.left_out:
            yield f"{counted(len(self.left_out), 'tool')} left out:"
            yield from (f"  {key}: {reason}" for key, reason in sorted(self.left_out.items()))


def _width(grants: Grants) -> tuple[int, ...]:
    return (
        any(rule.is_wildcard for rule in grants.rules),
        len(grants.programs),
        len(grants.held_secrets),
        list(grants.files.values()).count("rw"),
        len(grants.secrets),
        len(grants.files),
        len(grants.network),
        len(grants.env),
    )


def _described(grants: Grants) -> Iterator[str]:
    sealed = [f"{seal.name} (sealed for {seal.host})" for seal in grants.seals]
    kinds = {
        "network": without_covered_hosts(grants).network,
        "programs": grants.programs,
        "secrets": [*grants.held_secrets, *sealed],
        "files": [f"{folder} ({mode})" for folder, mode in grants.files.items()],
        "env": grants.env,
    }
    return (f"{kind}: {', '.join(values)}" for kind, values in kinds.items() if values)
