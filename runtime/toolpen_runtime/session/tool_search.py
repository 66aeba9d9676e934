"""Finding tools by the words in their names and descriptions."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolpen_sdk.spec import ToolSpec

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ies|ed|es|(?<!s)s|e|y)$")
_STOP_WORDS = frozenset(
    {"a", "an", "and", "for", "in", "is", "it", "of", "on", "or", "the", "to", "what", "with"}
)
_NAME_WEIGHT = 3
MAX_QUERY = 2000


def rank(query: str, specs: Iterable[ToolSpec]) -> list[ToolSpec]:
    """Return the tools that share a word with the query, best first.

    Rare words count most, and so do the words of a name.
    """
    wanted = set(_words(query[:MAX_QUERY]))
    counted = [
        (spec, _counts(spec.name, spec.description, *spec.input_schema.get("properties", ())))
        for spec in specs
    ]
    holders = Counter(word for _, counts in counted for word in wanted & counts.keys())

    def score(spec: ToolSpec, counts: Counter[str]) -> float:
        if spec.name == query.strip():
            return math.inf
        shared = sorted(wanted & counts.keys())
        return sum(
            math.log(1 + len(counted) / holders[word]) * counts[word] / (counts[word] + 1)
            for word in shared
        )

    scored = [(score(spec, counts), spec) for spec, counts in counted]
    return [spec for points, spec in sorted(scored, key=lambda pair: -pair[0]) if points]


@lru_cache(maxsize=4096)
def _counts(name: str, *texts: str) -> Counter[str]:
    return Counter(_words(name) * _NAME_WEIGHT + _words(" ".join(texts)))


def _words(text: str) -> list[str]:
    return [
        _ENDING.sub("", word)
        for word in map(str.lower, _WORD.findall(text))
        if word not in _STOP_WORDS
    ]
