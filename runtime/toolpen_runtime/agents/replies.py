"""Finding the code or the calls in a model's text. Code is cut out of the reply, and never rewritten."""

from __future__ import annotations

import ast
import json
import re
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from toolpen_runtime.models.chat import read_arguments
from toolpen_runtime.models.messages import ToolCall

MOST_JSON_ATTEMPTS = 200

_THINK = r"(?:think|thinking|reasoning)"
_RESULT = r"^(?:<observation>|<tool_response>|(?:Observation|Output|Result):(?![ ]\w+[ ]=))"
_LANDMARK = rf"""
    (?P<think><{_THINK}>) | (?P<think_end></{_THINK}>)
  | (?P<observation>{_RESULT})
  | (?:^(?P<indent>[ \t]*))?(?:{{openers}})
"""
_FLAGS = re.VERBOSE | re.MULTILINE
_FENCE = r"(?P<fence>`{3,}+|^~{3,}+)[ \t]*(?P<language>[\w+-]*)"
# A block opens at the end of a line. Elsewhere these marks are mostly mentions, and count only if there is no other.
_LANDMARKS = (
    re.compile(_LANDMARK.replace("{openers}", rf"(?:{_FENCE}[^`\n]*|<code>[ \t\r]*)\n | ^<code>"), _FLAGS),
    re.compile(_LANDMARK.replace("{openers}", rf"{_FENCE} | <code>"), _FLAGS),
)
_STRING = r"""'{3}(?:\\.|[^\\])*?'{3}|"{3}(?:\\.|[^\\])*?"{3}|'(?:\\.|[^\\'\n])*+'|"(?:\\.|[^\\"\n])*+\""""
_TAG_END = r"</code>|</(?:c(?:o(?:de?)?)?)?\s*\Z"
_PYTHON = {"python", "python3", "py", "py3", "ipython", "tool_code"}
_DOES_SOMETHING = (ast.Call, ast.Assign, ast.AugAssign, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
_LABELS = re.compile(r"\A\s*(?:Thoughts?:.*\n\s*)?(?:Code:\s*)?")
_ARGUMENT_KEYS = ("arguments", "parameters", "input", "args")

warnings.filterwarnings("ignore", module="<reply>")  # What Python thinks of the code's escapes is for the cell to say.


@dataclass(frozen=True)
class Code:
    source: str
    thought: str = ""
    complete: bool = False
    """Whether the end of the code was marked. If not, and the reply was cut off, more was to come."""
    imagined: str = ""
    """The end of the reply, from where the model goes on to make up the code's result."""


def find_code(text: str) -> Code | None:
    """Give a reply's Python blocks, in order, or the reply itself if it is bare code."""
    if code := _bare(text):
        return code
    for landmarks in _LANDMARKS:
        if code := _marked(text, landmarks):
            return code
    return _bare(_without_reasoning(text))


def _bare(text: str) -> Code | None:
    """Give a text that is all code, up to any result that the model has made up for it."""
    start = len(text) - len(_LABELS.sub("", text, count=1))
    results = [found.start() for found in islice(re.finditer(_RESULT, text, re.MULTILINE), 5)]
    for end in [*results, len(text)]:  # Up to a label inside a string, the text does not parse.
        if _is_code(source := text[start:end].rstrip()):
            return Code(source, _tidy(text[:start]), complete=end < len(text), imagined=text[end:])
    return None


def _is_code(text: str) -> bool:
    """Much prose is valid Python, such as `Done` or `Answer: 42`, so code has to do something."""
    try:
        tree = ast.parse(text, "<reply>")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return any(
        isinstance(node, _DOES_SOMETHING) or (isinstance(node, ast.AnnAssign) and node.value) for node in ast.walk(tree)
    )


def _marked(text: str, landmarks: re.Pattern[str]) -> Code | None:
    labelled: list[Code] = []
    unlabelled: list[Code] = []
    start = position = 0
    imagined = ""
    first_tag = re.search(rf"<(/?){_THINK}>", text)
    reasoning_end = first_tag.start() if first_tag and first_tag[1] else 0
    while mark := landmarks.search(text, position):
        position = mark.end()
        if mark["think"]:
            end = re.compile(rf"</{_THINK}>").search(text, position)
            start = position = end.end() if end else len(text)
        elif mark["think_end"]:  # Some templates put the opening tag in the prompt, so all up to here was reasoning.
            labelled, unlabelled, start = [], [], position
        elif mark["observation"]:
            if (labelled or unlabelled) and position > reasoning_end:
                imagined = text[mark.start() :]
                break
        else:
            language = (mark["language"] or "").lower() if mark["fence"] else "python"
            closer = rf"{mark['fence'][0]}{{{len(mark['fence'])},}}|`+\s*\Z" if mark["fence"] else _TAG_END
            end = _find_end(text, position, closer, is_python=language in _PYTHON or not language)
            body = text[position : end.start() if end else len(text)]
            position = end.end() if end else len(text)
            if not mark["fence"] and (fenced := re.fullmatch(r"(?s)```\w*\r?\n(.*)```", body.strip())):
                body = fenced[1]
            is_mention = "\n" not in text[mark.start() : position] and not _is_code(body.strip())
            if body.strip() and not is_mention and (language in _PYTHON or not language):
                block = Code(_unindent(body, mark["indent"]), _tidy(text[start : mark.start()]), complete=bool(end))
                (labelled if language else unlabelled).append(block)
    if not (blocks := labelled or unlabelled[:1]):
        return None
    return Code("\n".join(block.source for block in blocks), blocks[0].thought, blocks[-1].complete, imagined)


def _find_end(text: str, position: int, closer: str, *, is_python: bool) -> re.Match[str] | None:
    """Find the mark that closes a block. One inside a Python string, or in the middle of a comment, does not."""
    skipped = rf"{_STRING}|#(?:(?!(?:{closer})[ \t\r]*(?:\n|\Z))[^\n])*+|" if is_python else ""
    tokens = re.compile(rf"{skipped}(?P<end>{closer})", re.DOTALL).finditer(text, position)
    return next((token for token in tokens if token["end"]), None)


def _unindent(body: str, indent: str | None) -> str:
    """Take off the margin of a block that is indented as a whole, as in a Markdown list."""
    body = re.sub(r"\A(?:[ \t\r]*\n)+", "", body).rstrip()
    if indent and body.startswith(indent):
        body = re.sub(rf"(?m)^{indent}", "", body)
    return textwrap.dedent(body).lstrip() if body[0] in " \t" else body


def _tidy(thought: str) -> str:
    return thought.strip().removeprefix("Thought:").removesuffix("Code:").strip()


def _without_reasoning(text: str) -> str:
    if re.match(r"\s*+(?:```json|<tool_call>|Action:)?\s*+[{\[]", text):  # A tag in there is part of a value.
        return text
    if end := re.search(rf"</{_THINK}>", text):
        return text[end.end() :]
    return re.split(rf"<{_THINK}>", text, maxsplit=1)[0]


def find_structured_code(text: str) -> Code | None:
    """Give the code of a reply of the form `{"thought": ..., "code": ...}`."""
    for found in _json_objects(_without_reasoning(text)):
        if isinstance(source := found.get("code"), str) and source.strip():
            fenced = find_code(source) if source.lstrip().startswith(("```", "<code>")) else None
            return Code(fenced.source if fenced else source, str(found.get("thought") or ""), complete=True)
    return None


def find_calls(text: str) -> list[ToolCall]:
    """Give the calls that a model wrote as JSON in its text, when it should have made them natively."""
    calls = []
    spoken = re.split(_RESULT, _without_reasoning(text), maxsplit=1, flags=re.MULTILINE)[0]
    for found in _json_objects(spoken):
        for entry in found["tool_calls"] if isinstance(found.get("tool_calls"), list) else [found]:
            call = (entry.get("function") or entry.get("action") or entry) if isinstance(entry, dict) else None
            if not isinstance(call, dict) or not isinstance(name := call.get("name", call.get("tool")), str):
                continue
            if (key := next((key for key in _ARGUMENT_KEYS if key in call), "")) or len(call) == 1:
                calls.append(ToolCall(name, read_arguments(call.get(key))))
    return calls


def _json_objects(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(strict=False)
    opening = re.compile(r'\{\s*"')
    position = 0
    for _ in range(MOST_JSON_ATTEMPTS):
        if not (start := opening.search(text, position)):
            return
        try:
            found, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
        else:
            yield found
