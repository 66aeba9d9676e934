"""`toolpen build`: the gate, then the image, then an import of every tool in a real cell."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from toolpen_sdk.errors import ExecutorError, PackError
from toolpen_sdk.text import counted, printable

if TYPE_CHECKING:
    from toolpen_runtime.image.store.model import Image
    from toolpen_sdk.pack_config import PackConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        default=".",
        metavar="DIR",
        help="the pack's folder (default: this one)",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="the archive to write (default: DIR/dist/NAME.oci.tar)",
    )
    parser.add_argument("--platform", help="linux/amd64 or linux/arm64 (default: this machine's)")
    parser.add_argument(
        "--executor", default="auto", help="where to try importing the tools (default: auto)"
    )


def run(arguments: argparse.Namespace) -> int:
    from toolpen.cli.progress import progress
    from toolpen.gate import run_gate
    from toolpen.gate.reports import render
    from toolpen_runtime.executors.choice import choose_executor
    from toolpen_runtime.image.build.pack import build_image
    from toolpen_runtime.image.build.pins import complete_lock
    from toolpen_runtime.image.build.schemas import PackImportError
    from toolpen_runtime.image.lock.locking import lock_path
    from toolpen_runtime.image.store.archive import local_tag
    from toolpen_runtime.image.store.platforms import parse_platform
    from toolpen_runtime.image.store.summary import as_json, megabytes
    from toolpen_sdk.pack_config import read_pack
    from toolpen_sdk.storage import atomic_writer

    config, platform = read_pack(arguments.folder), parse_platform(arguments.platform)
    tag = local_tag(config.name, config.version)
    default_output = Path(arguments.folder, "dist", f"{tag.partition(':')[0]}.oci.tar")
    output = _output(arguments.output or default_output, _sources(config, _note))
    choose_executor(arguments.executor)  # A mistyped name is refused before the gate has run.
    if complete_lock(config, platform):
        _note(f"Wrote {lock_path(config)}. Commit it, so that every build gets the same files.")
    checked = _digests(_sources(config))
    with progress() as report:
        verdict = run_gate(config, progress=report)
    if not verdict.passed:
        print(render(verdict, "text").rstrip("\n"))
        _note("The gate failed, so no image was written.")
        return 1

    with progress() as report:
        try:
            image = build_image(config, gate=verdict.record, platform=platform, progress=report)
        except PackImportError as error:
            error.exit_code = 1  # The same finding as a tool that cannot be imported in a cell.
            raise
        if changed := sorted(name for name, _ in checked ^ _digests(_sources(config))):
            raise PackError(
                f"{changed[0]} changed during the build, so the gate has not seen it. Build again."
            )
        problems = _import_problems(image, arguments.executor, report)
    _note_tools_left_out(config, image)
    for name, problem in problems.items():
        print(printable(f"`{name}` cannot be imported in a cell: {problem}"))
    if problems:
        _note(
            "No image was written. An image holds only the pack's modules, its `data` and its `dependencies`."
        )
        return 1

    output.parent.mkdir(parents=True, exist_ok=True)
    with atomic_writer(output) as stream:
        image.write_archive(stream, tag)
    count, size = len(image.require_pack().tools), megabytes(as_json(image)["size"])
    summary = f"Wrote {output}: {config.name} {config.version}, {counted(count, 'tool')}, {size}"
    # The archive may have gone to /dev/stdout, where nothing else belongs.
    print(
        printable(summary),
        image.digest,
        sep="\n",
        file=sys.stdout if output.is_file() else sys.stderr,
    )
    return 0


def _output(path: str | Path, sources: list[Path]) -> Path:
    """Refuse a path that cannot be the archive now, and not after the gate has run."""
    output = Path(path).expanduser()
    if output.is_dir() or str(path).endswith("/"):
        raise PackError(
            f"{path} is a folder. Name the file to write, such as {output / 'pack.oci.tar'}."
        )
    if output.resolve() in map(Path.resolve, sources):
        raise PackError(f"{path} is part of the pack's source. Name another file to write.")
    if not (
        nearest := next(folder for folder in output.absolute().parents if folder.exists())
    ).is_dir():
        raise PackError(f"cannot write {path}, because {nearest} is not a folder.")
    is_device = output.exists() and not output.is_file()
    if not is_device and not output.is_symlink() and not os.access(nearest, os.W_OK):
        raise PackError(
            f"cannot write {path}, because {nearest} is not writable. Name another file with --output."
        )
    return output


def _sources(config: PackConfig, warn: Callable[[str], None] = lambda _: None) -> list[Path]:
    """Give every file that the image is made from. The lock may not exist."""
    from toolpen_runtime.image.build.contents import pack_files
    from toolpen_runtime.image.lock.locking import lock_path

    return [config.root / "pyproject.toml", lock_path(config), *pack_files(config, warn).values()]


def _digests(files: list[Path]) -> set[tuple[Path, bytes]]:
    import hashlib

    digests = set()
    for file in filter(Path.is_file, files):
        with open(file, "rb") as stream:
            digests.add((file, hashlib.file_digest(stream, "sha256").digest()))
    return digests


def _note_tools_left_out(config: PackConfig, image: Image) -> None:
    """The gate judges the tools of every framework, so their author may well expect them in the image."""
    from toolpen_lint.engine.linting import lint

    packed = {entry.spec.name for entry in image.require_pack().tools}
    for tool in () if config.only else lint(config.python_files(), cwd=config.root).tools:
        if tool.framework not in ("toolpen", "smolagents") and tool.name not in packed:
            _note(
                f"{tool.path}:{tool.line}: the {tool.framework} tool `{tool.name}` is not offered by the image."
            )


def _import_problems(image: Image, executor: str, report: Callable[[str], None]) -> dict[str, str]:
    from toolpen_runtime.image.store.platforms import host_platform
    from toolpen_runtime.packs.loading import check_imports

    if executor == "auto" and image.platform != host_platform():
        _note(f"The tools were not tried in a cell, because this machine is not {image.platform}.")
        return {}
    report("Importing every tool in a cell")
    try:
        return check_imports(image, executor)
    except ExecutorError:
        if executor != "auto" or _cells_start_here():
            raise
    _note(
        "The tools were not tried in a cell, because none can start here. `toolpen doctor` says why."
    )
    return {}


def _cells_start_here() -> bool:
    """Tell a machine with no executor from an image that cannot start."""
    from toolpen_runtime.session.session import open_executor

    try:
        with open_executor() as session:
            session.run("")
    except (ExecutorError, PackError):
        return False
    return True


def _note(text: str) -> None:
    print(printable(text), file=sys.stderr)
