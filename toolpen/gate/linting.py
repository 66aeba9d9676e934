"""The two stages that read the pack's code: toolpen's linter, and ruff."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolpen.gate.verdict import Stage, failure
from toolpen_lint.engine.linting import lint
from toolpen_lint.files.findings import Finding, Place, Severity
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import Waiver
from toolpen_sdk.pack_config import PackConfig, read_pyproject
from toolpen_sdk.text import counted

# Without E902, ruff passes over a file that it cannot read, such as one in Latin-1.
RUFF_RULES = ("F", "PLE", "B", "S", "E902")
# Matters of style, and warnings that the cell's walls or the tainted-* rules answer more exactly.
RUFF_LEFT_OUT = (
    *(
        "F403",
        "F405",
        "F541",
        "B007",
        "B008",
        "B009",
        "B010",
        "B024",
        "B027",
        "B028",
        "B904",
        "B905",
    ),
    *("S101", "S108", "S110", "S112", "S310", "S311", "S603", "S607"),
)
_NO_REASON = "no reason given"
_FILES_AT_ONCE = 100  # Keeps a command within the length that Windows allows.


def lint_stage(config: PackConfig) -> Stage:
    # Naming each file means that no `exclude` or .gitignore can hide code that goes into the image.
    report = lint(config.python_files(), cwd=config.root)
    findings = report.findings
    if not report.tools and not config.include and not config.server:
        findings += (
            failure("no-tools", "the pack has no tools", "add one with `toolpen new tool NAME`"),
        )
    waivers = [
        Waiver(one.rule, one.reason or _NO_REASON, one.tool, one.path, one.line)
        for one in report.waivers
    ]
    if report.baselined:
        waivers.append(Waiver("baseline", f"it holds back {counted(report.baselined, 'finding')}"))
    summary = f"{counted(len(report.tools), 'tool')}, {counted(len(findings), 'finding')}"
    return Stage(summary, findings, (*waivers, *_switched_off(config)))


def _switched_off(config: PackConfig) -> Iterator[Waiver]:
    """Whoever loads the pack should see which rules its settings kept from running."""
    settings = (
        read_pyproject(config.root / "pyproject.toml").child("tool").child("toolpen").child("lint")
    )
    for rule in settings.texts("ignore"):
        yield Waiver(rule, "ignored in every file", path="pyproject.toml")
    for pattern, rules in settings.child("per-file-ignores").data.items():
        yield from (Waiver(rule, f"ignored in {pattern}", path="pyproject.toml") for rule in rules)
    if selected := settings.texts("select"):
        yield Waiver(
            "select", f"only these rules ran: {', '.join(selected)}", path="pyproject.toml"
        )


def ruff_stage(config: PackConfig) -> Stage:
    everything = _ruff(config, "--ignore-noqa")
    findings = _ruff(config) if everything else []
    waivers = [
        Waiver(one.code, "noqa", None, one.path, one.line)
        for one in everything
        if one not in findings
    ]
    return Stage(counted(len(findings), "finding"), tuple(findings), tuple(waivers))


def _ruff(config: PackConfig, *options: str) -> list[Finding]:
    """Run ruff apart from the project's own settings, which could otherwise switch the gate's rules off."""
    from ruff import find_ruff_bin

    command = [
        find_ruff_bin(),
        "check",
        "--isolated",
        "--no-cache",
        "--no-fix",
        "--output-format=json",
        *options,
    ]
    command += [f"--select={','.join(RUFF_RULES)}", f"--ignore={','.join(RUFF_LEFT_OUT)}"]
    command += [
        "--per-file-ignores=__init__.py:F401",
        f"--target-version=py3{sys.version_info.minor}",
    ]
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("RUFF_")
    }
    files = [str(path) for path in config.python_files()]
    findings: list[Finding] = []
    for start in range(0, len(files), _FILES_AT_ONCE):
        batch = [*command, *files[start : start + _FILES_AT_ONCE]]
        done = subprocess.run(
            batch, cwd=config.root, env=environment, capture_output=True, stdin=subprocess.DEVNULL
        )
        if done.returncode not in (0, 1) or not done.stdout:
            raise PackError(f"ruff failed: {done.stderr.decode(errors='replace').strip()}")
        findings += (_finding(report, config.root) for report in json.loads(done.stdout))
    return findings


def _finding(report: dict[str, Any], root: Path) -> Finding:
    start, end, code = (
        report["location"],
        report["end_location"],
        report["code"] or "invalid-syntax",
    )
    path = Path(os.path.relpath(report["filename"], root)).as_posix()
    place = Place(path, start["row"], start["column"], end["row"], end["column"])
    advice = f"see {report['url']}; to waive it, add `# noqa: {code}`" if report.get("url") else ""
    return Finding(f"ruff-{code}", code, Severity.ERROR, report["message"], place, advice)
