"""The stage that runs toolpen's linter on the code that the image will hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from toolpen.gate.verdict import Stage, baseline_waivers, failure
from toolpen_lint.engine.linting import lint
from toolpen_lint.files.folding import folded
from toolpen_runtime.image.build.snapshot import Snapshot
from toolpen_sdk.manifest import Waiver
from toolpen_sdk.packs.pack_config import PackConfig, read_pyproject
from toolpen_sdk.text import counted


def lint_stage(source: Snapshot, plugins: Iterable[str] = ()) -> Stage:
    config, sources = source.config, source.trimmed.sources
    # Naming each file means that no `exclude` or .gitignore can hide code that goes into the image.
    files = config.python_files()
    report = lint(files, cwd=config.root, sources=sources, plugins=plugins, packed_only=True)
    report = folded(report, across_files=False)
    findings = [finding for finding in report.findings if finding.severity != "note"]
    if not (report.tools or config.include or config.server):
        advice = "add one with `toolpen new tool NAME`"
        findings.append(failure("no-tools", "the pack has no tools", advice))
    waivers = [
        Waiver(one.rule, one.reason or "no reason given", one.tool, one.path, one.line)
        for one in report.waivers
    ]
    waivers += [*baseline_waivers(report.baselined), *_switched_off(config)]
    summary = f"{counted(len(report.tools), 'tool')}, {counted(len(findings), 'finding')}"
    return Stage(summary, tuple(findings), tuple(waivers), tools=report.tools, rules=report.rules)


def _switched_off(config: PackConfig) -> Iterator[Waiver]:
    """Yield the rules that the settings kept from running, for whoever loads the pack to see."""
    path = "pyproject.toml"
    settings = read_pyproject(config.root / path).child("tool").child("toolpen").child("lint")
    for rule in settings.texts("ignore"):
        yield Waiver(rule, "ignored in every file", path=path)
    for pattern, rules in settings.child("per-file-ignores").data.items():
        yield from (Waiver(rule, f"ignored in {pattern}", path=path) for rule in rules)
    selected = settings.texts("select")
    if selected:
        yield Waiver("select", f"only these rules ran: {', '.join(selected)}", path=path)
