"""`toolpen compare`: run a file of tasks under each kind of agent."""

from __future__ import annotations

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolpen.cli.agent_options import (
    add_agent_arguments,
    agent_options,
    check_writable,
    ending_on_sigterm,
    make_model,
)
from toolpen_runtime.agents.kinds import KINDS, make_agent
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.text import escape_commands

if TYPE_CHECKING:
    from toolpen_runtime.compare.results import Comparison
    from toolpen_runtime.packs.pack_tool import PackTool


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", type=Path, help="a TOML file of [[task]] tables")
    parser.add_argument(
        "--agent", action="append", choices=KINDS, help="a kind to run (repeatable; default: all)"
    )
    add_agent_arguments(parser)
    parser.add_argument(
        "--format",
        choices=("table", "json"),
        default="table",
        help="what to print (default: table)",
    )
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="write a page with charts and every trace"
    )
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help="keep the results as JSON, saved after each task",
    )
    parser.add_argument(
        "--resume", action="store_true", help="run only what --output does not hold yet"
    )


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.loading import open_packs
    from toolpen.cli.progress import progress
    from toolpen_runtime.compare.runner import attempt, run_comparison
    from toolpen_runtime.compare.tasks import read_tasks

    file = read_tasks(arguments.tasks)
    for name in ("model", "instructions", "max_steps"):
        if getattr(arguments, name) is None:
            setattr(arguments, name, getattr(file, name))
    _check_destinations(arguments)
    options = agent_options(arguments, model=make_model(arguments), verbosity_level=-1)
    comparison = None
    try:
        with (
            ending_on_sigterm(),
            open_packs(arguments, arguments.pack or list(file.packs)) as tools,
            progress() as report,
        ):
            comparison = _begin(arguments, options["max_steps"], tools)
            contenders = {
                kind: partial(attempt, kind, partial(make_agent, kind, tools=tools, **options))
                for kind in arguments.agent or KINDS
            }
            run_comparison(
                comparison, contenders, file.tasks, output=arguments.output, progress=report
            )
    except (KeyboardInterrupt, SystemExit):
        if comparison and comparison.outcomes:  # They have been paid for.
            _report(arguments, comparison)
        raise
    _report(arguments, comparison)
    return 0


def _report(arguments: argparse.Namespace, comparison: Comparison) -> None:
    from toolpen.comparison import reports
    from toolpen_sdk.storage import write_atomically

    if arguments.html:  # First, since whoever reads stdout may have gone.
        write_atomically(arguments.html, reports.render_page(comparison))
    if arguments.format == "json":
        print(escape_commands(comparison.to_json(), is_json=True), end="")
    else:
        reports.print_table(comparison)
    if note := reports.note_on_failures(comparison):
        print(f"warning: {note}", file=sys.stderr)


def _check_destinations(arguments: argparse.Namespace) -> None:
    taken = [arguments.tasks.resolve()]
    for flag, path in (("--output", arguments.output), ("--html", arguments.html)):
        check_writable(flag, path)
        if path and path.resolve() in taken:
            raise ToolpenError(
                f"{flag} {path} would overwrite another file of this command. Choose another name."
            )
        if path:
            taken.append(path.resolve())
    if arguments.resume and not arguments.output:
        raise ToolpenError("--resume needs --output FILE, the results to go on from.")


def _begin(arguments: argparse.Namespace, max_steps: int, tools: list[PackTool]) -> Comparison:
    from toolpen_runtime.compare.results import Comparison

    # These decide whether a request arrives, not what the model answers, and headers may hold keys.
    transport = ("timeout", "max_retries", "requests_per_minute", "extra_headers", "client_kwargs")
    settings: dict[str, Any] = {
        "model": arguments.model,
        "options": {name: value for name, value in arguments.model_option if name not in transport},
        "max_steps": max_steps,
        "instructions": arguments.instructions,
        "imports": sorted(set(arguments.allow_import)),
    }
    digests = {tool.name: tool.group.image.digest for tool in tools}
    if not (arguments.resume and arguments.output.exists()):
        return Comparison({**settings, "tools": digests})
    earlier = Comparison.read(arguments.output)
    for name, value in settings.items():
        if earlier.settings.get(name, value) != value:
            raise ToolpenError(
                f"{arguments.output} was made with {name} {earlier.settings[name]!r}, "
                f"not {value!r}. Use the same settings, or another --output."
            )
    before = earlier.settings.get("tools")
    if not isinstance(before, dict):
        return earlier
    for name in sorted({*before, *digests}):
        if before.get(name) != digests.get(name):
            raise ToolpenError(
                f"The tool `{name}`, or its pack, is not as it was when {arguments.output} was "
                "made. Use the same packs, or another --output."
            )
    return earlier
