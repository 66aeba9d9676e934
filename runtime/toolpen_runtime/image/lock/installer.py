"""Running uv, with the index and certificates that the user has set up for uv or for pip."""

from __future__ import annotations

import configparser
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from toolpen_runtime.image.lock.trust import is_trusted
from toolpen_runtime.image.store import layout
from toolpen_sdk.errors import PackError
from toolpen_sdk.packs.pack_config import read_pyproject
from toolpen_sdk.records import Record

# pip's settings, each with the variable that tells uv the same, and what separates its values.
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
_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
# What uv says, and what to do about it.
_ADVICE = {
    "hash mismatch": (
        "A file differs from the one that was locked. Find out why before you run "
        "`toolpen lock --upgrade`."
    ),
    "no usable wheels|building from source is disabled|no binary distribution|no wheels": (
        "Only wheels are taken. To build one from source, name it in `source-builds` of "
        "[tool.toolpen.pack]."
    ),
    "certificate|failed to fetch|dns error": (
        "Behind a mirror or a private CA, set UV_DEFAULT_INDEX or SSL_CERT_FILE, or pip's own "
        "settings."
    ),
    "toolpen-pack depends on pydantic>=": "A pack's tools run with pydantic 2.7 or later.",
}


def run_uv(command: str, arguments: Sequence[str], project: Path | None) -> None:
    """Run `uv pip COMMAND` in a project's folder. It takes only wheels, and so builds nothing."""
    program = _find_uv()
    _refuse_builds_by_uv(project)
    environment, options = _settings(project)
    options += ["--only-binary", ":all:", "--python", sys.executable, "--no-python-downloads"]
    options += ["--quiet", "--color", "never"]

    def attempt(*more: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [program, "pip", command, *options, *more, *arguments],
            cwd=project,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

    done = attempt()
    if done.returncode and "failed to initialize cache" in done.stderr.lower():
        # uv's own cache is in the home folder, which may be read-only.
        done = attempt("--no-cache")
    if done.returncode:
        report = re.sub(r"://[^/@\s]+@", "://***@", done.stderr.strip())
        action = "resolve" if command == "compile" else "install"
        raise PackError(f"cannot {action} the dependencies. uv says:\n{report}{_advice(report)}")


def wheel_folders(project: Path) -> list[Path]:
    """Return the folders of this machine in which uv looks for wheels."""
    listed = _settings(project)[0].get("UV_FIND_LINKS", "")
    places = [(project, link) for link in listed.split(",") if link]
    for folder, table in _uv_tables(project):
        places += [(folder, link) for link in table.texts("find-links")]
        for index in table.get("index", list, []):
            if isinstance(index, dict) and index.get("format") == "flat":
                places.append((folder, str(index.get("url"))))
    folders = (folder / unquote(link.removeprefix("file://")) for folder, link in places)
    return [folder for folder in folders if os.path.isdir(folder)]


def download_options(address: str, project: Path) -> dict[str, Any]:
    """Return the arguments with which requests gets a file of an index as uv would."""
    environment, _ = _settings(project)
    host = urlsplit(address).netloc.rpartition("@")[2]
    bundles = (environment.get("SSL_CERT_FILE", ""), layout.CERTIFICATES)
    options: dict[str, Any] = {"verify": next(filter(os.path.isfile, bundles), True)}
    if host.partition(":")[0] in re.split(r"[ :]", environment.get("UV_INSECURE_HOST", "")):
        options["verify"] = False
    if "SSL_CLIENT_CERT" in environment:
        options["cert"] = environment["SSL_CLIENT_CERT"]
    if "ALL_PROXY" in environment.keys() - os.environ.keys():
        options["proxies"] = {"all": environment["ALL_PROXY"]}
    for name, url in _indexes(environment, project):
        parts, prefix = urlsplit(url), "UV_INDEX_" + re.sub(r"\W", "_", name).upper()
        user = environment.get(f"{prefix}_USERNAME") or unquote(parts.username or "")
        password = environment.get(f"{prefix}_PASSWORD") or unquote(parts.password or "")
        if (user or password) and parts.netloc.rpartition("@")[2] == host:
            options["auth"] = (user, password)
    return options


def _indexes(environment: Mapping[str, str], project: Path) -> Iterator[tuple[str, str]]:
    """Yield the name, which may be empty, and the address of each index that is set up."""
    for variable in _INDEX_VARIABLES:
        for text in environment.get(variable, "").split():
            named = re.fullmatch(r"([\w.-]+)=(.*)", text)
            yield (named[1], named[2]) if named else ("", text)
    for _, table in _uv_tables(project):
        yield "", str(table.data.get("index-url", ""))
        for index in table.get("index", list, []):
            if isinstance(index, dict):
                yield str(index.get("name", "")), str(index.get("url", ""))


def _refuse_builds_by_uv(project: Path | None) -> None:
    """With these settings, a project could have uv run a build script after all."""
    if project is None or is_trusted():
        return
    for folder, table in _uv_tables(project):
        for setting in ("no-binary", "no-binary-package", "only-binary"):
            is_harmless = setting == "only-binary" and ":none:" not in str(table.data.get(setting))
            if project.is_relative_to(folder) and table.data.get(setting) and not is_harmless:
                raise PackError(
                    f"uv's `{setting}` in {folder} would run build scripts outside a sandbox. Name "
                    "those dependencies in `source-builds` of [tool.toolpen.pack] instead."
                )


def _find_uv() -> str:
    try:
        from uv import find_uv_bin
    except ImportError:
        program = shutil.which("uv")
        if program is None:
            raise PackError(
                "installing wheels needs uv, which is missing. Run `pip install uv`, or use an "
                "image that `toolpen build` has made elsewhere."
            ) from None
        return program
    return find_uv_bin()


def _advice(report: str) -> str:
    words = " ".join(report.lower().split())
    for sign, advice in _ADVICE.items():
        if re.search(sign, words):
            return f"\n{advice}"
    return ""


def _settings(project: Path | None) -> tuple[dict[str, str], list[str]]:
    """Return uv's environment and options. uv ignores pip's settings, so they fill the gaps."""
    pip = _pip_settings()
    if _uv_has_sources(project):
        pip = {name: value for name, value in pip.items() if name not in _PIP_SOURCES}
    environment = dict(os.environ)
    pip.setdefault("cert", os.environ.get("REQUESTS_CA_BUNDLE", ""))
    for name, (variable, separator) in _PIP_SETTINGS.items():
        values = [pip[name]] if name == "cert" else pip.get(name, "").split()
        if name == "find-links":
            values = list(_existing_links(values))
        if any(values):
            environment.setdefault(variable, separator.join(values))
    # Like pip, trust the system's certificates. The variable has had two names.
    if not {"UV_NATIVE_TLS", "UV_SYSTEM_CERTS"} & environment.keys():
        environment |= {"UV_NATIVE_TLS": "1", "UV_SYSTEM_CERTS": "1"}
    has_no_index = pip.get("no-index", "").lower() in ("1", "true", "yes", "on")
    return environment, ["--no-index"] if has_no_index else []


def _existing_links(links: Iterable[str]) -> Iterator[str]:
    """pip passes over a folder that is not there, where uv would stop."""
    for link in links:
        path = os.path.abspath(os.path.expanduser(link))
        if "://" in link:
            yield link
        elif os.path.exists(path):
            yield path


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
    system, user = _settings_folders()
    home = Path(os.path.expanduser("~"))
    folders = [
        *(folder / "pip" for folder in system),
        Path("/etc"),
        Path("/Library/Application Support/pip"),
        home / ".pip",
        home / "pip",
        home / "Library/Application Support/pip",
        user / "pip",
        Path(sys.prefix),
    ]
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    files = [folder / name for folder in folders]
    return [*files, Path(chosen)] if chosen else files


def _settings_folders() -> tuple[list[Path], Path]:
    """Return the system's folders for settings, and the user's."""
    if sys.platform == "win32":
        system = [os.environ.get("PROGRAMDATA", "C:/ProgramData")]
        user = os.environ.get("APPDATA", "~")
    else:
        system = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
        user = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    return list(map(Path, system)), Path(os.path.expanduser(user))


def _uv_has_sources(project: Path | None) -> bool:
    if any(map(os.environ.get, (*_INDEX_VARIABLES, "UV_NO_INDEX"))):
        return True
    for _, table in _uv_tables(project):
        indexes = table.get("index", list, [])
        # An explicit index serves only the names that are tied to it.
        if not all(isinstance(index, dict) and index.get("explicit") for index in indexes):
            return True
        if table.data.keys() & {"default-index", *_PIP_SOURCES}:
            return True
    return False


def _uv_tables(project: Path | None) -> Iterator[tuple[Path, Record]]:
    """Yield each table of settings that uv may read, with the folder that its paths start from."""
    system, user = _settings_folders()
    folders = [folder / "uv" for folder in (*system, user)]
    if project:
        folders += [project, *project.parents]
    files = [folder / name for folder in folders for name in ("uv.toml", "pyproject.toml")]
    for path in filter(os.path.isfile, [*files, Path(os.environ.get("UV_CONFIG_FILE", ""))]):
        try:
            table = read_pyproject(path)
            if path.name == "pyproject.toml":
                table = table.child("tool").child("uv")
            tables = [table, table.child("pip")]
        except (PackError, OSError):
            continue  # uv reports a broken file itself, if it is one that uv reads.
        yield from ((path.parent, table) for table in tables)
