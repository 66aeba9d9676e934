"""`toolpen diff`."""

import argparse
import json
from pathlib import Path

from toolpen.cli.gate_options import add_accept_option, add_source_options
from toolpen_sdk.text import escape_commands


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="an image, a source folder or a git revision")
    parser.add_argument("new", metavar="NEW", help="the same, for the later release")
    add_accept_option(parser)
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="what to print (default: text)"
    )
    add_source_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.progress import progress
    from toolpen.releases.changes import compare_releases
    from toolpen.releases.report import render_changes
    from toolpen.releases.sources import open_release
    from toolpen_runtime.executors.choice import choose_executor

    refs = arguments.old, arguments.new
    # A git revision is one of the folder that it is compared with, or else of this one.
    folder = next((Path(ref) for ref in refs if Path(ref).is_dir()), Path.cwd())
    executor = None if arguments.executor == "local" else choose_executor(arguments.executor)
    env = dict(arguments.env)
    with progress():
        old, new = (open_release(ref, folder, executor, env) for ref in refs)
    changes = compare_releases(old, new, arguments.accept)

    blocking = sum(change.blocks for change in changes)
    if arguments.format == "json":
        document = {"passed": not blocking, "changes": [change.to_json() for change in changes]}
        print(escape_commands(json.dumps(document, indent=2), is_json=True))
    elif changes:
        print(f"{render_changes(changes)}\nChanges: {len(changes)}. Still to accept: {blocking}.")
    else:
        print("No change in tools, code, schemas, descriptions, grants or dependencies.")
    return 1 if blocking else 0
