"""Which of the files that tools open may go into an image, which others will be given."""

from __future__ import annotations

import re
from pathlib import Path

from toolpen_lint.analysis.secrets import secret_values_in
from toolpen_runtime.image.build.contents import reason_to_leave_out
from toolpen_sdk.errors import PackError

MAX_DATA_FILE_BYTES = 100 << 20
MAX_SEARCHED_BYTES = 100_000

_CREDENTIALS = re.compile(
    r"(?<![a-z])(credentials?|creds|secrets?|token|cookies?|passwords?|api.?keys?|service.?account)"
    r"(?![a-z])"
)


def reason_barred(file: Path, root: Path, *, is_module: bool = False) -> str | None:
    """Return why no image may hold a file, as the end of a sentence about it."""
    try:
        return reason_to_leave_out(file, root, is_module=is_module)
    except PackError:
        return "is a link that leads out of the project"


def reason_not_data(file: Path, root: Path) -> str | None:
    """Return why a file is not packed unless its author names it in `data`."""
    barred = reason_barred(file, root)
    if barred:
        return barred
    if file.stat().st_size > MAX_DATA_FILE_BYTES:
        return f"is over {MAX_DATA_FILE_BYTES >> 20} MiB"
    with file.open(encoding="utf-8", errors="replace") as stream:
        start = stream.read(MAX_SEARCHED_BYTES)
    if _CREDENTIALS.search(file.name.lower()) or any(secret_values_in(start)):
        return "seems to hold a key"
    return None
