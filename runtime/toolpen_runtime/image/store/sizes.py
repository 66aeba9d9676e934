"""Sizes as people write them."""

from __future__ import annotations

import re

_SIZE = re.compile(r"(\d{1,18}(?:\.\d+)?) ?(?:([kmgt])i?)?b?", re.IGNORECASE)
_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


def parse_size(text: str) -> int | None:
    """Return the bytes in a size such as `512m` or `1.5 GiB`, or None if it is no size."""
    match = _SIZE.fullmatch(text.strip())
    if match is None:
        return None
    number, unit = match.groups("")
    return int(float(number) * _UNITS[unit.lower()])


def megabytes(size: int) -> str:
    # An image may claim a size that is too large for a float.
    return f"{min(size, 10**18) / 1e6:.1f} MB"
