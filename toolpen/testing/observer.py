"""What the plugin does around each run of a tool: note it, guard it, and check its result."""

import typing
from contextlib import AbstractContextManager, nullcontext, suppress

import pytest

from toolpen.testing.guard import guarding
from toolpen.testing.guard.watch import Watch, current
from toolpen.testing.packs import FoundTool, PackUnderTest
from toolpen_runtime.cell.values import BoundaryError, encode
from toolpen_sdk.adapters import SmolagentsTool
from toolpen_sdk.errors import ToolResultError
from toolpen_sdk.signature.results import check_annotated_result
from toolpen_sdk.text import printable
from toolpen_sdk.tool import Tool


class ToolObserver:
    def __init__(self, packs: list[PackUnderTest], *, guards: bool) -> None:
        self.problems: list[str] = []
        self._packs, self._guards = packs, guards

    def running(self, tool: Tool, *, is_setup: bool) -> AbstractContextManager[object]:
        known = self._find(tool)
        if known is None:
            return nullcontext()
        pack, found = known
        if not is_setup:
            pack.called.add(found.name)
        # A tool that another calls runs in its caller's cell, and so under its caller's grants.
        if not self._guards or current.get():
            return nullcontext()
        return guarding(Watch(pack, found, self.problems))

    def returned(self, tool: Tool, result: object) -> None:
        known = self._find(tool)
        if known is None or current.get():
            return
        pack, found = known
        try:
            if isinstance(tool, SmolagentsTool):  # The other frameworks check their own results.
                check_annotated_result(
                    found.name, result, _return_annotation(found), found.spec.output_schema
                )
            encode(result)
        except (BoundaryError, ToolResultError) as error:
            path, line = found.location
            self.problems.append(
                f"{pack.shown(path)}:{line}: the result of `{found.name}`: {error}"
            )

    def fail_on_problems(self) -> None:
        """Fail the running test for what was noted, whether or not anyone caught an error."""
        __tracebackhide__ = True
        problems = dict.fromkeys(self.problems)
        self.problems.clear()
        if problems:
            raise pytest.fail.Exception(printable("\n\n".join(problems)), pytrace=False) from None

    def _find(self, tool: Tool) -> tuple[PackUnderTest, FoundTool] | None:
        for pack in self._packs:
            for found in pack.tools.values():
                if found.is_same(tool):
                    return pack, found
        return None


def _return_annotation(found: FoundTool) -> object:
    with suppress(NameError, TypeError):
        return typing.get_type_hints(found.function).get("return", typing.Any)
    return typing.Any


OBSERVER = pytest.StashKey[ToolObserver]()
