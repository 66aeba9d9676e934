"""Time an edit in `toolpen lsp` against an uncached lint of the same file."""

import ast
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
FILES = ("gmail/gmail_tools.py", "gtasks/tasks_tools.py")
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
MAX_EDITS = 9


def uncached_seconds(root: Path, name: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "toolpen", "lint", "--no-cache", name]
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


async def edit_seconds(root: Path, name: str) -> float:
    """Return the median time to findings, after adding a line to each of several functions."""
    text, times = (root / name).read_text(encoding="utf-8"), []
    lines = text.splitlines(keepends=True)
    functions = [node for node in ast.parse(text).body if isinstance(node, FUNCTIONS)]
    tools = [node for node in functions if node.decorator_list] or functions
    async with editor_in(root) as editor:
        editor.open(name, text)
        await editor.diagnostics(name)
        for function in reversed(tools[:MAX_EDITS]):
            lines.insert(function.body[-1].lineno - 1, "    edited = True\n")
            start = time.perf_counter()
            editor.type(name, "".join(lines))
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
