"""The install for production: toolpen with only the libraries of deploy/requirements.txt."""

import os
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest

from tests.runtime.image.samples import ADD
from tests.support.command import REPOSITORY
from tests.support.needs import need_executor
from tests.support.packs import built_pack
from tests.support.wheel import installed_wheel, uv

pytestmark = pytest.mark.slow

REQUIREMENTS = REPOSITORY / "deploy/requirements.txt"
BOTH_AGENTS = """
import sys
from toolpen import CodeAgent, ToolCallingAgent, load_pack
from toolpen.testing import ScriptedModel

with load_pack(sys.argv[1]) as pack:
    with CodeAgent(pack.tools, ScriptedModel(["<code>final_answer(add(1, 2))</code>"])) as agent:
        assert agent.run("Add.") == 3
    model = ScriptedModel([
        {"name": "add", "arguments": {"a": 3, "b": 4}},
        {"name": "final_answer", "arguments": {"answer": "done"}},
    ])
    ToolCallingAgent(pack.tools, model).run("Add.")
    assert model.requests[-1]["messages"][-1]["content"].startswith("7")
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("production")
    [wheel] = installed_wheel().parents[1].glob("*.whl")
    uv("venv", "--clear", "--python", sys.executable, folder)
    install = ("pip", "install", "--compile-bytecode", "--python", folder)
    uv(*install, "--no-deps", wheel)
    uv(*install, "--requirements", REQUIREMENTS)
    return folder


def test_its_requirements_are_among_the_projects():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert set(REQUIREMENTS.read_text().splitlines()[1:]) < set(project["dependencies"])


def test_it_takes_at_most_45_mb_apart_from_cryptography(environment):
    [site] = environment.glob("lib/*/site-packages")
    cryptography = [site / "cryptography", site / "cffi", site / "pycparser"]
    cryptography += site.glob("_cffi_backend*")
    files = [file for file in site.rglob("*") if file.is_file()]
    counted = [file for file in files if not any(map(file.is_relative_to, cryptography))]
    assert sum(file.stat().st_size for file in counted) <= 45e6
    installed = {one.name.lower() for one in metadata.distributions(path=[str(site)])}
    assert not installed & {"jinja2", "libcst", "pytest", "ruff", "uv"}


def test_it_runs_an_image_under_both_agents(environment, tmp_path):
    need_executor("auto")
    command = [environment / "bin/python", "-c", BOTH_AGENTS, built_pack({"tools.py": ADD})]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_an_authors_command_names_what_it_lacks(environment, tmp_path):
    command = [environment / "bin/toolpen", "new", "pack", "fresh"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Install toolpen with its dependencies" in done.stderr) == (2, True)
    assert os.listdir(tmp_path) == []
