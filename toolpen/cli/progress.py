"""Progress of long work, on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from toolpen_sdk.text import printable


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Give a function that reports the current stage: beside a spinner on a terminal, as plain lines elsewhere."""
    if not sys.stderr.isatty():
        yield lambda stage: print(printable(stage), file=sys.stderr, flush=True)
        return

    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")
    with Live(
        spinner,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=10,
    ):
        yield lambda stage: spinner.update(text=Text(printable(stage)))
