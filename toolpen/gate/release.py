"""The stages about what is released: the lock, and the changes since an earlier release."""

from __future__ import annotations

from collections.abc import Collection

from toolpen.gate.verdict import Stage, failure
from toolpen.releases.changes import compare
from toolpen.releases.report import how_to_accept
from toolpen.releases.sources import open_release
from toolpen_runtime.image.lock.locking import has_dependencies, lock_path, lock_problem
from toolpen_sdk.pack_config import PackConfig
from toolpen_sdk.text import counted


def lock_stage(config: PackConfig) -> Stage:
    if problem := lock_problem(config):
        return Stage("not fresh", (failure("stale-lock", problem),))
    if lock_path(config).exists():
        return Stage("fresh")
    return Stage(
        "none yet: run `toolpen lock` and commit it" if has_dependencies(config) else "none needed"
    )


def release_stage(config: PackConfig, against: str, accept: Collection[str]) -> Stage:
    old, new = (open_release(ref, config.root) for ref in (against, str(config.root)))
    changes = compare(old.manifest, new.manifest, {*accept, *new.accept})
    findings = [
        failure("unaccepted-change", one.sentence, how_to_accept(one))
        for one in changes
        if one.blocks
    ]
    summary = f"{counted(len(changes), 'change')} since {against}, {len(findings)} to accept"
    return Stage(summary, tuple(findings), changes=tuple(changes))
