"""Looking at what `toolpen new` has made."""

import runpy
import subprocess
import sys

from toolpen_lint.engine.linting import lint


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
        if "__pycache__" not in path.parts
    }


def load_tool(pack, name):
    return runpy.run_path(str(pack / "demo" / f"{name}.py"))[name]


def complaints(pack):
    """Give what toolpen's linter, ruff's linter and ruff's formatter have against a pack."""
    found = [f"{f.path}:{f.line}: {f.rule}: {f.message}" for f in lint(["."], cwd=pack).findings]
    for command in (["check", "--select=E9,F,B,S", "--ignore=S101"], ["format", "--check"]):
        settings = ["--isolated", "--no-cache", "--line-length=120", "--target-version=py311"]
        done = subprocess.run(
            [sys.executable, "-m", "ruff", *command, *settings], cwd=pack, capture_output=True
        )
        found += [done.stdout.decode()] if done.returncode else []
    return found
