"""Poetry's dependencies as standard requirement lines."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

_CONSTRAINT = re.compile(r"(\^|~=|~|[<>!=]=|[<>=])?\s*(\*|v?\d[\w.*+!-]*)[\s,]*")


def requirement_line(name: str, entry: Mapping[str, Any]) -> str:
    """Return the line for one entry. Raise ValueError for what a line cannot say, such as `||`."""
    if "path" in entry:
        raise ValueError("it is a folder or a file")
    if str(entry.get("source", "pypi")).lower() != "pypi":
        raise ValueError(f"it comes from the source `{entry['source']}`")
    extras = entry.get("extras")
    line = f"{name}[{','.join(map(str, extras))}]" if isinstance(extras, list) and extras else name
    if "git" in entry:
        revision = entry.get("rev") or entry.get("tag") or entry.get("branch")
        line += f" @ git+{entry['git']}@{revision}" if revision else f" @ git+{entry['git']}"
        line += f"#subdirectory={entry['subdirectory']}" if "subdirectory" in entry else ""
    elif "url" in entry:
        line += f" @ {entry['url']}"
    else:
        line += ",".join(map("".join, _bounds(entry.get("version", "*"))))
    markers = _markers(entry)
    return f"{line} ; {' and '.join(markers)}" if markers else line


def _markers(entry: Mapping[str, Any]) -> list[str]:
    markers = []
    for operator, version in _bounds(entry.get("python", "*")):
        variable = "python_full_version" if version.count(".") > 1 else "python_version"
        markers.append(f"{variable} {operator} '{version}'")
    if "platform" in entry:
        if not re.fullmatch(r"\w+", str(entry["platform"])):
            raise ValueError(f"its platform is {entry['platform']!r}")
        markers.append(f"sys_platform == '{entry['platform']}'")
    if "markers" in entry:
        markers.append(f"({entry['markers']})")
    return markers


def _bounds(constraint: object) -> list[tuple[str, str]]:
    text = str(constraint).strip()
    if _CONSTRAINT.sub("", text):
        raise ValueError(f"its version is {text!r}")
    bounds = []
    for operator, version in _CONSTRAINT.findall(text):
        if version == "*":
            continue
        if operator in ("^", "~"):
            bounds += [(">=", version), ("<", _ceiling(operator, version))]
        else:
            bounds.append(("==" if operator in ("", "=") else operator, version))
    return bounds


def _ceiling(operator: str, version: str) -> str:
    """`^` keeps the first number that is not zero, and `~` the second. Failing that, the last."""
    release = [int(part) for part in re.findall(r"\d+(?:\.\d+)*", version)[0].split(".")]
    places = [place for place, number in enumerate(release) if number] if operator == "^" else [1]
    kept = min([*places, len(release) - 1, 2])
    return ".".join(map(str, [*release[:kept], release[kept] + 1]))
