"""Compiling an image's modules ahead of time, since a read-only root could not keep the result."""

from __future__ import annotations

import marshal
import os
import posixpath
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.util import MAGIC_NUMBER, source_hash
from pathlib import Path

from toolpen_runtime.image.store.layers import Entry
from toolpen_sdk.errors import PackError

# What `marshal` writes depends on which strings the process has interned. So each batch gets a new
# process that imports nothing, and the batches are the same however many processors there are.
_BATCH = 150
_COMPILER = """
import marshal, sys
def compiled(name, source):
    try:
        return marshal.dumps(compile(source, name, "exec", dont_inherit=True))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
modules = marshal.loads(sys.stdin.buffer.read())
sys.stdout.buffer.write(marshal.dumps([compiled(*module) for module in modules]))
"""
# PEP 552: the file holds a hash in place of a time, and the importer need not check it.
_UNCHECKED_HASH = (1).to_bytes(4, "little")


def with_bytecode(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """Add this Python's bytecode for each module that compiles."""
    # A library's own tests are not run in a cell, and are most of the code in pandas or NumPy.
    modules = [
        (path, entry)
        for path, entry in entries.items()
        if path.endswith(".py") and "/tests/" not in path
    ]
    sources = sorted((path, entry) for path, entry in modules if isinstance(entry, Path | bytes))
    completed = dict(entries)
    batches = [sources[start : start + _BATCH] for start in range(0, len(sources), _BATCH)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for compiled in pool.map(_compile, batches):
            completed.update(compiled)
    return completed


def _compile(batch: list[tuple[str, Path | bytes]]) -> dict[str, bytes]:
    sources = [
        (path, entry if isinstance(entry, bytes) else entry.read_bytes()) for path, entry in batch
    ]
    # Version 2 of the format has no references, which would carry this process's state over.
    request = marshal.dumps(sources, 2)
    done = subprocess.run(
        [sys.executable, "-ISB", "-c", _COMPILER], input=request, capture_output=True
    )
    if done.returncode:
        raise PackError(
            f"Python failed while compiling {batch[0][0]} or a later module "
            f"(exit code {done.returncode})"
        )
    files = {}
    for (path, source), code in zip(sources, marshal.loads(done.stdout), strict=True):
        if code is not None:
            folder, name = posixpath.split(path)
            header = MAGIC_NUMBER + _UNCHECKED_HASH + source_hash(source)
            cached_name = f"{name.removesuffix('.py')}.{sys.implementation.cache_tag}.pyc"
            files[f"{folder}/__pycache__/{cached_name}"] = header + code
    return files
