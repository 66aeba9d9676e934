"""Trying a draft of the pack for real: installing its dependencies, importing it, testing it."""

from __future__ import annotations

import re
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from toolpen.adoption.candidates import Candidate
from toolpen.adoption.findings import tools_behind
from toolpen.adoption.plan import MADE_BY_THE_APP, Plan
from toolpen.adoption.requirements import loosened
from toolpen.gate.isolation import Isolation, can_start
from toolpen.gate.testing import tests_stage
from toolpen_lint.analysis.distributions import normalise
from toolpen_runtime.executors.choice import choose_executor
from toolpen_runtime.image.build.snapshot import snapshot
from toolpen_runtime.image.build.wheels import host_dependencies
from toolpen_runtime.packs.reading import read_tools
from toolpen_sdk.app_code.selection import Selection
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import ToolEntry
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.text import shorten

MAX_REASON_LENGTH = 400

_CANNOT_BE_HAD = re.compile(r"no solution found|can't be installed|no usable wheels")


def choose_sandbox(executor: str, notes: list[str]) -> Isolation | None:
    """Return where to try someone's tools. Only `local`, asked for by name, is this machine."""
    if executor == "local":
        return Isolation(None)
    chosen = None if executor == "none" else choose_executor(executor)
    if chosen is not None and (executor != "auto" or can_start(chosen)):
        return Isolation(chosen)
    cause = "" if chosen is None else ", as no sandbox can start here (`toolpen doctor` says why)"
    notes.append(f"the tools were read but not tried{cause}.")
    return None


def settle_dependencies(plan: Plan, config: PackConfig) -> bool:
    """Install the dependencies, or change the plan for one that cannot be. Return whether it did.

    Raises:
        PackError: The failure is not about any one dependency, as when no index can be reached.
    """
    try:
        installed = host_dependencies(config)
    except PackError as error:
        report = " ".join(str(error).partition("\n")[2].split())
        words = set(map(normalise, re.findall(r"[A-Za-z0-9][\w.-]*[A-Za-z0-9]", report)))
        named = {name: lines for name, lines in plan.dependencies.items() if name in words}
        if not named or not _CANNOT_BE_HAD.search(report.lower()):
            raise
        _give_way(plan, named, report)
        return True
    return leave_out_unprovided(plan, installed)


def leave_out_unprovided(plan: Plan, installed: Path | None) -> bool:
    """Leave out each tool that imports what no dependency brought. Return whether there was any."""
    before = len(plan.left_out)
    for candidate, member in plan.members.items():
        for module in member.needs.unprovided:
            if installed is None or not PathFinder.find_spec(module, [str(installed)]):
                reason = (
                    f"it imports `{module}`, which no dependency of the project is known to bring"
                )
                plan.leave_out(candidate, reason)
    return len(plan.left_out) > before


def _give_way(plan: Plan, named: dict[str, list[str]], report: str) -> None:
    """Loosen the dependency that the fewest tools need, or else drop those tools."""
    users = {
        name: [one for one, member in plan.members.items() if name in member.needs.lines]
        for name in named
    }
    pinned = [name for name in named if any(one != loosened(one, 2) for one in named[name])]
    name = min(pinned or named, key=lambda name: len(users[name]))
    if pinned:
        plan.loosenings[name] += 1
        plan.notes.append(f"`{named[name][0]}` cannot be installed here, so it is loosened.")
        return
    reason = f"it needs `{name}`, which cannot be installed: {report}"
    if "source-builds" in report:
        reason = f"it needs `{name}`, which cannot be installed from wheels. See `source-builds`"
    for candidate in users[name]:
        plan.leave_out(candidate, shorten(reason, MAX_REASON_LENGTH))


def survey(
    config: PackConfig, isolation: Isolation
) -> tuple[tuple[ToolEntry, ...], list[dict[str, Any]]]:
    """Return the tools of a pack that load, and a record of each failure."""
    with snapshot(config) as source:
        reading = read_tools(source, isolation.executor, is_survey=True)
    return reading.tools, reading.failures


def settle_imports(plan: Plan, config: PackConfig, isolation: Isolation) -> bool:
    """Import the pack in a sandbox, and change the plan for each failure. Return whether it did."""
    entries, failures = survey(config, isolation)
    # The same failure is reported for each module that imports the one at fault.
    answered: set[Candidate] = set()
    for failure in failures:
        _answer_failure(plan, config, failure, answered)
    if failures:
        return True
    missing = [one for one in plan.members if not _is_offered(one, entries)]
    for candidate in missing:
        if plan.server:
            plan.leave_out(candidate, "the server does not offer it when it starts")
        elif not plan.recovery.try_function(candidate):
            plan.leave_out(candidate, MADE_BY_THE_APP)
    plan.offered = entries
    return bool(missing)


def _answer_failure(
    plan: Plan, config: PackConfig, failure: dict[str, Any], answered: set[Candidate]
) -> None:
    reason, name, file = (str(failure.get(key) or "") for key in ("reason", "name", "file"))
    concerned = [
        candidate
        for candidate, member in plan.members.items()
        if name in (candidate.name, member.definition.definition.node.name)
        and file in ("", candidate.file)
    ]
    is_module_failure = reason.startswith("Importing")
    if not concerned and name and not is_module_failure:  # A tool that the linter did not see.
        key = f"{file}:{name}" if file else name
        if key not in plan.left_out:
            plan.left_out[key] = _plain_reason(reason, config)
            return
    # A refused definition names its place before a colon, and any other error in brackets.
    root = re.escape(str(config.root))
    place = re.search(rf"\({root}/([^()]+):(\d+)\)", reason)
    place = place or re.search(rf"{root}/(.+?):(\d+): ", reason)
    path, line = (place[1], int(place[2])) if place else (file, 0)
    if plan.server and not name:
        concerned = list(plan.members)
    concerned = concerned or tools_behind(plan, path, line)
    if not concerned:
        raise PackError(reason)
    for candidate in set(concerned) - answered:
        answered.add(candidate)
        if not _try_to_mend(plan, candidate, reason):
            plan.leave_out(candidate, _plain_reason(reason, config))


def _try_to_mend(plan: Plan, candidate: Candidate, reason: str) -> bool:
    """Change the plan in a way that may answer a failure. Return whether one was left to try."""
    if "cannot be made" in reason:
        return plan.recovery.try_construction(candidate)
    # Asking for a library by name installs it, or holds it to the version in the project's lock.
    library = re.search(r"(?:No module named|cannot import name '\w+' from) '(\w+)", reason)
    tried = plan.more_imports.setdefault(candidate, set())
    if library is None or library[1] in tried:
        return False
    tried.add(library[1])
    return True


def _plain_reason(reason: str, config: PackConfig) -> str:
    """Return a failure's text with no path of this machine, as it goes into pyproject.toml."""
    plain = re.sub(r" \(/[^()]*\)", "", reason.replace(f"{config.root}/", ""))
    return shorten(plain, MAX_REASON_LENGTH)


def _is_offered(candidate: Candidate, entries: tuple[ToolEntry, ...]) -> bool:
    # A class that names its tool in the constructor is known to the linter by the class's name.
    return any(
        candidate.offered_as == entry.spec.name or entry.target.endswith(f":{candidate.name}")
        for entry in entries
    )


def tests_of_the_tools(config: PackConfig, test_files: list[str]) -> list[str]:
    """Return the tests that use the pack's modules, and nothing of the app or of other modules."""
    selection = Selection(config)
    chosen = []
    for file in test_files:
        statements = selection.project.load(config.root / file).statements
        loaded = {module.path for one in statements for module in one.loads if module.text}
        used = {used for one in statements for used in one.uses}
        is_about_tools = bool(loaded) and all(map(config.has_file, loaded))
        needs_app = any(map(selection.belongs_to_app, {*statements, *used} - selection.kept))
        if is_about_tools and not needs_app and Path(file).name != "conftest.py":
            chosen.append(file)
    return chosen


def settle_tests(plan: Plan, config: PackConfig, isolation: Isolation) -> bool:
    """Run the gate's tests, and change the plan for each failure. Return whether it did."""
    before = len(plan.left_out), len(plan.tests)
    by_name = {candidate.offered_as: candidate for candidate in plan.members}
    failed_files: dict[str, str] = {}
    try:
        with snapshot(config) as source:
            findings = tests_stage(source, isolation).findings
    except PackError as error:
        if not plan.tests:
            raise
        findings, failed_files = (), dict.fromkeys(plan.tests, str(error).partition("\n")[0])
    for finding in findings:
        candidate = by_name.get(finding.message.partition("::")[0])
        if candidate:
            plan.leave_out(candidate, _plain_reason(f"its check {finding.message}", config))
        else:
            files = [finding.path] if finding.path in plan.tests else plan.tests
            failed_files |= dict.fromkeys(files, finding.message)
    for file, message in failed_files.items():
        plan.tests.remove(file)
        plan.notes.append(f"{file} is not among the pack's `tests`: in a sandbox, {message}")
    is_changed = before != (len(plan.left_out), len(plan.tests))
    if findings and not is_changed:
        raise PackError(f"{findings[0].message}\n{findings[0].help}")
    return is_changed
