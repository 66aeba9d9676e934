"""Adding generated tools to a pack: the templates, with the linter's and the lock's part in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolpen_lint.engine.linting import lint
from toolpen_runtime.image.lock import locking
from toolpen_runtime.image.lock.trust import trusting
from toolpen_runtime.image.store import layout
from toolpen_sdk.errors import PackError
from toolpen_sdk.packs.pack_config import PackConfig, find_pack, read_pack
from toolpen_sdk.progress import waiting
from toolpen_templates.changes import Changes
from toolpen_templates.tools import ToolRequest, new_tool


def current_pack() -> PackConfig:
    config = find_pack(Path.cwd())
    if config is None:
        raise PackError(
            f"{Path.cwd()} is not in a pack. Make one with `toolpen new pack DIR`, and go there."
        )
    return config


def template_tool(config: PackConfig, request: ToolRequest) -> Changes:
    changes = new_tool(config, request)
    file = _tool_files(config).get(request.name)
    if file is not None and file not in changes.files:
        raise PackError(f"The pack already has a tool `{request.name}`, in {file}. Rename one.")
    return changes


def openapi_tools(
    config: PackConfig, document: str, name: str | None, operations: Sequence[str], url: str
) -> Changes:
    from toolpen_lint.analysis.secrets import secret_values_in
    from toolpen_templates.openapi.generation import api_tools

    with waiting("Generating tools from the document"):
        changes = api_tools(
            config, document, name, operations, url, _tool_files(config), secret_values_in
        )
    # A generated module is about as long as its tool's schemas.
    size = sum(len(code) for path, code in changes.files.items() if not path.startswith("tests/"))
    if size > layout.MAX_DOCUMENT_BYTES:
        note = (
            f"These tools have about {size >> 20} MiB of schemas, and an image holds "
            f"{layout.MAX_DOCUMENT_BYTES >> 20} MiB. To build one, choose fewer with --operation."
        )
        return replace(changes, notes=[*changes.notes, note])
    return changes


def add_to_pack(config: PackConfig, changes: Changes, *, force: bool) -> list[str]:
    """Write the changes and bring the lock up to date, or do neither. Return the changed files."""
    with changes.applied(force=force) as written:
        changed = read_pack(config.root)
        if changed.dependencies != config.dependencies and locking.lock_path(changed).exists():
            with waiting("Updating the lock"), trusting(changed.server is None):
                locking.update_lock(changed)
            written.append(locking.lock_path(changed).name)
    return written


def _tool_files(config: PackConfig) -> dict[str, str]:
    """Return the file of each of the pack's tools, by the tool's name."""
    files = config.python_files()
    tools = lint(files, cwd=config.root).tools if files else ()
    return {tool.name: Path(tool.path).as_posix() for tool in tools}
