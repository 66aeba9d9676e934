"""What `toolpen inspect` shows. All of it is read from the image's metadata."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from toolpen_runtime.image.store.documents import field
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.sizes import megabytes as megabytes
from toolpen_sdk.manifest import GateRecord
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.text import printable


def as_json(image: Image) -> dict[str, Any]:
    """Give the pack's manifest, with the facts of its image beside it."""
    return {
        **image.require_pack().to_json(),
        "digest": image.digest,
        "config_digest": image.config_digest,
        "platform": image.platform,
        "python": field(image.facts, "python_version", str, ""),
        "base": field(image.facts, "base", str, "") or None,
        "size": sum(
            part.size for part in (image.descriptor, image.config_descriptor, *image.layers)
        ),
        "unpacked_size": field(image.facts, "unpacked_size", int, 0),
        "layers": [{"digest": layer.digest, "size": layer.size} for layer in image.layers],
    }


def as_text(image: Image) -> str:
    manifest, facts = image.require_pack(), as_json(image)
    rows = {
        "Digest": image.digest,
        "Platform": f"{image.platform}, Python {facts['python']}",
        "Base": facts["base"] or "the builder's Python",
        "Size": f"{megabytes(facts['size'])}, {megabytes(facts['unpacked_size'])} unpacked",
        "Gate": _gate(manifest.gate),
        "Dependencies": ", ".join(
            f"{name} {version}" for name, version in manifest.dependencies.items()
        )
        or "none",
    }
    lines = [
        _line(f"{manifest.name} {manifest.version}"),
        *_quoted(manifest.description),
        "",
        *_table(rows),
    ]
    for entry in manifest.tools:
        lines += [
            "",
            entry.spec.name,
            *_quoted(entry.spec.description),
            *_table(_tool_rows(entry.spec), "  "),
        ]
    if manifest.gate and manifest.gate.waivers:
        lines += ["", "Waivers"]
        for waiver in manifest.gate.waivers:
            place = ":".join(str(part) for part in (waiver.path, waiver.line) if part)
            where = "".join(
                (f" in {waiver.tool}" if waiver.tool else "", f" at {place}" if place else "")
            )
            lines.append(_line(f"  {waiver.rule}{where}: {waiver.reason}"))
    return "\n".join(lines)


def _gate(record: GateRecord | None) -> str:
    if record is None:
        return "not run, so this image cannot be published"
    stages = ", ".join(f"{name} {outcome}" for name, outcome in record.stages.items())
    return f"{'passed' if record.passed else 'failed'} ({stages})"


def _tool_rows(spec: ToolSpec) -> dict[str, str]:
    grants = [
        f"{name} {_listed(granted)}" for name, granted in spec.grants.to_json().items() if granted
    ]
    behaviour = [name.replace("_", "-") for name, value in vars(spec.hints).items() if value]
    behaviour += ["needs approval"] * spec.approval + [f"times out after {spec.timeout} s"] * bool(
        spec.timeout
    )
    return {
        "Input": json.dumps(spec.input_schema, ensure_ascii=False),
        "Output": json.dumps(spec.output_schema, ensure_ascii=False)
        if spec.output_schema
        else "anything",
        "Grants": "; ".join(grants) or "none",
        **({"Behaviour": ", ".join(behaviour)} if behaviour else {}),
    }


def _listed(granted: Mapping[str, str] | list[str]) -> str:
    if isinstance(granted, Mapping):
        granted = [f"{path} ({mode})" for path, mode in granted.items()]
    return ", ".join(granted)


def _table(rows: Mapping[str, str], indent: str = "") -> Iterator[str]:
    for name, value in rows.items():
        yield f"{indent + name:<14}{_line(value)}"


def _quoted(text: str) -> list[str]:
    """Mark every line of the author's text, so that none can pass for a line of the report."""
    return textwrap.indent(printable(text), "  | ", lambda line: True).splitlines()


def _line(text: str) -> str:
    return printable(text).replace("\n", "\\n")
