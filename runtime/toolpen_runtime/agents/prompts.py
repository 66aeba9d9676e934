"""The words of prompts.toml."""

from __future__ import annotations

import functools
from pathlib import Path
from string import Template


def say(name: str, /, **values: object) -> str:
    return _templates()[name].substitute(values)


def cap(text: str, limit: int) -> str:
    """Keep the start and the end of a long text, with a marker for what lay between."""
    if len(text) <= limit:
        return text
    tail = limit // 2
    return (
        text[: limit - tail] + say("left-out", count=len(text) - limit) + text[len(text) - tail :]
    )


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


@functools.cache
def _templates() -> dict[str, Template]:
    import tomllib

    texts = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Template(text) for name, text in texts.items()}
