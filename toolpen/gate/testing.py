"""The stage that runs the pack's tests, with the grant guard on."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from toolpen.gate.verdict import Stage, failure
from toolpen_lint.files.findings import Finding
from toolpen_runtime.image.build.wheels import host_dependencies
from toolpen_sdk.errors import PackError
from toolpen_sdk.pack_config import PackConfig
from toolpen_sdk.text import shorten

_TAIL = 3000


def tests_stage(config: PackConfig) -> Stage:
    # These variables could deselect tests or unload the plugin.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")
    }
    paths = [str(host_dependencies(config)), environment.get("PYTHONPATH", "")]
    environment |= {"PYTHONPATH": os.pathsep.join(filter(None, paths)), "NO_COLOR": "1"}
    with tempfile.TemporaryDirectory(prefix="toolpen-") as scratch:
        results = Path(scratch, "results.xml")
        command = [
            sys.executable,
            "-BP",
            "-m",
            "pytest",
            "--toolpen-gate",
            "-q",
            "--tb=short",
            "--color=no",
        ]
        command += [
            f"--junitxml={results}",
            "-o",
            "junit_family=xunit1",
            "-o",
            f"cache_dir={scratch}/cache",
        ]
        done = subprocess.run(
            command, cwd=config.root, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
        cases = _cases(results)
    findings = tuple(
        _finding(case, fault)
        for case in cases
        for fault in case
        if fault.tag in ("failure", "error")
    )
    skipped = sum(case.find("skipped") is not None for case in cases)
    passed = sum(
        not any(part.tag in ("failure", "error", "skipped") for part in case) for case in cases
    )
    if not findings and (done.returncode or not passed):
        output = (done.stdout + done.stderr).decode(errors="replace").strip()
        raise PackError(
            f"pytest ended with code {done.returncode} after {passed} passed tests\n{output[-_TAIL:]}"
        )
    counts = {"passed": passed, "failed": len(findings), "skipped": skipped}
    return Stage(", ".join(f"{count} {word}" for word, count in counts.items() if count), findings)


def _cases(results: Path) -> list[ElementTree.Element]:
    try:
        return [case for case in ElementTree.parse(results).iter("testcase") if case.get("name")]
    except (OSError, ElementTree.ParseError):
        return []


def _finding(case: ElementTree.Element, fault: ElementTree.Element) -> Finding:
    path = Path(case.get("file") or "pyproject.toml").as_posix()
    name = case.get("name", "")
    if tool := case.get("classname", "").partition("pyproject.toml.")[
        2
    ]:  # One of a tool's contract tests.
        name = f"{tool}::{name}"
    reason = shorten(fault.get("message", "").partition("\n")[0], 300)
    line = int(case.get("line") or 0) + 1
    return failure(
        "failed-test", f"{name} failed: {reason}", (fault.text or "").strip()[-_TAIL:], path, line
    )
