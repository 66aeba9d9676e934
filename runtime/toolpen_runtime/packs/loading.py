"""`load_pack`: a pack's tools, each in a cell that has what it declared and was granted."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolpen_runtime.broker.approvals import Approver
from toolpen_runtime.broker.audit import AuditLog
from toolpen_runtime.broker.host import close_all
from toolpen_runtime.broker.redaction import Redactor
from toolpen_runtime.broker.turns import MAX_WAIT
from toolpen_runtime.executors.choice import ExecutorSource, choose_executor
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.packs.granting import (
    Provisions,
    as_arguments,
    as_flags,
    asked_by,
    describe_requests,
)
from toolpen_runtime.packs.pack_tool import PackTool
from toolpen_runtime.packs.settings import Debugging, PackSettings
from toolpen_runtime.packs.tool_group import ToolGroup
from toolpen_runtime.packs.wording import line_end_warning
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import ExecutorError, GrantError, PackError, suggestion
from toolpen_sdk.manifest import Manifest, ToolEntry
from toolpen_sdk.progress import reporting_to
from toolpen_sdk.spec import is_timeout

MAX_LISTED_TOOLS = 30


class Pack:
    """A loaded pack. Its cells start when first needed, and end with `close` or the `with` block.

    Attributes:
        tools: The pack's tools. `pack["name"]` returns one of them.
        manifest: What the image says of itself.
    """

    def __init__(
        self, manifest: Manifest, entries: list[ToolEntry], settings: PackSettings
    ) -> None:
        self.manifest = manifest
        self._entries, self._settings = entries, settings
        sharers: dict[object, list[Grants]] = {}
        for entry in entries:
            sharers.setdefault(entry.spec.grants.cell_key, []).append(entry.spec.grants)
        self._groups = {
            key: ToolGroup(settings, Grants.union(grants)) for key, grants in sharers.items()
        }
        self.tools = [PackTool(one, self._groups[one.spec.grants.cell_key]) for one in entries]

    def __getitem__(self, name: str) -> PackTool:
        for tool in self.tools:
            if tool.name == name:
                return tool
        raise _no_such_tool(self.manifest, name, [tool.name for tool in self.tools])

    def __enter__(self) -> Pack:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        names = ", ".join(tool.name for tool in self.tools)
        return f"<pack {self.manifest.name} {self.manifest.version}: {names}>"

    def clone(self) -> Pack:
        """Return the same pack with cells of its own, for a caller who must share no state."""
        return Pack(self.manifest, self._entries, self._settings)

    def close(self) -> None:
        """End the cells as programs end: with `Tool.close()`, `atexit` and flushed files."""
        close_all(cell for group in self._groups.values() for cell in group.stop_calls())
        if self._settings.log:
            self._settings.log.flush()


def load_pack(
    ref: str | os.PathLike[str] | Image,
    tools: Iterable[str] | None = None,
    executor_type: str | ExecutorSource = "auto",
    allow_network: bool | Iterable[str] = False,
    secrets: Mapping[str, str | Mapping[str, str]] | None = None,
    env: Mapping[str, str] | None = None,
    mounts: Mapping[str, str | os.PathLike[str]] | None = None,
    hosts: Mapping[str, str] | None = None,
    *,
    approve: Approver | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    verify_key: str | os.PathLike[str] | None = None,
    audit_log: str | os.PathLike[str] | None = None,
    timeout: float | None = 60,
    parallel_calls: int = 32,
    max_wait: float = MAX_WAIT,
    on_output: Callable[[str], object] | None = None,
    progress: Callable[[str], None] | None = None,
    debugging: Debugging | None = None,
    **options: Any,
) -> Pack:
    """Load a pack, whose tools then run in sandboxed cells. Use it in a `with` block.

    Args:
        ref: An image file, a Docker image, a registry reference, or a pack's source folder.
        tools: The names of the tools to load. Only their grants are needed.
        executor_type: `auto`, `sandbox`, `docker`, `kubernetes`, `e2b` or `local`.
        allow_network: The hosts that the tools may reach, or True for those named exactly.
        secrets: The value of each secret that the tools declare. In place of a value,
            `{"value": key, "host": "api.example"}` seals the key to that host, in any release.
        env: The value of each plain variable that the tools declare.
        mounts: For each folder that the tools declare, the folder of this machine to put there.
        hosts: For a declared host, the `address:port` to connect to in its place.
        approve: `approve(name, arguments) -> bool`, asked before each call to a tool marked
            `approval=True`, which is refused without it. An agent's own approver comes first.
        ca_file: More certificate authorities for the tools to trust, in PEM form.
        verify_key: A cosign public key. A pack that it did not sign is refused.
        audit_log: A file to which each call and connection is added as JSON Lines.
        timeout: The seconds that a call may take when its tool sets no limit of its own.
        parallel_calls: How many calls to `parallel` tools, or to async ones, a cell runs at once.
        max_wait: The seconds that a call may wait for its turn, which `timeout` does not count.
        on_output: Given what the tools print, with secrets redacted.
        progress: Told of each slow stage, such as a pull or a build.
        debugging: The source folder and the terminal, as `toolpen call` gives them.
        **options: Each cell's `memory`, `cpus`, `processes`, `scratch` and `disk`, and the
            executor's own.
    """
    _check_options(timeout, parallel_calls, max_wait, approve, options)
    provisions = Provisions.read(allow_network, secrets, env, mounts, hosts, ca_file)
    executor = choose_executor(executor_type, **options)
    if not isinstance(ref, Image):
        from toolpen_runtime.packs.references import open_image

        if debugging is None and os.path.isdir(ref):
            debugging = Debugging(Path(ref).resolve())
        with reporting_to(progress) if progress else nullcontext():
            ref = open_image(ref, verify_key=verify_key, executor=executor)
    elif verify_key:
        raise PackError(
            "An image that is already open cannot be verified. Give its reference instead."
        )
    manifest = ref.require_pack()
    entries = pick_tools(manifest, tools)
    redactor = _redactor(provisions, _check_grants(manifest, entries, provisions))
    settings = PackSettings(
        ref,
        executor,
        provisions,
        redactor,
        log=None if audit_log is None else AuditLog(audit_log, redactor),
        approver=approve,
        timeout=timeout,
        parallel_calls=parallel_calls,
        max_wait=max_wait,
        on_output=on_output,
        debugging=debugging,
    )
    return Pack(manifest, entries, settings)


def _check_options(
    timeout: object, parallel_calls: object, max_wait: object, approve: object, options: Any
) -> None:
    if timeout is not None and not is_timeout(timeout):
        raise ExecutorError(
            f"`timeout` must be a positive number of seconds, or None, not {timeout!r}."
        )
    if not is_timeout(max_wait):
        raise ExecutorError(f"`max_wait` must be a positive number of seconds, not {max_wait!r}.")
    if type(parallel_calls) is not int or parallel_calls < 1:
        raise ExecutorError(f"`parallel_calls` must be 1 or more, not {parallel_calls!r}.")
    if approve is not None and not callable(approve):
        raise PackError(
            f"`approve` takes a function of a tool's name and arguments, not {approve!r}."
        )
    if options.get("base"):
        raise ExecutorError(
            "A pack's base is a part of its image. Set `base` under [tool.toolpen.pack] instead."
        )


def _check_grants(manifest: Manifest, entries: list[ToolEntry], provisions: Provisions) -> Grants:
    """Return what the tools ask for, or raise GrantError unless all of it is granted."""
    specs = [entry.spec for entry in entries]
    asked = asked_by(specs)
    if lacking := provisions.lacking(asked):
        raise GrantError(
            f"The pack `{manifest.name}` asks for more than it was granted:\n"
            f"{describe_requests(specs, lacking)}\n"
            f"To grant it, give load_pack: {as_arguments(lacking, provisions)}\n"
            f"or on the command line: {as_flags(lacking)}"
        )
    provisions.check(asked)
    provisions.warn_unused([entry.spec for entry in manifest.tools])
    return asked


def _redactor(provisions: Provisions, asked: Grants) -> Redactor:
    redactor = Redactor((name, provisions.secrets[name]) for name in asked.secrets)
    for name, value in sorted(redactor.secrets):
        if problem := line_end_warning(name, value):
            warnings.warn(problem, stacklevel=3)
        if name in redactor.ordinary:
            warnings.warn(
                f"The secret {name} is a word or too short to tell from other data, so it is not "
                "redacted from results.",
                stacklevel=3,
            )
    return redactor


def check_imports(
    image: Image, executor_type: str | ExecutorSource, env: Mapping[str, str] = {}
) -> dict[str, str]:
    """Import each tool with only `env` and empty folders, and return the problems by tool."""
    from toolpen_runtime.executors.jobs import empty_folders

    manifest = image.require_pack()
    entries, targets = [], set[str]()
    for entry in manifest.tools:
        grants = Grants(env=list(env), files=entry.spec.grants.files)
        entries.append(replace(entry, spec=replace(entry.spec, grants=grants)))
        targets.update(grants.files)
    problems = {}
    with empty_folders(targets) as mounts:
        provisions = Provisions(env=dict(env), mounts=mounts)
        settings = PackSettings(image, choose_executor(executor_type), provisions)
        with Pack(manifest, entries, settings) as pack:
            for tool in pack.tools:
                try:
                    tool.warm(wait=True)
                except PackError as error:
                    problems[tool.name] = str(error)
    return problems


def pick_tools(manifest: Manifest, names: Iterable[str] | None) -> list[ToolEntry]:
    if isinstance(names, str):
        raise PackError(f"`tools` takes a list of names. Write tools=[{names!r}].")
    entries = {entry.spec.name: entry for entry in manifest.tools}
    picked = list(dict.fromkeys(entries if names is None else names))
    for name in picked:
        if name not in entries:
            raise _no_such_tool(manifest, str(name), list(entries))
    return [entries[name] for name in picked]


def _no_such_tool(manifest: Manifest, name: str, known: list[str]) -> PackError:
    listed = ", ".join(known[:MAX_LISTED_TOOLS])
    if len(known) > MAX_LISTED_TOOLS:
        listed += ", ..."
    hint = suggestion(name, known)
    return PackError(f"The pack `{manifest.name}` has no tool `{name}`.{hint} It has: {listed}.")
