"""Comparing whole releases: their code, and the `accept` entries that each has."""

from dataclasses import replace

import pytest

from tests.support.packs import PASSED, build_without_gate, write_pack
from toolpen.gate.verdict import Verdict
from toolpen.releases.changes import compare_releases
from toolpen.releases.report import render_changes
from toolpen.releases.sources import open_release
from toolpen_runtime.image.store.archive import write_archive
from toolpen_sdk.packs.pack_config import read_pack

pytestmark = pytest.mark.slow

TOOLS = '''
from toolpen import tool

from .rates import RATE, tax

CACHE = {}
CACHE["fee"] = 1


@tool
def gross(net: int) -> int:
    """Add the tax.

    Args:
        net: The price.
    """
    return net + tax(net)


@tool
def fee() -> int:
    """Name the fee."""
    return CACHE["fee"]
'''
RATES = "RATE = 5\n\ndef tax(net):\n    return net // RATE\n"
ACCEPT = 'accept = ["grant:fee:network:stats.example"]'


def release(folder, tools=TOOLS, rates=RATES, settings=""):
    write_pack(folder, {"tools.py": tools, "rates.py": rates}, settings=settings)
    return open_release(str(folder), folder, None, {})


@pytest.mark.parametrize(
    ("edit", "tools"),
    [
        ({"tools": TOOLS.replace("return net + tax(net)", "return 42")}, ["gross"]),
        ({"tools": TOOLS.replace('"fee"] = 1', '"fee"] = 2')}, ["fee"]),
        ({"rates": RATES.replace("5", "4")}, ["gross"]),
        ({"rates": f"# Rounded down.\n{RATES}"}, []),
    ],
    ids=["its body", "its module's state", "a helper's constant", "a comment"],
)
def test_the_tools_whose_code_changed_are_named(tmp_path, edit, tools):
    changes = compare_releases(release(tmp_path / "old"), release(tmp_path / "new", **edit), ())
    *named, files = changes
    assert [(change.tool, change.blocks) for change in named] == [(name, False) for name in tools]
    assert files.message == f"these files differ: demo/{next(iter(edit))}.py"


def test_an_accept_entry_counts_for_one_release(tmp_path):
    wider = TOOLS.replace("@tool\ndef fee", '@tool(network=["stats.example"])\ndef fee')
    new = release(tmp_path / "new", wider, settings=ACCEPT)
    assert not any(change.blocks for change in compare_releases(release(tmp_path / "old"), new, ()))

    source = release(tmp_path / "spent", settings=ACCEPT)
    config = read_pack(tmp_path / "spent")
    record = replace(PASSED, waivers=Verdict(config, {}).record.waivers)
    with open(tmp_path / "spent.tar", "wb") as stream:
        write_archive(build_without_gate(config, gate=record), stream)
    image = open_release(str(tmp_path / "spent.tar"), tmp_path, None, {})
    for old in (source, image):
        assert "used up by the earlier release" in render_changes(compare_releases(old, new, ()))
        accepted = compare_releases(old, new, ["grant:fee:network:stats.example"])
        assert not any(change.blocks for change in accepted)
