"""Running the `>>>` examples of a tool's docstrings. A model reads them, so they must be true."""

import doctest
import inspect
import sys

import pytest

from toolpen.testing.packs import FoundTool, PackUnderTest

_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def has_examples(pack: PackUnderTest, found: FoundTool) -> bool:
    return pack.owns(found.location[0]) and any(">>>" in text for text in _docstrings(pack, found))


def run(pack: PackUnderTest, found: FoundTool, request: pytest.FixtureRequest) -> str | None:
    request.getfixturevalue("_toolpen_harness").provide_for(found)
    names = {**vars(sys.modules[found.function.__module__]), found.name: found.original}
    output: list[str] = []
    for text in _docstrings(pack, found):
        path, line = _location(found, text)
        try:
            test = doctest.DocTestParser().get_doctest(
                text, dict(names), found.name, pack.shown(path), line
            )
        except ValueError as error:
            return f"{pack.shown(path)}: an example cannot be read: {error}"
        doctest.DocTestRunner(verbose=False, optionflags=_FLAGS).run(test, out=output.append)
    return "".join(output).replace("*" * 70 + "\n", "") or None


def _docstrings(pack: PackUnderTest, found: FoundTool) -> list[str]:
    cls = type(found.original)
    is_own_class = cls.__module__.partition(".")[0] in pack.config.modules
    texts = [
        found.function.__doc__,
        *([cls.__doc__, vars(cls).get("description")] if is_own_class else []),
    ]
    return [text for text in dict.fromkeys(texts) if isinstance(text, str)]


def _location(found: FoundTool, text: str) -> tuple[str, int]:
    """Find the line on which a docstring opens, counted from 0 as doctest wants it."""
    path, line = found.location
    owner = found.function if text == found.function.__doc__ else type(found.original)
    try:
        lines, start = inspect.getsourcelines(owner)
    except (OSError, TypeError):
        return path, line
    offset = next(
        (index for index, source in enumerate(lines) if '"""' in source or "'''" in source), 0
    )
    return inspect.getsourcefile(owner) or path, start - 1 + offset
