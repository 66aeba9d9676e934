"""Running uv, with the index and certificates that the user has set up for uv or for pip."""

from __future__ import annotations

import configparser
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from toolpen_sdk.errors import PackError
from toolpen_sdk.pack_config import read_pyproject

# pip's settings, each with the variable that says the same to uv and what separates that variable's values.
_PIP_SETTINGS = {
    "index-url": ("UV_DEFAULT_INDEX", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "cert": ("SSL_CERT_FILE", " "),
    "client-cert": ("SSL_CLIENT_CERT", " "),
    "proxy": ("ALL_PROXY", " "),
}
_PIP_SOURCES = ("index-url", "extra-index-url", "find-links", "no-index")
_UV_SOURCES = ("index", "default-index", *_PIP_SOURCES)


def run_uv(
    command: str,
    arguments: Sequence[str | Path],
    project: Path | None,
    source_builds: Sequence[str],
) -> None:
    """Run `uv pip COMMAND` in a project's folder, taking wheels only but for the distributions named."""
    from uv import find_uv_bin

    environment, options = _settings(project)
    options += ["--only-binary", ":all:", *(f"--no-binary={name}" for name in source_builds)]
    options += ["--python", sys.executable, "--no-python-downloads", "--quiet", "--color", "never"]

    def attempt(*more: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [find_uv_bin(), "pip", command, *options, *more, *arguments],
            cwd=project,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

    done = attempt()
    if done.returncode and "failed to initialize cache" in done.stderr.lower():
        done = attempt(
            "--no-cache"
        )  # uv's own cache is in the home folder, which may be read-only.
    if done.returncode:
        report = re.sub(r"://[^/@\s]+@", "://***@", done.stderr.strip())
        action = "resolve" if command == "compile" else "install"
        raise PackError(f"cannot {action} the dependencies. uv says:\n{report}{_advice(report)}")


def _advice(report: str) -> str:
    words = " ".join(report.lower().split())
    if "hash mismatch" in words:
        return "\nA file differs from the one that was locked. Find out why before you run `toolpen lock --upgrade`."
    if re.search(
        r"no usable wheels|building from source is disabled|no binary distribution|no wheels", words
    ):
        return "\nOnly wheels are taken. To build one from source, name it in `source-builds` of [tool.toolpen.pack]."
    if re.search(r"certificate|failed to fetch|dns error", words):
        return "\nBehind a mirror or a private CA, set UV_DEFAULT_INDEX or SSL_CERT_FILE, or pip's own settings."
    return ""


def _settings(project: Path | None) -> tuple[dict[str, str], list[str]]:
    """Give uv's environment and options. uv ignores pip's settings, so they fill in wherever uv has none."""
    pip = _pip_settings()
    if _uv_has_sources(project):
        pip = {name: value for name, value in pip.items() if name not in _PIP_SOURCES}
    environment = dict(os.environ)
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE"):
        pip.setdefault("cert", bundle)
    for name, (variable, separator) in _PIP_SETTINGS.items():
        values = pip.get(name, "").split() if name != "cert" else [pip.get(name, "")]
        if name == "find-links":  # pip passes over a folder that is not there, where uv would stop.
            values = [
                value if "://" in value else os.path.abspath(os.path.expanduser(value))
                for value in values
            ]
            values = [value for value in values if "://" in value or os.path.exists(value)]
        if any(values):
            environment.setdefault(variable, separator.join(values))
    # Like pip, trust the system's certificates. The variable has had two names.
    if not {"UV_NATIVE_TLS", "UV_SYSTEM_CERTS"} & environment.keys():
        environment |= {"UV_NATIVE_TLS": "1", "UV_SYSTEM_CERTS": "1"}
    return environment, ["--no-index"] if pip.get("no-index", "").lower() in (
        "1",
        "true",
        "yes",
        "on",
    ) else []


def _pip_settings() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeDecodeError) as error:
            # The parser's own message quotes the line, which may hold a password.
            raise PackError(
                f"cannot read pip's settings in {path} ({type(error).__name__}). Correct it."
            ) from None
    sections = [parser[name] for name in ("global", "install") if name in parser]
    settings = {
        name.replace("_", "-"): value for section in sections for name, value in section.items()
    }
    variables = {
        name[4:].lower().replace("_", "-"): value
        for name, value in os.environ.items()
        if name[:4] == "PIP_"
    }
    return settings | variables


def _pip_files() -> list[Path]:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    name, home = "pip.ini" if sys.platform == "win32" else "pip.conf", Path(os.path.expanduser("~"))
    system, user = _settings_folders()
    folders = [
        *(folder / "pip" for folder in system),
        Path("/etc"),
        Path("/Library/Application Support/pip"),
    ]
    folders += [
        home / ".pip",
        home / "pip",
        home / "Library/Application Support/pip",
        user / "pip",
        Path(sys.prefix),
    ]
    return [*(folder / name for folder in folders), *([Path(chosen)] if chosen else [])]


def _settings_folders() -> tuple[list[Path], Path]:
    """Give the system's folders for settings, and the user's."""
    if sys.platform == "win32":
        return [Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"))], Path(
            os.environ.get("APPDATA", Path.home())
        )
    system = [
        Path(folder) for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    ]
    return [*system, Path("/etc")], Path(
        os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    )


def _uv_has_sources(project: Path | None) -> bool:
    if any(
        os.environ.get(f"UV_{name.upper().replace('-', '_')}")
        for name in _UV_SOURCES
        if name != "find-links"
    ):
        return True
    system, user = _settings_folders()
    folders = [
        *(folder / "uv" for folder in (*system, user)),
        *([project, *project.parents] if project else []),
    ]
    files = [folder / name for folder in folders for name in ("uv.toml", "pyproject.toml")]
    for path in filter(os.path.isfile, [*files, Path(os.environ.get("UV_CONFIG_FILE", ""))]):
        try:
            table = read_pyproject(path)
            table = table.child("tool").child("uv") if path.name == "pyproject.toml" else table
            if any(
                name in found.data for found in (table, table.child("pip")) for name in _UV_SOURCES
            ):
                return True
        except (PackError, OSError):
            continue  # uv reports a broken file itself, if it is one that uv reads.
    return False
