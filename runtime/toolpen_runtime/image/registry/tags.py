"""Whether a tag agrees with the version that a signed image says it has."""

from __future__ import annotations

import re
from contextlib import suppress

from packaging.version import InvalidVersion, Version

from toolpen_runtime.image.store.archive import version_tag

# A date or a commit's hash may begin with digits too, but with more of them and with no dot.
_NAMES_A_VERSION = re.compile(r"v?(\d+\.\d|\d{1,3}($|[-_][a-z]))", re.IGNORECASE)


def names_version(tag: str) -> bool:
    return bool(_NAMES_A_VERSION.match(tag))


def is_tag_of(tag: str, version: str) -> bool:
    """Return whether a tag names a version, allowing for a `v` and a suffix such as `-arm64`."""
    if tag == version_tag(version):
        return True
    # `1.0-rc1-arm64` names 1.0rc1 and not 1.0, so the longest start that is a version decides.
    ends = [separator.start() for separator in re.finditer(r"[-_]|$", tag)]
    for start in (tag[:end] for end in reversed(ends)):
        if start.removeprefix("v") == version_tag(version):
            return True
        with suppress(InvalidVersion):
            named = Version(start)
            return named == Version(version)
    return False
