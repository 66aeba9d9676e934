"""`toolpen new`: generate a pack, or a tool in the current pack."""

from __future__ import annotations

import argparse
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from toolpen.cli.progress import progress
from toolpen_sdk.errors import PackError, ToolpenError
from toolpen_sdk.text import printable

if TYPE_CHECKING:
    from toolpen_lint.files.findings import FoundTool
    from toolpen_sdk.pack_config import PackConfig
    from toolpen_templates.changes import Changes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", metavar="KIND", required=True)
    about = "Make a pack that is ready to publish, or add a pack's settings to an existing project"
    pack = kinds.add_parser("pack", help=about, description=f"{about}.")
    pack.add_argument("folder", metavar="DIR", type=Path)
    pack.add_argument("--name", default="", help="the project's name (default: the folder's)")
    pack.add_argument("--description", default="", metavar="TEXT", help="what the pack is for")
    pack.add_argument(
        "--toolpen-source",
        metavar="SOURCE",
        help="a git URL[@REVISION], wheel or checkout of toolpen",
    )

    about = "Add a tool and its tests to the pack in the current folder"
    tool = kinds.add_parser("tool", help=about, description=f"{about}.")
    tool.add_argument(
        "name", metavar="NAME", nargs="?", help="the tool's name; with --from-openapi, the API's"
    )
    tool.add_argument(
        "--template", "-t", help="a template's name, or the path of your own (default: basic)"
    )
    tool.add_argument("--list", action="store_true", help="show the templates")
    tool.add_argument(
        "--description", metavar="TEXT", help="what the tool does, as a model will read it"
    )
    tool.add_argument(
        "--param",
        action="append",
        metavar="NAME:TYPE[=DEFAULT]:TEXT",
        help="a parameter; repeatable",
    )
    tool.add_argument(
        "--url", default="", help="the API's address, for the http template and --from-openapi"
    )
    tool.add_argument(
        "--from-openapi", metavar="SPEC", help="the file or URL of an OpenAPI 3.0 or 3.1 document"
    )
    tool.add_argument(
        "--operation", action="append", metavar="ID", help="only this operation; repeatable"
    )
    for kind in (pack, tool):
        kind.add_argument(
            "--force", action="store_true", help="overwrite files that are in the way"
        )


def run(arguments: argparse.Namespace) -> int:
    if arguments.kind == "pack":
        _new_pack(arguments)
    elif arguments.list:
        _list_templates()
    elif arguments.from_openapi:
        _new_api_tools(arguments)
    else:
        _new_tool(arguments)
    return 0


def _new_pack(arguments: argparse.Namespace) -> None:
    from toolpen_sdk.pack_config import read_pack
    from toolpen_templates.adoption import adopt, can_be_adopted
    from toolpen_templates.packs import FIRST_TOOL, new_pack

    folder, details = (
        arguments.folder,
        {"name": arguments.name, "description": arguments.description},
    )
    if folder.exists() and not folder.is_dir():
        raise PackError(f"{folder} is a file. Name a folder.")
    if can_be_adopted(folder):
        changes = adopt(
            folder, [Path(tool.path) for tool in _found_tools(folder, [folder])], **details
        )
        steps = [
            "toolpen lint --fix --unsafe-fixes    # writes each tool's grants: review them",
            "toolpen check",
        ]
    else:
        changes = new_pack(folder, **details, toolpen_source=arguments.toolpen_source)
        steps = [
            "toolpen check",
            f"""toolpen call . {FIRST_TOOL} '{{"text": "to be or not to be"}}'""",
        ]
    with changes.applied(force=arguments.force) as written:
        read_pack(
            folder
        )  # Settings that were there already may be wrong, and then no pack has been made.
    _report(
        changes,
        written,
        [f"cd {shlex.quote(str(folder))}"] * (folder.resolve() != Path.cwd()) + steps,
    )


def _list_templates() -> None:
    from toolpen_templates.catalog import BUILT_IN, load_template

    for name in BUILT_IN:
        print(f"{name:<12}{load_template(name).about}")


def _new_tool(arguments: argparse.Namespace) -> None:
    from toolpen_templates.prompts import complete_request
    from toolpen_templates.tools import new_tool

    if arguments.operation:
        raise ToolpenError("--operation needs --from-openapi.")
    config = _current_pack()
    request = complete_request(
        arguments.name, arguments.template, arguments.description, arguments.param, arguments.url
    )
    changes = new_tool(config, request)
    for tool in _found_tools(config.root, config.python_files()):
        if tool.name == request.name and Path(tool.path).as_posix() not in changes.files:
            raise PackError(
                f"The pack already has a tool `{tool.name}`, at {tool.path}:{tool.line}. Rename one."
            )
    _add_tools(config, changes, force=arguments.force)


def _new_api_tools(arguments: argparse.Namespace) -> None:
    from toolpen_templates.openapi.generation import api_tools

    if arguments.template or arguments.param or arguments.description:
        raise ToolpenError(
            "--from-openapi takes all from the document. Leave out --template, --param, --description."
        )
    config = _current_pack()
    with progress() as report:
        report("Generating tools from the document")
        present = {
            tool.name: Path(tool.path).as_posix()
            for tool in _found_tools(config.root, config.python_files())
        }
        wanted = arguments.operation or ()
        changes = api_tools(
            config, arguments.from_openapi, arguments.name, wanted, arguments.url, present
        )
    _add_tools(config, changes, force=arguments.force)


def _current_pack() -> PackConfig:
    from toolpen_sdk.pack_config import find_pack

    if config := find_pack(Path.cwd()):
        return config
    raise PackError(
        f"{Path.cwd()} is not in a pack. Make one with `toolpen new pack DIR`, and go there."
    )


def _add_tools(config: PackConfig, changes: Changes, *, force: bool) -> None:
    from toolpen_runtime.image.lock import locking
    from toolpen_sdk.pack_config import read_pack

    with changes.applied(force=force) as written:
        changed = read_pack(config.root)
        if changed.dependencies != config.dependencies and locking.lock_path(changed).exists():
            with progress() as report:
                report("Updating the lock")
                locking.update_lock(changed)
            written.append(locking.lock_path(changed).name)
    _report(changes, written, ["pytest", "toolpen check"])


def _found_tools(root: Path, paths: list[Path]) -> tuple[FoundTool, ...]:
    from toolpen_lint.engine.linting import lint

    return (
        lint([str(path.resolve()) for path in paths], cwd=str(root.resolve())).tools
        if paths
        else ()
    )


def _report(changes: Changes, written: list[str], steps: list[str]) -> None:
    for name in written:
        path = changes.root / name
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        print(printable(f"{'wrote' if name in changes.files else 'updated'} {shown}"))
    sys.stdout.flush()
    for note in changes.notes:
        print(printable(note), file=sys.stderr)
    print(printable("\n  ".join(["\nNext:", *steps])), file=sys.stderr)
