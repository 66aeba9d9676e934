"""The gate: every check that stands between a pack's source and its image, with one verdict."""

from __future__ import annotations

from collections.abc import Callable, Collection

from toolpen.gate.linting import lint_stage, ruff_stage
from toolpen.gate.release import lock_stage, release_stage
from toolpen.gate.testing import tests_stage
from toolpen.gate.verdict import Stage, Verdict
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.pack_config import PackConfig

__all__ = ["Verdict", "run_gate"]


def run_gate(
    config: PackConfig,
    *,
    against: str | None = None,
    accept: Collection[str] = (),
    progress: Callable[[str], None] | None = None,
) -> Verdict:
    """Run every stage, even after one has failed, so that a single run shows all that is wrong."""
    stages: dict[str, tuple[str, Callable[[PackConfig], Stage]]] = {
        "lint": ("Linting the tools", lint_stage),
        "ruff": ("Running ruff", ruff_stage),
        "lock": ("Checking the lock", lock_stage),
        "tests": ("Running the tests", tests_stage),
    }
    if against is not None:
        stages["release"] = (
            f"Comparing with {against}",
            lambda pack: release_stage(pack, against, accept),
        )
    results = {}
    for name, (doing, run) in stages.items():
        if progress:
            progress(doing)
        try:
            results[name] = run(config)
        except (ToolpenError, OSError) as error:
            results[name] = Stage.could_not_run(name, error)
    return Verdict(config, results)
