"""Opening a pack, wherever it is: a source folder, an archive, a Docker engine or a registry."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from toolpen_runtime.executors.choice import Executor, choose_executor
from toolpen_runtime.image.store.cache import Record, draft, remember
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.names import Reference, names_registry
from toolpen_sdk.errors import ExecutorError, PackError
from toolpen_sdk.packs.pack_config import PackConfig, read_pack
from toolpen_sdk.progress import waiting

_ENGINE_PREFIX = "docker-daemon:"
_LOOKS_LIKE_A_PATH = re.compile(r"^([./~\\]|[A-Za-z]:[/\\]|$)|(\.tar|\.tar\.gz|\.tgz|/)$")


def open_image(
    ref: str | os.PathLike[str],
    *,
    verify_key: str | os.PathLike[str] | None = None,
    executor: Executor | str = "auto",
) -> Image:
    """Return a pack's image, with every blob verified and in the cache.

    Only a source folder has any of its code run: `executor` imports it, to read its tools.
    """
    text = os.fspath(ref)
    path = Path(os.path.expanduser(text))
    # A folder that happens to have a reference's name must not stand in for a digest.
    is_path = not isinstance(ref, str) or bool(_LOOKS_LIKE_A_PATH.search(text))
    is_path = is_path or ("@sha256:" not in text and os.path.exists(path))
    if not is_path and names_registry(text):
        from toolpen_runtime.image.registry.transfer import pull_pack

        return pull_pack(Reference.parse(text), verify_key)
    if verify_key is not None:
        raise PackError(
            f"cannot verify {text}: signatures are kept in a registry, so a file, a folder or a "
            "Docker image has none. "
            "Load the pack by its reference in the registry."
        )
    if not is_path:
        return _from_engine(text.removeprefix(_ENGINE_PREFIX))
    if text and path.is_dir():
        return source_image(read_pack(path), choose_executor(executor))
    if not path.is_file():
        raise PackError(
            f"there is no file or folder {text!r}. "
            "`toolpen build --output FILE` writes a pack's image."
        )
    status = path.stat()
    key = (
        os.path.realpath(path),
        status.st_ino,
        status.st_size,
        status.st_mtime_ns,
        status.st_ctime_ns,
    )
    return Image.from_cache(remember("archive", key, lambda: _read(path, text))["digest"])


def open_built_image(ref: str, *, verify_key: str | None = None) -> Image:
    """Like `open_image`, for a command that must run none of the pack's code."""
    if os.path.isdir(os.path.expanduser(ref)):
        raise PackError(
            f"{ref} is a folder, not an image that has been through the gate. "
            "Run `toolpen build` on it, and name the file that it writes."
        )
    return open_image(ref, verify_key=verify_key)


def source_image(
    config: PackConfig,
    executor: Executor | None,
    env: Mapping[str, str] = {},
) -> Image:
    """Build a pack with no gate. Without a sandbox, the image is for the host's own Python."""
    from toolpen_runtime.image.build.pack import development_image
    from toolpen_runtime.packs.reading import tool_reader

    native = executor is None or not executor.launcher.isolated
    reader = tool_reader(executor, env)
    platform = executor.platform if executor else None
    return development_image(config, reader, native=native, platform=platform)


def _read(path: Path, name: str) -> Record:
    from toolpen_runtime.image.store.archive_reader import read_archive

    try:
        return read_archive(path).record()
    except PackError as error:
        advice = ". Fetch it again, or build it with `toolpen build`."
        if str(error).endswith("."):  # It has advice of its own.
            advice = ""
        raise PackError(f"cannot open {name}: {error}{advice}") from None


def _from_engine(name: str) -> Image:
    """Copy an image out of the Docker engine. One that it lacks is never pulled."""
    from docker.errors import DockerException, NotFound
    from requests import RequestException

    from toolpen_runtime.executors.docker.engine import connect

    missing = f"there is no file or folder {name!r}"
    advice = (
        "For a pack in a registry, begin with the registry's host, as in docker.io/team/name:tag."
    )
    if not re.fullmatch(r"\w[\w./:@-]*", name, re.ASCII) or ".." in name:
        raise PackError(f"{missing}, and it is not the name of an image.")

    def save() -> Record:
        with draft() as saved:
            with open(saved, "wb") as file, waiting(f"Copying {name} out of Docker"):
                file.writelines(api.get_image(identity))
            return _read(saved, f"the Docker image {name}")

    try:
        api = connect().api
        identity = api.inspect_image(name)["Id"]
        return Image.from_cache(remember("engine", identity, save)["digest"])
    except NotFound:
        raise PackError(f"{missing}, and Docker has no image of that name. {advice}") from None
    except (ExecutorError, DockerException, RequestException) as error:
        raise PackError(
            f"{missing}, and Docker could not be asked for such an image ({error}). {advice}"
        ) from None
