"""Making a pack of a project as it stands, by adding settings and a baseline and nothing else."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from toolpen.adoption import findings, trial
from toolpen.adoption.candidates import Found, find_candidates
from toolpen.adoption.plan import MADE_BY_THE_APP, Plan
from toolpen.adoption.recovery import Recovery, Target
from toolpen.adoption.review import Granted, Review
from toolpen.adoption.settings import Pyproject
from toolpen.gate.isolation import Isolation
from toolpen_lint.files.baseline import FILE_NAME as BASELINE
from toolpen_sdk.app_code.graph import Project
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.names import portable_name
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.text import shorten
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
    pyproject = Pyproject(root, name, description)
    with restored_on_error(root, ["pyproject.toml", BASELINE]):
        notes: list[str] = []
        isolation = trial.choose_sandbox(executor, notes) if found.candidates else None
        plan = Plan(root, pyproject, found.candidates, Recovery(Project(root), found.modules))
        config = _settled(plan, found, isolation, progress)
        server = _own_server(plan)
        if server:
            plan = Plan(root, pyproject, found.candidates, Recovery(Project(root), found.modules))
            plan.server = server
            config = _settled(plan, found, isolation, progress)
        plan.notes[:0] = notes
        progress("Recording the findings that are there already")
        plan.notes += findings.record_harmless(plan)

    written = ["pyproject.toml", *([BASELINE] if (root / BASELINE).exists() else [])]
    notes = [*_notes(plan, config, found), *plan.notes]
    return Review(written, _granted(plan), plan.left_out, notes)


def _settled(
    plan: Plan, found: Found, isolation: Isolation | None, progress: Progress
) -> PackConfig:
    """Write drafts until one holds only tools that pass."""
    progress("Working out what each tool needs")
    for candidate in plan.candidates:
        if candidate.name == "final_answer":
            plan.leave_out(candidate, "every agent has a `final_answer` of its own")
        elif not candidate.file.endswith(".py"):
            plan.leave_out(candidate, "it is in a notebook, which cannot be imported")
        elif plan.server and plan.recovery.server_of(candidate) != plan.server:
            plan.leave_out(candidate, "the pack runs one server, and this is no tool of it")
    config = _draft(plan)
    if isolation is not None:
        return _tried(plan, config, found, isolation, progress)
    return _draft(plan) if trial.leave_out_unprovided(plan, None) else config


def _own_server(plan: Plan) -> Target | None:
    """Return the main function of an MCP server, if running it would give more tools than this."""
    unmade = [one for one in plan.candidates if plan.left_out.get(one.key) == MADE_BY_THE_APP]
    served = [plan.recovery.server_of(one) for one in unmade if "mcp" in one.framework.lower()]
    for server, count in Counter(filter(None, served)).most_common(1):
        if count > len(plan.members):
            return server
    return None


def _draft(plan: Plan) -> PackConfig:
    """Write the plan's settings, less the tools that have a blocking finding."""
    config = plan.write()
    while findings.leave_out_unsafe_tools(plan):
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
        if plan.server or not plan.members:
            return config
        progress("Running the tools' tests")
        plan.tests = trial.tests_of_the_tools(config, found.test_files)
        config = _draft(plan) if plan.tests else config
        while plan.members and trial.settle_tests(plan, config, isolation):
            config = _draft(plan)
    except ToolpenError as error:
        plan.notes.append(f"the pack could not be tried, so `toolpen build` may fail: {error}")
    return config


def _granted(plan: Plan) -> list[Granted]:
    """Return each tool's grants: as imported, which includes those in its code, else as planned."""
    planned = {
        one.offered_as: Granted(one.offered_as, member.grants, member.remarks)
        for one, member in plan.members.items()
    }
    tools = []
    for entry in plan.offered if plan.members else ():
        known = planned.get(entry.spec.name) or planned.get(entry.target.rpartition(":")[2])
        remarks = known.remarks if known else ["the linter did not see it, so it may need grants"]
        tools.append(Granted(entry.spec.name, entry.spec.grants, remarks))
    return tools or list(planned.values())


def _notes(plan: Plan, config: PackConfig, found: Found) -> Iterator[str]:
    for one in plan.members:
        if one.offered_as != portable_name(one.name):
            yield f"`{one.name}` of {one.file} is offered as `{one.offered_as}`."
    if config.data:
        yield f"whoever gets the image can read its `data`: {shorten(', '.join(config.data), 300)}"
    for file, reason in plan.unpacked_data.items():
        yield f"a tool opens {file}, which is not packed, as it {reason}."
    if plan.pyproject.python_setting():
        yield "the pack overrides `requires-python`, which rules out this Python."
    if found.tests_with_tools:
        files = shorten(", ".join(found.tests_with_tools), 300)
        yield f"the tools that tests define are not packed: see {files}"
