"""What a person at a terminal gets: completion, and progress."""

import io
import subprocess
import sys

from tests.support.needs import need_program
from toolpen.cli import main
from toolpen.cli.progress import progress


def test_bash_completes_the_paths_that_a_command_takes(tmp_path, capsys):
    (tmp_path / "pets.yaml").touch()
    main(["completion", "bash"])
    script = capsys.readouterr().out
    for line in (
        "toolpen lint pe",
        "toolpen new tool --from-openapi pe",
        "toolpen new tool --description pe",
    ):
        script += f"COMP_WORDS=({line}) COMP_CWORD={line.count(' ')}; _shtab_toolpen; "
        script += 'echo "${COMPREPLY[@]}"\n'
    done = subprocess.run(
        [need_program("bash")], input=script, cwd=tmp_path, capture_output=True, text=True
    )

    assert done.stdout.splitlines() == ["pets.yaml", "pets.yaml", ""]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_sees_the_stage_as_text_and_then_has_it_wiped(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with progress() as report:
        report("Reading [bold]\a")

    assert "Reading [bold]\\x07" in terminal.getvalue()
    assert terminal.getvalue().endswith("\x1b[2K")


def test_elsewhere_each_stage_is_a_line_on_stderr(capsys):
    with progress() as report:
        report("One")
        report("Two")

    assert capsys.readouterr() == ("", "One\nTwo\n")
