"""Copying installed distributions into a layer, less whatever tells of the installer or the machine."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from toolpen_runtime.image.base.elf import read_binary
from toolpen_runtime.image.base.libraries import outside_needs
from toolpen_runtime.image.build.assembly import code_layer
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.cache import Record, watch
from toolpen_runtime.image.store.layers import Entry, Folder
from toolpen_runtime.image.store.platforms import Target

_INSTALLERS_FILES = (
    "INSTALLER",
    "REQUESTED",
    "RECORD",
    "direct_url.json",
    "uv_cache.json",
    "uv_build.json",
)


def name_of(distribution: metadata.Distribution) -> str:
    return canonicalize_name(distribution.metadata["Name"] or "")


def installed_with_requirements(names: Iterable[str]) -> dict[str, metadata.Distribution]:
    """Give these distributions of the host by name, and all that they require. toolpen's own are not followed."""
    found: dict[str, metadata.Distribution] = {}
    waiting, seen = [(canonicalize_name(name), "") for name in names], set()
    for name, extra in waiting:
        if (name, extra) in seen:
            continue
        seen.add((name, extra))
        try:
            distribution = found[name] = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            continue  # The host does without it, so the cell can.
        for text in distribution.requires or () if name != "toolpen" else ():
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                continue
            if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
                waiting += [
                    (canonicalize_name(requirement.name), wanted)
                    for wanted in ("", *requirement.extras)
                ]
    return found


def recorded_files(distribution: metadata.Distribution) -> Iterator[list[str]]:
    """Give the rows of a distribution's RECORD, or the like for the system's packages, which often have none."""
    if (record := distribution.read_text("RECORD")) is not None:
        yield from filter(None, csv.reader(record.splitlines()))
        return
    site = Path(str(distribution.locate_file("")))
    stem = name_of(distribution).replace("-", "_")
    tops = [
        path
        for path in site.glob("*-info")
        if path.name.lower().startswith((f"{stem}-", f"{stem}."))
    ]
    for name in filter(str.isidentifier, (distribution.read_text("top_level.txt") or stem).split()):
        tops += [site / name, *site.glob(f"{name}.py"), *site.glob(f"{name}.*so")]
    for path in sorted(path for top in tops for path in (top, *top.rglob("*"))):
        yield [path.relative_to(site).as_posix(), "", ""]


def dependencies_layer(
    distributions: Iterable[metadata.Distribution],
    target: Target,
    modules: Mapping[str, Path] | None = None,
    folder: str = layout.DEPS,
) -> Record:
    """Write the layer of these distributions and of any loose modules, and say what it holds and needs."""
    files = {f"{folder}/{name}": file for name, file in (modules or {}).items()}
    entries: dict[str, Entry] = {folder: Folder()}
    described = []
    for distribution in sorted(distributions, key=name_of):
        site = Path(str(distribution.locate_file("")))
        rows = sorted(row for row in recorded_files(distribution) if _belongs(row[0], site))
        files |= {f"{folder}/{row[0]}": site / row[0] for row in rows}
        files |= {f"{folder}/{name}": site / name for name in _modules_beside(rows, site)}
        for info in {
            row[0].rpartition("/")[0] for row in rows if row[0].endswith(".dist-info/METADATA")
        }:
            watch(site / info / "METADATA")
            if "/" not in info:
                entries[f"{folder}/{info}/RECORD"] = _record([*rows, [f"{info}/RECORD", "", ""]])
        described.append(_describe(distribution))
    needs = outside_needs(files) if target.is_this_python else []
    return {**code_layer({**files, **entries}, target), "distributions": described, "needs": needs}


def _modules_beside(rows: list[list[str]], site: Path) -> Iterator[str]:
    """Give every module in a distribution's packages. RECORD lacks some where a fork was installed over them."""
    for package in (
        row[0].removesuffix("/__init__.py")
        for row in rows
        if row[0].partition("/")[2] == "__init__.py"
    ):
        watch(site / package)
        yield from (
            file.relative_to(site).as_posix()
            for file in (site / package).rglob("*.py")
            if file.is_file()
        )


def _belongs(name: str, site: Path) -> bool:
    *folders, last = name.split("/")
    if (
        ".." in folders
        or "__pycache__" in folders
        or os.path.isabs(name)
        or not (site / name).is_file()
    ):
        return False
    if folders in (["bin"], ["Scripts"]):  # A script's first line names the host's Python.
        return read_binary(site / name) is not None
    return not (
        len(folders) == 1 and folders[0].endswith(".dist-info") and last in _INSTALLERS_FILES
    )


def _record(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _describe(distribution: metadata.Distribution) -> dict[str, str]:
    fields = distribution.metadata
    licences = [
        text for name in ("License-Expression", "License") for text in fields.get_all(name, ())
    ]
    licences += [
        text.rpartition(":: ")[2]
        for text in fields.get_all("Classifier", ())
        if text.startswith("License")
    ]
    # Some put a whole licence's text where its name belongs.
    licence = next((text for text in licences if 0 < len(text) < 200 and "\n" not in text), "")
    return {"name": name_of(distribution), "version": distribution.version, "licence": licence}
