"""Ordinary code finds in a cell what it would find in its project's virtual environment."""

import pytest

from tests.support.files import write_files
from tests.support.needs import need_executor
from toolpen import load_pack

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The `local` executor")]

TOOLS = '''
import os, pathlib, subprocess, sys
from concurrent.futures import ProcessPoolExecutor

from toolpen import tool

REGION = os.environ["REGION"]
PRICES = open("data/prices.csv").read()

@tool(env=["REGION"])
def survey() -> list[str]:
    """Use the environment."""
    with open("data/prices.csv", "a") as prices:
        prices.write(",2")
    child = subprocess.check_output(["python3", "-c", "import shop; print(shop.NAME)"], cwd="/")
    with ProcessPoolExecutor(1) as pool:
        forked = pool.submit(str, 3).result()
    return [REGION, PRICES, pathlib.Path("data/prices.csv").read_text(), child.decode(), forked]
'''

SCRIPT = '''
from toolpen import tool

@tool
def {}() -> str:
    """Read the notes."""
    return open("notes.txt").read() + open("shared.txt").read()
'''


def project(settings):
    return f'[project]\nname = "shop"\nversion = "1"\n[tool.toolpen.pack]\n{settings}'


@pytest.mark.parametrize("executor", ["sandbox", "local"])
def test_variables_data_files_and_child_pythons_work(executor, tmp_path):
    need_executor(executor)
    files = {
        "pyproject.toml": project('data = ["data"]'),
        "src/shop/__init__.py": "NAME = 'shop'",
        "src/shop/tools.py": TOOLS,
        "data/prices.csv": "tea",
    }
    with load_pack(write_files(tmp_path, files), None, executor, env={"REGION": "eu"}) as pack:
        assert pack["survey"]() == ["eu", "tea", "tea,2", "shop\n", "3"]
    assert (tmp_path / "data/prices.csv").read_text() == "tea"


def test_each_loose_script_finds_the_files_beside_it(tmp_path):
    settings = """
modules = ["week-1/one.py", "week-2/two.py"]
import-paths = ["week-1", "week-2"]
data = ["*.txt", "*/*.txt"]
"""
    files = {"pyproject.toml": project(settings), "shared.txt": "!"}
    for folder, name in (("week-1", "one"), ("week-2", "two")):
        files |= {f"{folder}/{name}.py": SCRIPT.format(name), f"{folder}/notes.txt": name}
    with load_pack(write_files(tmp_path, files), executor_type="local") as pack:
        assert [pack[name]() for name in ("one", "two", "one")] == ["one!", "two!", "one!"]
