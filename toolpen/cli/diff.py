"""`toolpen diff`."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="an image, a source folder or a git revision")
    parser.add_argument("new", metavar="NEW", help="the same, for the later release")
    parser.add_argument(
        "--accept",
        action="append",
        default=[],
        metavar="NAME",
        help="accept one change by its name",
    )
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="what to print (default: text)"
    )


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.progress import progress
    from toolpen.releases.changes import compare
    from toolpen.releases.report import render_changes
    from toolpen.releases.sources import open_release

    refs = arguments.old, arguments.new
    # A git revision is one of the folder that it is compared with, or else of this one.
    folder = next((Path(ref) for ref in refs if Path(ref).is_dir()), Path.cwd())
    with progress() as report:
        old, new = (open_release(ref, folder, report) for ref in refs)
    changes = compare(old.manifest, new.manifest, {*arguments.accept, *new.accept})
    blocking = sum(change.blocks for change in changes)
    if arguments.format == "json":
        print(
            json.dumps(
                {"passed": not blocking, "changes": [change.to_json() for change in changes]},
                indent=2,
            )
        )
    elif changes:
        print(f"{render_changes(changes)}\nChanges: {len(changes)}. Still to accept: {blocking}.")
    else:
        print("No change in tools, schemas, descriptions, grants or dependencies.")
    return 1 if blocking else 0
