"""`toolpen check`."""

import argparse
import sys
from pathlib import Path

from toolpen.cli.gate_options import add_accept_option, add_gate_options, isolation_for

FORMATS = ("text", "json", "sarif", "junit", "markdown")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="*", default=["."], metavar="DIR", help="the packs (default: this folder)"
    )
    parser.add_argument(
        "--against", metavar="REF", help="also compare with an image, a folder or a git revision"
    )
    add_accept_option(parser)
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
    add_gate_options(parser)


def _report(text: str) -> tuple[str, Path]:
    form, _, file = text.partition("=")
    if form not in FORMATS or not file:
        raise argparse.ArgumentTypeError(
            f"write FORMAT=FILE, where FORMAT is one of {', '.join(FORMATS)}"
        )
    return form, Path(file)


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.progress import progress
    from toolpen.gate.reports import render
    from toolpen.gate.stages import run_gate
    from toolpen_runtime.image.build.snapshot import snapshot
    from toolpen_sdk.packs.pack_config import read_pack
    from toolpen_sdk.storage import write_atomically

    packs = {config.root: config for config in map(read_pack, arguments.folders)}
    verdicts = []
    for config in packs.values():
        isolation = isolation_for(config, arguments)
        with progress() as report, snapshot(config) as source:
            verdict = run_gate(
                source,
                isolation,
                report,
                plugins=arguments.plugin,
                against=arguments.against,
                accept=arguments.accept,
            )
        verdicts.append(verdict)
    sys.stdout.write(render(verdicts, arguments.format))
    for form, file in arguments.report:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, render(verdicts, form))
    return 0 if all(verdict.passed for verdict in verdicts) else 1
