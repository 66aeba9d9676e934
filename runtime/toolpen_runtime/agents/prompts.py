"""The texts of prompts.toml."""

from __future__ import annotations

import functools
from pathlib import Path
from string import Template


def render(name: str, /, **values: object) -> str:
    return _templates()[name].substitute(values)


def truncate(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, with a marker for what lay between."""
    if len(text) <= limit:
        return text
    tail = limit // 2
    marker = render("left-out", count=len(text) - limit)
    return text[: limit - tail] + marker + text[len(text) - tail :]


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


@functools.cache
def _templates() -> dict[str, Template]:
    import tomllib

    texts = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Template(text) for name, text in texts.items()}
