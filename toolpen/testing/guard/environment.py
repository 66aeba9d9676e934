"""Watching the `secrets` and `env` grants."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from toolpen.testing.guard.patches import Patch
from toolpen.testing.guard.watch import Deed, Watch, current
from toolpen_sdk.secret_names import is_secret_name

# Libraries look for these settings of the machine, and do without them in a cell.
_AMBIENT = re.compile(
    r"PATH|HOME|USER(NAME|PROFILE)?|LOGNAME|LANG(UAGE)?|LC_\w+|TZ|TE?MP(DIR)?|TERM|COLUMNS|LINES|NETRC|SYSTEMROOT"
    r"|(PYTHON|PYTEST|SSL|XDG_)\w*|\w+_CA_BUNDLE"
)
_AT_START = dict(os.environ)
_set_by_tools: set[tuple[str, str, str]] = set()  # The tool, the name and the value.


def _get(original: Callable[..., Any], environment: Any, key: Any) -> Any:
    watch = current.get()
    if not watch or not isinstance(key, str | bytes):
        return original(environment, key)
    name = os.fsdecode(key)
    if _is_declared(watch, name) or not (deed := watch.deed()):
        return original(environment, key)
    with suppress(
        KeyError
    ):  # What a tool has set for itself, as libraries do, it would set in a cell too.
        if (
            watch.tool.name,
            name,
            os.fsdecode(value := original(environment, key)),
        ) in _set_by_tools:
            return value
    if _is_asked_for_by_name(deed):
        _refuse(watch, deed, name)
    if name.lower().endswith("_proxy"):
        raise KeyError(
            key
        )  # A cell has no proxy, and one here would hide which host the tool is after.
    value = original(environment, key)
    # A library tries many names. One matters when it finds a credential, or something that the test put there.
    if not _AMBIENT.fullmatch(name) and (
        is_secret_name(name) or _AT_START.get(name) != os.fsdecode(value)
    ):
        _refuse(watch, deed, name)
    return value


def _set(original: Callable[..., None], environment: Any, key: Any, value: Any) -> None:
    original(environment, key, value)
    if watch := current.get():
        _set_by_tools.add((watch.tool.name, os.fsdecode(key), os.fsdecode(value)))


def _names(original: Callable[..., Iterator[Any]], environment: Any) -> Iterator[Any]:
    watch = current.get()
    if not watch or not (deed := watch.deed()):
        return original(environment)
    if _is_asked_for_by_name(deed):
        remedy = f"Read each variable by its name. {watch.remedy('env', '[...]')}"
        watch.refuse(deed, "read the whole environment", remedy)
    # A library that looks through the environment sees what it would in a cell.
    names = ((key, os.fsdecode(key)) for key in original(environment))
    return (key for key, name in names if _is_declared(watch, name) or _AMBIENT.fullmatch(name))


def _is_declared(watch: Watch, name: str) -> bool:
    return name in watch.tool.grants.env or name in watch.tool.grants.secrets


def _is_asked_for_by_name(deed: Deed) -> bool:
    """Tell whether the pack's code went to `os` itself, and not to a module that asks for its own ends."""
    return deed.frame is not None and deed.through <= {"os", "collections", "_collections_abc"}


def _refuse(watch: Watch, deed: Deed, name: str) -> None:
    remedy = watch.remedy("secrets" if is_secret_name(name) else "env", f'["{name}"]')
    watch.refuse(deed, f"read the environment variable {name}, which it does not declare", remedy)


PATCHES = (
    Patch(os._Environ, "__getitem__", _get),
    Patch(os._Environ, "__setitem__", _set),
    Patch(os._Environ, "__iter__", _names),
)
