"""Shells and interpreters, and the options that give them code to run."""

from __future__ import annotations

import re
from typing import NamedTuple

from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.library.tables import table


class Language(NamedTuple):
    """How a program takes its code. The options are regular expressions."""

    kind: Kind
    code_option: str
    other_options: str = ""
    """Those that take a value."""
    joins_words: bool = False
    """Whether all the words after `code_option` are code, and not only the first."""

    def takes_code(self, option: str) -> bool:
        return re.fullmatch(self.code_option, option) is not None

    def takes_value(self, option: str) -> bool:
        return bool(option) and re.fullmatch(self.other_options, option) is not None


_POWERSHELL_OPTIONS = "executionpolicy|ep|windowstyle|workingdirectory|(in|out)putformat"
LANGUAGES: dict[str, Language] = table(
    ("sh {ba,z,da,k,fi}sh", Language(Kind.SHELL, "-[a-z]*c[a-z]*", "[-+][a-z]*[oO]|--rcfile")),
    ("cmd", Language(Kind.SHELL, "/[cCkK]", joins_words=True)),
    (
        "powershell pwsh",
        Language(
            Kind.SHELL,
            "(?i)-(c|command|e|ec|enc|encodedcommand)",
            f"(?i)-({_POWERSHELL_OPTIONS})",
            joins_words=True,
        ),
    ),
    ("python", Language(Kind.EVAL, "-[a-zA-Z]*c", "-[WX]")),
    ("node", Language(Kind.EVAL, "-e|-pe?|--eval|--print", "-r|--require|--import")),
    ("ruby", Language(Kind.EVAL, "-[alnpw]*e", "-[Ir]")),
    ("perl", Language(Kind.EVAL, "-[alnpw]*[eE]", "-I")),
    ("php", Language(Kind.EVAL, "-r", "-[cd]")),
    ("Rscript", Language(Kind.EVAL, "-e")),
    ("osascript", Language(Kind.EVAL, "-e", "-[ls]")),
)
