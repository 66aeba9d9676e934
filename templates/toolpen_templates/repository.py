"""A pack's workflow and hook, which work only at the root of its repository."""

import math
import shlex
import sys
import textwrap
from pathlib import Path
from typing import Any

import yaml

from toolpen_templates.changes import Changes
from toolpen_templates.origin import GitOrigin, WheelOrigin
from toolpen_templates.rendering import FILES, render

HOOKS = ".pre-commit-config.yaml"


def repository_root(folder: Path) -> Path:
    """Return the root of the git repository that holds a folder, or else the folder itself."""
    for candidate in (folder, *folder.parents):
        # Some keep their dotfiles in a repository at home. A pack is no part of that.
        if (candidate / ".git").exists() and candidate != Path.home().resolve():
            return candidate
    return folder


def with_automation(pack: Changes, name: str, origin: GitOrigin | WheelOrigin) -> Changes:
    """Return a pack's files together with its workflow and hook, all from the repository's root."""
    folder = pack.root.resolve()
    root = repository_root(folder)
    directory = folder.relative_to(root)
    is_nested = folder != root
    wheel = shlex.quote(f"./{(directory / origin.requirement).as_posix()}")
    command = f"uv run --quiet --no-project --no-python-downloads --with {wheel} "
    command += "toolpen lint --force-exclude"
    values = {
        "origin": origin,
        "python_version": f"{sys.version_info.major}.{sys.version_info.minor}",
        "directory": directory.as_posix() if is_nested else "",
        "title": f"Check {name}" if is_nested else "Check",
        "entry": yaml.safe_dump(command, width=math.inf).partition("\n")[0],
    }
    files = {(directory / path).as_posix(): content for path, content in pack.files.items()}
    workflow = f"check-{name}.yml" if is_nested else "check.yml"
    files[f".github/workflows/{workflow}"] = render(FILES / "pack/workflow.yml.jinja", values)

    hook = render(FILES / "pack/pre-commit-config.yaml.jinja", values)
    edits, notes = {}, []
    if not (root / HOOKS).is_file():
        files[HOOKS] = hook
    elif b"toolpen-lint" not in (root / HOOKS).read_bytes():
        extended = _with_hook((root / HOOKS).read_bytes(), hook)
        if extended:
            edits[HOOKS] = extended
        else:
            notes.append(f"note: {root / HOOKS} cannot be added to. Merge this into it:\n{hook}")
    return Changes(root if is_nested else pack.root, files, edits, [*pack.notes, *notes])


def _with_hook(content: bytes, hook: str) -> str | None:
    """Return a configuration with the hook last among its `repos`, and the rest as it was."""
    try:
        text = content.decode()
        expected: Any = yaml.safe_load(text)
        expected["repos"] = [*expected["repos"], *yaml.safe_load(hook)["repos"]]
        document: Any = yaml.compose(text)
        [repos] = [value for key, value in document.value if key.value == "repos"]
        entry = textwrap.dedent(hook.partition("\n")[2])
        addition = textwrap.indent(entry, " " * repos.start_mark.column)
        before, after = text[: repos.end_mark.index], text[repos.end_mark.index :]
        addition = addition if before.endswith("\n") else f"\n{addition}"
        line_end = "\r\n" if "\r\n" in text else "\n"
        extended = before + addition.replace("\n", line_end) + after
        return extended if yaml.safe_load(extended) == expected else None
    except (yaml.YAMLError, ValueError, TypeError, KeyError):
        return None
