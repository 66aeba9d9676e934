"""Progress of long work, on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from toolpen_sdk.progress import reporting_to
from toolpen_sdk.text import printable


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Show each reported stage: beside a spinner on a terminal, as plain lines elsewhere."""
    if not sys.stderr.isatty():
        with reporting_to(_print_stage):
            yield _print_stage
        return

    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")

    def show(stage: str) -> None:
        spinner.update(text=Text(printable(stage)))

    console = Console(stderr=True)
    with Live(spinner, console=console, transient=True, redirect_stdout=False), reporting_to(show):
        yield show


def _print_stage(stage: str) -> None:
    print(printable(stage), file=sys.stderr, flush=True)
