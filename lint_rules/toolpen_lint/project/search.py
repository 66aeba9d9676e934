"""Searching all of a project's files as bytes, for what no chain of imports leads to."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import islice

from toolpen_lint.files.disk import Disk, size_limit
from toolpen_lint.files.settings import Settings
from toolpen_lint.files.walk import walk
from toolpen_lint.project.notebook import Notebook, NotebookError

MAX_FILES = 20_000
_Words = Callable[[bytes], list[bytes]]
_GROUP = re.compile(r"\(\?[^()]*(?:\\[()][^()]*)*\)")
_NOT_CODE = (b"#", b">>>", b"@", b"class ", b"def ", b"async def ")
_IMPORTED = re.compile(rb"import(?:[ \t]*\([^)]*|[ \t](?:[^\n\\]|\\\r?\n)*)")
_PASSED = re.compile(rb"\s*[,)\]}\[#]|[ \t]*(?:\r?\n|\Z)| as ")
_PASSED_ATTRIBUTE = re.compile(rb"\.([\w\x80-\xff]++)(?:%s)" % _PASSED.pattern)
_DECLARED = (
    re.compile(rb"def ([\w\x80-\xff]+)"),
    re.compile(rb"""name(?:_override)?\b[^"'\n]{0,30}["']([^"'\n]{1,200})"""),
    re.compile(rb"""ool\(\s*["']([^"'\n]{1,200})"""),
)


@lru_cache(maxsize=4096)
def search_key(pattern: str, in_code: bool, *filters: frozenset[str]) -> str:
    return "search " + json.dumps([pattern, in_code, *map(sorted, filters)])


def _plain_start(pattern: str) -> bytes:
    return b"".join(re.findall(rb"^(?:[\w ](?![?*{]))+", pattern.encode()))


def _imported_words(content: bytes) -> list[bytes]:
    spans = (
        (content.rfind(b"\n", 0, match.start()) + 1, match.end())
        for match in _IMPORTED.finditer(content)
    )
    return re.findall(rb"[\w\x80-\xff]+", b" ".join(content[start:end] for start, end in spans))


def _code_of(notebook: bytes) -> bytes:
    try:
        return Notebook(notebook.decode("utf-8-sig", "replace")).text.encode(errors="replace")
    except NotebookError:
        return b""


def _declared_names(content: bytes) -> list[bytes]:
    return [name for pattern in _DECLARED for name in pattern.findall(content)]


@lru_cache(maxsize=4096)
def _is_in_code(pattern: str, content: bytes) -> bool:
    for match in re.finditer(pattern.encode(), content):
        line = content[content.rfind(b"\n", 0, match.start() + 1) + 1 : match.start()]
        is_call = match[0].endswith(b"(")
        if not is_call or not line.lstrip().startswith(_NOT_CODE):
            return True
    return False


class _Uses:
    """Which imported names a file passes on, as to `add_tool` or in a list, and not just calls."""

    def __init__(self, content: bytes) -> None:
        self._imported = set(_imported_words(content))
        self._has_star = b"import *" in content
        self._body = _IMPORTED.sub(lambda match: match[0] if b" as " in match[0] else b"", content)
        self._attributes = set(_PASSED_ATTRIBUTE.findall(self._body))

    def passes(self, words: set[bytes]) -> bool:
        bare = words if self._has_star else words & self._imported
        return not words.isdisjoint(self._attributes) or any(map(self._passes_bare, bare))

    def _passes_bare(self, word: bytes) -> bool:
        end = 0
        while (start := self._body.find(word, end)) >= 0:
            end = start + len(word)
            if _PASSED.match(self._body, end):
                return True
        return False


class Index:
    def __init__(self, root: str, settings: Settings, disk: Disk) -> None:
        self._root, self._settings, self._disk = root, settings, disk
        self._answers: dict[str, list[str]] = {}
        self._matching: dict[str, list[str]] = {}
        self._uses: dict[str, _Uses] = {}
        self._by_word: dict[tuple[str, _Words], dict[bytes, set[str]]] = {}

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        settings = self._settings
        paths = walk(
            self._root, self._disk, lambda _: settings.exclude, whole_tree=settings.has_root
        )
        return {path: self._read(path) for path in islice(paths, MAX_FILES)}

    def content(self, path: str) -> bytes:
        return self._contents[path]

    def _read(self, path: str) -> bytes:
        try:
            content = self._disk.read(path)
        except OSError:
            return b""
        if len(content) > size_limit(path):
            return b""
        return _code_of(content) if path.endswith(".ipynb") else content

    def update(self, path: str) -> set[str]:
        """Take in a file's new content. Return the keys of the searches that now differ."""
        if not self._answers or path not in self._contents:
            return set()
        old, new = self._contents[path], self._read(path)
        self._contents[path] = new
        self._uses.pop(path, None)
        for pattern, paths in self._matching.items():
            matches = bool(re.search(pattern.encode(), new))
            if matches != (path in paths):
                now = {*paths} ^ {path}
                paths[:] = [each for each in self._contents if each in now]
        for (pattern, words_of), index in self._by_word.items():
            for word in set(words_of(old)):
                index.get(word, set()).discard(path)
            for word in words_of(new) if path in self._matching[pattern] else ():
                index.setdefault(word, set()).add(path)
        before, self._answers = self._answers, {}
        return {key for key, paths in before.items() if paths != self.matches(key)}

    def matches(self, key: str) -> list[str]:
        if key not in self._answers:
            self._answers[key] = self._search(key)
        return self._answers[key]

    def _search(self, key: str) -> list[str]:
        pattern, in_code, importing, declaring, passing = json.loads(key.removeprefix("search "))
        if pattern not in self._matching:
            # Plain text is found several times faster, and a pattern it rules out is not compiled.
            start = b"" if "|" in _GROUP.sub("", pattern) else _plain_start(pattern)
            holding = (each for each in self._contents.items() if start in each[1])
            encoded = pattern.encode()
            self._matching[pattern] = [path for path, text in holding if re.search(encoded, text)]
        paths = self._matching[pattern]
        if importing:
            paths = self._having(pattern, _imported_words, importing)
        elif declaring:
            paths = self._having(pattern, _declared_names, declaring)
        if in_code:
            paths = [path for path in paths if _is_in_code(pattern, self._contents[path])]
        words = {word.encode(errors="replace") for word in passing}
        return [path for path in paths if not words or self._passes(path, words)]

    def _passes(self, path: str, words: set[bytes]) -> bool:
        if path not in self._uses:
            self._uses[path] = _Uses(self._contents[path])
        return self._uses[path].passes(words)

    def stamp(self, key: str) -> str:
        return "\0".join(self.matches(key))

    def _having(self, pattern: str, words_of: _Words, words: list[str]) -> list[str]:
        # Each module asks about its own names, which without an index would take quadratic time.
        if (pattern, words_of) not in self._by_word:
            self._by_word[pattern, words_of] = {}
            for path in self._matching[pattern]:
                for word in set(words_of(self._contents[path])):
                    self._by_word[pattern, words_of].setdefault(word, set()).add(path)
        index = self._by_word[pattern, words_of]
        return sorted(
            {path for word in words for path in index.get(word.encode(errors="replace"), ())}
        )
