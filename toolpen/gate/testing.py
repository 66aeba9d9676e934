"""The stage that runs the pack's tests, in a cell, with the grant guard on."""

from __future__ import annotations

import contextlib
import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from toolpen.gate.isolation import Isolation
from toolpen.gate.project_files import imported_by_tests, project_files
from toolpen.gate.verdict import Stage, failure
from toolpen_lint.files.findings import Finding
from toolpen_runtime.executors.jobs import RESULT, Job, Outcome, run_in_cell, run_on_host
from toolpen_runtime.image.build.metadata import pack_metadata
from toolpen_runtime.image.build.pack import environment_image
from toolpen_runtime.image.build.snapshot import Snapshot
from toolpen_runtime.image.build.testing import TEST_LIBRARIES, testing_layers
from toolpen_runtime.image.build.wheels import host_dependencies
from toolpen_runtime.image.store import layout
from toolpen_runtime.packs.reading import PackImportError, Reading, read_tools
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import PackError
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.text import shorten

MAX_DETAIL_CHARACTERS = 3000

_PYTEST = (
    "pytest",
    *("-p", "toolpen.gate.plain_plugins"),
    "--toolpen-gate",
    "--quiet",
    "--tb=short",
    "--color=no",
    f"--junitxml={RESULT}",
    "--override-ini=junit_family=xunit1",
)


def tests_stage(source: Snapshot, isolation: Isolation) -> Stage:
    try:
        reading = read_tools(source, isolation.executor, isolation.env)
    except PackImportError as error:
        message, _, detail = str(error).partition("\n")
        finding = failure("failed-import", "the pack cannot be imported", detail or message)
        return Stage("not run", (finding,))
    if source.config.server:
        return Stage("the server started, and listed its tools")
    return _stage(_run_pytest(source, isolation, reading), source.config, isolation.timeout)


def _run_pytest(source: Snapshot, isolation: Isolation, reading: Reading) -> Outcome:
    config = source.config
    files = project_files(config)
    command = [*_PYTEST, f"--toolpen-placeholders={json.dumps(reading.placeholders)}"]
    if config.tests is not None:
        command += [*config.tests, "pyproject.toml"]
    files_to_copy, metadata = {**files, **source.project_files}, pack_metadata(config)
    job = Job(command, config.root.name, files_to_copy, metadata, isolation.env, isolation.timeout)
    if isolation.executor is None:
        return run_on_host(job, [host_dependencies(config)], site_packages=True)

    grants = Grants.union(entry.spec.grants for entry in reading.tools)
    modules = imported_by_tests(config, files.values()) - {*config.modules, "toolpen", "pytest"}
    layers = partial(testing_layers, modules)
    image = environment_image(config, grants.programs, layers, isolation.executor.platform)
    job = replace(job, command=[*command, "--toolpen-in-cell"], folders=grants.files)
    return run_in_cell(job, isolation.executor, image, (layout.LIB, layout.DEPS, TEST_LIBRARIES))


def _stage(outcome: Outcome, config: PackConfig, timeout: float) -> Stage:
    def at_home(text: str) -> str:
        return text.replace(outcome.folder, str(config.root))

    output = at_home(outcome.output)[-MAX_DETAIL_CHARACTERS:]
    if outcome.exit_code is None:
        message = f"the tests took over {timeout:g} s; --timeout allows more"
        return Stage("timed out", (failure("tests-timed-out", message, output),))

    cases = _cases(outcome.result)
    faults = [(case, part) for case in cases for part in case if part.tag in ("failure", "error")]
    findings = [_finding(case, fault) for case, fault in faults]
    findings = [finding._replace(help=at_home(finding.help)) for finding in findings]
    skipped = sum(case.find("skipped") is not None for case in cases)
    passed = len(cases) - skipped - len({id(case) for case, _ in faults})
    if not findings and (outcome.exit_code or not passed):
        raise PackError(
            f"pytest ended with code {outcome.exit_code} after {passed} passed tests\n{output}"
        )
    counts = {"passed": passed, "failed": len(findings), "skipped": skipped}
    summary = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return Stage(summary, tuple(findings))


def _cases(report: bytes) -> list[ElementTree.Element]:
    # The report comes from the pack's own process. pytest writes no entities, which could expand.
    text = report.decode(errors="replace")
    if "<!DOCTYPE" not in text:
        with contextlib.suppress(ElementTree.ParseError):
            return [case for case in ElementTree.XML(text).iter("testcase") if case.get("name")]
    return []


def _finding(case: ElementTree.Element, fault: ElementTree.Element) -> Finding:
    name = case.get("name", "")
    contract_tool = case.get("classname", "").partition("pyproject.toml.")[2]
    if contract_tool:
        name = f"{contract_tool}::{name}"
    reason = shorten(fault.get("message", "").partition("\n")[0], 300)
    detail = (fault.text or "").strip()[-MAX_DETAIL_CHARACTERS:]
    path = Path(case.get("file") or "pyproject.toml").as_posix()
    line = case.get("line", "")
    line_number = int(line) + 1 if re.fullmatch(r"[0-9]{1,9}", line) else 1
    return failure("failed-test", f"{name} failed: {reason}", detail, path, line_number)
