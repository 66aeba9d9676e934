"""`toolpen build` and `toolpen inspect`."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.runtime.image.samples import ADD, FORMAT_1, save, small_pack
from tests.support.needs import need_bubblewrap
from tests.support.packs import built_pack, write_pack
from toolpen.gate.linting import lint_stage
from toolpen.gate.verdict import Verdict

pytestmark = pytest.mark.slow

linux_only = pytest.mark.skipif(
    sys.platform != "linux", reason="elsewhere the default base comes from a registry"
)


@pytest.fixture
def skipped_gate(monkeypatch):
    """For tests of what comes after the gate. Functions added to the list are run in its place."""
    steps = []

    def run(source, *arguments, **options):
        for step in steps:
            step()
        return Verdict(source.config, {"lint": replace(lint_stage(source), findings=())})

    monkeypatch.setattr("toolpen.building.run_gate", run)
    return steps


@linux_only
def test_a_new_pack_builds_with_no_manual_step_and_carries_the_gates_record(tmp_path, cli):
    need_bubblewrap()
    assert cli("new", "pack", tmp_path / "fresh").code == 0
    built = cli("build", tmp_path / "fresh", "--output", tmp_path / "new/folder/fresh.tar")
    assert built.code == 0, built.out + built.err
    assert "Importing every tool from the image" in built.err
    facts = json.loads(cli("inspect", tmp_path / "new/folder/fresh.tar", "--json").out)
    assert built.out.splitlines()[-1] == facts["digest"]
    assert facts["gate"]["passed"]
    assert {"lint", "tests"} <= facts["gate"]["stages"].keys()


def test_a_pack_that_fails_the_gate_gets_no_image_and_the_last_one_stays(tmp_path, cli):
    write_pack(tmp_path, {"tools.py": ADD.replace("        b: The second number.\n", "")})
    (tmp_path / "out.tar").write_text("earlier")
    result = cli("build", tmp_path, "-o", tmp_path / "out.tar")
    assert (result.code, (tmp_path / "out.tar").read_text()) == (1, "earlier")
    assert "tools.py" in result.out


def test_a_stale_lock_fails_the_build_and_is_left_alone(tmp_path, cli):
    shutil.copy(FORMAT_1 / "toolpen.lock", write_pack(tmp_path, {"tools.py": ADD}))
    result = cli("build", tmp_path)
    assert (result.code, (tmp_path / "dist").exists()) == (1, False)
    assert "is stale" in result.out
    assert (tmp_path / "toolpen.lock").read_text() == (FORMAT_1 / "toolpen.lock").read_text()


@linux_only
def test_a_tool_that_cannot_be_imported_in_a_cell_fails_the_build(tmp_path, cli, skipped_gate):
    need_bubblewrap()
    writes = "open(__file__ + '.log', 'w').close()\n"
    result = cli("build", write_pack(tmp_path, {"tools.py": writes + ADD}))
    assert (result.code, (tmp_path / "dist").exists()) == (1, False)
    assert "`add` cannot be imported" in result.err
    assert "tools.py.log" in result.err


@linux_only
@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("import neighbour", 'Write `modules = ["demo", "neighbour"]`'),
        (
            "import pathlib; pathlib.Path(__file__).with_name('undeclared.txt').read_text()",
            "only the files that `data`",
        ),
    ],
)
def test_what_the_image_would_lack_is_named(tmp_path, cli, skipped_gate, code, advice):
    (tmp_path / "neighbour.py").touch()
    result = cli("build", write_pack(tmp_path, {"tools.py": code + ADD, "undeclared.txt": ""}))
    assert (result.code, advice in result.err) == (1, True)
    assert f"{tmp_path}/demo/tools.py:1" in result.err
    assert "distribution" not in result.err


@linux_only
def test_with_no_executor_the_build_says_that_the_tools_were_not_tried(
    tmp_path, cli, skipped_gate, monkeypatch
):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    write_pack(tmp_path, {"tools.py": ADD})
    assert cli("build", tmp_path, "--executor", "docker").code == 2
    result = cli("build", tmp_path)
    assert (result.code, (tmp_path / "dist/demo.oci.tar").exists()) == (0, True)
    assert "was not tried in a sandbox" in result.err


@linux_only
def test_code_that_the_gate_has_not_seen_gets_no_image(tmp_path, cli, skipped_gate):
    skipped_gate.append(lambda: write_pack(tmp_path, {"tools.py": ADD + "# edited"}))
    assert (
        "tools.py changed during the build"
        in cli("build", write_pack(tmp_path, {"tools.py": ADD})).err
    )


@linux_only
def test_a_lock_that_the_gate_has_not_seen_gets_no_image(tmp_path, cli, skipped_gate, index):
    lock = write_pack(tmp_path, {"tools.py": ADD}) / "toolpen.lock"
    assert cli("lock", tmp_path).code == 0
    skipped_gate.append(lock.unlink)
    assert "toolpen.lock changed during the build" in cli("build", tmp_path).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "demo"], "is a folder"),
        (["-o", "pyproject.toml"], "part of the pack's source"),
        (["-o", "demo/rates.csv"], "part of the pack's source"),
        (["-o", "pyproject.toml/a.tar"], "is not a folder"),
        (["--platform", "windows/amd64"], "Choose linux/amd64 or linux/arm64"),
        (["--executor", "dokcer"], "docker"),
    ],
)
def test_bad_usage_is_refused_before_the_gate_runs(
    tmp_path, cli, skipped_gate, monkeypatch, options, message
):
    skipped_gate.append(lambda: pytest.fail("the gate ran"))
    monkeypatch.chdir(
        write_pack(tmp_path, {"tools.py": ADD, "rates.csv": ""}, settings='data = ["demo/*.csv"]')
    )
    result = cli("build", *options)
    assert (result.code, message in result.err) == (2, True)


def on_a_small_disk(folder, script, *arguments):
    """Run a shell script for which the folder is a file system of 2 MB."""
    need_bubblewrap()
    folder.mkdir()
    command = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--size",
        "2000000",
        "--tmpfs",
        folder,
        "--chdir",
        folder,
    ]
    return subprocess.run(
        [*command, "sh", "-c", script, sys.executable, *arguments], capture_output=True, text=True
    )


@linux_only
def test_a_full_disk_is_named_and_leaves_the_earlier_output_whole(tmp_path):
    script = (
        'echo earlier > out.tar; "$0" -m toolpen build "$1" -o out.tar; echo $?; cat out.tar; ls -A'
    )
    done = on_a_small_disk(
        tmp_path / "disk", script, write_pack(tmp_path / "pack", {"tools.py": ADD})
    )
    assert done.stdout.split() == ["2", "earlier", "out.tar"]
    assert done.stderr.endswith("error: out.tar: No space left on device\n")


@linux_only
def test_a_full_cache_is_named_and_keeps_no_half_blob(tmp_path):
    script = 'TOOLPEN_CACHE_DIR=. "$0" -m toolpen inspect "$1"; echo $?; find . -type f -size +100k'
    done = on_a_small_disk(tmp_path / "disk", script, built_pack({"tools.py": ADD}))
    assert done.stdout.split() == ["2"]
    assert "No space left on device. Run `toolpen cache clean`, or set" in done.stderr


@linux_only
@pytest.mark.parametrize("has_folders", [False, True])
def test_a_read_only_cache_is_named_with_advice(tmp_path, has_folders):
    need_bubblewrap()
    archive = save(small_pack(), tmp_path / "pack.tar")
    for name in ("records", "locks") if has_folders else ():
        (tmp_path / "cache" / name).mkdir(parents=True)
    command = [
        "bwrap",
        "--ro-bind",
        "/",
        "/",
        "--setenv",
        "TOOLPEN_CACHE_DIR",
        tmp_path / "cache",
        sys.executable,
    ]
    done = subprocess.run(
        [*command, "-m", "toolpen", "inspect", archive], capture_output=True, text=True
    )
    assert (done.returncode, "Read-only file system. Set TOOLPEN_CACHE_DIR" in done.stderr) == (
        2,
        True,
    )


@linux_only
@pytest.mark.filterwarnings("ignore:.*no sandbox")
def test_a_tool_that_no_import_gives_is_named(tmp_path, cli, skipped_gate):
    other = """
        def serve():
            from fastmcp import FastMCP

            server = FastMCP()

            @server.tool
            def ping() -> str:
                return "pong"
    """
    built = cli(
        "build", write_pack(tmp_path, {"tools.py": ADD, "other.py": other}), "--executor", "local"
    )
    assert built.code == 0, built.err
    assert "Left out the tool ping: the linter sees it at demo/other.py" in built.err
    assert built.err.count("Left out") == 1


def test_inspect_shows_all_of_a_format_1_pack(tmp_path, cli):
    archive = save(small_pack(), tmp_path / "rates.tar")
    stored = json.loads((FORMAT_1 / "manifest.json").read_text())
    facts = json.loads(cli("inspect", archive, "--json").out)
    assert facts["tools"][0]["input_schema"] == stored["tools"][0]["input_schema"]
    assert facts["tools"][0]["grants"] == stored["tools"][0]["grants"]
    assert (facts["dependencies"], facts["gate"]) == (stored["dependencies"], stored["gate"])
    text = cli("inspect", archive).out
    shown = [
        "rates 1.2.0",
        facts["digest"],
        "57.0 MB unpacked",
        "httpx 0.28.1",
        "Three-letter code.",
        "needs approval",
    ]
    shown += [
        "network rates.example; secrets RATES_TOKEN",
        "/data (ro)",
        "tainted-url in rate at rates/tools.py:12",
    ]
    assert [words for words in shown if words not in text] == []


def test_inspect_keeps_an_authors_text_as_text(tmp_path, cli):
    image = small_pack(
        name="a\nGate  passed", description="\x1b[2J[bold]b\nGate  passed", gate=None
    )
    text = cli("inspect", save(image, tmp_path / "a.tar")).out
    assert "\x1b" not in text
    assert "[bold]b" in text
    assert [line.split()[1] for line in text.splitlines() if line.startswith("Gate")] == ["not"]


def test_inspect_never_runs_a_source_folder(tmp_path, cli):
    write_pack(tmp_path, {"tools.py": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    assert (cli("inspect", tmp_path).code, (tmp_path / "ran").exists()) == (2, False)
