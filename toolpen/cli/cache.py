"""`toolpen cache`: show, trim or empty what toolpen keeps."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("prune", "clean"),
        help="prune removes what was used longest ago, down to half of the limit; clean removes "
        "all. Neither touches what a running process uses",
    )
    parser.add_argument("--keep", metavar="SIZE", help="prune down to this size, such as 500m")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    import json

    from toolpen.cli.progress import progress
    from toolpen_runtime.executors.upkeep import cache_usage, trim_cache
    from toolpen_runtime.image.store.cache import cache_section
    from toolpen_runtime.image.store.pruning import size_limit
    from toolpen_runtime.image.store.sizes import megabytes, parse_size
    from toolpen_sdk.errors import ToolpenError
    from toolpen_sdk.text import printable

    folder, limit = cache_section(), size_limit()
    keep = limit // 2 if arguments.action == "prune" else 0
    if arguments.keep is not None:
        size = parse_size(arguments.keep)
        if size is None or arguments.action != "prune":
            raise ToolpenError("--keep takes a size, as in `toolpen cache prune --keep 500m`.")
        keep = size
    with progress():
        freed = trim_cache(keep) if arguments.action else 0
        usage = cache_usage()

    if arguments.json:
        report = {"folder": str(folder), "limit": limit, "freed": freed}
        print(json.dumps({**report, "contents": list(map(vars, usage))}, indent=2))
        return 0
    if arguments.action:
        print(f"Freed {megabytes(freed)}.\n")
    print(printable(str(folder)))
    for one in usage:
        in_use = f"  ({megabytes(one.in_use)} in use)" if one.in_use else ""
        print(f"  {one.kind:<28}{one.entries:>6}{megabytes(one.size):>12}{in_use}")
    print(
        f"\nThe files are kept under {megabytes(limit)}, and so are the Docker images. "
        "TOOLPEN_CACHE_SIZE changes that."
    )
    return 0
