"""Finding the code in a model's text. Code is cut out of the reply, and never rewritten."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, replace
from itertools import islice

from toolpen_runtime.agents.parsing.patterns import (
    RESULT,
    STRING,
    THINK_END,
    THINK_START,
    end_of_reasoning,
    without_opening_reasoning,
)
from toolpen_runtime.agents.parsing.written_calls import find_objects, parse

_FENCE = r"(?P<fence>(?<!`)`{3,}+|^~{3,}+)[ \t]*(?P<language>[\w+-]*)"
_TAG = r"(?i:<code(?:[ ][^<>\n]{0,80})?>)"
_LANDMARK = (
    rf"(?m)(?P<think>{THINK_START})|(?P<think_end>{THINK_END})|(?P<result>{RESULT})"
    r"|(?:^(?P<indent>[ \t]*))?"
)
# A block opens at the end of a line. Elsewhere a fence or a tag is mostly a mention, and counts
# only if there is no other.
_LANDMARKS = (
    re.compile(rf"{_LANDMARK}(?:(?:{_FENCE}[^`\n]*|{_TAG}(?:python)?[ \t\r]*)\n|^{_TAG})"),
    re.compile(rf"{_LANDMARK}(?:{_FENCE}|{_TAG})"),
)
_INNER_OPENER = re.compile(rf"\s*+(?:```py\w*|{_TAG})[ \t\r]*\n")
_INNER_FENCE = re.compile(r"\s*+```[ \t\r]*\n")
_OUTER_CLOSER = re.compile(r"\s*+(?:```(?!\w)|</code>)")
# None of these is Python, so any of them ends code. A stop sequence may have cut one short.
_CLOSER = r"`{3,}+|^~{3,}+|</\w*>?|<end_code>|<\|\w+\|>|[`<]{1,2}\s*+\Z"
_NEXT = rf"(?={THINK_END}|^{_TAG}|```py)"
_COMMENT = r"^[ \t]*+\#[^\n]*+|\#(?>(?:(?!(?:```|</code>)[ \t\r]*$)[^\n])*)"
_PYTHON_TOKENS = re.compile(rf"(?m){STRING}|{_COMMENT}|(?P<next>{_NEXT})|(?P<end>{_CLOSER})")

_UNMARKED = rf"(?![^\n]*?(?:```|\"{{3}}|'{{3}}|{_TAG}|{THINK_START}|{THINK_END}))"
_SENTENCE = (
    rf"{_UNMARKED}\**+[^\W\d_a-z][\w'-]*+(?:[,:]?\**+[ ](?![-+*/|&]?=)[^\n]*)?"
    r"[.:!?\u3002\uff1a]\**+[ \t\r]*$"
)
_LEAD_LINE = rf"[ \t\r]*+\n|[ ]?(?:{_UNMARKED}Thoughts?:[^\n]*+|{_SENTENCE}|python)\n"
_LEAD = re.compile(rf"(?m)(?>(?:{_LEAD_LINE})*)(?:Code:[ ]*)?")
_AFTERWORD = re.compile(rf"(?m){RESULT}|^{_SENTENCE}")
_RESULT_NEXT = re.compile(rf"\s*+(?:(?:{_CLOSER})\s*)?{RESULT}")
_PYTHON = {"python", "python3", "py", "py3", "ipython", "tool_code", "code"}
_DOES_SOMETHING = (
    ast.Call,
    ast.Assign,
    ast.AugAssign,
    ast.Import,
    ast.ImportFrom,
    ast.FunctionDef,
    ast.ClassDef,
)


@dataclass(frozen=True)
class Code:
    source: str
    thought: str = ""
    complete: bool = False
    """Whether the end of the code was marked. If not, a reply that was cut off had more."""
    imagined: str = ""
    """The end of the reply, from where the model goes on to make up the code's result."""


def find_code(text: str, *, structured: bool = False) -> Code | None:
    """Return the code of a reply in the form that was asked for or, failing that, in the other."""
    spoken = without_opening_reasoning(text)
    may_be_json = structured or re.match(r'\s*+(?:```json)?\s*+\{\s*+"', spoken)
    code = _in_json(spoken) if may_be_json else None
    # Code that is found in a broken JSON string would still have that string's escapes.
    if code or (structured and re.search(r'"(?:code|thought)"\s*:', spoken)):
        return code
    return _in_text(spoken)


def _in_json(text: str) -> Code | None:
    for found, _ in find_objects(text, lambda found, _: isinstance(found.get("code"), str), {}):
        source = found["code"]
        if source.lstrip().startswith(("```", "<code>")):
            source = (_in_text(source) or Code(source)).source
        if source.strip():
            return Code(source, str(found.get("thought") or ""), complete=True)
    return None


def _in_text(text: str) -> Code | None:
    """Return a reply's Python blocks, in order, or the reply itself if it is bare code."""
    bare = _bare(text)
    if bare and end_of_reasoning(bare.imagined) is not None:
        bare = None
    if bare and (_RESULT_NEXT.match(bare.imagined) or not re.search(rf"```|{_TAG}", bare.imagined)):
        return bare
    for landmarks in _LANDMARKS:
        if code := _marked(text, landmarks):
            return code
    start = end_of_reasoning(text)
    if bare or start is None:
        return bare
    return _bare(without_opening_reasoning(text[start:]))


def _bare(text: str) -> Code | None:
    """Return code that no mark opens, less the sentences before it and what follows it."""
    if quoted := re.fullmatch(r"\s*+`([^`]++)`\s*+", text):
        text = quoted[1]
    lead = _LEAD.match(text)
    start = lead.end() if lead else 0
    end = _end_of_python(text, start)
    length = _length_of_code(text[start : end.start() if end else None])
    if length is None:
        return None
    rest = text[start + length :]
    return Code(
        _unindent(text[start : start + length]),
        _tidy(text[:start]),
        complete=bool(rest),
        imagined=rest,
    )


def _length_of_code(body: str) -> int | None:
    """Return how much of a text is code: all, or what precedes a sentence or a made-up result."""
    ends = [found.start() for found in islice(_AFTERWORD.finditer(body), 5)]
    # Up to a sentence inside a string, the text does not parse.
    return next((end for end in [*ends, len(body)] if _is_code(_unindent(body[:end]))), None)


def _is_code(text: str) -> bool:
    """Much prose is valid Python, such as `Done` or `Answer: 42`, so code has to do something."""
    tree = parse(text)
    return tree is not None and any(
        isinstance(node, _DOES_SOMETHING) or (isinstance(node, ast.AnnAssign) and node.value)
        for node in ast.walk(tree)
    )


def _marked(text: str, landmarks: re.Pattern[str]) -> Code | None:
    labelled: list[Code] = []
    unlabelled: list[Code] = []
    start = position = 0
    imagined = ""
    first_tag = re.search(rf"{THINK_START}|(?P<end>{THINK_END})", text)
    reasoning_end = first_tag.start() if first_tag and first_tag["end"] else 0
    while mark := landmarks.search(text, position):
        position = mark.end()
        if mark["think"]:
            start = position = end_of_reasoning(text, position) or len(text)
        elif mark["think_end"]:  # Its opening tag was in the prompt, so all this was reasoning.
            labelled, unlabelled, start = [], [], position
        elif mark["result"] and (labelled or unlabelled) and position > reasoning_end:
            imagined = text[mark.start() :]
            break
        elif not mark["result"] or mark["result"].startswith("```"):
            language = _language(mark)
            if language and language not in _PYTHON:
                end = re.compile(re.escape(mark["fence"] or "```")).search(text, position)
                position = end.end() if end else len(text)
                continue
            block, position = _block(text, mark)
            is_mention = "\n" not in text[mark.start() : position] and not _is_code(block.source)
            if block.source and not is_mention:
                thought = "" if labelled else _tidy(text[start : mark.start()])
                (labelled if language else unlabelled).append(replace(block, thought=thought))
    blocks = labelled or [block for block in unlabelled if _is_code(block.source)] or unlabelled[:1]
    if not blocks:
        return None
    sources = dict.fromkeys(block.source for block in blocks)  # One shown again is meant once.
    return Code("\n".join(sources), blocks[0].thought, blocks[-1].complete, imagined)


def _language(opener: re.Match[str]) -> str:
    if opener["result"]:
        return "output"
    return opener["language"].lower() if opener["fence"] else "python"


def _block(text: str, opener: re.Match[str]) -> tuple[Code, int]:
    """Read the block that `opener` begins, and return the place where the reply goes on."""
    inner = _INNER_OPENER.match(text, opener.end())
    if not (inner or opener["fence"]):
        inner = _INNER_FENCE.match(text, opener.end())
    start = (inner or opener).end()
    end = _end_of_python(text, start)
    body = text[start : end.start() if end else None]
    if end and end["end"]:
        outer = _OUTER_CLOSER.match(text, end.end()) if inner else None
        return Code(_unindent(body, opener["indent"]), complete=True), (outer or end).end()
    length = _length_of_code(body) or len(body)
    source = _unindent(body[:length], opener["indent"])
    return Code(source, complete=bool(end) or length < len(body)), start + length


def _end_of_python(text: str, position: int) -> re.Match[str] | None:
    """Find the mark that ends code. One inside a string or a line of comment does not."""
    tokens = _PYTHON_TOKENS.finditer(text, position)
    return next((token for token in tokens if token.lastgroup), None)


def _unindent(body: str, indent: str | None = None) -> str:
    """Take off the margin of code that is indented as a whole. Only a list's is in its strings."""
    body = re.sub(r"\A[ \t\r\n]*\n", "", body).rstrip()
    if indent and body.startswith(indent):
        body = re.sub(rf"(?m)^{indent}", "", body)
    if margin := body[: len(body) - len(body.lstrip(" \t"))][:80]:
        return re.sub(rf"(?m)({STRING}|\#.*)|^{margin}", r"\1", body)
    return body


def _tidy(thought: str) -> str:
    return thought.strip().removeprefix("Thought:").removesuffix("Code:").strip()
