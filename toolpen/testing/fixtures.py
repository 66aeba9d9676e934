"""The fixtures that a pack's tests have."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from toolpen.testing.packs import PACKS
from toolpen_sdk.tool import Tool

if TYPE_CHECKING:
    from toolpen.testing.harness import Harness
    from toolpen.testing.stand_in import Request
    from toolpen_runtime.models.scripted import ScriptedModel


@pytest.fixture
def _toolpen_harness(request: pytest.FixtureRequest) -> "Iterator[Harness]":
    from toolpen.testing.harness import Harness

    packs = request.config.stash[PACKS]
    around = [pack for pack in packs if request.path.resolve().is_relative_to(pack.config.root)]
    harness = Harness(max(around or packs, key=lambda pack: len(pack.config.root.parts)), request)
    yield harness
    harness.close()


@pytest.fixture
def toolpen_call(_toolpen_harness: "Harness") -> Callable[..., Any]:
    """`toolpen_call("name", **arguments)` calls a tool as a model would."""

    def call(name: str, /, **arguments: Any) -> Any:
        __tracebackhide__ = True
        return _toolpen_harness.call(name, arguments)

    return call


@pytest.fixture
def toolpen_tools(_toolpen_harness: "Harness") -> list[Tool]:
    """The pack's tools, for an agent. Their calls go where those of `toolpen_call` do."""
    return _toolpen_harness.tools()


@pytest.fixture
def toolpen_model() -> "Callable[..., ScriptedModel]":
    """`toolpen_model(*replies)` makes a model that gives those replies in turn."""
    from toolpen_runtime.models.scripted import ScriptedModel

    return lambda *replies: ScriptedModel(replies)


@pytest.fixture
def toolpen_secret(_toolpen_harness: "Harness") -> Callable[..., str]:
    """`toolpen_secret(name, value=None)` sets a declared variable, and returns its value."""
    return _toolpen_harness.set_secret


@pytest.fixture
def toolpen_host(_toolpen_harness: "Harness") -> "Callable[..., list[Request]]":
    """`toolpen_host(host, handler)` answers for a declared host, and returns its requests."""
    return _toolpen_harness.stand_in


@pytest.fixture
def toolpen_mount(_toolpen_harness: "Harness") -> Callable[..., Path]:
    """`toolpen_mount(path, folder=None)` returns the folder that stands in for a declared one."""
    return _toolpen_harness.mount
