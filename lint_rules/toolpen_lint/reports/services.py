"""What the formats for CI services have in common."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256

from toolpen_lint.files.findings import Finding, Place
from toolpen_lint.reports.terminal import one_line, other_places


def full_message(finding: Finding) -> str:
    place = finding.place
    cell = f"In cell {place.cell}, line {place.line}: " if place.cell else ""
    advice = f"\nhelp: {one_line(finding.help)}" if finding.help else ""
    others = "".join(f"\nalso: {other}" for other in other_places(finding))
    return f"{cell}{one_line(finding.message)}{others}{advice}"


def in_file(place: Place) -> Place:
    """Return a place as a service counts it. A cell's lines are not those of the JSON file."""
    return place._replace(line=1, column=1, end_line=1, end_column=1) if place.cell else place


def with_fingerprints(findings: Iterable[Finding]) -> Iterator[tuple[Finding, str]]:
    """Yield each finding with an identity that survives a change of line."""
    seen: Counter[object] = Counter()
    for finding in findings:
        key = (finding.path, finding.rule, finding.tool, finding.message)
        seen[key] += 1
        yield finding, sha256(ascii((key, seen[key])).encode()).hexdigest()[:32]
