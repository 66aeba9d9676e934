"""Patterns for what is no action in a reply: reasoning before it, and a made-up result after it."""

import re

_THINK = r"(?:seed:)?(?:think|thinking|thought|reasoning|scratchpad)"
_HARMONY_CALL = r"<\|end\|>(?=<\|start\|>assistant(?:<\|channel\|>commentary)?[ ]to=)"
THINK_START = rf"(?i:<{_THINK}>|\[THINK\]|<\|channel\|>analysis)"
THINK_END = rf"(?i:</{_THINK}>|\[/THINK\]|<\|channel\|>final<\|message\|>|{_HARMONY_CALL})"
RESULT = (
    r"(?m:^(?:<(?:observation|tool_response|output|result)>|```output\b"
    r"|(?:\*\*)?(?:Observation|Output|Result)(?:\*\*)?:(?![ ][\w\[\], |.]+[ ]=)))"
)
_LONG_STRING = r"""'{3}(?:\\.|[^\\])*?'{3}|"{3}(?:\\.|[^\\])*?"{3}"""
STRING = rf"""(?<!\\)(?s:{_LONG_STRING}|'(?>(?:\\.|[^\\'\n])*)'|"(?>(?:\\.|[^\\"\n])*)")"""

_OPENS = re.compile(rf"\s*+{THINK_START}")
_ENDS = re.compile(THINK_END)


def without_opening_reasoning(text: str) -> str:
    position = 0
    while start := _OPENS.match(text, position):
        end = _ENDS.search(text, start.end())
        position = end.end() if end else len(text)
    return text[position:]


def end_of_reasoning(text: str, position: int = 0) -> int | None:
    """Return the place after the next tag that ends reasoning, whose start may be in the prompt."""
    end = _ENDS.search(text, position)
    return end.end() if end else None
