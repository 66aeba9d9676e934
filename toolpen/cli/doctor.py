"""`toolpen doctor`: report each wall of a real cell, as code inside it finds it."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.text import printable, shorten

if TYPE_CHECKING:
    from toolpen_runtime.doctor.examination import Examination


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--executor",
        default="auto",
        metavar="NAME",
        help="auto (the default), sandbox, docker, kubernetes, e2b or local",
    )
    parser.add_argument(
        "--executor-option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="such as runtime=runsc",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.loading import executor_options
    from toolpen.cli.progress import progress
    from toolpen_runtime.doctor.examination import LIMITS, examine
    from toolpen_runtime.executors.choice import choose_executor

    options = executor_options(arguments)
    for name in options.keys() & vars(LIMITS).keys():
        raise ToolpenError(
            f"The doctor sets small limits of its own, to try going past them. Leave out `{name}`."
        )
    executor = choose_executor(arguments.executor, **options)
    with progress() as report:
        report("Starting a sandbox and trying its walls")
        examination = examine(executor)
    print(_as_json(examination) if arguments.json else _as_text(examination))
    return 0 if examination.passed else 1


def _as_json(examination: Examination) -> str:
    import json

    controls = [vars(finding) for finding in examination.findings]
    return json.dumps(
        {"executor": examination.executor, "passed": examination.passed, "controls": controls},
        indent=2,
    )


def _as_text(examination: Examination) -> str:
    findings = examination.findings
    width = max(len(finding.control) for finding in findings)
    lines = [f"Executor: {examination.executor}", ""]
    for finding in findings:
        observed = printable(shorten(" ".join(finding.observed.split()), 400))
        mark = "ok" if finding.holds else "FAIL"
        lines.append(f"{mark:4}  {finding.control:{width}}  {observed}")
    failed = sum(not finding.holds for finding in findings)
    verdict = f"All {len(findings)} controls hold."
    if failed:
        verdict = f"Controls not in force: {failed} of {len(findings)}."
    return "\n".join([*lines, "", verdict])
