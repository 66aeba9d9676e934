"""`toolpen build`."""

import argparse
import sys
from pathlib import Path

from toolpen.cli.gate_options import add_gate_options, isolation_for, notify
from toolpen_sdk.text import counted, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default=".", metavar="DIR", help="the pack (default: this folder)"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=_output,
        metavar="FILE",
        help="the archive to write (default: DIR/dist/NAME.oci.tar)",
    )
    parser.add_argument("--platform", help="linux/amd64 or linux/arm64 (default: this machine's)")
    add_gate_options(parser)


def _output(text: str) -> Path:
    if text.endswith("/"):
        raise argparse.ArgumentTypeError(f"{text} is a folder. Name the file to write")
    return Path(text).expanduser()


def run(arguments: argparse.Namespace) -> int:
    from toolpen.building import build_pack, default_output
    from toolpen.cli.progress import progress
    from toolpen.gate.reports import render
    from toolpen_runtime.image.store.platforms import parse_platform
    from toolpen_runtime.image.store.sizes import megabytes
    from toolpen_sdk.packs.pack_config import read_pack

    config = read_pack(arguments.folder)
    platform = parse_platform(arguments.platform)
    output = arguments.output or default_output(config, arguments.folder)
    isolation = isolation_for(config, arguments)
    with progress() as report:
        build = build_pack(config, output, platform, isolation, report, notify, arguments.plugin)
    if build.image is None:
        sys.stdout.write(render([build.verdict], "text"))
        notify("The gate failed, so no image was written.")
        return 1

    tools = counted(len(build.image.require_pack().tools), "tool")
    size = megabytes(build.image.size)
    summary = printable(f"Wrote {output}: {config.name} {config.version}, {tools}, {size}")
    # The archive may have gone to /dev/stdout, where nothing else belongs.
    stream = sys.stdout if output.is_file() else sys.stderr
    print(summary, build.image.digest, sep="\n", file=stream)
    return 0
