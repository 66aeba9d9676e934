"""Building a pack: the gate, then the image, then an import of every tool from that image."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from toolpen.gate.isolation import Isolation
from toolpen.gate.stages import run_gate
from toolpen.gate.verdict import Verdict
from toolpen_runtime.image.build.contents import pack_files
from toolpen_runtime.image.build.pack import build_image
from toolpen_runtime.image.build.pins import complete_lock
from toolpen_runtime.image.build.snapshot import Snapshot, snapshot
from toolpen_runtime.image.lock.locking import lock_path
from toolpen_runtime.image.store.archive import local_tag, write_archive
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.platforms import host_platform
from toolpen_runtime.packs.loading import check_imports
from toolpen_runtime.packs.reading import read_tools
from toolpen_sdk.app_code import UNUSED
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import ToolEntry
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.storage import atomic_writer, file_sha256

Report = Callable[[str], None]


class BuildError(PackError):
    """The pack passed the gate, but its image does not work."""

    exit_code = 1


@dataclass(frozen=True)
class Build:
    verdict: Verdict
    image: Image | None
    """None if the gate failed."""


def build_pack(
    config: PackConfig,
    output: Path,
    platform: str,
    isolation: Isolation,
    progress: Report,
    notify: Report,
    plugins: Collection[str] = (),
) -> Build:
    """Run the gate and, if the pack passes, write its image to `output`."""
    _check_output(output, _sources(config, notify))
    if complete_lock(config, platform):
        notify(f"Wrote {lock_path(config)}. Commit it, so that every build gets the same files.")

    checked = _digests(_sources(config))
    placeholders: dict[str, str] = {}

    def read(source: Snapshot) -> tuple[ToolEntry, ...]:
        reading = read_tools(source, isolation.executor, isolation.env)
        placeholders.update(reading.placeholders)
        return reading.tools

    with snapshot(config) as source:
        verdict = run_gate(source, isolation, progress, plugins=plugins)
        if not verdict.passed:
            return Build(verdict, None)
        image = build_image(source, read, gate=verdict.record, platform=platform)
    _check_unchanged(checked, _digests(_sources(config)))
    _check_imports(image, isolation, placeholders, progress, notify)
    for line in [*_omitted_code(source), *_tools_left_out(verdict, image)]:
        notify(line)

    output.parent.mkdir(parents=True, exist_ok=True)
    with atomic_writer(output) as stream:
        write_archive(image, stream, local_tag(config.name, config.version))
    return Build(verdict, image)


def default_output(config: PackConfig, folder: str) -> Path:
    name = local_tag(config.name, config.version).partition(":")[0]
    return Path(folder, "dist", f"{name}.oci.tar")


def _check_output(output: Path, sources: list[Path]) -> None:
    """Refuse a path that cannot be the archive now, and not after the gate has run."""
    if output.is_dir():
        raise PackError(
            f"{output} is a folder. Name the file to write, such as {output / 'pack.oci.tar'}."
        )
    if output.resolve() in map(Path.resolve, sources):
        raise PackError(f"{output} is part of the pack's source. Name another file to write.")
    nearest = next(folder for folder in output.absolute().parents if folder.exists())
    if not nearest.is_dir():
        raise PackError(f"cannot write {output}, because {nearest} is not a folder.")
    is_device = output.exists() and not output.is_file()
    if not is_device and not output.is_symlink() and not os.access(nearest, os.W_OK):
        raise PackError(
            f"cannot write {output}, because {nearest} is not writable. "
            "Name another file with --output."
        )


def _sources(config: PackConfig, warn: Report = lambda text: None) -> list[Path]:
    """Return every file that the image is made from. The lock may not exist."""
    return [config.root / "pyproject.toml", lock_path(config), *pack_files(config, warn).values()]


def _digests(files: list[Path]) -> set[tuple[Path, str]]:
    return {(file, file_sha256(file)) for file in files if file.is_file()}


def _check_unchanged(before: set[tuple[Path, str]], after: set[tuple[Path, str]]) -> None:
    if before != after:
        file, _ = min(before ^ after)
        raise PackError(
            f"{file} changed during the build, so the gate has not seen it. Build again."
        )


def _check_imports(
    image: Image,
    isolation: Isolation,
    placeholders: dict[str, str],
    progress: Report,
    notify: Report,
) -> None:
    """Import each tool from the image, whose files are read-only, unlike the gate's copy."""
    if isolation.executor is None:
        notify("The image was not tried in a sandbox.")
        return
    if image.platform != host_platform():
        notify(f"The image was not tried, because this machine is not {image.platform}.")
        return
    progress("Importing every tool from the image")
    problems = check_imports(image, isolation.executor, {**placeholders, **isolation.env})
    if problems:
        lines = [f"`{name}` cannot be imported: {problem}" for name, problem in problems.items()]
        raise BuildError("\n".join(["no image was written, as it would not work.", *lines]))


def _omitted_code(source: Snapshot) -> Iterator[str]:
    for file, omissions in source.trimmed.omissions.items():
        path = file.relative_to(source.config.root).as_posix()
        for omission in omissions:
            if omission.reason != UNUSED:
                yield f"Omitted {path}:{omission.line} `{omission.text}`: {omission.reason}"
        unused = [str(omission.line) for omission in omissions if omission.reason == UNUSED]
        if unused:
            yield f"Omitted what no tool uses in {path}, at line {', '.join(unused)}"


def _tools_left_out(verdict: Verdict, image: Image) -> Iterator[str]:
    config = verdict.config
    for name, reason in config.left_out.items():
        yield f"Left out the tool {name}: {reason}"
    offered = {entry.spec.name for entry in image.require_pack().tools}
    for tool in verdict.stages["lint"].tools:
        file = config.root / tool.path
        name = config.settings_for(tool.name, file).name or tool.name
        if config.offers(tool.name, file) and name not in offered:
            yield (
                f"Left out the tool {name}: the linter sees it at {tool.path}:{tool.line}, "
                "but importing the pack gives no tool of that name"
            )
