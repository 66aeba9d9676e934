"""`load_pack`: a pack's tools, each in a cell that has what the tool declared and the loader granted."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from toolpen_runtime.broker.audit import AuditLog
from toolpen_runtime.broker.redaction import Redactor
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
from toolpen_runtime.packs.tool_cell import PackSettings
from toolpen_runtime.packs.tool_group import ToolGroup
from toolpen_sdk.errors import ExecutorError, GrantError, PackError, suggestion
from toolpen_sdk.grants import Grants
from toolpen_sdk.manifest import Manifest, ToolEntry
from toolpen_sdk.spec import is_timeout


class Pack:
    """A loaded pack. Its cells start when they are first needed, and end with `close` or the `with` block."""

    def __init__(
        self, manifest: Manifest, entries: list[ToolEntry], settings: PackSettings
    ) -> None:
        self.manifest = manifest
        self.tools: list[PackTool] = []
        self._groups: dict[object, ToolGroup] = {}
        for entry in entries:
            grants = entry.spec.grants
            if grants.cell_key not in self._groups:
                self._groups[grants.cell_key] = ToolGroup(settings, grants)
            self.tools.append(PackTool(entry, self._groups[grants.cell_key]))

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
        return f"<pack {self.manifest.name} {self.manifest.version}: {', '.join(tool.name for tool in self.tools)}>"

    def close(self) -> None:
        # All are told first, so that they are cleared away side by side.
        for wait in (False, True):
            for group in self._groups.values():
                group.close(wait)


def load_pack(
    ref: str | os.PathLike[str] | Image,
    tools: Iterable[str] | None = None,
    executor_type: str | ExecutorSource = "auto",
    allow_network: bool | Iterable[str] = False,
    secrets: Mapping[str, str] | None = None,
    env: Mapping[str, str] | None = None,
    mounts: Mapping[str, str | os.PathLike[str]] | None = None,
    hosts: Mapping[str, str] | None = None,
    *,
    ca_file: str | os.PathLike[str] | None = None,
    verify_key: str | os.PathLike[str] | None = None,
    audit_log: str | os.PathLike[str] | None = None,
    timeout: float | None = 60,
    parallel_calls: int = 32,
    on_output: Callable[[str], object] | None = None,
    progress: Callable[[str], None] | None = None,
    **options: Any,
) -> Pack:
    """Load a pack without running any of its code on this machine. Use it in a `with` block.

    Args:
        ref: An image file, a Docker image, a registry reference, or a pack's source folder.
        tools: The names of the tools to load. Only their grants are needed.
        executor_type: `auto`, `sandbox`, `docker`, `kubernetes`, `e2b` or `local`.
        allow_network: The hosts that the tools may reach, or True for those that the pack names exactly.
        secrets: The value of each secret that the tools declare.
        env: The value of each plain variable that the tools declare.
        mounts: For each folder that the tools declare, the folder of this machine to put there.
        hosts: For a declared host, the `address:port` to connect to in its place.
        ca_file: More certificate authorities for the tools to trust, in PEM form.
        verify_key: A cosign public key. A pack that it did not sign is refused.
        audit_log: A file to which each call and connection is added as a line of JSON.
        timeout: The seconds that a call may take when its tool sets no limit of its own.
        parallel_calls: How many calls one cell runs at once. Give 1 for tools that are not thread-safe.
        on_output: Given what the tools print, with secrets redacted.
        progress: Told of each slow stage, such as a pull or a build.
        **options: Each cell's `memory`, `cpus`, `processes` and `scratch`, and the executor's own options.
    """
    if timeout is not None and not is_timeout(timeout):
        raise ExecutorError(
            f"`timeout` must be a positive number of seconds, or None for no limit, not {timeout!r}."
        )
    if type(parallel_calls) is not int or parallel_calls < 1:
        raise ExecutorError(f"`parallel_calls` must be 1 or more, not {parallel_calls!r}.")
    if options.get("base"):
        raise ExecutorError(
            "A pack's base is a part of its image. Set `base` under [tool.toolpen.pack] instead."
        )
    provisions = Provisions.read(allow_network, secrets, env, mounts, hosts, ca_file)
    executor = choose_executor(executor_type, **options)
    if not isinstance(ref, Image):
        from toolpen_runtime.packs.references import open_image

        ref = open_image(ref, verify_key=verify_key, progress=progress, executor=executor)
    elif verify_key:
        raise PackError(
            "An image that is already open cannot be verified. Give its reference instead."
        )
    manifest = ref.require_pack()
    entries = pick_tools(manifest, tools)

    specs = [entry.spec for entry in entries]
    asked = asked_by(specs)
    if lacking := provisions.lacking(asked):
        raise GrantError(
            f"The pack `{manifest.name}` asks for more than it was granted:\n{describe_requests(specs, lacking)}\n"
            f"To grant it, give load_pack: {as_arguments(lacking, provisions)}\n"
            f"or on the command line: {as_flags(lacking)}"
        )
    provisions.check_mounts(asked)
    redactor = Redactor((name, provisions.secrets[name]) for name in asked.secrets)
    log = None if audit_log is None else AuditLog(audit_log, redactor)
    settings = PackSettings(
        ref, executor, provisions, redactor, log, timeout, parallel_calls, on_output
    )
    return Pack(manifest, entries, settings)


def check_imports(
    image: Image, executor_type: str | ExecutorSource, env: Mapping[str, str] = {}
) -> dict[str, str]:
    """Import each tool in a real cell that is granted nothing, and give the problem of each one that fails."""
    manifest = image.require_pack()
    grants, provisions = Grants(env=list(env)), Provisions(env=dict(env))
    entries = [replace(entry, spec=replace(entry.spec, grants=grants)) for entry in manifest.tools]
    settings = PackSettings(
        image, choose_executor(executor_type), provisions, Redactor(), None, None, 1, None
    )
    problems = {}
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
    listed = ", ".join(known[:30]) + (", ..." if len(known) > 30 else "")
    return PackError(
        f"The pack `{manifest.name}` has no tool `{name}`.{suggestion(name, known)} It has: {listed}."
    )
