"""Running the gate's stages, for one verdict."""

from __future__ import annotations

from collections.abc import Callable, Collection

from toolpen.gate.isolation import Isolation
from toolpen.gate.linting import lint_stage
from toolpen.gate.release import lock_stage, release_stage
from toolpen.gate.ruff import ruff_stage
from toolpen.gate.testing import tests_stage
from toolpen.gate.verdict import Stage, Verdict
from toolpen_runtime.image.build.snapshot import Snapshot
from toolpen_runtime.image.lock.trust import trusting
from toolpen_sdk.errors import ToolpenError


def run_gate(
    source: Snapshot,
    isolation: Isolation,
    progress: Callable[[str], None],
    *,
    plugins: Collection[str] = (),
    against: str | None = None,
    accept: Collection[str] = (),
) -> Verdict:
    """Run every stage, even after one has failed, so that a single run shows all that is wrong."""
    config = source.config
    stages: dict[str, Stage] = {}

    def run(name: str, activity: str, stage: Callable[[], Stage]) -> None:
        progress(activity)
        try:
            stages[name] = stage()
        except (ToolpenError, OSError) as error:
            stages[name] = Stage.could_not_run(name, error)

    run("lint", "Linting the tools", lambda: lint_stage(source, plugins))
    run("ruff", "Running ruff", lambda: ruff_stage(source))
    run("lock", "Checking the lock", lambda: lock_stage(config))
    with trusting(config.server is None):  # Its own libraries may be built without bubblewrap.
        run("tests", "Running the tests", lambda: tests_stage(source, isolation))
    if against is not None:
        activity = f"Comparing with {against}"
        run("release", activity, lambda: release_stage(config, isolation, against, accept))
    return Verdict(config, stages)
