"""`toolpen check`."""

import argparse
import sys
from pathlib import Path

FORMATS = ("text", "json", "sarif", "junit", "markdown")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default=".", metavar="DIR", help="the pack (default: this folder)"
    )
    parser.add_argument(
        "--against", metavar="REF", help="also compare with an image, a folder or a git revision"
    )
    parser.add_argument(
        "--accept",
        action="append",
        default=[],
        metavar="NAME",
        help="accept one change by its name",
    )
    parser.add_argument(
        "--format", choices=FORMATS, default="text", help="what to print (default: text)"
    )
    parser.add_argument(
        "--report",
        action="append",
        default=[],
        type=_report,
        metavar="FORMAT=FILE",
        help="also write a report",
    )


def _report(text: str) -> tuple[str, Path]:
    form, _, file = text.partition("=")
    if form not in FORMATS or not file:
        raise argparse.ArgumentTypeError(
            f"write FORMAT=FILE, where FORMAT is one of {', '.join(FORMATS)}"
        )
    return form, Path(file)


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.progress import progress
    from toolpen.gate import run_gate
    from toolpen.gate.reports import render
    from toolpen_sdk.pack_config import read_pack
    from toolpen_sdk.storage import write_atomically

    config = read_pack(arguments.folder)
    with progress() as report:
        verdict = run_gate(
            config, against=arguments.against, accept=arguments.accept, progress=report
        )
    sys.stdout.write(render(verdict, arguments.format))
    for form, file in arguments.report:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, render(verdict, form))
    return 0 if verdict.passed else 1
