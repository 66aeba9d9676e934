"""What all the cells of one loaded pack share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from toolpen_runtime.broker.redaction import Redactor
from toolpen_runtime.broker.turns import MAX_WAIT

if TYPE_CHECKING:
    from pathlib import Path

    from toolpen_runtime.broker.approvals import Approver
    from toolpen_runtime.broker.audit import AuditLog
    from toolpen_runtime.executors.choice import Executor
    from toolpen_runtime.image.store.model import Image
    from toolpen_runtime.packs.granting import Provisions


@dataclass(frozen=True)
class Debugging:
    """The author's side of a pack that was loaded from its source folder."""

    folder: Path
    prompt: Callable[[str], str] | None = None
    """Shows a debugger's output and returns the next line typed, if there is a terminal."""
    post_mortem: bool = False


@dataclass(frozen=True)
class PackSettings:
    image: Image
    executor: Executor
    provisions: Provisions
    redactor: Redactor = field(default_factory=Redactor)
    log: AuditLog | None = None
    approver: Approver | None = None
    timeout: float | None = None
    parallel_calls: int = 1
    max_wait: float = MAX_WAIT
    on_output: Callable[[str], object] | None = None
    debugging: Debugging | None = None
