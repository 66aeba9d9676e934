"""Watching the `imports` grant."""

import builtins
import importlib
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from toolpen.testing.guard.patches import Patch
from toolpen.testing.guard.watch import Origin, current
from toolpen_sdk.access.grants import SAFE_IMPORTS


def _import(
    original: Callable[..., Any],
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Any = (),
    level: int = 0,
) -> Any:
    # C code, such as strptime's, imports in its caller's name, and alone passes an empty list.
    is_from_c = globals is not None and fromlist == []
    if not level and not is_from_c:
        _check(name)
    return original(name, globals, locals, fromlist, level)


def _import_module(
    original: Callable[..., Any], name: str, package: str | None = None, level: int = 0
) -> Any:
    _check(package or name if level else name)
    return original(name, package, level)


def _check(name: str) -> None:
    watch = current.get()
    if watch is None:
        return
    top = name.partition(".")[0]
    if top in SAFE_IMPORTS or top in watch.tool.grants.imports or top in watch.pack.config.modules:
        return
    # A library's imports are its own affair. A module's may serve other tools, so the linter
    # judges those.
    frame = _importer()
    if frame and watch.pack.owns(frame.f_code.co_filename) and frame.f_code.co_name != "<module>":
        remedy = watch.remedy("imports", f'["{top}"]')
        watch.refuse(Origin(frame), f"imported `{top}`, which it does not declare", remedy)


def _importer() -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame and (
        str(frame.f_globals.get("__name__")).startswith("toolpen.testing.guard")
        or frame.f_code.co_filename == "<string>"
        or frame.f_code.co_name in ("import_module", "__import__", "resolve_name")
    ):
        frame = frame.f_back
    return frame


# `import_module` looks the second up at each call, so this works however a tool imported that
# function. No public name does, and tests/test_source.py checks that this one still exists.
PATCHES = (
    Patch(builtins, "__import__", _import),
    Patch(vars(importlib)["_bootstrap"], "_gcd_import", _import_module),
)
