"""CrewAI, which shows a docstring whole and rewrites a name before a model sees it."""

from __future__ import annotations

import re

from toolpen_lint.tools.frameworks.dialect import Dialect


def _shown_name(name: str) -> str:
    import unicodedata

    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", plain)
    return "_".join(re.findall(r"[a-z0-9]+", re.sub("['\"]", "", spaced.lower())))[:64]


DIALECT = Dialect(
    name="crewai",
    title="CrewAI",
    packages=("crewai", "crewai_tools"),
    makers=("tool",),
    bases=("BaseTool",),
    run_methods=("_run", "_arun"),
    shown_name=_shown_name,
    refuses=lambda tool: ("missing-docstring",),
)
