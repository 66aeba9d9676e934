"""Poetry's dependencies as standard requirements."""

import re
from typing import Any

from packaging.requirements import Requirement
from packaging.version import Version

_CONSTRAINT = re.compile(r"(\^|~=|~|[<>!=]=|[<>=])?\s*(\*|v?\d[\w.*+!-]*)[\s,]*")
_KEYS = frozenset(
    {"version", "extras", "markers", "python", "platform", "optional", "allow-prereleases"}
)


def requirements(name: str, declared: Any) -> list[str]:
    """Raise ValueError for what a requirement cannot say, such as a git repository, a named source or `||`."""
    entries = [
        entry if isinstance(entry, dict) else {"version": entry} for entry in _as_list(declared)
    ]
    return [_requirement(name, entry) for entry in entries if not entry.get("optional")]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _requirement(name: str, entry: dict[str, Any]) -> str:
    is_public = str(entry.get("source")).lower() == "pypi"
    if others := sorted(entry.keys() - _KEYS - ({"source"} if is_public else set())):
        raise ValueError(f"it has `{others[0]}`")
    if not re.fullmatch(r"\w+", str(entry.get("platform"))):
        raise ValueError(f"its platform is {entry['platform']!r}")
    markers = [
        f"python_{'full_' * (version.count('.') > 1)}version {operator} '{version}'"
        for operator, version in _bounds(entry.get("python", "*"))
    ]
    markers += [f"sys_platform == '{entry['platform']}'"] if "platform" in entry else []
    markers += [f"({entry['markers']})"] if "markers" in entry else []
    extras = ",".join(map(str, _as_list(entry.get("extras", []))))
    versions = ",".join(
        operator + version for operator, version in _bounds(entry.get("version", "*"))
    )
    return str(
        Requirement(f"{name}[{extras}]{versions}{'; ' * bool(markers)}{' and '.join(markers)}")
    )


def _bounds(constraint: object) -> list[tuple[str, str]]:
    text = str(constraint).strip()
    if _CONSTRAINT.sub("", text):
        raise ValueError(f"its version is {text!r}")
    bounds = []
    for operator, version in _CONSTRAINT.findall(text):
        if operator in ("^", "~"):
            bounds += [(">=", version), ("<", _ceiling(operator, Version(version).release))]
        elif version != "*":
            bounds.append(("==" if operator in ("", "=") else operator, version))
    return bounds


def _ceiling(operator: str, release: tuple[int, ...]) -> str:
    """`^` keeps the first number that is not zero, and `~` the second. Failing that, the last, up to the third."""
    places = [place for place, number in enumerate(release) if number] if operator == "^" else [1]
    kept = min([*places, len(release) - 1, 2])
    return ".".join(map(str, [*release[:kept], release[kept] + 1]))
