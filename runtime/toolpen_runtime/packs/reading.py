"""Reading a pack's tools from its source, which means importing it, and so is done in a cell."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from toolpen_runtime.cell.job import MAX_RESULT_BYTES
from toolpen_runtime.executors.choice import Executor
from toolpen_runtime.executors.jobs import RESULT, Job, Outcome, run_in_cell, run_on_host
from toolpen_runtime.image.build.metadata import pack_metadata
from toolpen_runtime.image.build.pack import (
    ToolReader,
    environment_image,
    host_import_path,
)
from toolpen_runtime.image.build.snapshot import Snapshot
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, remember
from toolpen_runtime.packs.declarations import declared_grants
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import ToolEntry
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.storage import file_sha256

IMPORT_TIMEOUT = 120.0

_TABLE = "[tool.toolpen.pack]"

_PLACEHOLDERS = {"secrets": "unset", "env": "0"}


class PackImportError(PackError):
    """The pack cannot be imported with only what its image holds."""

    exit_code = 1


@dataclass(frozen=True)
class Reading:
    tools: tuple[ToolEntry, ...]
    placeholders: Mapping[str, str]
    """The made-up variables with which the pack was imported."""
    failures: list[dict[str, Any]]
    """In a survey, a record of each tool or module that did not load."""


def read_tools(
    source: Snapshot,
    executor: Executor | None,
    env: Mapping[str, str] = {},
    timeout: float = IMPORT_TIMEOUT,
    *,
    is_survey: bool = False,
) -> Reading:
    """Import a pack with only what its image will hold, and return its tools.

    With no executor, or one that is no sandbox, the import runs in a child process of this one.
    A survey returns the failures beside the tools, and does not raise for them.
    """
    config, files = source.config, source.project_files
    declared = declared_grants(config, source.root)
    image = None
    if executor and executor.launcher.isolated:
        image = environment_image(config, declared.programs, platform=executor.platform)
    path = (layout.LIB, layout.DEPS) if image else host_import_path(config)

    def run(variables: Mapping[str, str]) -> Outcome:
        # A fixed hash seed keeps the order of sets, and so the image's digest, in every build.
        environment = {"PYTHONHASHSEED": "0", **variables, **env}
        command = ["toolpen_sdk.discovery", ".", RESULT, *(["--survey"] if is_survey else [])]
        metadata = pack_metadata(config)
        job = Job(command, source.root.name, files, metadata, environment, timeout, declared.files)
        if executor and image:
            return run_in_cell(job, executor, image, [str(part) for part in path])
        return run_on_host(job, [Path(part) for part in path], site_packages=False)

    def read() -> Record:
        # A plain variable is set only if the import fails without it: a default must not change.
        variables = dict.fromkeys(declared.secrets, _PLACEHOLDERS["secrets"])
        outcome = run(variables)
        while _has_failed(outcome) and set(declared.env) - variables.keys():
            unset = set(declared.env) - variables.keys()
            report = (outcome.output + outcome.result.decode(errors="replace")).lower()
            named = {name for name in unset if f"'{name.lower()}'" in report}
            named = named or {name for name in unset if name.lower() in outcome.output.lower()}
            variables |= dict.fromkeys(named or unset, _PLACEHOLDERS["env"])
            outcome = run(variables)
        if outcome.exit_code != 0 or not outcome.result:
            raise PackImportError(_explain(config, outcome, timeout))
        if len(outcome.result) >= MAX_RESULT_BYTES:
            limit = f"{MAX_RESULT_BYTES >> 20} MiB"
            raise PackError(f"the pack's schemas pass the limit of {limit}. Split it in two.")
        if is_survey:
            text = outcome.result.decode(errors="replace")
            text = text.replace(outcome.folder, json.dumps(str(config.root))[1:-1])
        else:
            text = _with_image_paths(outcome, config, [str(part) for part in path])
        return {"tools": text, "placeholders": variables}

    digests = {name: file_sha256(file) for name, file in files.items()}
    key = (source.root.name, digests, image and image.digest, path, sorted(env.items()))
    record = remember("survey" if is_survey else "tools", key, read)
    tools, failures = _entries(record["tools"], config)
    if not tools and not is_survey:
        raise PackError(
            f"the pack in {config.root} has no tools. Add one with `toolpen new tool NAME`."
        )
    return Reading(tools, record["placeholders"], failures)


def _has_failed(outcome: Outcome) -> bool:
    is_failed_survey = outcome.result.startswith(b"{") and not outcome.result.endswith(b"[]}")
    return bool(outcome.exit_code) or is_failed_survey


def tool_reader(executor: Executor | None, env: Mapping[str, str] = {}) -> ToolReader:
    """Return `read_tools` in the form that the image builder takes."""
    return lambda source: read_tools(source, executor, env).tools


def _with_image_paths(outcome: Outcome, config: PackConfig, path: list[str]) -> str:
    """Return the result, with a default such as `Path(__file__)` naming its place in the image."""
    root = PurePath(outcome.folder)
    places = {
        root / config.source_root.relative_to(config.root): layout.PACK,
        **dict(zip(map(PurePath, path), (layout.LIB, layout.DEPS), strict=True)),
    }
    places.setdefault(root, posixpath.dirname(layout.PACK))
    places[root.parent.parent.parent] = "/tmp"  # The job's home folder.
    text = outcome.result.decode(errors="replace")
    for place, in_image in places.items():
        text = text.replace(json.dumps(str(place))[1:-1], in_image)
    return text


def _entries(text: str, config: PackConfig) -> tuple[tuple[ToolEntry, ...], list[dict[str, Any]]]:
    """Return the tools in the import's report and, if that is a survey's, the failures."""
    try:
        report = json.loads(text)
        survey = report if isinstance(report, dict) else {"tools": report, "failures": []}
        return tuple(map(ToolEntry.from_json, survey["tools"])), list(map(dict, survey["failures"]))
    except (ValueError, TypeError, KeyError, RecursionError):
        raise PackError(f"importing the pack in {config.root} gave no list of tools.") from None


def _explain(config: PackConfig, outcome: Outcome, timeout: float) -> str:
    report = outcome.output.replace(outcome.folder, str(config.root))
    report = report or f"Python ended with exit code {outcome.exit_code}"
    missing = re.search(r"No module named '(\w+)'", report)
    if outcome.exit_code is None:
        report += f"\nThe import took over {timeout:g} s. Move slow work into `setup()`."
    elif missing and _is_in_project(config, missing[1]):
        # An index's distribution of that name would be a stranger's.
        report = report.replace(" Add its distribution to the pack's dependencies.", "")
        modules = json.dumps(sorted({*config.modules, missing[1]}))
        report += f"\n`{missing[1]}` is not among the pack's modules. "
        report += f"Write `modules = {modules}` in {_TABLE}."
    elif "FileNotFoundError" in report:
        report += f"\nBeside its modules, a pack has only the files that `data` in {_TABLE} names."
    elif "No module named" in report:
        report += "\nOnly the pack and its dependencies can be imported, whatever else is here."
    elif "KeyError" in report:
        report += "\nA pack is imported with only the variables that its tools declare."
    return f"cannot read the tools of the pack in {config.root}:\n{report}"


def _is_in_project(config: PackConfig, module: str) -> bool:
    return any((config.source_root / name).exists() for name in (module, f"{module}.py"))
