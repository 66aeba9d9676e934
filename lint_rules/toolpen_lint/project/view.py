"""A project's files, with a record of which result depends on which file."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from toolpen_lint.files.disk import Disk, Listing
from toolpen_lint.files.settings import Settings
from toolpen_lint.project.search import Index, search_key

if TYPE_CHECKING:
    from toolpen_sdk.packs.pack_config import PackConfig

Parsed = TypeVar("Parsed")
Result = TypeVar("Result")
_TEST = re.compile(r"(?:^|/)(?:(?:\w+_)?tests?/|test_[^/]*$|conftest\.py$)|_test\.py$")
_EXAMPLES = frozenset(
    {"demos", "docs", "docs_src", "examples", "notebooks", "samples", "tutorials"}
)


class ProjectFiles(ABC, Generic[Parsed]):
    """The files under one root. A subclass says what a file is parsed into."""

    def __init__(self, root: str, settings: Settings, disk: Disk) -> None:
        self.root, self.settings, self.disk = root, settings, disk
        self.index = Index(root, settings, disk)
        self.shared: dict[str, Any] = {}
        self.lasting: set[str] = set()
        self._dependencies: dict[str, set[str]] = {}

    @abstractmethod
    def load(self, path: str) -> Parsed:
        """Return the parsed file at a path, recording nothing. Rules go through a view."""

    def view(self, owner: str) -> FileView[Parsed]:
        return FileView(self, self._dependencies.setdefault(owner, set()))

    def inputs(self, path: str) -> set[str]:
        """Return the keys of everything that the analysis of a file may depend on."""
        found, pending = {path}, [path]
        while pending:
            new = self._dependencies.get(pending.pop(), found) - found
            found |= new
            pending += new
        return {key for key in found if not key.startswith("shared ")}

    def forget(self) -> None:
        """Drop the shared results and the records, but for the `lasting` ones."""
        self._dependencies = {key: self.inputs(key) for key in self.lasting}
        self.shared = {key: self.shared[key] for key in self.lasting}

    def invalidate(self, path: str) -> set[str]:
        """Forget what depends on a file that has changed, and return the keys of all that."""
        stale = new = {path, *self.index.update(path)}
        while new:
            new = {key for key, seen in self._dependencies.items() if not new.isdisjoint(seen)}
            new -= stale
            stale = stale | new
        for key in stale:
            self._dependencies.pop(key, None)
            self.shared.pop(key, None)
        self.lasting -= stale
        return stale

    def stamp(self, key: str) -> str:
        """Return a digest of the present state of one of those inputs."""
        return self.index.stamp(key) if key.startswith("search ") else self.disk.stamp(key)

    @cached_property
    def pack(self) -> PackConfig | None:
        if not self.settings.is_pack:
            return None
        from toolpen_sdk.packs.pack_config import read_pack

        return read_pack(Path(self.root))


class FileView(Generic[Parsed]):
    """The project as one file sees it. The cache watches whatever is read through a view."""

    def __init__(self, project: ProjectFiles[Parsed], seen: set[str]) -> None:
        self.root, self.settings = project.root, project.settings
        self._project, self._seen = project, seen

    @property
    def pack(self) -> PackConfig | None:
        """The pack that this project is, if it is one."""
        pack = self._project.pack
        if pack:
            # Which modules are the pack's depends on what these folders hold.
            self.listing(self.root)
            self.listing(str(pack.source_root))
        return pack

    def read_text(self, path: str) -> str | None:
        self._seen.add(path)
        return self._project.disk.read_text(path)

    def read_code(self, path: str) -> str:
        """Return the text that `find` searched. Of a notebook, that is its code alone."""
        self._seen.add(path)
        return self._project.index.content(path).decode(errors="replace")

    def listing(self, folder: str) -> Listing:
        self._seen.add(folder if folder.endswith(os.sep) else folder + os.sep)
        return self._project.disk.listing(folder)

    def load(self, path: str) -> Parsed:
        self._seen.add(path)
        return self._project.load(path)

    def find(
        self,
        pattern: str,
        *,
        importing: Iterable[str] = (),
        declaring: Iterable[str] = (),
        passing: Iterable[str] = (),
        in_code: bool = False,
    ) -> list[str]:
        """Return the project's files, linted or not, whose text matches a regular expression.

        A pattern that starts with plain text is much faster.

        Args:
            pattern: The regular expression.
            importing: Keep the files that have one of these words in an import statement.
            declaring: Or keep those that may give a function or a tool one of these names.
            passing: Keep those that use one of these names other than by calling it.
            in_code: Pass over a call in a comment, or at the head of a definition.
        """
        key = search_key(pattern, in_code, *map(frozenset, (importing, declaring, passing)))
        self._seen.add(key)
        return self._project.index.matches(key)

    def is_test(self, path: str) -> bool:
        relative = path.removeprefix(os.path.join(self.root, ""))
        return bool(_TEST.search(relative.replace(os.sep, "/")))

    def is_example(self, path: str) -> bool:
        """Return whether a file is in its repository's folder of examples, and not in a pack."""
        relative = path.removeprefix(os.path.join(self.settings.repository, ""))
        return relative.partition(os.sep)[0] in _EXAMPLES and not self.settings.is_pack

    def search(self, pattern: str) -> list[Parsed]:
        """Return the files that `find` finds, parsed. Keep the pattern narrow."""
        return [self.load(path) for path in self.find(pattern)]

    def shared(
        self, compute: Callable[[FileView[Parsed]], Result], *, lasting: bool = False
    ) -> Result:
        """Return what a module-level function works out about the whole project.

        It is called again only after a large run has freed its syntax trees; or never, if its
        result is `lasting`, which one that holds no tree can be.
        """
        project, key = self._project, f"shared {compute.__module__}.{compute.__qualname__}"
        self._seen.add(key)
        if key not in project.shared:
            project.shared[key] = compute(project.view(key))
            if lasting:
                project.lasting.add(key)
        result: Result = project.shared[key]
        return result
