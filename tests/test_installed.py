"""The demo, and the main job from an installation outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import need_docker, need_program
from tests.support.wheel import installed_wheel

pytestmark = pytest.mark.slow

ANSWER = "answer: Fri 14:00 in Berlin, Fri 13:00 in Lisbon, Fri 09:00 in New York"


def run_demo(tmp_path, **environment):
    shutil.copytree(
        REPOSITORY / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("dist", ".*")
    )
    command = [installed_wheel() / "python", "examples/demo.py"]
    done = subprocess.run(
        command, cwd=tmp_path, env={**os.environ, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(ANSWER) == 2
    assert "replies are scripted" in done.stdout
    return done.stdout


def test_the_demo_takes_a_sandbox_when_there_is_one(tmp_path):
    need_docker()
    assert "Executor: local" not in run_demo(tmp_path)


def test_with_no_sandbox_the_demo_names_local_and_says_what_to_install(tmp_path):
    output = run_demo(tmp_path, PATH=str(tmp_path), DOCKER_HOST=f"unix://{tmp_path}/no.sock")
    assert "Executor: local" in output
    assert "install bubblewrap" in output


@pytest.mark.parametrize(
    "code",
    [
        "import toolpen",
        "import toolpen.testing.plugin",
        "import toolpen.cli; toolpen.cli.build_parser([])",
    ],
)
def test_the_front_doors_import_no_heavy_library(code):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not {"pydantic", "libcst", "rich", "docker", "jinja2", "typeguard"} & set(loaded.split())


def test_every_public_name_imports_with_no_extra():
    subprocess.run(
        [
            installed_wheel() / "python",
            "-Ic",
            "from toolpen import *; from toolpen.testing import *",
        ],
        check=True,
    )


def test_bash_completes_commands_and_flags():
    script = """
        eval "$("$0" completion bash)"
        function=$(complete -p toolpen | sed 's/.*-F //; s/ .*//')
        COMP_WORDS=(toolpen che) COMP_CWORD=1; $function toolpen che; echo "${COMPREPLY[@]}"
        COMP_WORDS=(toolpen check --aga) COMP_CWORD=2
        $function toolpen --aga; echo "${COMPREPLY[@]}"
    """
    output = subprocess.check_output(
        [need_program("bash"), "-c", script, installed_wheel() / "toolpen"], text=True
    )
    assert output.split() == ["check", "--against"]
