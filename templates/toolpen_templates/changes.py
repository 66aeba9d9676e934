"""Writing a set of files so that either all of them land or none does."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from toolpen_sdk.storage import write_atomically
from toolpen_templates.errors import TemplateError

MAX_NAMED_FILES = 12


@dataclass(frozen=True)
class Changes:
    """What to write under `root`: new `files`, and `edits` of files that are there.

    `notes` tell the author of what was left out or is left to do.
    """

    root: Path
    files: dict[str, str | bytes] = field(default_factory=dict)
    edits: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def applied(self, *, force: bool = False) -> Iterator[list[str]]:
        """Write all, and yield the changed names. If this or the block fails, all is undone."""
        wanted = {name: _as_bytes(content) for name, content in (self.files | self.edits).items()}
        before = {name: _current(self.root, name) for name in wanted}
        changed = [name for name in wanted if name in self.files or wanted[name] != before[name]]
        taken = [name for name in self.files if before[name] is not None]
        if taken and not force:
            listed = ", ".join(taken[:MAX_NAMED_FILES])
            if len(taken) > MAX_NAMED_FILES:
                listed += f" and {len(taken) - MAX_NAMED_FILES} more"
            raise TemplateError(f"{self.root} already has {listed}. Pass --force to overwrite.")
        with ExitStack() as undo:
            for name in changed:
                path = self.root / name
                for folder in reversed([parent for parent in path.parents if not parent.exists()]):
                    folder.mkdir()
                    undo.callback(_remove_folder, folder)
                undo.callback(_restore, path, before[name])
                write_atomically(path, wanted[name])
            yield changed
            undo.pop_all()


@contextmanager
def restored_on_error(root: Path, names: Iterable[str]) -> Iterator[None]:
    """Put these files back as they were if the block, which writes them, fails."""
    with ExitStack() as undo:
        for name in names:
            undo.callback(_restore, root / name, _current(root, name))
        yield
        undo.pop_all()


def _current(root: Path, name: str) -> bytes | None:
    path = root / name
    if not path.resolve().is_relative_to(root.resolve()):
        raise TemplateError(f"{path} is a link that leads out of {root}. Remove it and try again.")
    return path.read_bytes() if path.exists() else None


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _restore(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    elif path.read_bytes() != content:
        write_atomically(path, content)


def _remove_folder(folder: Path) -> None:
    # Someone else may have put a file there since, and that is not ours to remove.
    with suppress(OSError):
        folder.rmdir()
