"""Making a pack that confines a published MCP server, with the grants that its code suggests."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import Distribution, EntryPoint, distributions
from pathlib import Path, PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from toolpen.adoption.recovery import Target
from toolpen.adoption.requirements import ceiling
from toolpen.adoption.review import Granted, Review
from toolpen.adoption.settings import (
    PACK,
    SERVER,
    TOOLS,
    Pyproject,
    Tables,
    hint_settings,
    required_variables,
    sealed_grants,
    server_settings,
)
from toolpen.adoption.start_up import start_up_footprint
from toolpen.adoption.trial import choose_sandbox, survey
from toolpen.gate.isolation import Isolation
from toolpen_lint.analysis.distributions import normalise
from toolpen_lint.analysis.footprint import Footprint, footprint_of
from toolpen_lint.analysis.granted import is_test_file
from toolpen_lint.engine.inventory import find_tools
from toolpen_runtime.image.lock.installer import run_uv
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import PackError, ToolpenError
from toolpen_sdk.packs.pack_config import PackConfig, read_pack
from toolpen_sdk.storage import write_atomically
from toolpen_sdk.text import shorten
from toolpen_templates.changes import Changes


@dataclass(frozen=True)
class Server:
    requirement: str
    args: Sequence[str] = ()


def adopt_server(
    folder: Path,
    server: Server,
    executor: str,
    progress: Callable[[str], None],
    *,
    name: str = "",
    description: str = "",
    force: bool = False,
) -> Review:
    """Write a pack for a server, and return what its user should review."""
    requirement = server.requirement
    with tempfile.TemporaryDirectory(prefix="toolpen-new-") as scratch:
        wheel = Path(scratch).resolve()
        progress(f"Fetching the wheel of {_parsed(requirement).name}")
        distribution = _unpack(requirement, wheel)
        progress("Working out what the server needs")
        script = _script(distribution)
        footprints, start_up = _footprints(wheel, script)
        everything = [*footprints.values(), *start_up]
        grants = Grants.union(map(sealed_grants, everything))
        remarks = list(dict.fromkeys(guess for one in everything for guess in one.guesses))
        if not footprints:
            remarks.insert(0, "the linter found none of its tools, so it may need more")
        hints = {name: hint_settings(footprint.hints) for name, footprint in footprints.items()}
        for place in _folders_in(server.args):
            grants |= Grants(files={place: "rw"})
            remarks.append(f"its arguments name `{place}`")
        pack = {"modules": [], "dependencies": _dependencies(requirement, distribution, wheel)}
        summary = description or str(distribution.metadata.json.get("summary", ""))
    run = f"{script.module}:{script.attr}"
    start = server_settings(run, grants, required_variables(everything), server.args)
    tables: Tables = {PACK: pack, SERVER: start}

    pyproject = Pyproject(folder, name, summary, is_new=True)
    with Changes(folder, {"pyproject.toml": pyproject.text_with(tables)}).applied(force=force):
        names, left_out, notes = list(hints), dict[str, str](), list[str]()
        isolation = choose_sandbox(executor, notes)
        if isolation is not None:
            progress("Starting the server in a sandbox")
            try:
                names, left_out = _offered(read_pack(folder), isolation)
            except ToolpenError as error:
                last_line = str(error).strip().rpartition("\n")[2]
                notes.append(f"the server did not start, and may need --server-arg: {last_line}")
        if left_out:
            tables[*PACK, "left-out"] = left_out
        tables |= {(*TOOLS, one): hints[one] for one in names if hints.get(one)}
        write_atomically(pyproject.path, pyproject.text_with(tables))
    tools = [Granted(one, grants, remarks) for one in names or [script.name]]
    return Review(["pyproject.toml"], tools, left_out, notes)


def _parsed(requirement: str) -> Requirement:
    try:
        return Requirement(requirement)
    except InvalidRequirement:
        raise PackError(
            "--server takes a requirement, such as mcp-server-time, mcp-server-time==1.0 or "
            "`NAME @ URL` of a wheel."
        ) from None


def _unpack(requirement: str, folder: Path) -> Distribution:
    """Unpack the server's wheel alone, which runs none of its code."""
    run_uv("install", ["--target", str(folder), "--no-deps", "--", requirement], None)
    found = next(iter(distributions(path=[str(folder)])), None)
    if found is None:
        raise PackError(f"--server: the marker of {requirement!r} excludes this machine.")
    return found


def _script(distribution: Distribution) -> EntryPoint:
    """Return the command that starts the server: the one named after it, else the likeliest."""
    scripts = distribution.entry_points.select(group="console_scripts")
    if not scripts:
        raise PackError(f"{distribution.name} has no command, so it has no server to start.")

    def likeness(script: EntryPoint) -> tuple[bool, ...]:
        is_namesake = normalise(script.name) == normalise(distribution.name)
        return is_namesake, "stdio" in script.name, "mcp" in script.name, "serve" in script.name

    return max(scripts, key=likeness)


def _dependencies(requirement: str, distribution: Distribution, wheel: Path) -> list[str]:
    """Return the very release that was read, and any bound that its code implies."""
    pinned = _parsed(requirement)
    if not pinned.url:
        pinned.specifier = SpecifierSet(f"=={distribution.version}")
    bound = ceiling("mcp", (path.read_text(errors="replace") for path in wheel.rglob("*.py")))
    return [str(pinned), *([f"mcp{bound}"] if bound else [])]


def _footprints(wheel: Path, script: EntryPoint) -> tuple[dict[str, Footprint], list[Footprint]]:
    """Return the needs of each tool, and those of the start-up code if that can be followed."""
    tools = [tool for tool in find_tools([wheel]) if not is_test_file(tool.module.path)]
    footprints = {tool.name: footprint_of(tool) for tool in tools}
    stem = wheel.joinpath(*script.module.split("."))
    main = Target(stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py"), script.attr)
    start_up = start_up_footprint(wheel, main)
    return footprints, [start_up] if start_up else []


def _folders_in(args: Sequence[str]) -> list[str]:
    """Return the folder of each absolute path among a server's arguments."""
    paths = [PurePosixPath(arg.rpartition("=")[2]) for arg in args]
    return [str(path.parent if path.suffix else path) for path in paths if path.is_absolute()]


def _offered(config: PackConfig, isolation: Isolation) -> tuple[list[str], dict[str, str]]:
    """Return the names of the server's tools that can be packed, and the reason for each other."""
    entries, failures = survey(config, isolation)
    if not entries:
        raise PackError(str(failures[0].get("reason")) if failures else "It offers no tools.")
    reasons = {str(one.get("name")): shorten(str(one.get("reason")), 400) for one in failures}
    return [entry.member or entry.spec.name for entry in entries], reasons
