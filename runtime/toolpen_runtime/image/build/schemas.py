"""Reading a pack's tools, which means importing it: in another process, with none of this one's environment."""

from __future__ import annotations

import json
import os
import posixpath
import re
import subprocess
import sys
from pathlib import Path

from toolpen_runtime.image.build.snapshot import Snapshot
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import draft
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import ToolEntry
from toolpen_sdk.pack_config import PackConfig

TIMEOUT_SECONDS = 300

_TABLE = "[tool.toolpen.pack]"
# What Python itself may need in order to start.
_KEPT_VARIABLES = ("SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_START = """
import runpy, site, sys
sys.path.append(sys.argv.pop(1))
site.addsitedir(sys.argv.pop(1))
runpy.run_module("toolpen_sdk.discovery", run_name="__main__")
"""


class PackImportError(PackError):
    """The pack cannot be imported with only what its image holds."""


def read_tools(
    config: PackConfig, source: Snapshot, library: Path, dependencies: Path
) -> tuple[ToolEntry, ...]:
    """Give the pack's tools. It can import only what its image will hold, not whatever else this machine has."""
    with draft() as folder:
        folder.mkdir()
        output, log = folder / "tools.json", folder / "log"
        # A fixed hash seed keeps the order of a set's members, and so the image's digest, the same in every build.
        environment = {
            "PYTHONHASHSEED": "0",
            "PATH": os.defpath,
            "HOME": str(folder),
            "USERPROFILE": str(folder),
        }
        # Another framework's tool may insist on its key when it is constructed.
        environment |= {
            name: "unset" for tool in config.tools.values() for name in tool.grants.secrets
        }
        environment |= {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
        command = [
            sys.executable,
            "-SPB",
            "-Xutf8",
            "-c",
            _START,
            library,
            dependencies,
            source.root,
            output,
        ]
        try:
            with open(log, "wb") as errors:
                done = subprocess.run(
                    list(map(str, command)),
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    timeout=TIMEOUT_SECONDS,
                )
        except subprocess.TimeoutExpired:
            raise PackError(
                f"importing the pack in {config.root} took over {TIMEOUT_SECONDS} s. Move slow work into `setup()`."
            ) from None
        if done.returncode or not output.exists():
            raise PackImportError(_explain(config, source, log, done.returncode))
        # A default such as `Path(__file__).parent` must name the place in the image, and the same one in every build.
        places = [(source.source_root, layout.PACK), (source.root, posixpath.dirname(layout.PACK))]
        places += [(library, layout.LIB), (dependencies, layout.DEPS), (folder, "/tmp")]
        text = output.read_text(encoding="utf-8")
        for place, inside in places:
            for spelling in (place.resolve(), place):
                text = text.replace(json.dumps(str(spelling))[1:-1], inside)
        entries = tuple(map(ToolEntry.from_json, json.loads(text)))
    if not entries:
        raise PackError(
            f"the pack in {config.root} has no tools. Add one with `toolpen new tool NAME`."
        )
    return entries


def _explain(config: PackConfig, source: Snapshot, log: Path, exit_code: int) -> str:
    with open(log, "rb") as file:
        file.seek(max(0, log.stat().st_size - 4000))
        report = (
            file.read().decode(errors="replace").strip()
            or f"Python ended with exit code {exit_code}"
        )
    is_data_missing = re.search(
        rf"FileNotFoundError.*'{re.escape(repr(str(source.root))[1:-1])}", report
    )
    report = report.replace(str(source.root), str(config.root))
    missing = re.search(r"No module named '(\w+)'", report)
    if missing and any(
        (config.source_root / name).exists() for name in (missing[1], f"{missing[1]}.py")
    ):
        # An index's distribution of that name would be a stranger's.
        report = report.replace(" Add its distribution to the pack's dependencies.", "")
        modules = json.dumps(sorted({*config.modules, missing[1]}))
        report += f"\n`{missing[1]}` is not among the pack's modules. Write `modules = {modules}` in {_TABLE}."
    elif is_data_missing:
        report += f"\nBeside its modules, a pack has only the files that `data` in {_TABLE} names."
    elif "No module named" in report:
        report += "\nOnly the pack and its own dependencies can be imported, whatever else this machine has."
    elif "KeyError" in report:
        report += "\nA pack is imported with an empty environment. Read variables inside a tool, or in `setup()`."
    return f"cannot read the tools of the pack in {config.root}:\n{report}"
