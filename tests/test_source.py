"""Mistakes that only another Python would show."""

import re

from tests.support.command import REPOSITORY

FOLDERS = ("toolpen", "sdk", "lint_rules", "runtime", "templates")


def test_no_pattern_has_a_possessive_group():
    """Debian 12's Python 3.11.2 matches one wrongly. Write `(?>(?:...)*)` instead."""
    possessive = re.compile(r"\(\?[:!=].*\)([*+?]|\{[\d,]+\})\+")
    files = [file for folder in FOLDERS for file in (REPOSITORY / folder).rglob("*.py")]
    assert files
    assert [file for file in files if possessive.search(file.read_text(encoding="utf-8"))] == []
