"""`toolpen lock`: pin a pack's dependencies, with hashes."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        default=".",
        metavar="DIR",
        help="the pack's folder (default: this one)",
    )
    parser.add_argument(
        "--upgrade", action="store_true", help="move every dependency, and the base, to the newest"
    )


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.progress import progress
    from toolpen_runtime.image.build.pins import write_lock
    from toolpen_runtime.image.lock.locking import lock_path
    from toolpen_sdk.packs.pack_config import read_pack
    from toolpen_sdk.text import printable

    config = read_pack(arguments.folder)
    with progress():
        changed = write_lock(config, upgrade=arguments.upgrade)
    print(
        printable(f"Wrote {lock_path(config)}" if changed else f"{lock_path(config)} is up to date")
    )
    return 0
