"""The flags by which `call`, `run`, `serve` and `compare` load a pack and grant its needs."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from posixpath import normpath
from typing import TYPE_CHECKING, Any

from toolpen_sdk.errors import GrantError, ToolpenError
from toolpen_sdk.text import printable

if TYPE_CHECKING:
    from toolpen_runtime.image.store.model import Image
    from toolpen_runtime.packs.loading import Pack
    from toolpen_runtime.packs.pack_tool import PackTool
    from toolpen_sdk.access.grants import Grants
    from toolpen_sdk.spec import ToolSpec


def add_loader_arguments(parser: argparse.ArgumentParser, *, for_a_model: bool = True) -> None:
    """Add the flags. Those that pick tools and approve calls are only for a model's calls."""
    cells = parser.add_argument_group("sandbox")
    cells.add_argument(
        "--executor",
        default="auto",
        metavar="NAME",
        help="auto (the default), sandbox, docker, kubernetes, e2b or local",
    )
    _add_list(
        cells, "--executor-option", "NAME=VALUE", "such as memory=512m, cpus=2 or runtime=runsc"
    )
    if for_a_model:
        _add_list(
            cells,
            "--tool",
            "NAME",
            "load only this tool, so that only its grants are needed",
            dest="only_tools",
        )
    cells.add_argument(
        "--verify-key", metavar="FILE", help="refuse a pack that this cosign key did not sign"
    )
    cells.add_argument(
        "--audit-log", metavar="FILE", help="add each call and connection to this JSON Lines file"
    )

    grants = parser.add_argument_group("grants", "Each flag may be repeated.")
    grants.add_argument(
        "--allow-network",
        action="append",
        nargs="?",
        const=True,
        default=[],
        metavar="HOST",
        help="allow this host; with no HOST, every host that the pack names exactly",
    )
    _add_list(
        grants,
        "--secret",
        "NAME[@HOST]",
        "give a secret the value that it has in this environment; with HOST, the key goes to "
        "that host only, and the tools never hold it",
    )
    _add_list(
        grants,
        "--env",
        "NAME[=VALUE]",
        "give a plain variable a value, by default this environment's",
    )
    _add_list(
        grants,
        "--mount",
        "PATH=FOLDER",
        "put FOLDER of this machine at the PATH that a tool declares",
    )
    _add_list(grants, "--host", "HOST=ADDRESS:PORT", "connect here in place of a declared host")
    grants.add_argument(
        "--ca-file", metavar="FILE", help="more certificate authorities for the tools to trust"
    )
    if for_a_model:
        _add_list(grants, "--approve", "TOOL", "approve every call to this tool without asking")


def _add_list(group: Any, flag: str, metavar: str, help: str, **more: str) -> None:
    group.add_argument(flag, action="append", default=[], metavar=metavar, help=help, **more)


def executor_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the options for `open_executor`. A value that reads as JSON, such as 2, is that."""
    import json

    options: dict[str, Any] = {}
    for name, text in _pairs("--executor-option", arguments.executor_option, "NAME=VALUE").items():
        try:
            options[name.replace("-", "_")] = json.loads(text)
        except ValueError:
            options[name.replace("-", "_")] = text
    return options


def open_pack(arguments: argparse.Namespace, ref: str, **settings: Any) -> Pack:
    """Load a pack with what the flags grant. On a terminal, ask for the rest."""
    image, given = _open_image(arguments, ref), _read_grants(arguments)
    return _load(arguments, image, arguments.only_tools or None, given, settings)


@contextmanager
def open_packs(arguments: argparse.Namespace, refs: Sequence[str]) -> Iterator[list[PackTool]]:
    """Yield the tools of several packs. `--tool` picks from among them all."""
    from toolpen_runtime.packs.granting import Provisions

    if len(refs) == 1:
        with open_pack(arguments, refs[0]) as pack:
            yield pack.tools
        return
    images = [_open_image(arguments, ref) for ref in refs]
    offers = [[entry.spec for entry in image.require_pack().tools] for image in images]
    all_specs = [spec for specs in offers for spec in specs]
    for name in sorted(set(arguments.only_tools) - {spec.name for spec in all_specs}):
        raise ToolpenError(
            f"None of the packs has a tool `{name}`. `toolpen inspect` lists a pack's tools."
        )
    Provisions.read(**_read_grants(arguments)).warn_unused(all_specs)
    with ExitStack() as stack:
        tools = []
        for image, specs in zip(images, offers, strict=True):
            names = [spec.name for spec in specs]
            picked = [name for name in names if name in (arguments.only_tools or names)]
            given = _declared_part(_read_grants(arguments), specs)
            tools += stack.enter_context(_load(arguments, image, picked, given, {})).tools
        yield tools


def _declared_part(given: dict[str, Any], specs: list[ToolSpec]) -> dict[str, Any]:
    """Leave out the secrets, variables and mounts that are meant for another pack."""
    declared = {
        name
        for spec in specs
        for name in (*spec.grants.secrets, *spec.grants.env, *spec.grants.files)
    }
    for kind in ("secrets", "env", "mounts"):
        pairs = given[kind].items()
        given[kind] = {name: value for name, value in pairs if normpath(name) in declared}
    return given


def terminal_approver(arguments: argparse.Namespace) -> Callable[..., bool] | None:
    """Return what approves calls: `--approve`, then whoever is at the terminal, if anyone is."""

    def approve(name: str, call: dict[str, Any], reason: str) -> bool:
        if name in arguments.approve:
            return True
        shown = ", ".join(f"{key}={value!r}" for key, value in call.items())
        return is_terminal() and _confirm(f"{reason}\nAllow {name}({shown})?")

    return approve if arguments.approve or is_terminal() else None


def _open_image(arguments: argparse.Namespace, ref: str) -> Image:
    from toolpen.cli.progress import progress
    from toolpen_runtime.packs.references import open_image

    with progress():
        return open_image(
            ref,
            verify_key=arguments.verify_key,
            executor=arguments.executor,
        )


def _load(
    arguments: argparse.Namespace,
    image: Image,
    tools: list[str] | None,
    given: dict[str, Any],
    settings: dict[str, Any],
) -> Pack:
    from toolpen_runtime.executors.choice import choose_executor
    from toolpen_runtime.packs.granting import Provisions, as_flags, asked_by, describe_requests
    from toolpen_runtime.packs.loading import load_pack, pick_tools

    manifest = image.require_pack()
    specs = [entry.spec for entry in pick_tools(manifest, tools)]
    if lacking := Provisions.read(**given).lacking(asked_by(specs)):
        requests = describe_requests(specs, lacking)
        question = f"The pack {manifest.name!r} asks for:\n{requests}\nGrant all of this?"
        if not (is_terminal() and _confirm(question)):
            raise GrantError(
                f"The pack `{manifest.name}` asks for more than it was granted:\n{requests}\n"
                f"To grant it, add: {as_flags(lacking)}"
            )
        _ask_for_values(given, lacking)
    # `base` is for the code cell. A pack's own is a part of its image.
    executor = choose_executor(arguments.executor, **executor_options(arguments) | {"base": None})
    return load_pack(image, tools, executor, audit_log=arguments.audit_log, **given, **settings)


def _read_grants(arguments: argparse.Namespace) -> dict[str, Any]:
    for name in arguments.secret:
        if "=" in name:
            raise GrantError(
                "`--secret` takes only a name, as other users can read a command line. "
                f"Set the variable {name.partition('=')[0]} in the environment, and give its name."
            )
    plain = [
        text if "=" in text else f"{text}={_from_environment('--env', text)}"
        for text in arguments.env
    ]
    return {
        "allow_network": list(arguments.allow_network),
        "secrets": dict(map(_read_secret, arguments.secret)),
        "env": _pairs("--env", plain, "NAME=VALUE"),
        "mounts": _pairs("--mount", arguments.mount, "PATH=FOLDER, such as /data=./data"),
        "hosts": _pairs("--host", arguments.host, "HOST=ADDRESS:PORT"),
        "ca_file": arguments.ca_file,
    }


def _read_secret(text: str) -> tuple[str, str | dict[str, str]]:
    name, is_pinned, host = text.partition("@")
    value = _from_environment("--secret", name)
    return name, {"value": value, "host": host} if is_pinned else value


def _ask_for_values(given: dict[str, Any], lacking: Grants) -> None:
    import getpass

    given["allow_network"] += lacking.network
    for name in lacking.secrets:
        if name in os.environ and _confirm(f"Use the value of {name} in this environment?"):
            given["secrets"][name] = os.environ[name]
        else:
            given["secrets"][name] = getpass.getpass(f"Value of the secret {name}: ")
    for name in lacking.env:
        given["env"][name] = _ask(f"Value of {name}:")
    for target in lacking.files:
        given["mounts"][target] = _ask(f"Folder to mount at {target}:")


def _from_environment(flag: str, name: str) -> str:
    if name not in os.environ:
        raise GrantError(
            f"`{flag} {name}` takes its value from the environment, where {name} is not set."
        )
    return os.environ[name]


def _pairs(flag: str, texts: list[str], form: str) -> dict[str, str]:
    for text in texts:
        if "=" not in text[1:]:
            raise ToolpenError(f"`{flag} {text}` must be written as {form}.")
    return {name: value for name, _, value in (text.partition("=") for text in texts)}


def is_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def _ask(question: str) -> str:
    print(printable(question), end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def _confirm(question: str) -> bool:
    return _ask(f"{question} [y/N]").lower() in ("y", "yes")
