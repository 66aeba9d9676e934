"""Time an edit in `toolpen lsp` against an uncached lint of the same file."""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lint_corpus import fetch

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.editor import editor_in

PROJECT = "workspace_mcp"  # The corpus's largest.
FILES = ("gmail/gmail_tools.py", "gtasks/tasks_tools.py", "core/utils.py")
EDITS = 9


def uncached_seconds(root: Path, name: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "toolpen", "lint", "--no-cache", name]
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


async def edit_seconds(root: Path, name: str) -> float:
    """Return the median time from a change being sent to its findings being received."""
    text, times = (root / name).read_text(encoding="utf-8"), []
    async with editor_in(root) as editor:
        editor.open(name, text)
        await editor.diagnostics(name)
        for number in range(EDITS):
            start = time.perf_counter()
            editor.type(name, "\n" * number + f"EDIT = {number}\n{text}")
            await editor.diagnostics(name)
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    root = (fetch() / PROJECT).resolve()
    for name in sys.argv[1:] or FILES:
        lines = len((root / name).read_bytes().splitlines())
        whole = min(uncached_seconds(root, name) for _ in range(3))
        edit = asyncio.run(edit_seconds(root, name))
        print(
            f"{name} ({lines:,} lines): edit {edit:.3f} s / uncached lint {whole:.3f} s "
            f"= {edit / whole:.2f}x   target: at most 0.2"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TOOLPEN_CACHE_DIR"]:
        main()
