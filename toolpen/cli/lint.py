"""`toolpen lint`."""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import sys

from toolpen_lint.engine.linting import answer
from toolpen_lint.engine.request import Request
from toolpen_lint.files.findings import Report
from toolpen_lint.reports import FORMATS, render
from toolpen_sdk.errors import ToolpenError
from toolpen_sdk.text import counted, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        metavar="PATH",
        help="files and folders (default: this folder), or - for standard input. "
        "The tools of other files that reach a named file are checked too",
    )
    add(
        "--format",
        "--output-format",
        choices=FORMATS,
        default="text",
        help="how to print findings (default: text)",
    )
    add("--output", "-o", metavar="FILE", help="write the report to a file")
    add("--strict", action="store_true", help="exit with 1 on warnings too")
    add("--no-cache", action="store_true", help="neither read nor write the cache")
    add("--stdin-filename", metavar="PATH", help="the path that standard input stands in for")
    add_plugin_argument(parser)
    add = parser.add_argument_group("fixes").add_argument
    add("--fix", action="store_true", help="apply the safe fixes, and report what is left")
    add("--diff", action="store_true", help="print the fixes as a diff, and change nothing")
    add(
        "--unsafe-fixes",
        action="store_true",
        help="include fixes that may change behaviour or widen a grant",
    )
    add = parser.add_argument_group("choosing findings").add_argument
    add(
        "--select",
        metavar="RULES",
        type=_words,
        action="extend",
        help="run only these: names, codes or prefixes",
    )
    add(
        "--ignore",
        metavar="RULES",
        type=_words,
        action="extend",
        default=[],
        help="leave these out",
    )
    add("--no-ignores", action="store_true", help="report what comments and waivers silence")
    add("--force-exclude", action="store_true", help="apply `exclude` even to the paths named")
    add(
        "--baseline",
        metavar="FILE",
        help="the baseline to use (default: the nearest .toolpen-baseline.json)",
    )
    add("--no-baseline", action="store_true", help="report what the baseline holds")
    add(
        "--update-baseline",
        action="store_true",
        help="record today's findings, so that only new ones are reported",
    )


def add_plugin_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        metavar="MODULE",
        action="append",
        default=[],
        help="also load the rules of this module or .py file (installed plug-ins always load)",
    )


def run(arguments: argparse.Namespace) -> int:
    atexit.register(gc.freeze)  # Python's last search for garbage takes a sixth of a short run.
    overlay = _standard_input(arguments)
    baseline = os.path.abspath(arguments.baseline) if arguments.baseline else True
    request = Request(
        paths=tuple(overlay or map(os.path.abspath, arguments.paths or ["."])),
        cwd=os.getcwd(),
        select=None if arguments.select is None else tuple(arguments.select),
        ignore=tuple(arguments.ignore),
        ignores=not arguments.no_ignores,
        baseline=False if arguments.no_baseline else baseline,
        force_exclude=arguments.force_exclude,
        plugins=tuple(arguments.plugin),
        callers=not overlay,
    )
    if arguments.update_baseline:
        if overlay or arguments.fix or arguments.diff:
            raise ToolpenError(
                "--update-baseline cannot be combined with --fix, --diff or standard input."
            )
        return _update_baseline(request, arguments)
    if arguments.diff:
        return _show_fixes(request, overlay, arguments)
    if arguments.fix:
        overlay = _apply_fixes(request, overlay, arguments)
    report = answer(request, cache=not arguments.no_cache, overlay=overlay, before_exit=True)
    _print(report, arguments, is_stdout_taken=bool(overlay and arguments.fix))
    return int(report.fails(strict=arguments.strict))


def _words(text: str) -> list[str]:
    words = text.replace(",", " ").split()
    if not words:  # An unset shell variable must not pass every file.
        raise argparse.ArgumentTypeError("name at least one rule")
    return words


def _standard_input(arguments: argparse.Namespace) -> dict[str, bytes]:
    if "-" not in arguments.paths and not arguments.stdin_filename:
        return {}
    if arguments.paths not in ([], ["-"]):
        raise ToolpenError(
            "standard input cannot be linted together with other paths. Run toolpen once for each."
        )
    from toolpen_lint.files.disk import size_limit

    path = os.path.abspath(arguments.stdin_filename or "-")
    content = sys.stdin.buffer.read(size_limit(path) + 1)
    # An editor would replace its text with what --fix prints.
    if arguments.fix and len(content) > size_limit(path):
        limit = size_limit(path) // 1_000_000
        raise ToolpenError(f"standard input is larger than the limit of {limit} MB.")
    return {path: content}


def _print(report: Report, arguments: argparse.Namespace, *, is_stdout_taken: bool) -> None:
    if arguments.output:
        from toolpen_sdk.storage import write_atomically

        write_atomically(arguments.output, render(report, arguments.format))
        return
    stream = sys.stderr if is_stdout_taken else sys.stdout
    is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
    color = bool(is_terminal or os.environ.get("FORCE_COLOR")) and not os.environ.get("NO_COLOR")
    stream.write(render(report, arguments.format, color=color))


def print_diff(diff: bytes) -> None:
    """Print a diff: harmless on a terminal, and byte for byte elsewhere, to be applied."""
    if sys.stdout.isatty():
        sys.stdout.write(printable(diff.decode(errors="replace").replace("\r\n", "\n")))
    else:
        sys.stdout.buffer.write(diff)


def _apply_fixes(
    request: Request, stdin: dict[str, bytes], arguments: argparse.Namespace
) -> dict[str, bytes]:
    """Write the fixed files, or print the fixed standard input and return it."""
    from toolpen_lint.engine.fixer import fix

    outcome = fix(request, stdin, unsafe=arguments.unsafe_fixes, cache=not arguments.no_cache)
    if stdin:
        stdin = {path: outcome.contents.get(path, content) for path, content in stdin.items()}
        sys.stdout.buffer.writelines(stdin.values())
    else:
        outcome.write()
    sys.stderr.write(outcome.summary("Fixed"))
    return stdin


def _show_fixes(request: Request, stdin: dict[str, bytes], arguments: argparse.Namespace) -> int:
    from toolpen_lint.engine.fixer import fix

    outcome = fix(request, stdin, unsafe=arguments.unsafe_fixes, cache=not arguments.no_cache)
    print_diff(outcome.diff())
    sys.stderr.write(outcome.summary("Would fix") or "Nothing to fix.\n")
    return int(bool(outcome.contents))


def _update_baseline(request: Request, arguments: argparse.Namespace) -> int:
    from toolpen_lint.engine.recording import record_baseline

    if arguments.select or arguments.ignore:
        advice = "Drop --select and --ignore."
        raise ToolpenError(f"--update-baseline records every rule that is turned on. {advice}")
    path, count = record_baseline(request, arguments.baseline, cache=not arguments.no_cache)
    shown = printable(os.path.relpath(path))
    print(f"Recorded {counted(count, 'finding')} in {shown}.", file=sys.stderr)
    return 0
