"""The distributions that are installed where a module runs."""

from __future__ import annotations

import os
import re
import sys
from typing import NamedTuple

from toolpen_lint.analysis.distributions import is_provided, normalise, with_dependencies
from toolpen_lint.project.project import View
from toolpen_lint.project.requirements import Requirement, declared, parse
from toolpen_lint.project.scopes import Module

# Removed from the standard library, or added to it, since the oldest Python that toolpen runs on.
_OTHER_VERSIONS = frozenset(
    """
    aifc annotationlib asynchat asyncore audioop cgi cgitb chunk compression crypt distutils imghdr
    imp lib2to3 mailcap nntplib pipes smtpd sndhdr sunau telnetlib uu xdrlib __main__
    """.split()  # noqa: SIM905
)
TOOLPEN_PACKAGES = frozenset({"toolpen", "toolpen_sdk", "toolpen_runtime"})
_LOCKED_NAME = re.compile(r'\nname = "([^"]+)"')
_INSTALL_LINE = re.compile(r"(?m)^\s*[!%].*?\b(?:pip3?|conda|uv) (?:install|add) (.*)")


class Dependencies(NamedTuple):
    names: frozenset[str]
    """Those that are declared, and those that they install."""
    declared: frozenset[str]
    place: str
    """Where to declare another, in words."""

    def provide(self, module: str) -> bool:
        return is_standard(module) or module in TOOLPEN_PACKAGES or is_provided(module, self.names)


def is_standard(module: str) -> bool:
    return module in sys.stdlib_module_names or module in _OTHER_VERSIONS


def dependencies_of(module: Module, *, of_pack: bool = False) -> Dependencies | None:
    """Return what is installed where a module runs, or None if nothing says."""
    pack = module.view.pack if of_pack else None
    if pack is not None:
        # An image holds these and nothing else: no extras, no development groups.
        listed = parse([*pack.dependencies, "toolpen"], "")
        return _installed(listed, "the pack's `dependencies` in pyproject.toml")
    requirements = declared(module)
    if requirements is None:
        return None
    place = requirements[0].place if requirements else "the project's dependencies"
    if module.path.endswith(".ipynb"):
        # A hosted notebook comes with much installed, so its `pip` lines only add to a list.
        lines = _INSTALL_LINE.findall(module.text)
        words = (word.strip("'\"") for line in lines for word in line.split())
        requirements = [*requirements, *parse(words, "")]
    locked = frozenset() if place == "the script" else module.view.shared(_locked, lasting=True)
    return _installed(requirements, place, locked)


def _installed(
    requirements: list[Requirement], place: str, locked: frozenset[str] = frozenset()
) -> Dependencies:
    names = frozenset(normalise(requirement.name) for requirement in requirements)
    # An extra is most often named after what it adds, as in `smolagents[openai]`.
    added = {
        normalise(name)
        for each in requirements
        for extra in each.extras
        for name in (extra, f"{each.name}[{extra}]", f"{each.name}-{extra}")
    }
    return Dependencies(with_dependencies(names | added | locked), names, place)


def _locked(view: View) -> frozenset[str]:
    """Return the distributions in the project's lock file, which has the indirect ones too."""
    present = view.listing(view.root).files & {"uv.lock", "poetry.lock", "pdm.lock"}
    texts = (view.read_text(os.path.join(view.root, name)) or "" for name in present)
    return frozenset(normalise(name) for text in texts for name in _LOCKED_NAME.findall(text))
