"""Building a wheel from a folder, by calling its build backend as PEP 517 says.

A backend can run any code of the library's. So uv only installs it, and it runs apart: on a copy
of the files, with an empty environment, and under bubblewrap. Where that does not work, only
the user's own project is built.
"""

from __future__ import annotations

import functools
import json
import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from toolpen_runtime.image.lock.installer import run_uv
from toolpen_runtime.image.lock.sources import read_project
from toolpen_runtime.image.lock.trust import is_trusted
from toolpen_sdk.errors import PackError

TIMEOUT_SECONDS = 1800

_DEFAULT_BACKEND = "setuptools.build_meta:__legacy__"
_CALL_HOOK = """
import json, pkgutil, site, sys
requirements, backend_path, backend, hook, arguments, answer = json.loads(sys.argv[1])
site.addsitedir(requirements)
sys.path[:0] = backend_path
result = getattr(pkgutil.resolve_name(backend), hook, list)(*arguments)
with open(answer, "w") as file:
    json.dump(result, file)
"""
# What a compiler needs. The user's home folder and the project's other files are not among it.
_SYSTEM_PATHS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


def build_wheel(
    name: str, folder: Path, scratch: Path, project: Path, variables: Mapping[str, str]
) -> Path:
    """Return the wheel of `folder`, a copy within `scratch`. The indexes are those of `project`.

    The backend can write to all of `scratch`. Its requirements go beside that, out of its reach.
    """
    _within(name, folder / "pyproject.toml", scratch)
    system = read_project(folder).child("build-system")
    backend = system.get("build-backend", str, _DEFAULT_BACKEND)
    requirements, output, answer = _requirements(scratch), scratch / "output", scratch / "answer"
    output.mkdir(exist_ok=True)

    def install(wanted: Sequence[str]) -> None:
        if wanted:
            options = ["--target", str(requirements), "--link-mode", "copy", "--no-sources"]
            run_uv("install", [*options, "--", *wanted], project)

    def call(hook: str, *arguments: str) -> Any:
        request = [str(requirements), system.texts("backend-path"), backend, hook, arguments]
        _run(
            name,
            ["-c", _CALL_HOOK, json.dumps([*request, str(answer)])],
            folder,
            scratch,
            variables,
        )
        return json.loads(_within(name, answer, scratch).read_bytes())

    wanted = system.texts("requires") if "requires" in system.data else ("setuptools",)
    install(wanted)
    more = call("get_requires_for_build_wheel")
    if more:
        install([*wanted, *map(str, more)])
    call("build_wheel", str(output))
    wheels = list(_within(name, output, scratch).glob("*.whl"))
    if len(wheels) != 1:
        raise PackError(f"building `{name}` gave {len(wheels)} wheels, where it should give one.")
    return _within(name, wheels[0], scratch)


def unpack(name: str, archive: Path, scratch: Path) -> Path:
    """Return the project's folder in a source distribution, unpacked as warily as it is built."""
    folder = scratch / "source"
    module = "zipfile" if archive.suffix == ".zip" else "tarfile"
    _run(name, ["-m", module, "--extract", str(archive), str(folder)], scratch, scratch, {})
    tops = list(_within(name, folder, scratch).glob("*"))
    return _within(name, tops[0] if len(tops) == 1 else folder, scratch)


def _within(name: str, path: Path, scratch: Path) -> Path:
    real = path.resolve()
    if not real.is_relative_to(scratch):
        raise PackError(f"in the build of `{name}`, {path.name} is a link that leads outside.")
    return real


def _requirements(scratch: Path) -> Path:
    return scratch.with_name("requirements")


def _run(
    name: str, arguments: list[str], folder: Path, scratch: Path, variables: Mapping[str, str]
) -> None:
    requirements = _requirements(scratch)
    environment = {key: os.environ[key] for key in _KEPT_VARIABLES if key in os.environ}
    environment |= {
        **variables,
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR"), str(scratch)),
        "PATH": f"{requirements / 'bin'}{os.pathsep}{environment.get('PATH', os.defpath)}",
        "PYTHONPATH": str(requirements),
        "SOURCE_DATE_EPOCH": "315532800",
    }
    command = [_python(), "-SPB", "-Xutf8", *arguments]
    sandbox = _sandbox()
    if sandbox:
        mounts = ["--ro-bind-try", *[str(requirements)] * 2, "--bind", *[str(scratch)] * 2]
        command = [*sandbox, *mounts, "--", *command]
    elif is_trusted():
        warnings.warn(
            f"`{name}` is built outside a sandbox, with access to your files, because bubblewrap "
            "does not work here.",
            stacklevel=1,
        )
    else:
        raise PackError(
            f"building `{name}` runs its code, and bubblewrap, which would confine that, does not "
            "work here. If you trust the pack, run `toolpen check` on it first, or pass "
            "--executor local."
        )
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise PackError(f"building `{name}` took over {TIMEOUT_SECONDS} s.") from None
    if done.returncode:
        report = done.stdout[-2000:].decode(errors="replace").strip()
        raise PackError(
            f"cannot build `{name}`:\n{report}\nIt is built from a copy of its files, with "
            "no network. If it needs more, build its wheel yourself and give that as its `path`."
        )


def _python() -> str:
    return os.path.realpath(sys.executable)


@functools.cache
def _sandbox() -> list[str]:
    """Return the start of a command that runs under bubblewrap, or nothing if that cannot work."""
    program = shutil.which("bwrap")
    if program is None:
        return []
    command = [program, "--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent"]
    command += ["--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc", "--tmpfs", "/tmp"]
    for path in (*_SYSTEM_PATHS, os.path.realpath(sys.base_prefix), _python()):
        command += ["--ro-bind-try", path, path]
    trial = subprocess.run([*command, _python(), "-ISc", ""], capture_output=True)
    return [] if trial.returncode else command
