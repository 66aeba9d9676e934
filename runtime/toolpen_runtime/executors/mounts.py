"""The one refusal of all executors whose cells run on another machine."""

from toolpen_runtime.executors.protocol import CellPlan
from toolpen_sdk.errors import ExecutorError


def refuse_mounts(plan: CellPlan, executor: str) -> None:
    for mount in plan.mounts:
        raise ExecutorError(
            f"{executor} cannot enforce the `files` grant for {mount.target}: its cells run on another machine, so "
            f"{mount.source} cannot be mounted. Put the files in the pack as `data`, or use the `sandbox` executor "
            "or a local Docker engine."
        )
