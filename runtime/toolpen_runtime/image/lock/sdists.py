"""Wheels of the dependencies in `source-builds` that an index has only as source.

uv would build them unconfined, with the index's credentials in their environment. So it is only
asked where a file is.
"""

from __future__ import annotations

import hashlib
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement

from toolpen_runtime.image.lock.backends import build_wheel, unpack
from toolpen_runtime.image.lock.installer import download_options, run_uv
from toolpen_runtime.image.lock.lock_file import Pin
from toolpen_runtime.image.lock.sources import without_password
from toolpen_runtime.image.store.cache import draft, remember_folder
from toolpen_runtime.image.store.platforms import Target
from toolpen_sdk.causes import root_cause
from toolpen_sdk.errors import PackError
from toolpen_sdk.progress import waiting

MAX_BYTES = 2 << 30


@dataclass(frozen=True)
class _Archive:
    version: str
    path: Path
    digest: str


def choose_sdist(
    name: str, requirements: Sequence[str], project: Path, options: Sequence[str]
) -> Pin:
    """Return the newest source distribution that satisfies all the requirements."""
    with draft() as folder:
        archive = _fetch(name, requirements, folder, project, options)
    return Pin(Requirement(f"{name}=={archive.version}"), (archive.digest,))


def sdist_wheel(pin: Pin, project: Path, options: Sequence[str]) -> Path:
    """Return the wheel of a pinned source distribution, which is built once."""

    def fill(destination: Path) -> None:
        with draft() as folder, waiting(f"Building {pin.name}"):
            scratch = folder.resolve() / "scratch"
            archive = _fetch(pin.name, [f"{pin.name}=={pin.version}"], scratch, project, options)
            if archive.digest not in pin.hashes:
                raise PackError(
                    f"{archive.path.name} differs from the one that was locked. Find out why "
                    "before you run `toolpen lock --upgrade`."
                )
            source = unpack(pin.name, archive.path, scratch)
            wheel = build_wheel(pin.name, source, scratch, project, {})
            wheel.rename(destination / wheel.name)

    key = (pin.name, pin.version, pin.hashes, Target().key)
    return next(remember_folder("sources", key, fill).glob("*.whl"))


def _fetch(
    name: str, requirements: Sequence[str], folder: Path, project: Path, options: Sequence[str]
) -> _Archive:
    folder.mkdir(parents=True)
    listing, answer = folder / "wanted.in", folder / "pylock.toml"
    listing.write_text("\n".join([name, *requirements]), encoding="utf-8")
    # With --no-deps uv needs no metadata, and so builds nothing.
    arguments = [str(listing), "--no-deps", "--no-sources", f"--no-binary={name}", *options]
    run_uv("compile", [*arguments, "--output-file", str(answer)], project)
    [package] = tomllib.loads(answer.read_text(encoding="utf-8"))["packages"]
    sdist = package["sdist"]
    address = sdist.get("url") or (folder / sdist["path"]).resolve().as_uri()
    suffix = ".zip" if urlsplit(address).path.endswith(".zip") else ".tar"
    path, hashed = folder / f"{name}{suffix}", hashlib.sha256()
    with open(path, "wb") as file:
        for chunk in _download(address, project):
            hashed.update(chunk)
            file.write(chunk)
            if file.tell() > MAX_BYTES:
                raise PackError(f"the source of `{name}` is over {MAX_BYTES >> 30} GiB.")
    return _Archive(package["version"], path, f"sha256:{hashed.hexdigest()}")


def _download(address: str, project: Path) -> Iterator[bytes]:
    import requests
    from urllib3.exceptions import HTTPError

    if address.startswith("file:"):
        yield Path(url2pathname(urlsplit(address).path)).read_bytes()
        return
    try:
        options = download_options(address, project)
        options["headers"] = {"Accept-Encoding": "identity"}
        with requests.get(address, stream=True, timeout=120, **options) as response:
            response.raise_for_status()
            # Not decoded: some servers call a .tar.gz a tar with a gzip encoding.
            yield from response.raw.stream(1 << 20, decode_content=False)
    except (OSError, HTTPError) as error:
        problem = f"cannot download {address} ({root_cause(error)})."
        raise PackError(without_password(problem)) from None
