"""`toolpen lint`."""

from __future__ import annotations

import argparse
import os
import sys

from toolpen_lint.engine.linting import Request, answer
from toolpen_lint.files.findings import Report
from toolpen_lint.reports import FORMATS, render
from toolpen_sdk.errors import ToolpenError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        metavar="PATH",
        help="files and folders (default: this folder); - reads standard input",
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


def run(arguments: argparse.Namespace) -> int:
    overlay = _standard_input(arguments)
    request = Request(
        paths=tuple(overlay or map(os.path.abspath, arguments.paths or ["."])),
        cwd=os.getcwd(),
        select=None if arguments.select is None else tuple(arguments.select),
        ignore=tuple(arguments.ignore),
        ignores=not arguments.no_ignores,
        baseline=not arguments.no_baseline
        and (os.path.abspath(arguments.baseline) if arguments.baseline else True),
        force_exclude=arguments.force_exclude,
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
    report = answer(request, cache=not arguments.no_cache, overlay=overlay)
    _print(report, arguments, is_stdout_taken=bool(overlay and arguments.fix))
    return int(report.fails(strict=arguments.strict))


def _words(text: str) -> list[str]:
    if words := text.replace(",", " ").split():
        return words
    raise argparse.ArgumentTypeError(
        "name at least one rule"
    )  # An unset shell variable must not pass every file.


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
    if arguments.fix and len(content) > size_limit(
        path
    ):  # An editor would replace its text with what is printed.
        raise ToolpenError(
            f"standard input is larger than the limit of {size_limit(path) // 1_000_000} MB."
        )
    return {path: content}


def _print(report: Report, arguments: argparse.Namespace, *, is_stdout_taken: bool) -> None:
    if arguments.output:
        from toolpen_sdk.storage import write_atomically

        write_atomically(arguments.output, render(report, arguments.format))
        return
    stream = sys.stderr if is_stdout_taken else sys.stdout
    is_wanted = os.environ.get("FORCE_COLOR") or (
        stream.isatty() and os.environ.get("TERM") != "dumb"
    )
    stream.write(
        render(report, arguments.format, color=bool(is_wanted) and not os.environ.get("NO_COLOR"))
    )


def _apply_fixes(
    request: Request, stdin: dict[str, bytes], arguments: argparse.Namespace
) -> dict[str, bytes]:
    """Write the fixed files, or print the fixed standard input. Gives what now stands in for standard input."""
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
    if sys.stdout.isatty():
        from toolpen_sdk.text import printable

        sys.stdout.write(printable(outcome.diff().decode(errors="replace").replace("\r\n", "\n")))
    else:
        sys.stdout.buffer.write(outcome.diff())
    sys.stderr.write(outcome.summary("Would fix") or "Nothing to fix.\n")
    return int(bool(outcome.contents))


def _update_baseline(request: Request, arguments: argparse.Namespace) -> int:
    from toolpen_lint.engine.run import Run
    from toolpen_lint.files.baseline import FILE_NAME, nearest_baseline, write_baseline
    from toolpen_lint.files.disk import Disk
    from toolpen_lint.reports.terminal import one_line
    from toolpen_sdk.text import counted

    if arguments.select or arguments.ignore:
        raise ToolpenError(
            "--update-baseline records every rule that the settings turn on. Drop --select and --ignore."
        )
    top = os.path.commonpath([request.cwd, *request.paths])
    if top != request.cwd:
        top = os.path.commonpath(
            [path if os.path.isdir(path) else os.path.dirname(path) for path in request.paths]
        )
    path = os.path.abspath(
        arguments.baseline or nearest_baseline(top, Disk()) or os.path.join(top, FILE_NAME)
    )
    request = request._replace(baseline=False)
    findings = answer(request, cache=not arguments.no_cache).findings
    write_baseline(path, findings, set(Run(request, Disk()).files()), request.cwd)
    print(
        f"Recorded {counted(len(findings), 'finding')} in {one_line(os.path.relpath(path))}.",
        file=sys.stderr,
    )
    return 0
