"""Saying, at the end of a run, which tools no test has called."""

from typing import Any

import pytest

from toolpen.testing.packs import PackUnderTest
from toolpen_sdk.text import printable, shorten


class Summary:
    def __init__(self, packs: list[PackUnderTest]) -> None:
        self._packs = packs
        self._reports: list[dict[str, Any]] = []

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # xdist's controller runs no test, and must not import the pack. Its workers report.
        if not getattr(session, "items", None) or session.config.option.collectonly:
            return
        self._reports += [
            {
                "pack": pack.config.name,
                "tools": [*pack.tools],
                "called": [*pack.called],
                "failed": pack.import_problem,
            }
            for pack in self._packs
        ]
        getattr(session.config, "workeroutput", {})["toolpen"] = self._reports

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._reports += getattr(node, "workeroutput", {}).get("toolpen", [])

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for name in dict.fromkeys(report["pack"] for report in self._reports):
            reports = [report for report in self._reports if report["pack"] == name]
            tools = reports[0]["tools"]
            uncalled = sorted(set(tools).difference(*(report["called"] for report in reports)))
            line = (
                f"toolpen: {name}: tests called {len(tools) - len(uncalled)} of {len(tools)} tools"
            )
            if reports[0]["failed"]:
                line = f"toolpen: {name} cannot be imported, so no tool was guarded: "
                line += reports[0]["failed"]
            elif uncalled:
                line += f"; no test calls {shorten(', '.join(uncalled), 500)}"
            terminalreporter.line(printable(line), yellow=bool(uncalled or reports[0]["failed"]))
