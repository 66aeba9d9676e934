"""The GitHub Action and the GitLab example. Their scripts run, with stand-ins for the runners."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.command import REPOSITORY
from tests.support.files import write_files
from tests.support.git import commit_all, git
from tests.support.needs import need_program

pytestmark = pytest.mark.slow

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
BIN = Path(sys.executable).parent
PATH = f"{BIN}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "workspace"
    shutil.copytree(
        REPOSITORY / "examples/meetings",
        folder / "my pack",
        ignore=shutil.ignore_patterns("dist", ".*"),
    )
    commit_all(folder)
    return folder


def run_step(step, inputs, workspace, runner):
    values = {
        name: inputs.get(name, declared["default"]) for name, declared in ACTION["inputs"].items()
    }
    given = {
        name: values[re.fullmatch(r"\$\{\{ inputs\.(\w+) \}\}", text)[1]]
        for name, text in step["env"].items()
    }
    command = [need_program("bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(
        command,
        cwd=workspace,
        env={**os.environ, **runner, **given},
        capture_output=True,
        text=True,
    )


def test_the_action_installs_itself_and_gives_the_gates_verdict(tmp_path, workspace):
    summary = tmp_path / "summary.md"
    runner = {"PATH": PATH, "RUNNER_OS": "Linux", "RUNNER_TEMP": str(tmp_path)}
    runner |= {"GITHUB_ACTION_PATH": str(REPOSITORY), "GITHUB_STEP_SUMMARY": str(summary)}
    inputs = {"directory": "my pack", "sarif": "$(touch pwned).sarif"}
    for step in ACTION["runs"]["steps"]:
        done = run_step(step, inputs, workspace, runner)
        assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads((workspace / inputs["sarif"]).read_text())["runs"][0]["results"] == []

    tools = workspace / "my pack/src/meetings/tools.py"
    tools.write_text(
        tools.read_text()
        .replace("day: date)", "day: date, extra: int)")
        .replace("        day:", "        extra: More.\n        day:")
    )
    assert run_step(step, {**inputs, "against": "HEAD"}, workspace, runner).returncode == 1
    assert re.search(
        "passed the gate.*failed the gate.*`extra` is now required", summary.read_text(), re.S
    )


def test_actionlint_and_zizmor_accept_the_action(tmp_path):
    workflow = """
        on: push
        permissions: {}
        jobs:
          gate:
            runs-on: ubuntu-latest
            steps:
              - uses: ./
                with: {directory: pack, against: main, requirements: tests.txt, sarif: out.sarif}
    """
    write_files(
        tmp_path,
        {
            ".github/workflows/use.yml": workflow,
            "action.yml": (REPOSITORY / "action.yml").read_bytes(),
        },
    )
    git(tmp_path, "init", "-q")
    for command in (
        [need_program("actionlint")],
        [BIN / "zizmor", "--offline", "--pedantic", "action.yml"],
    ):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_gitlab_job_writes_the_report_that_it_declares(workspace):
    job = yaml.safe_load((REPOSITORY / "examples/gitlab-ci.yml").read_text())["toolpen"]
    environment = {
        **os.environ,
        "PATH": PATH,
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": git(workspace, "rev-parse", "HEAD"),
    }
    subprocess.run(
        ["sh", "-ec", "\n".join(job["script"])],
        cwd=workspace / "my pack",
        env=environment,
        check=True,
    )
    report = ElementTree.parse(
        workspace / "my pack" / job["artifacts"]["reports"]["junit"]
    ).getroot()
    assert [suite.get("name") for suite in report] == ["lint", "ruff", "lock", "tests", "release"]
