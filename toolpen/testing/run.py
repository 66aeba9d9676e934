"""The plugin's hooks for a run that is in a pack."""

import json
import os
import warnings
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from toolpen.testing import fixtures
from toolpen.testing.contracts import Contract, PackContracts
from toolpen.testing.foreign import observe_directly
from toolpen.testing.observer import OBSERVER, ToolObserver
from toolpen.testing.packs import PACKS, PackUnderTest
from toolpen.testing.summary import Summary
from toolpen_sdk import running, tool
from toolpen_sdk.adapters import SmolagentsTool
from toolpen_sdk.errors import ToolpenError, suggestion
from toolpen_sdk.packs.pack_config import find_pack
from toolpen_sdk.text import printable


def start(config: pytest.Config, folders: list[Path]) -> bool:
    """Switch the plugin on for the packs around these folders, and return whether any exist."""
    try:
        found = {pack.root: pack for pack in map(find_pack, folders) if pack}
    except ToolpenError as error:
        raise pytest.UsageError(printable(str(error))) from None
    if found:
        packs = config.stash[PACKS] = [PackUnderTest(pack) for pack in found.values()]
        config.pluginmanager.register(PackRun(config, packs), "toolpen-run")
        config.pluginmanager.register(Summary(packs), "toolpen-summary")
        config.pluginmanager.register(fixtures, "toolpen-fixtures")
    return bool(found)


def _check_executor(name: str) -> None:
    from toolpen_runtime.executors.choice import EXECUTORS

    names = ["auto", *EXECUTORS]
    if name not in names:
        advice = f"--toolpen-executor takes one of {', '.join(names)}.{suggestion(name, names)}"
        raise pytest.UsageError(printable(advice))


def _use_this_cell(config: pytest.Config) -> None:
    """No sandbox starts inside another. This one has no network or secret, so it serves for all."""
    from toolpen_runtime.executors import choice
    from toolpen_runtime.executors.local import LocalLauncher

    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    with warnings.catch_warnings(action="ignore"):
        launcher = LocalLauncher()
    patch.setattr(choice, "AutoLauncher", lambda options: launcher)
    config.option.toolpen_executor = None


class PackRun:
    def __init__(self, config: pytest.Config, packs: list[PackUnderTest]) -> None:
        self._config, self._packs = config, packs
        # Now, since a conftest.py may import the pack.
        self._notes = [pack.make_importable() for pack in packs]

    def pytest_configure(self, config: pytest.Config) -> None:
        options = config.option
        if options.toolpen_gate:
            options.toolpen_no_guard = options.toolpen_update = False
        if options.toolpen_in_cell:
            _use_this_cell(config)
        if options.toolpen_executor is not None:
            _check_executor(options.toolpen_executor)
        config.stash[OBSERVER] = ToolObserver(self._packs, guards=not options.toolpen_no_guard)
        for pack in self._packs:
            if self._needs_naming(pack):
                config.args.append(str(pack.config.root / "pyproject.toml"))

    def _needs_naming(self, pack: PackUnderTest) -> bool:
        """Return whether pyproject.toml, which holds the contract tests, must join the run."""
        config = self._config
        paths = [(config.invocation_params.dir / argument).resolve() for argument in config.args]
        if config.option.toolpen_gate:
            return pack.config.root / "pyproject.toml" not in paths
        is_whole_run = config.args_source is pytest.Config.ArgsSource.TESTPATHS
        is_reached = any(pack.config.root.is_relative_to(path) for path in paths)
        is_asked_for = config.option.toolpen_update or config.option.toolpen_fuzz
        return not is_reached and (is_whole_run or is_asked_for)

    def pytest_sessionstart(self) -> None:
        """Import a pack that reads variables as it loads. The tests themselves do not get them."""
        placeholders = json.loads(self._config.option.toolpen_placeholders)
        with pytest.MonkeyPatch.context() as patch:
            for name in placeholders.keys() - os.environ.keys():
                patch.setenv(name, placeholders[name])
            for pack in self._packs if placeholders else ():
                _ = pack.tools

    def pytest_report_header(self) -> list[str]:
        return [
            printable(f"toolpen: pack {pack.config.name}" + (f"; {note}" if note else ""))
            for pack, note in zip(self._packs, self._notes, strict=True)
        ]

    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> pytest.Collector | None:
        for pack in self._packs if file_path.name == "pyproject.toml" else ():
            if file_path.parent.resolve() == pack.config.root:
                return PackContracts.from_parent(parent, path=file_path, pack=pack)
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        contracts = [item for item in items if isinstance(item, Contract)]
        yield
        if self._config.option.toolpen_gate:
            kept = set(items)
            items.extend(item for item in contracts if item not in kept)

    def pytest_collection_finish(self) -> None:
        patch = pytest.MonkeyPatch()
        self._config.add_cleanup(patch.undo)
        for found in [found for pack in self._packs for found in pack.tools.values()]:
            if isinstance(found.tool, SmolagentsTool):
                observe_directly(found, patch)
        patch.setattr(running, "observers", [*running.observers, self._config.stash[OBSERVER]])
        patch.setattr(tool, "check_direct_calls", True)

    # These are the innermost wrappers, so that the others see the failure as the test's own.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Generator[None, Any, Any]:
        return (yield from self._failing_on_problems())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, Any]:
        return (yield from self._failing_on_problems())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None, Any, Any]:
        return (yield from self._failing_on_problems())

    def _failing_on_problems(self) -> Generator[None, Any, Any]:
        __tracebackhide__ = True
        try:
            return (yield)
        finally:
            self._config.stash[OBSERVER].fail_on_problems()
