"""Watching the `secrets` and `env` grants."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from toolpen.testing.guard.patches import Patch
from toolpen.testing.guard.watch import Origin, Watch, current
from toolpen_sdk.access.secret_names import is_secret_name

# Libraries look for these settings of the machine, and do without them in a cell.
_AMBIENT = re.compile(
    r"PATH|HOME|USER(NAME|PROFILE)?|LOGNAME|LANG(UAGE)?|LC_\w+|TZ|TE?MP(DIR)?|TERM|COLUMNS|LINES"
    r"|NETRC|SYSTEMROOT|(PYTHON|PYTEST|SSL|XDG_)\w*|\w+_CA_BUNDLE"
)
_AT_START = dict(os.environ)
_set_by_tools: set[tuple[str, str, str]] = set()  # The tool, the name and the value.


def _get(original: Callable[..., Any], environment: Any, key: Any) -> Any:
    watch = current.get()
    if not watch or not isinstance(key, str | bytes):
        return original(environment, key)
    name = os.fsdecode(key)
    origin = None if _is_declared(watch, name) else watch.origin()
    if origin is None:
        return original(environment, key)
    # What a tool has set for itself, as libraries do, it would set in a cell too.
    with suppress(KeyError):
        value = original(environment, key)
        if (watch.tool.name, name, os.fsdecode(value)) in _set_by_tools:
            return value
    if _is_asked_for_by_name(origin):
        _refuse(watch, origin, name)
    if name.lower().endswith("_proxy"):
        raise KeyError(key)  # A cell has no proxy, and one here would hide the host.

    # A library tries many names. One matters if it finds a credential, or what the test put there.
    value = original(environment, key)
    is_set_by_test = _AT_START.get(name) != os.fsdecode(value)
    if not _AMBIENT.fullmatch(name) and (is_secret_name(name) or is_set_by_test):
        _refuse(watch, origin, name)
    return value


def _set(original: Callable[..., None], environment: Any, key: Any, value: Any) -> None:
    original(environment, key, value)
    if watch := current.get():
        _set_by_tools.add((watch.tool.name, os.fsdecode(key), os.fsdecode(value)))


def _names(original: Callable[..., Iterator[Any]], environment: Any) -> Iterator[Any]:
    watch = current.get()
    origin = watch.origin() if watch else None
    if watch is None or origin is None:
        return original(environment)
    if _is_asked_for_by_name(origin):
        remedy = f"Read each variable by its name. {watch.remedy('env', '[...]')}"
        watch.refuse(origin, "read the whole environment", remedy)
    # A library that looks through the environment sees what it would in a cell.
    names = ((key, os.fsdecode(key)) for key in original(environment))
    return (key for key, name in names if _is_declared(watch, name) or _AMBIENT.fullmatch(name))


def _is_declared(watch: Watch, name: str) -> bool:
    return name in watch.tool.grants.env or name in watch.tool.grants.secrets


def _is_asked_for_by_name(origin: Origin) -> bool:
    """Return whether the pack's code asked `os` itself, and not by way of a library."""
    return origin.frame is not None and origin.through <= {"os", "collections", "_collections_abc"}


def _refuse(watch: Watch, origin: Origin, name: str) -> None:
    remedy = watch.remedy("secrets" if is_secret_name(name) else "env", f'["{name}"]')
    watch.refuse(origin, f"read the environment variable {name}, which it does not declare", remedy)


PATCHES = (
    Patch(type(os.environ), "__getitem__", _get),
    Patch(type(os.environ), "__setitem__", _set),
    Patch(type(os.environ), "__iter__", _names),
)
