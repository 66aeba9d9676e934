"""The stages about what is released: the lock, and the changes since an earlier release."""

from __future__ import annotations

import os
from collections.abc import Collection

from toolpen.gate.isolation import Isolation
from toolpen.gate.verdict import Stage, failure
from toolpen.releases.changes import compare_releases
from toolpen.releases.report import how_to_accept
from toolpen.releases.sources import NoSuchPackError, open_release
from toolpen_runtime.executors.choice import choose_executor
from toolpen_runtime.image.lock.locking import has_dependencies, lock_path, lock_problem
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.text import counted


def lock_stage(config: PackConfig) -> Stage:
    problem = lock_problem(config)
    if problem:
        return Stage("not fresh", (failure("stale-lock", problem),))
    if lock_path(config).exists():
        return Stage("fresh")
    if has_dependencies(config):
        return Stage("none yet: run `toolpen lock` and commit it")
    return Stage("none needed")


def release_stage(
    config: PackConfig, isolation: Isolation, against: str, accept: Collection[str]
) -> Stage:
    executor = isolation.executor
    if isolation.is_fallback and os.path.isdir(against):
        # Another folder may be anyone's code. `auto` refuses it, and names --executor local.
        executor = choose_executor("auto")
    try:
        old = open_release(against, config.root, executor, isolation.env)
    except NoSuchPackError:
        return Stage(f"a new pack: there is none at {against}")
    new = open_release(str(config.root), config.root, isolation.executor, isolation.env)
    changes = compare_releases(old, new, accept)
    blocking = [change for change in changes if change.blocks]
    findings = [failure("unaccepted-change", one.sentence, how_to_accept(one)) for one in blocking]
    summary = f"{counted(len(changes), 'change')} since {against}, {len(findings)} to accept"
    return Stage(summary, tuple(findings), changes=tuple(changes))
