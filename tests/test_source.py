"""The shape of the source, and mistakes that only another Python would show."""

import graphlib
import pkgutil
import re
from collections import Counter

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import need_module

FOLDERS = ("toolpen", "sdk", "lint_rules", "runtime", "templates")
PACKAGES = ("toolpen", "toolpen_sdk", "toolpen_lint", "toolpen_runtime", "toolpen_templates")


def test_no_pattern_has_a_possessive_group():
    """Debian 12's Python 3.11.2 matches one wrongly. Write `(?>(?:...)*)` instead."""
    possessive = re.compile(r"\(\?[:!=].*\)([*+?]|\{[\d,]+\})\+")
    files = [file for folder in FOLDERS for file in (REPOSITORY / folder).rglob("*.py")]
    assert files
    assert [file for file in files if possessive.search(file.read_text(encoding="utf-8"))] == []


def test_no_modules_import_each_other_in_a_circle():
    """Lazy and type-only imports count too."""
    graph = need_module("grimp").build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 400


def test_no_folder_but_the_rules_grows_past_what_fits_on_a_screen():
    files = [file for folder in FOLDERS for file in (REPOSITORY / folder).rglob("*.py")]
    counts = Counter(file.parent for file in files if file.parent.name != "rules")
    assert [folder for folder, count in counts.items() if count > 24] == []


@pytest.mark.parametrize(
    "name",
    ["importlib._bootstrap:_gcd_import", "argparse:_SubParsersAction", "_socket:getaddrinfo"],
)
def test_this_python_has_the_private_names_that_have_no_public_counterpart(name):
    assert callable(pkgutil.resolve_name(name))
