"""A file of tasks, each with the answer that counts as right."""

from __future__ import annotations

import ast
import json
import math
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from toolpen_sdk.errors import ToolpenError, suggestion

ALL = "all"
MAX_FILE_BYTES = 10_000_000

_KINDS = {str: "a string", int: "a whole number", float: "a number", list: "a list"}
_FILE_KEYS: dict[str, tuple[type, ...]] = {
    "pack": (str, list),
    "model": (str,),
    "instructions": (str,),
    "max-steps": (int,),
    "task": (list,),
}
_TASK_KEYS: dict[str, tuple[type, ...]] = {
    "name": (str,),
    "prompt": (str,),
    "group": (str,),
    "answer": (),
    "contains": (str, list),
    "tolerance": (float, int),
}
_NUMBER = re.compile(
    r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d{1,4})?"
)
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    group: str = ""
    answer: Any = None
    contains: tuple[str, ...] = ()
    tolerance: float = 0.0

    def accepts(self, given: object) -> bool:
        """Judge an answer, as JSON data."""
        text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        has_words = all(_folded(word) in _folded(text) for word in self.contains)
        return has_words and (self.answer is None or self._matches(self.answer, given))

    def _matches(self, expected: object, given: object) -> bool:
        if isinstance(expected, bool):
            return _TRUTHS.get(_normal(given)) is expected
        if isinstance(expected, int | float):
            number = _read_number(given)
            if number is None or not math.isfinite(number):
                return False
            # As floats, long whole numbers would be blurred.
            if isinstance(expected, int) and number == number.to_integral_value():
                return abs(int(number) - expected) <= self.tolerance
            return math.isclose(number, expected, abs_tol=self.tolerance * (1 + 1e-9), rel_tol=1e-9)
        if isinstance(expected, list | dict) and isinstance(given, str):
            given = _read_data(given)
        if isinstance(expected, list):
            if not isinstance(given, list) or len(given) != len(expected):
                return False
            return all(map(self._matches, expected, given))
        if isinstance(expected, dict):
            if not isinstance(given, dict) or given.keys() != expected.keys():
                return False
            return all(self._matches(value, given[key]) for key, value in expected.items())
        return _normal(expected) == _normal(given)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _normal(value: object) -> str:
    return _folded(str(value)).removesuffix(".")


def _read_number(given: object) -> Decimal | None:
    """Return a number, or the last one in a sentence."""
    if isinstance(given, bool) or not isinstance(given, str | int | float):
        return None
    numbers = _NUMBER.findall(re.sub(r"[-\u2212][$\u20ac\u00a3]?", "-", str(given)))
    return Decimal(numbers[-1].replace(",", "")) if numbers else None


def _read_data(text: str) -> object:
    """A tool-calling model can give a list only as text, which it writes as JSON or as Python."""
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


@dataclass(frozen=True)
class TaskFile:
    tasks: tuple[Task, ...]
    packs: tuple[str, ...]
    model: str | None
    instructions: str | None
    max_steps: int | None


def read_tasks(path: Path) -> TaskFile:
    with path.open("rb") as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ToolpenError(
            f"{path} is larger than the limit of {MAX_FILE_BYTES:,} bytes. Split it."
        )
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        table = tomllib.loads(content.decode(encoding))
    except (ValueError, RecursionError) as error:
        raise ToolpenError(f"{path} cannot be read as UTF-8 TOML: {error}") from None
    _check_keys(table, _FILE_KEYS, str(path))
    if table.get("max-steps", 1) < 1:
        raise ToolpenError(f"{path}: `max-steps` must be 1 or more.")
    tasks: dict[str, Task] = {}
    for number, entry in enumerate(table.get("task", ()), start=1):
        task = _read_task(entry, number, f"{path}, task {number}")
        if tasks.setdefault(task.name, task) is not task:
            raise ToolpenError(
                f"{path}, task {number}: an earlier task is also named {task.name!r}. Rename one."
            )
    if not tasks:
        raise ToolpenError(
            f"{path} has no task. Add a [[task]] table with a `prompt` and an `answer`."
        )
    # A path is relative to the file. Anything else is the reference of an image.
    packs = [
        str(path.parent / ref) if (path.parent / ref).exists() else ref
        for ref in _texts(table, "pack", str(path))
    ]
    model, instructions, max_steps = map(table.get, ("model", "instructions", "max-steps"))
    return TaskFile(tuple(tasks.values()), tuple(packs), model, instructions, max_steps)


def _read_task(entry: object, number: int, where: str) -> Task:
    if not isinstance(entry, dict):
        raise ToolpenError(f"{where} must be a [[task]] table.")
    _check_keys(entry, _TASK_KEYS, where)
    if not entry.get("prompt", "").strip():
        raise ToolpenError(f"{where} needs a `prompt`: what the agent is asked.")
    contains = _texts(entry, "contains", where)
    if "answer" not in entry and not any(contains):
        raise ToolpenError(
            f"{where} needs an `answer`, or `contains` for words that the answer must have."
        )
    if entry.get("group") == ALL:
        raise ToolpenError(
            f"{where}: the group {ALL!r} stands for every task. Give this one another name."
        )
    if not 0 <= entry.get("tolerance", 0) < math.inf:
        raise ToolpenError(f"{where}: `tolerance` must be a number of 0 or more.")
    try:
        answer = json.loads(
            json.dumps(entry.get("answer"), allow_nan=False, default=lambda day: day.isoformat())
        )
    except ValueError:
        raise ToolpenError(
            f"{where}: nothing can be compared with an `answer` of nan or inf."
        ) from None
    return Task(**{"name": f"task {number}", **entry, "answer": answer, "contains": contains})


def _check_keys(
    table: Mapping[str, object], known: Mapping[str, tuple[type, ...]], where: str
) -> None:
    for key, value in table.items():
        if key not in known:
            hint = suggestion(key, list(known)) or f" The keys are {', '.join(known)}."
            raise ToolpenError(f"{where}: `{key}` is not a known key.{hint}")
        if known[key] and type(value) not in known[key]:
            kind = "written as [[task]] tables" if key == "task" else _KINDS[known[key][0]]
            raise ToolpenError(f"{where}: `{key}` must be {kind}.")


def _texts(table: Mapping[str, Any], key: str, where: str) -> tuple[str, ...]:
    value = table.get(key, [])
    texts = (value,) if isinstance(value, str) else tuple(value)
    if not all(isinstance(text, str) for text in texts):
        raise ToolpenError(f"{where}: `{key}` must be a string or a list of strings.")
    return texts
