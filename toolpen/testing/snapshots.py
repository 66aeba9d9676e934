"""A file for each tool that holds what a model sees of it, so that a change shows up in review."""

import difflib
import json
from pathlib import Path

from toolpen.testing.packs import FoundTool, PackUnderTest
from toolpen_sdk.errors import PackError
from toolpen_sdk.schema.json_schema import without_python_types
from toolpen_sdk.storage import write_atomically

FORMAT = 1

_ADVICE = "If that is meant, run `pytest --toolpen-update` and commit the change."


def folder(pack: PackUnderTest) -> Path:
    return pack.config.root / "tests" / "toolpen-snapshots"


def compare(pack: PackUnderTest, found: FoundTool, *, update: bool) -> str | None:
    path = folder(pack) / f"{found.name}.json"
    shown, spec = pack.shown(str(path)), found.spec
    seen = {
        "format": FORMAT,
        "name": spec.name,
        "description": spec.description.split("\n"),  # Line by line, for a diff that can be read.
        "input_schema": without_python_types(spec.input_schema),
        "output_schema": without_python_types(spec.output_schema),
        "hints": spec.to_json()["hints"],
    }
    try:
        stored = _read(path, shown)
    except (ValueError, RecursionError) as error:
        if not update:
            advice = "Run `pytest --toolpen-update` to write it again."
            return f"{shown} is not a snapshot ({error}). {advice}"
        stored = None
    before, now = (_text(_in_order(snapshot)) for snapshot in (stored, seen))
    if before == now:
        return None
    if update:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, _text(seen))
        return None
    if stored is None:
        return f"The tool `{found.name}` is new: there is no {shown}. {_ADVICE}"
    lines = difflib.unified_diff(before.splitlines(), now.splitlines(), shown, "now", lineterm="")
    return "\n".join([f"What a model sees of `{found.name}` has changed.", *lines, _ADVICE])


def stale(pack: PackUnderTest, *, update: bool) -> str | None:
    """Name, or remove, the snapshots of tools that are gone."""
    paths = [path for path in sorted(folder(pack).glob("*.json")) if path.stem not in pack.tools]
    if paths and not update:
        return f"The pack no longer has {', '.join(path.stem for path in paths)}. {_ADVICE}"
    for path in paths:
        path.unlink()
    return None


def _read(path: Path, shown: str) -> object:
    if not path.exists():
        return None
    stored = json.loads(path.read_bytes())
    version = stored.get("format") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise ValueError("it has no `format`")
    if version > FORMAT:
        raise PackError(
            f"{shown} is of format {version}, and this toolpen reads format {FORMAT}. "
            "Upgrade toolpen."
        )
    return stored


def _in_order(value: object, *, is_properties: bool = False) -> object:
    """Sort keys, whose order pydantic's version decides. Parameters keep their order."""
    if isinstance(value, dict):
        keys = list(value) if is_properties else sorted(value)
        return {
            key: _in_order(value[key], is_properties=key == "properties" and not is_properties)
            for key in keys
        }
    return [_in_order(item) for item in value] if isinstance(value, list) else value


def _text(snapshot: object) -> str:
    return (
        json.dumps(snapshot, indent=2, ensure_ascii=False)
        .encode(errors="backslashreplace")
        .decode()
        + "\n"
    )
