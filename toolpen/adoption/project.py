"""Making a pack of a project as it stands, by adding settings and a baseline and nothing else."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from toolpen.adoption import findings, trial
from toolpen.adoption.candidates import Candidate, Found, find_candidates
from toolpen.adoption.plan import Plan
from toolpen.adoption.review import Granted, Review
from toolpen.adoption.settings import Pyproject
from toolpen.gate.isolation import Isolation
from toolpen_lint.files.baseline import FILE_NAME as BASELINE
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.pack_config import PackConfig
from toolpen_sdk.text import counted
from toolpen_templates.changes import restored_on_error

Progress = Callable[[str], None]


def adopt_project(
    folder: Path,
    executor: str,
    progress: Progress,
    *,
    name: str = "",
    description: str = "",
) -> Review:
    """Write the pack's settings, and return what the author should review."""
    root = folder.resolve()
    progress("Finding the tools")
    found = find_candidates(root)
    plan = Plan(root, Pyproject(root, name, description), found.candidates)
    for candidate in found.candidates:
        reason = _reason_never_packed(candidate)
        if reason:
            plan.leave_out(candidate, reason)

    with restored_on_error(root, ["pyproject.toml", BASELINE]):
        progress("Working out what each tool needs")
        config = _draft(plan)
        isolation = trial.choose_sandbox(executor, plan.notes) if plan.members else None
        if isolation is not None:
            config = _tried(plan, config, found, isolation, progress)
        progress("Recording the findings that are there already")
        recorded = findings.record_harmless(config)

    if recorded:
        plan.notes.append(f"{BASELINE} holds {counted(len(recorded), 'harmless finding')}.")
    for finding in findings.worth_fixing(recorded):
        plan.notes.append(f"worth fixing, at {finding.path}:{finding.line}: {finding.message}")
    if found.tools_in_tests:
        plan.notes.append(f"the tests define {counted(found.tools_in_tests, 'tool')}, not packed.")
    written = ["pyproject.toml", *([BASELINE] if (root / BASELINE).exists() else [])]
    return Review(written, _granted(plan), plan.left_out, plan.notes)


def _reason_never_packed(candidate: Candidate) -> str:
    if candidate.name == "final_answer":
        return "every agent has a `final_answer` of its own"
    return "" if candidate.file.endswith(".py") else "it is in a notebook, which cannot be imported"


def _draft(plan: Plan) -> PackConfig:
    """Write the plan's settings, less the tools that have a blocking finding."""
    config = plan.write()
    while plan.members and findings.leave_out_unsafe_tools(plan, config):
        config = plan.write()
    return config


def _tried(
    plan: Plan, config: PackConfig, found: Found, isolation: Isolation, progress: Progress
) -> PackConfig:
    """Try drafts until one works. Each failure changes the plan, and mostly costs it a tool."""
    try:
        progress("Importing the tools in a sandbox")
        while plan.members and (
            trial.settle_dependencies(plan, config) or trial.settle_imports(plan, config, isolation)
        ):
            config = _draft(plan)
        progress("Running the tools' tests")
        plan.tests = trial.tests_of_the_tools(config, found.test_files)
        config = _draft(plan) if plan.tests else config
        while plan.members and trial.settle_tests(plan, config, isolation):
            config = _draft(plan)
    except ToolpenError as error:
        plan.notes.append(f"the pack could not be tried, so `toolpen build` may fail: {error}")
    return config


def _granted(plan: Plan) -> list[Granted]:
    imported = {entry.spec.name: entry.spec.grants for entry in plan.offered}
    tools = [
        Granted(one.offered_as, imported.get(one.offered_as, member.grants), member.remarks)
        for one, member in plan.members.items()
    ]
    for one in plan.members:
        if one.offered_as != one.name:
            plan.notes.append(f"`{one.name}` of {one.file} is offered as `{one.offered_as}`.")
    return tools
