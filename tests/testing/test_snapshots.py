import json

import pytest

from tests.testing.inner import ADD, run_pytest, write_pack

pytestmark = pytest.mark.slow


def test_a_change_to_what_a_model_sees_fails_until_it_is_recorded(tmp_path):
    pack = write_pack(tmp_path / "pack", {"demo/old.py": ADD.replace("add", "old")})
    snapshots = pack / "tests" / "toolpen-snapshots"
    assert run_pytest(pack, "--toolpen-update").code == 0
    assert json.loads((snapshots / "add.json").read_text())["description"] == ["Add two numbers."]

    write_pack(
        pack,
        {
            "demo/__init__.py": ADD.replace("first", "left"),
            "demo/old.py": ADD.replace("add", "newer"),
        },
    )
    results = run_pytest(pack, "--toolpen-gate", "--toolpen-update").results
    assert '+        "description": "The left number."' in results["add::snapshot"]
    assert "`newer` is new" in results["newer::snapshot"]
    assert "no longer has old" in results["no-stale-snapshots"]

    assert run_pytest(pack, "--toolpen-update").code == 0
    assert sorted(path.name for path in snapshots.iterdir()) == ["add.json", "newer.json"]
    # Git on Windows checks them out with other line ends.
    (snapshots / "add.json").write_bytes(
        (snapshots / "add.json").read_bytes().replace(b"\n", b"\r\n")
    )
    assert run_pytest(pack).code == 0


def test_the_order_of_parameters_counts_and_that_of_other_keys_does_not(tmp_path):
    pack = write_pack(tmp_path / "pack", {})
    assert run_pytest(pack, "--toolpen-update").code == 0
    path = pack / "tests/toolpen-snapshots/add.json"
    snapshot = json.loads(path.read_text(), object_pairs_hook=lambda pairs: dict(reversed(pairs)))

    path.write_text(json.dumps(snapshot))
    assert "has changed" in run_pytest(pack).results["add::snapshot"]

    snapshot["input_schema"]["properties"] = dict(
        reversed(snapshot["input_schema"]["properties"].items())
    )
    path.write_text(json.dumps(snapshot))
    assert run_pytest(pack).code == 0


def test_a_newer_format_is_kept_and_a_broken_file_is_written_again(tmp_path):
    files = {
        "demo/more.py": ADD.replace("add", "plus"),
        "tests/toolpen-snapshots/add.json": '{"format": 2}',
        "tests/toolpen-snapshots/plus.json": "<<<<<<< HEAD",
    }
    pack = write_pack(tmp_path / "pack", files)
    results = run_pytest(pack, "--toolpen-update").results

    assert "is of format 2" in results["add::snapshot"]
    assert (pack / "tests/toolpen-snapshots/add.json").read_text() == '{"format": 2}'
    assert json.loads((pack / "tests/toolpen-snapshots/plus.json").read_text())["name"] == "plus"
