"""What an executor is: a way to start one process behind walls, and to reach its pipes."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from toolpen_runtime.image.store import layout

if TYPE_CHECKING:
    from pathlib import Path

    from toolpen_runtime.image.store.model import Image

USER_ID = layout.USER
SCRATCH = "/tmp"
MEBIBYTE = 1 << 20


@dataclass(frozen=True)
class Limits:
    """What one cell may use. Sizes are in bytes, and `processes` counts threads too.

    `disk` is how much the cell may add to its writable mounts.
    """

    memory: int = 1024 * MEBIBYTE
    cpus: float = 1.0
    processes: int = 128
    scratch: int = 256 * MEBIBYTE
    disk: int = 4096 * MEBIBYTE


@dataclass(frozen=True)
class Mount:
    """A file or folder of the host, as a tool cell sees it."""

    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True, eq=False)
class CellPlan:
    """All that a launcher is told about a cell. Secrets travel over the pipe instead."""

    role: Literal["code", "tool"]
    image: Image | None
    """None only for the code cell of a launcher that is not `isolated`."""
    limits: Limits = Limits()
    mounts: tuple[Mount, ...] = ()

    @property
    def user(self) -> tuple[int, int]:
        """The cell's user and group: never root, and if possible one who may use the mounts."""
        if self.mounts and hasattr(os, "geteuid"):
            owners = [(os.geteuid(), os.getegid())]
            for mount in sorted(self.mounts, key=lambda mount: not mount.writable):
                status = mount.source.stat()
                owners.append((status.st_uid, status.st_gid))
            for user, group in owners:
                if user:
                    return user, group or USER_ID
        return USER_ID, USER_ID

    @property
    def command(self) -> list[str]:
        assert self.image is not None
        return cell_command(self.image.python, layout.LIB, self.role)

    @property
    def environment(self) -> dict[str, str]:
        """The cell's first environment. It comes from the image, so no host program may get it."""
        return {
            **(self.image.environment if self.image else {}),
            "HOME": SCRATCH,
            "TMPDIR": SCRATCH,
        }


def cell_command(python: str, library: str, role: str) -> list[str]:
    """Return the command line of a cell whose `toolpen_runtime` is in the folder `library`."""
    boot = (
        "import sys;sys.path.append(sys.argv[1]);"
        "from toolpen_runtime.cell.supervisor import main;main(sys.argv[2])"
    )
    return [python, "-I", "-S", "-B", "-u", "-X", "utf8", "-c", boot, library, role]


class CellProcess(Protocol):
    """A started cell. One thread reads while another writes, and any thread may kill."""

    def read(self) -> bytes:
        """Wait for some bytes of the cell's stdout. At its end, return `b""` or raise OSError."""

    def write(self, data: bytes) -> None:
        """Send all of `data` to the cell's stdin, or raise OSError."""

    def kill(self) -> None:
        """End the cell at once and remove all that it leaves, waking any blocked `read` or `write`.

        It is called for every cell, perhaps more than once and after the cell has ended, and never
        raises. Calls may overlap. None returns before the work is done, as the host may then exit.
        """

    def exit_reason(self) -> str:
        """Return why the output ended, as a clause such as "it ran out of memory", or "".

        It is called before `kill`. The end of the cell's stderr, which explains a failed start,
        belongs in it.
        """


class Launcher(Protocol):
    """An executor. Its constructor takes its own options by keyword, and does no slow work.

    One whose cells run elsewhere also has a method `platform()`, which returns theirs, such as
    "linux/arm64". Without it, the code cell's image is built for this machine.
    """

    @property
    def name(self) -> str: ...

    @property
    def isolated(self) -> bool:
        """Whether cells run from their image, behind walls. Only `local` says no."""

    def start(self, plan: CellPlan) -> CellProcess:
        """Start a cell, from any thread. Raise ExecutorError if any of the plan cannot be met."""
