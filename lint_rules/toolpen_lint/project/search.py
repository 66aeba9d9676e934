"""Searching all of a project's files as bytes, for what no chain of imports leads to."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice

from toolpen_lint.disk import Disk, size_limit
from toolpen_lint.settings import Settings
from toolpen_lint.walk import walk

MAX_FILES = 20_000
_IMPORTED = re.compile(rb"import(?:[ \t]*\([^)]*|[ \t](?:[^\n\\]|\\\r?\n)*)")
_WORD = re.compile(rb"\w")
_PASSED = re.compile(rb"\s*[,)\]}\[#]|[ \t]*(?:\r?\n|\Z)| as ")
_DECLARED = (
    re.compile(rb"def ([\w\x80-\xff]+)"),
    re.compile(rb"""name(?:_override)?\b[^"'\n]{0,30}["']([^"'\n]{1,200})"""),
    re.compile(rb"""ool\(\s*["']([^"'\n]{1,200})"""),
)


def search_key(pattern: str, *filters: Iterable[str]) -> str:
    return "search " + json.dumps([pattern, *(sorted(set(words)) for words in filters)])


def _imported_words(content: bytes) -> list[bytes]:
    spans = ((content.rfind(b"\n", 0, match.start()) + 1, match.end()) for match in _IMPORTED.finditer(content))
    return re.findall(rb"[\w\x80-\xff]+", b" ".join(content[start:end] for start, end in spans))


def _declared_names(content: bytes) -> list[bytes]:
    return [name for pattern in _DECLARED for name in pattern.findall(content)]


def _passes(content: bytes, words: list[bytes]) -> bool:
    for word in words:
        start = content.find(word)
        while start >= 0:
            end = start + len(word)
            if _PASSED.match(content, end) and not _WORD.match(content[start - 1 : start]):
                return True
            start = content.find(word, end)
    return False


class Index:
    def __init__(self, root: str, settings: Settings, disk: Disk) -> None:
        self._root, self._settings, self._disk = root, settings, disk
        self._answers: dict[str, list[str]] = {}
        self._matching: dict[str, list[str]] = {}
        self._bodies: dict[str, bytes] = {}
        self._by_word: dict[object, dict[bytes, list[str]]] = {}

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        contents = {}
        paths = walk(self._root, self._disk, lambda _: self._settings, whole_tree=self._settings.has_root)
        for path in islice(paths, MAX_FILES):
            try:
                content = self._disk.read(path)
            except OSError:
                continue
            if len(content) <= size_limit(path):
                # A notebook's quotes are escaped, since it is JSON.
                contents[path] = content.replace(b'\\"', b'"') if path.endswith(".ipynb") else content
        return contents

    def matches(self, key: str) -> list[str]:
        if key not in self._answers:
            self._answers[key] = self._search(key)
        return self._answers[key]

    def _search(self, key: str) -> list[str]:
        pattern, importing, declaring, passing = json.loads(key.removeprefix("search "))
        if pattern not in self._matching:
            search = re.compile(pattern.encode()).search
            self._matching[pattern] = [path for path, content in self._contents.items() if search(content)]
        paths = self._matching[pattern]
        if importing:
            paths = self._having(pattern, _imported_words, importing)
        elif declaring:
            paths = self._having(pattern, _declared_names, declaring)
        words = [word.encode(errors="replace") for word in passing]
        return [path for path in paths if not words or _passes(self._without_imports(path), words)]

    def _without_imports(self, path: str) -> bytes:
        """Give a file's content, in which only the imports that rename something are left."""
        if path not in self._bodies:
            is_notebook = path.endswith(".ipynb")  # Its line breaks are escaped.
            content = self._contents[path].replace(b"\\n", b"\n") if is_notebook else self._contents[path]
            self._bodies[path] = _IMPORTED.sub(lambda match: match[0] if b" as " in match[0] else b"", content)
        return self._bodies[path]

    def stamp(self, key: str) -> str:
        return "\0".join(self.matches(key))

    def _having(self, pattern: str, words_of: Callable[[bytes], list[bytes]], words: list[str]) -> list[str]:
        # Each module asks about its own names. Without an index, that would grow with the square of the project.
        if (pattern, words_of) not in self._by_word:
            self._by_word[pattern, words_of] = {}
            for path in self._matching[pattern]:
                for word in set(words_of(self._contents[path])):
                    self._by_word[pattern, words_of].setdefault(word, []).append(path)
        index = self._by_word[pattern, words_of]
        return sorted({path for word in words for path in index.get(word.encode(errors="replace"), ())})
