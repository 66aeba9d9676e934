"""The stage that runs ruff, with the gate's own rules, on the code that the image will hold."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolpen.gate.verdict import Stage, baseline_waivers
from toolpen_lint.files.baseline import without_baselined
from toolpen_lint.files.findings import Finding, Place, Severity
from toolpen_runtime.image.build.snapshot import Snapshot
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import Waiver
from toolpen_sdk.text import counted

# Without E902, ruff passes over a file that it cannot read, such as one in Latin-1.
RULES = "F,PLE,B,S,E902"
# Matters of style, and warnings that the sandbox or the tainted-* rules answer more exactly.
IGNORED_RULES = (
    "F403,F405,F541,B007,B008,B009,B010,B024,B027,B028,B904,B905,"
    "S101,S108,S110,S112,S310,S311,S603,S607"
)


def ruff_stage(source: Snapshot) -> Stage:
    sources = _shipped_code(source)
    everything = run_ruff(sources, "--ignore-noqa")
    findings = run_ruff(sources) if everything else []
    silenced = [finding for finding in everything if finding not in findings]
    waivers = [Waiver(one.code, "noqa", None, one.path, one.line) for one in silenced]

    new = without_baselined(findings, str(source.config.root))
    waivers += baseline_waivers(len(findings) - len(new))
    return Stage(counted(len(new), "finding"), tuple(new), tuple(waivers))


def _shipped_code(source: Snapshot) -> dict[str, bytes]:
    """Return each module as the image will hold it, by its path in the project."""
    config, trimmed = source.config, source.trimmed.encoded()
    return {
        file.relative_to(config.root).as_posix(): trimmed.get(file, file.read_bytes())
        for file in config.python_files()
    }


def run_ruff(sources: Mapping[str, bytes], *options: str) -> list[Finding]:
    """Return the gate's findings in these files, which no setting of the project can switch off."""
    from ruff import find_ruff_bin

    command = [
        find_ruff_bin(),
        *("check", "--isolated", "--no-cache", "--no-fix", "--output-format=json"),
        *("--no-respect-gitignore", "--config=exclude=[]"),
        f"--select={RULES}",
        f"--ignore={IGNORED_RULES}",
        "--per-file-ignores=__init__.py:F401",
        f"--target-version=py3{sys.version_info.minor}",
        *options,
    ]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("RUFF_")}
    with tempfile.TemporaryDirectory(prefix="toolpen-") as scratch:
        root = Path(scratch).resolve()
        for name, content in sources.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
        done = subprocess.run(
            command, cwd=root, env=environment, capture_output=True, stdin=subprocess.DEVNULL
        )
    if done.returncode not in (0, 1) or not done.stdout:
        raise PackError(f"ruff failed: {done.stderr.decode(errors='replace').strip()}")
    return [_finding(report, root) for report in json.loads(done.stdout)]


def _finding(report: dict[str, Any], root: Path) -> Finding:
    start, end = report["location"], report["end_location"]
    code = report["code"] or "invalid-syntax"
    path = Path(os.path.relpath(report["filename"], root)).as_posix()
    place = Place(path, start["row"], start["column"], end["row"], end["column"])
    advice = f"see {report['url']}; to waive it, add `# noqa: {code}`" if report.get("url") else ""
    return Finding(f"ruff-{code}", code, Severity.ERROR, report["message"], place, advice)
