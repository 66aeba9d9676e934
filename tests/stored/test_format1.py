"""Files as the first release wrote them, which every later one must open. Never write them again.

The manifest and the lock of that release are in tests/runtime/image/format1.
"""

from pathlib import Path

from tests.support.files import write_files
from tests.testing.inner import ADD, run_pytest, write_pack
from toolpen import ToolCallingAgent
from toolpen.cli import main
from toolpen.testing import ScriptedModel

STORED = Path(__file__).with_name("format1")


def test_a_baseline_still_excuses_its_findings(tmp_path, monkeypatch, capsys):
    source = "from toolpen import tool\n@tool\ndef tide(port):\n    return port\n"
    write_files(
        tmp_path,
        {"tools.py": source, ".toolpen-baseline.json": (STORED / "baseline.json").read_text()},
    )
    monkeypatch.chdir(tmp_path)
    assert main(["lint", "--strict"]) == 0
    assert "3 more in the baseline" in capsys.readouterr().out


def test_a_snapshot_still_matches_its_tool(tmp_path):
    pack = write_pack(
        tmp_path / "pack",
        {"tests/toolpen-snapshots/add.json": (STORED / "snapshot.json").read_text()},
    )
    assert run_pytest(pack).results["add::snapshot"] == "passed"


def test_a_trace_still_replays():
    namespace = {}
    exec(ADD, namespace)
    agent = ToolCallingAgent([namespace["add"]], ScriptedModel.from_trace(STORED / "trace.jsonl"))
    assert agent.run("Add 2 and 3.") == 5
    assert [(step.error_kind, step.observations) for step in agent.logs] == [
        ("parse", ""),
        (None, "5"),
        (None, ""),
    ]
