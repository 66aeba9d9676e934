"""What `toolpen inspect` shows. All of it is read from the image's metadata."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.documents import decode, field
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.sizes import megabytes
from toolpen_runtime.image.store.tars import read_file
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.access.powers import LeakPath, find_leak_path, powers_of
from toolpen_sdk.errors import PackError
from toolpen_sdk.manifest import GateRecord, Manifest, Waiver
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.text import printable


def as_json(image: Image) -> dict[str, Any]:
    """Return the pack's manifest, with the facts of its image beside it."""
    manifest = image.require_pack()
    leak_path = _leak_path(manifest)
    return {
        **manifest.to_json(),
        "digest": image.digest,
        "config_digest": image.config_digest,
        "platform": image.platform,
        "python": field(image.facts, "python_version", str, ""),
        "base": field(image.facts, "base", str, "") or None,
        "size": image.size,
        "unpacked_size": field(image.facts, "unpacked_size", int, 0),
        "layers": [{"digest": layer.digest, "size": layer.size} for layer in image.layers],
        "leak_path": vars(leak_path) if leak_path else None,
    }


def as_text(image: Image) -> str:
    manifest, facts = image.require_pack(), as_json(image)
    dependencies = [f"{name} {version}" for name, version in manifest.dependencies.items()]
    rows = {
        "Digest": image.digest,
        "Platform": f"{image.platform}, Python {facts['python']}",
        "Base": facts["base"] or "the builder's Python",
        "Size": f"{megabytes(image.size)}, {megabytes(facts['unpacked_size'])} unpacked",
        "Gate": _gate(manifest.gate),
        "Dependencies": ", ".join(dependencies) or "none",
    }
    leak_path = _leak_path(manifest)
    if leak_path:
        rows["Caution"] = (
            f"{leak_path}. A misled model could send data out with these, so such a call will "
            "need approval."
        )
    title = _line(f"{manifest.name} {manifest.version}")
    lines = [title, *_quoted(manifest.description), "", *_table(rows)]
    for spec in (entry.spec for entry in manifest.tools):
        lines += ["", spec.name, *_quoted(spec.description), *_table(_tool_rows(spec), "  ")]
    if manifest.gate and manifest.gate.waivers:
        lines += ["", "Waivers", *map(_waiver, manifest.gate.waivers)]
    return "\n".join(lines)


def bill_of_materials(image: Image) -> Any:
    content = read_file(image.layers[-1], layout.SBOM)
    if content is None:
        raise PackError("the image has no bill of materials. Build it again with `toolpen build`.")
    return decode(content, "the bill of materials")


def _leak_path(manifest: Manifest) -> LeakPath | None:
    specs = [entry.spec for entry in manifest.tools]
    return find_leak_path({spec.name: powers_of(spec.grants, spec.hints) for spec in specs})


def _gate(record: GateRecord | None) -> str:
    if record is None:
        return "not run, so this image cannot be published"
    stages = ", ".join(f"{name} {outcome}" for name, outcome in record.stages.items())
    return f"{'passed' if record.passed else 'failed'} ({stages})"


def _tool_rows(spec: ToolSpec) -> dict[str, str]:
    behaviour = [name.replace("_", "-") for name, value in vars(spec.hints).items() if value]
    if spec.parallel:
        behaviour.append("parallel")
    if spec.approval:
        behaviour.append("needs approval")
    if spec.timeout:
        behaviour.append(f"times out after {spec.timeout} s")
    output = json.dumps(spec.output_schema, ensure_ascii=False)
    rows = {
        "Input": json.dumps(spec.input_schema, ensure_ascii=False),
        "Output": output if spec.output_schema else "anything",
        "Grants": _grants(spec.grants) or "none",
        "Secrets": _secrets(spec.grants),
        "Behaviour": ", ".join(behaviour),
    }
    return {name: value for name, value in rows.items() if value}


def _grants(grants: Grants) -> str:
    granted = {
        **grants.to_json(),
        "secrets": grants.secrets,
        "files": [f"{path} ({mode})" for path, mode in grants.files.items()],
    }
    return "; ".join(f"{kind} {', '.join(names)}" for kind, names in granted.items() if names)


def _secrets(grants: Grants) -> str:
    held = [f"{name} is held by the tool" for name in grants.held_secrets]
    sealed = [f"{seal.name} is sealed to {seal.host}, in {seal.place}" for seal in grants.seals]
    return "; ".join([*held, *sealed])


def _waiver(waiver: Waiver) -> str:
    text = f"  {waiver.rule}"
    if waiver.tool:
        text += f" in {waiver.tool}"
    place = ":".join(str(part) for part in (waiver.path, waiver.line) if part)
    if place:
        text += f" at {place}"
    return _line(f"{text}: {waiver.reason}")


def _table(rows: Mapping[str, str], indent: str = "") -> Iterator[str]:
    for name, value in rows.items():
        yield f"{indent + name:<14}{_line(value)}"


def _quoted(text: str) -> list[str]:
    """Mark every line of the author's text, so that none can pass for a line of the report."""
    return textwrap.indent(printable(text), "  | ", lambda line: True).splitlines()


def _line(text: str) -> str:
    return printable(text).replace("\n", "\\n")
