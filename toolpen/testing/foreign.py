"""Observing a smolagents tool when a test calls it directly, without its adapter."""

import functools
import inspect
from typing import Any

import pytest

from toolpen.testing.packs import FoundTool
from toolpen_sdk.running import observed


def observe_directly(found: FoundTool, patch: pytest.MonkeyPatch) -> None:
    for name in ("forward", "setup"):
        # A method is wrapped on its class, so that an instance that a test makes is observed too.
        is_method = inspect.isfunction(inspect.getattr_static(type(found.original), name, None))
        owner = found.original
        if is_method and name not in vars(owner):
            owner = type(owner)
        wrapper = _observing(found, getattr(owner, name), is_setup=name == "setup")
        patch.setattr(owner, name, wrapper)


def _observing(found: FoundTool, function: Any, *, is_setup: bool) -> Any:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        return observed(found.tool, lambda: function(*arguments, **keywords), is_setup=is_setup)

    return wrapper
