"""`toolpen migrate`."""

from __future__ import annotations

import argparse
import os
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="the files and folders to port")
    parser.add_argument(
        "--diff", action="store_true", help="print the changes as a diff, and change nothing"
    )


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.lint import print_diff
    from toolpen.cli.progress import progress
    from toolpen_lint.migrate.migration import migrate
    from toolpen_lint.reports.terminal import one_line
    from toolpen_sdk.text import counted

    with progress() as report:
        report("Porting imports and working out grants")
        outcome, notes, tools = migrate(
            [os.path.abspath(path) for path in arguments.paths], os.getcwd()
        )
    if not arguments.diff:
        outcome.write()
    else:
        print_diff(outcome.diff())
    for note in notes:  # Beside a diff they go to stderr, so that the diff can be applied as it is.
        place = f"{note.path}{f':cell {note.cell}' if note.cell else ''}:{note.line}"
        print(one_line(f"{place}: {note.text}"), file=sys.stderr if arguments.diff else sys.stdout)
    for path, reason in outcome.failures.items():
        print(one_line(f"error: {os.path.relpath(path)} was not ported: {reason}"), file=sys.stderr)
    verb = "Would port" if arguments.diff else "Ported"
    summary = f"{verb} {counted(len(outcome.contents), 'file')} with {counted(tools, 'tool')}."
    print(summary if outcome.contents else "Nothing to port.", file=sys.stderr)
    if notes:
        print(f"Left to do by hand: {counted(len(notes), 'place')}.", file=sys.stderr)
    if outcome.contents and not arguments.diff:
        print(
            "Review the grants, add toolpen to the dependencies, and run `toolpen lint`.",
            file=sys.stderr,
        )
    return int(bool(outcome.failures))
