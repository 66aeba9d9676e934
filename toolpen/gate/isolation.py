"""Where `check` and `build` run a pack's code, and with which variables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from toolpen_runtime.executors.choice import Executor, choose_executor
from toolpen_runtime.session.session import open_executor
from toolpen_sdk.errors import ExecutorError, PackError
from toolpen_sdk.packs.pack_config import PackConfig

DEFAULT_TIMEOUT = 600.0

_CHILD_PROCESS = "the pack's code runs on this machine, in a child process with a clean environment"


@dataclass(frozen=True)
class Isolation:
    executor: Executor | None
    """None stands for a child process."""
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float = DEFAULT_TIMEOUT
    is_fallback: bool = False
    """Whether the child process was chosen for want of a sandbox, and not by the user."""


def choose_isolation(
    config: PackConfig,
    executor: str,
    env: Mapping[str, str],
    timeout: float,
    notify: Callable[[str], None],
) -> Isolation:
    """Return the named executor. `auto` falls back to a child process for one's own code alone."""
    if executor == "local":
        notify(f"With --executor local, {_CHILD_PROCESS}.")
        return Isolation(None, env, timeout)
    chosen = choose_executor(executor)
    if executor != "auto" or can_start(chosen):
        return Isolation(chosen, env, timeout)
    if config.server:
        raise ExecutorError(
            "No sandbox can start here (`toolpen doctor` says why), and this pack runs a published "
            "server. If you trust that server with this machine, pass --executor local."
        )
    notify(f"No sandbox can start here (`toolpen doctor` says why), so {_CHILD_PROCESS}.")
    return Isolation(None, env, timeout, is_fallback=True)


def can_start(executor: Executor) -> bool:
    """Try a cell that holds none of the pack, so that no pack can bring the fallback about."""
    try:
        with open_executor(executor) as session:
            session.run("")
    except (ExecutorError, PackError):
        return False
    return True
