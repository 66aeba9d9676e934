"""`toolpen new`: generate a pack, a tool in the current pack, or a lint rule."""

from __future__ import annotations

import argparse
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolpen.cli.progress import progress
from toolpen_sdk.errors import PackError, ToolpenError
from toolpen_sdk.text import printable

if TYPE_CHECKING:
    from toolpen.adoption.review import Review
    from toolpen_templates.changes import Changes

_PACK = "Make a new pack, or one of an existing project's tools or of a published MCP server"
_TOOL = "Add a tool and its tests to the pack in the current folder"
_RULE = "Write a lint rule of your own, with its examples"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", metavar="KIND", required=True)
    _add_pack_arguments(_add_kind(kinds, "pack", _PACK))
    _add_tool_arguments(_add_kind(kinds, "tool", _TOOL))
    _add_kind(kinds, "rule", _RULE).add_argument("name", metavar="NAME", help="as in float-money")


def _add_kind(kinds: Any, name: str, about: str) -> argparse.ArgumentParser:
    kind: argparse.ArgumentParser = kinds.add_parser(name, help=about, description=f"{about}.")
    kind.add_argument("--force", action="store_true", help="overwrite files that are in the way")
    return kind


def _add_pack_arguments(pack: argparse.ArgumentParser) -> None:
    pack.add_argument("folder", metavar="DIR", type=Path)
    pack.add_argument("--name", default="", help="the project's name (default: the folder's)")
    pack.add_argument("--description", default="", metavar="TEXT", help="what the pack is for")
    pack.add_argument("--server", metavar="REQUIREMENT", help="confine this published MCP server")
    pack.add_argument(
        "--server-arg",
        action="append",
        default=[],
        metavar="ARG",
        help="an argument to start the server with, as in --server-arg=--verbose; repeatable",
    )
    pack.add_argument(
        "--executor",
        default="auto",
        metavar="NAME",
        help="where existing tools are tried (default: the first sandbox that starts); "
        "`local` runs them on this machine, and `none` only reads their code",
    )
    pack.add_argument(
        "--toolpen-source",
        metavar="SOURCE",
        help="a git URL[@REVISION], wheel or checkout of toolpen, for a new pack's hook and CI",
    )


def _add_tool_arguments(tool: argparse.ArgumentParser) -> None:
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
        "--from-openapi",
        metavar="SPEC",
        help="the file or URL of an OpenAPI 3 or Swagger 2 document",
    )
    tool.add_argument(
        "--operation", action="append", metavar="ID", help="only this operation; repeatable"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.kind == "pack":
        _new_pack(arguments)
    elif arguments.kind == "rule":
        _new_rule(arguments)
    elif arguments.list:
        _list_templates()
    else:
        _new_tools(arguments)
    return 0


def _new_pack(arguments: argparse.Namespace) -> None:
    from toolpen_templates.packs import FIRST_TOOL, holds_project, new_pack

    folder = arguments.folder
    if folder.exists() and not folder.is_dir():
        raise PackError(f"{folder} is a file. Name a folder.")
    if arguments.server_arg and not arguments.server:
        raise ToolpenError("--server-arg needs --server.")
    steps = [] if folder.resolve() == Path.cwd() else [f"cd {shlex.quote(str(folder))}"]
    if arguments.server or holds_project(folder):
        review = _adopt(arguments)
        _print_lines([*(f"wrote {folder / name}" for name in review.written), *review.lines()])
        steps.append("toolpen build" if review.tools else "toolpen new tool NAME")
        _print_ending([f"note: {note}" for note in review.notes], steps)
        return
    changes = new_pack(
        folder,
        name=arguments.name,
        description=arguments.description,
        toolpen_source=arguments.toolpen_source,
    )
    with changes.applied(force=arguments.force) as written:
        call = f"""toolpen call . {FIRST_TOOL} '{{"text": "to be or not to be"}}'"""
    _report(changes, written, [*steps, "toolpen check", call])


def _adopt(arguments: argparse.Namespace) -> Review:
    from toolpen.adoption.project import adopt_project
    from toolpen.adoption.server import Server, adopt_server

    details = {"name": arguments.name, "description": arguments.description}
    with progress() as report:
        if not arguments.server:
            return adopt_project(arguments.folder, arguments.executor, report, **details)
        server = Server(arguments.server, arguments.server_arg)
        return adopt_server(
            arguments.folder, server, arguments.executor, report, force=arguments.force, **details
        )


def _new_rule(arguments: argparse.Namespace) -> None:
    from toolpen_templates.rules import new_rule

    changes = new_rule(Path.cwd(), arguments.name)
    with changes.applied(force=arguments.force) as written:
        [file] = written
    _report(changes, written, [f"pytest {file}", f"toolpen lint --plugin {file}"])


def _list_templates() -> None:
    from toolpen_templates.catalog import BUILT_IN, load_template

    _print_lines(f"{name:<12}{load_template(name).about}" for name in BUILT_IN)


def _new_tools(arguments: argparse.Namespace) -> None:
    from toolpen import generating
    from toolpen_templates.prompts import complete_request

    name, document, url = arguments.name, arguments.from_openapi, arguments.url
    shape = (arguments.template, arguments.description, arguments.param)
    if arguments.operation and not document:
        raise ToolpenError("--operation needs --from-openapi.")
    if document and any(shape):
        raise ToolpenError("With --from-openapi, leave out --template, --param and --description.")
    config = generating.current_pack()
    if document:
        changes = generating.openapi_tools(config, document, name, arguments.operation or (), url)
    else:
        changes = generating.template_tool(config, complete_request(name, *shape, url))
    written = generating.add_to_pack(config, changes, force=arguments.force)
    _report(changes, written, ["pytest", "toolpen check"])


def _report(changes: Changes, written: list[str], steps: list[str]) -> None:
    for name in written:
        path = changes.root / name
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        _print_lines([f"{'wrote' if name in changes.files else 'updated'} {shown}"])
    _print_ending(changes.notes, steps)


def _print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)


def _print_ending(notes: list[str], steps: list[str]) -> None:
    for text in (*notes, "\n  ".join(["\nNext:", *steps])):
        print(printable(text), file=sys.stderr)
