"""Ending a cell and removing its cgroup, even when the host was killed and can do nothing.

bubblewrap's `--die-with-parent` will not do. Its parent is the one thread that started it, it
removes no cgroup, and its signal is not delivered to a cell that has left root.
"""

from __future__ import annotations

import os
import subprocess
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

# The first line is the cell's process group. A second says that the host has ended the cell itself,
# and the end of input in its place says that the host has died. A cgroup can be removed only once
# its last process has gone.
_SCRIPT = """
trap '' HUP INT TERM
read group
read ended || kill -s KILL -- "-$group"
tries=0
while [ $# != 0 ] && ! rmdir "$@" && [ $((tries += 1)) -lt 500 ]; do
    for folder; do
        shift
        [ -d "$folder" ] && set -- "$@" "$folder" && kill -s KILL $(cat "$folder/cgroup.procs")
    done
    sleep 0.02
done
"""

_janitors: weakref.WeakSet[Janitor] = weakref.WeakSet()


class Janitor:
    """A shell that waits beside a cell, outside its walls and in a session of its own."""

    def __init__(self, cgroups: Sequence[Path]) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "toolpen-janitor", *cgroups],
            env={"PATH": os.environ.get("PATH", os.defpath)},
            cwd="/",
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._shell.stdin is not None
        self._lifeline = self._shell.stdin
        _janitors.add(self)

    def watch(self, process_group: int) -> None:
        self._lifeline.write(b"%d\n" % process_group)

    def dismiss(self) -> None:
        """Say that the cell has ended, and wait until its cgroup is gone."""
        with suppress(OSError, ValueError), self._lifeline:
            self._lifeline.write(b"\n\n")
        self._shell.wait()

    def let_go(self) -> None:
        self._lifeline.close()


def _let_all_go() -> None:
    """Keep a fork of the host, such as a worker of `multiprocessing`, from holding cells open."""
    for janitor in list(_janitors):
        janitor.let_go()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_all_go)
