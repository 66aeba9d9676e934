"""Watching the `files` grant, through Python's audit events."""

import os
import re
import site
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from toolpen.testing.guard.watch import Origin, Watch, current, under
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import GrantError

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_DEVICES = re.compile(r"/dev/(null|zero|u?random|std(in|out|err)|fd/\d+)|(?i:nul)")
# A cell has these, or else the libraries that look for them do without.
_SYSTEM = re.compile(
    r"/(proc|sys)/(?!.*/environ$).*|/usr/lib/os-release|.*/(mime\.types|[._]netrc)"
    r"|/etc/(hosts|resolv\.conf|localtime|timezone|os-release)"
    r"|/(etc|usr|opt/homebrew)/(.*/)?(ssl|pki|ca-certificates|zoneinfo|locale)(/.*)?"
)
# conda's Python brings its own time zones and certificates.
_PYTHONS_DATA = [Path(sys.base_prefix, name).resolve() for name in ("share/zoneinfo", "ssl")]
_TEMPORARY = {Path(os.path.realpath(folder)) for folder in (tempfile.gettempdir(), "/tmp")}
_scratch: set[Path] = set()  # What tools have made directly in a temporary folder.


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and current.get():
        for path, write in _EVENTS[event](*arguments):
            check_path(path, write=write)


def check_path(given: Any, *, write: bool) -> None:
    watch = current.get()
    if watch and not isinstance(given, int) and (origin := watch.origin()):
        # Judging reads files too, and must not be judged in turn.
        under(None, _judge, watch, origin, os.fsdecode("." if given is None else given), write)


def _judge(watch: Watch, origin: Origin, written: str, write: bool) -> None:
    if "\0" in written or _DEVICES.fullmatch(written):
        return
    path = Path(os.path.realpath(written))
    mounted = watch.pack.path_in_cell(path)
    if watch.tool.grants.allows_path(mounted or path.as_posix(), write=write):
        return
    if not mounted and (
        _is_granted_by_a_link(watch, path, write) or _is_in_every_cell(watch, origin, path, write)
    ):
        return
    action = f"{'wrote to' if write else 'read'} {mounted or path}, which it does not declare"
    watch.refuse(origin, action, _remedy(watch, path, mounted, write))


def _is_granted_by_a_link(watch: Watch, path: Path, write: bool) -> bool:
    """A granted folder may be a link on this machine, as /tmp and /var are on macOS."""
    links = ((folder, Path(os.path.realpath(folder))) for folder in watch.tool.grants.files)
    return any(
        watch.tool.grants.allows_path(f"{folder}/{path.relative_to(real).as_posix()}", write=write)
        for folder, real in links
        if path.is_relative_to(real)
    )


def _is_in_every_cell(watch: Watch, origin: Origin, path: Path, write: bool) -> bool:
    if _is_scratch(path, write):
        return True
    if write:
        return False
    is_a_probe = not origin.is_direct and not os.path.lexists(path)
    is_metadata = "importlib" in origin.through and _is_searched_for_metadata(path)
    if is_a_probe or is_metadata or watch.pack.ships(path) or _SYSTEM.fullmatch(path.as_posix()):
        return True
    libraries = [*_libraries(tuple(sys.path), watch.pack.config.root), *_PYTHONS_DATA]
    for name in origin.through:
        folders = getattr(sys.modules.get(name), "__path__", ())
        libraries += [Path(os.path.realpath(folder)) for folder in folders]
    return any(path.is_relative_to(folder) for folder in libraries)


def _is_searched_for_metadata(path: Path) -> bool:
    """Return whether `importlib.metadata` looks here, as it does all along the import path."""
    is_a_record = any(part.endswith((".dist-info", ".egg-info")) for part in path.parts)
    return is_a_record or any(path == Path(os.path.realpath(entry)) for entry in sys.path)


def _is_scratch(path: Path, write: bool) -> bool:
    """Return whether a tool made this temporary file. A cell's /tmp starts empty."""
    for folder in _TEMPORARY:
        if path == folder:
            return True
        if path.is_relative_to(folder):
            top = folder / path.relative_to(folder).parts[0]
            if not os.path.lexists(top) or (write and path == top):
                _scratch.add(top)
            if top in _scratch:
                return True
    return False


@cache
def _libraries(import_path: tuple[str, ...], root: Path) -> list[Path]:
    """Return the folders of Python and of what is installed, but not the project's."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    installed += [
        entry for entry in import_path if entry and next(Path(entry).glob("*.dist-info"), None)
    ]
    return [
        folder
        for folder in (Path(os.path.realpath(entry)) for entry in installed)
        if not root.is_relative_to(folder)
    ]


def _remedy(watch: Watch, path: Path, mounted: str | None, write: bool) -> str:
    if not mounted and not write and path.is_relative_to(watch.pack.config.root):
        shown = watch.pack.shown(str(path))
        return f'To ship it in the image, add "{shown}" to `data` under [tool.toolpen.pack].'
    inside = mounted or path.as_posix()
    granted = [folder for folder in watch.tool.grants.files if Path(inside).is_relative_to(folder)]
    folder = max(granted, key=len, default=inside if path.is_dir() else inside.rpartition("/")[0])
    try:
        Grants(files={folder: "ro"})
    except GrantError:
        folder = "/data"
    mode = "rw" if write else "ro"
    remedy = watch.remedy("files", f'{{"{folder}": "{mode}"}}')
    if mounted:
        return remedy
    return f"{remedy} In a test, the toolpen_mount fixture stands in for a declared folder."


def _opened(path: Any, mode: str | None, flags: int) -> Iterator[tuple[Any, bool]]:
    # The event leaves out `dir_fd`, so the caller's code must show it. That folder was checked
    # when it was opened.
    constants = sys._getframe(2).f_code.co_consts
    passes_dir_fd = any(isinstance(names, tuple) and "dir_fd" in names for names in constants)
    if mode is None and passes_dir_fd and not os.path.isabs(path):
        return
    yield path, bool(flags & _WRITING)


def _changed(path: Any, *others: Any) -> Iterator[tuple[Any, bool]]:
    """The last argument of these events is `dir_fd`."""
    if others[-1] in (-1, None):
        yield path, True


def _made_folder(path: Any, *others: Any) -> Iterator[tuple[Any, bool]]:
    if not os.path.isdir(path) or Path(os.path.realpath(path)).parent in _TEMPORARY:
        yield from _changed(path, *others)


def _database(name: Any) -> Iterator[tuple[Any, bool]]:
    path, options = os.fsdecode(name), {}
    if path.startswith("file:"):
        address = urlsplit(path)
        path, options = re.sub(r"^/(?=\w:)", "", unquote(address.path)), parse_qs(address.query)
    if path not in ("", ":memory:") and options.get("mode") != ["memory"]:
        # SQLite reads a file that it may not write, so only making one is sure to be a write.
        yield path, options.get("mode") != ["ro"] and not os.path.exists(path)


_EVENTS: dict[str, Callable[..., Any]] = {
    "open": _opened,
    "os.mkdir": _made_folder,
    "sqlite3.connect": _database,
    **dict.fromkeys(("os.listdir", "os.scandir"), lambda path: [(path, False)]),
    **dict.fromkeys(
        ("os.remove", "os.rmdir", "os.chmod", "os.chown", "os.utime", "shutil.rmtree"), _changed
    ),
    "os.truncate": lambda path, _: [(path, True)],
    "os.rename": lambda source, target, *folders: [
        *_changed(source, folders[0]),
        *_changed(target, folders[1]),
    ],
    "os.link": lambda source, target, *folders: [(source, False), *_changed(target, folders[1])],
    "os.symlink": lambda _, target, folder: _changed(target, folder),
}
