"""The distributions that are installed where a module runs."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from typing import NamedTuple

from toolpen_lint.analysis.distributions import is_provided, normalise, with_dependencies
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
_INSTALL_LINE = re.compile(r"(?m)^\s*[!%].*?\b(?:pip3?|conda|uv) (?:install|add) (.*)")


class Dependencies(NamedTuple):
    names: frozenset[str]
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
        names = _names(parse([*pack.dependencies, "toolpen"], ""))
        return Dependencies(names, "the pack's `dependencies` in pyproject.toml")
    requirements = declared(module)
    if requirements is None:
        return None
    place = requirements[0].place if requirements else "the project's dependencies"
    if module.path.endswith(".ipynb"):
        # A hosted notebook comes with much installed, so its `pip` lines only add to a list.
        lines = _INSTALL_LINE.findall(module.text)
        words = (word.strip("'\"") for line in lines for word in line.split())
        requirements = [*requirements, *parse(words, "")]
    return Dependencies(_names(requirements), place)


def _names(requirements: Iterable[Requirement]) -> frozenset[str]:
    names = set()
    for requirement in requirements:
        names.add(requirement.name)
        # An extra is most often named after what it adds, as in `smolagents[openai]`.
        for extra in requirement.extras:
            names |= {extra, f"{requirement.name}[{extra}]"}
    return with_dependencies(frozenset(map(normalise, names)))
