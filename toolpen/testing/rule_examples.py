"""Collecting the examples of lint rules as tests, from any file that imports `toolpen.lint`.

pytest loads this in every project, so the linter is imported only once such a file is found.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from toolpen_lint.rules.rule import Bad, Good, Rule

_IMPORT = re.compile(rb"^(?:(?:from|import) toolpen\.lint\b|from toolpen import .*\blint\b)", re.M)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    # A pack's gate tests its tools, in a sandbox that has no linter.
    if file_path.suffix != ".py" or parent.config.getoption("--toolpen-gate", default=False):
        return None
    try:
        content = file_path.read_bytes()
    except OSError:  # Whether that matters is for pytest's own collectors to say.
        return None
    if b"toolpen" in content and _IMPORT.search(content):
        return RuleFile.from_parent(parent, path=file_path)
    return None


class RuleFile(pytest.Module):
    def collect(self) -> Iterator[pytest.Item]:
        from toolpen_lint.rules.rule import rules_in

        for rule in rules_in(vars(self.obj)):
            if rule.__module__ != self.obj.__name__:
                continue
            for number, example in enumerate(rule.examples, 1):
                name = f"{rule.name}[{type(example).__name__.lower()}-{number}]"
                yield ExampleItem.from_parent(self, name=name, rule=rule, example=example)


class ExampleItem(pytest.Item):
    def __init__(self, *, rule: type[Rule], example: Bad | Good, **options: Any) -> None:
        super().__init__(**options)
        self._rule, self._example = rule, example

    def runtest(self) -> None:
        from toolpen_lint.engine.examples import example_fault
        from toolpen_lint.reports.reference import example_code
        from toolpen_sdk.errors import ToolpenError

        try:
            fault = example_fault(self._rule, self._example)
        except ToolpenError as error:
            fault = str(error)
        if fault:
            pytest.fail(f"{example_code(self._example.code)}\n{fault}", pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name
