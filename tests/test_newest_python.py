"""The main job on the newest Python, as conda-forge builds it."""

import os
import shutil
import subprocess

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import missing, need_bubblewrap
from tests.support.wheel import installed_wheel, uv

pytestmark = pytest.mark.slow

NEWEST = REPOSITORY / ".cache/pythons/3.15/bin/python"


def test_the_demo_lints_gates_packs_and_runs_both_agents(tmp_path):
    need_bubblewrap()
    if not NEWEST.exists():
        missing("Python 3.15 was not found: .ci/setup.d/pythons.sh installs it")
    [wheel] = installed_wheel().parents[1].glob("*.whl")
    uv("venv", "--python", NEWEST, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", wheel)
    left_out = shutil.ignore_patterns("dist", ".*")
    shutil.copytree(REPOSITORY / "examples", tmp_path / "examples", ignore=left_out)
    done = subprocess.run(
        [tmp_path / "venv/bin/python", "examples/demo.py"],
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{tmp_path / 'venv/bin'}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("answer: Fri 14:00 in Berlin") == 2
    assert "Executor: local" not in done.stdout
