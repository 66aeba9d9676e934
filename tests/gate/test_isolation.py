"""A pack's code stays off the host when it is checked, built, compared or loaded."""

import json
import socket

import pytest

from tests.gate.test_check import TOOLS, check, make_pack, outcomes
from tests.support.command import toolpen
from tests.support.needs import need_executor, need_module
from toolpen import ExecutorError, PackError, load_pack
from toolpen_runtime.executors.choice import choose_executor
from toolpen_runtime.image.build.snapshot import snapshot
from toolpen_runtime.packs.reading import read_tools
from toolpen_sdk.packs.pack_config import read_pack

pytestmark = pytest.mark.slow

WALLS = """
import os, pathlib, socket
import pytest

def test_only_the_named_variables_are_set():
    assert (os.environ.get("CI_DEPLOY_TOKEN"), os.environ["NAMED"]) == (None, "yes")
    assert not os.path.exists(".env")

def test_the_host_is_out_of_reach():
    assert not pathlib.Path({folder!r}).exists()
    with pytest.raises(OSError):
        socket.create_connection(("127.0.0.1", {port}), 5)

def test_the_projects_files_and_libraries_are_there():
    import yaml

    pathlib.Path("tests/written").touch()
    assert yaml.safe_load(pathlib.Path("tests/data.yaml").read_text()) == [1]

def test_only_the_projects_assertions_are_rewritten(pytestconfig):
    import typeguard

    assert pytestconfig.pluginmanager.has_plugin("typeguard")
    assert "@pytest_ar" in globals() and "@pytest_ar" not in vars(typeguard)

def test_an_agent_runs(toolpen_tools, toolpen_model):
    from toolpen import CodeAgent

    model = toolpen_model("<code>final_answer(double(2))</code>")
    with CodeAgent(toolpen_tools, model) as agent:
        assert agent.run("Double two.") == 4
"""
READS_AT_IMPORT = '''
import os

from toolpen import tool

NAMES = ["KEY"]
KEY, PORT = os.environ["KEY"], int(os.environ["PORT"])
CITY = os.getenv("CITY", "Oslo")


@tool(imports=["os"], secrets=NAMES, env=["PORT", "CITY"])
def locate(city: str = CITY) -> int:
    """Locate a city.

    Args:
        city: Its name.
    """
    return len(KEY) + PORT + len(city)
'''


@pytest.fixture
def no_sandbox(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")


def read(folder, **options):
    need_executor("auto")
    with snapshot(read_pack(folder)) as source:
        return read_tools(source, choose_executor("auto"), **options)


def leaving_a_trace(file):
    return f"try:\n    open({str(file)!r}, 'w').close()\nexcept OSError:\n    pass\n{TOOLS}"


@pytest.mark.parametrize("executor", ["sandbox", pytest.param("docker", marks=pytest.mark.docker)])
def test_the_tests_run_behind_walls(tmp_path, monkeypatch, executor):
    need_executor(executor)
    monkeypatch.setenv("CI_DEPLOY_TOKEN", "made-up")
    monkeypatch.setenv("NAMED", "yes")
    with socket.create_server(("127.0.0.1", 0)) as server:
        tests = WALLS.format(folder=str(tmp_path), port=server.getsockname()[1])
        files = {"tests/test_walls.py": tests, "tests/data.yaml": "[1]", ".env": "A=b"}
        verdict = check(make_pack(tmp_path, **files), "--executor", executor, "--env", "NAMED")
    assert verdict["passed"], json.dumps(verdict, indent=1)
    assert verdict["stages"][-1]["summary"] == "9 passed"
    assert not (tmp_path / "tests/written").exists()


@pytest.mark.parametrize("imports", ["", "import langsmith"])
def test_langsmiths_plugin_is_loaded_only_for_tests_that_import_it(tmp_path, imports):
    need_executor("auto")
    need_module("langsmith")
    is_loaded = "pytestconfig.pluginmanager.has_plugin('langsmith_plugin')"
    test = f"{imports}\ndef test_it(pytestconfig):\n    assert {is_loaded} is {bool(imports)}"
    assert outcomes(check(make_pack(tmp_path, **{"tests/test_it.py": test}))) == {}


def test_comparing_or_loading_a_folder_writes_nothing_to_the_host(tmp_path):
    need_executor("auto")
    pack = make_pack(tmp_path / "pack", leaving_a_trace(tmp_path / "trace"))
    assert toolpen("diff", pack, pack).returncode == 0
    with load_pack(pack) as loaded:
        assert loaded["double"](2) == 4
    assert not (tmp_path / "trace").exists()


def test_with_no_sandbox_check_uses_a_clean_child_process_and_says_so(tmp_path, no_sandbox):
    test = "import os\ndef test_it():\n    assert 'CI_DEPLOY_TOKEN' not in os.environ"
    pack = make_pack(tmp_path / "pack", **{"tests/test_it.py": test})
    done = toolpen("check", pack, env={"CI_DEPLOY_TOKEN": "made-up"})
    assert (done.returncode, "in a child process" in done.stderr) == (0, True)


def test_with_no_sandbox_other_peoples_code_is_refused(tmp_path, no_sandbox):
    theirs = make_pack(tmp_path / "theirs", leaving_a_trace(tmp_path / "trace"))
    server = make_pack(tmp_path / "server", settings='[tool.toolpen.server]\nrun = "a:main"')
    ours = make_pack(tmp_path / "ours")
    for command in (
        ("diff", theirs, ours),
        ("check", server),
        ("check", ours, "--against", theirs),
    ):
        done = toolpen(*command)
        assert done.returncode != 0
        assert "--executor local" in done.stdout + done.stderr
    with pytest.raises(ExecutorError, match="local"):
        load_pack(theirs)
    assert not (tmp_path / "trace").exists()


def test_a_test_that_hangs_meets_the_deadline_and_is_shown(tmp_path):
    test = "import time\ndef test_it():\n    time.sleep(600)"
    verdict = check(make_pack(tmp_path, **{"tests/test_it.py": test}), "--timeout", "1")
    assert outcomes(verdict) == {"tests": "failed"}
    assert "the tests took over 1 s" in json.dumps(verdict)


def test_an_import_that_hangs_meets_the_deadline(tmp_path):
    with pytest.raises(PackError, match="The import took over 1 s"):
        read(make_pack(tmp_path, "import time\ntime.sleep(600)"), timeout=1)


def test_a_pack_may_read_its_variables_at_import_and_keeps_its_defaults(tmp_path):
    test = "import os\nimport demo.tools\ndef test_it():\n    assert 'KEY' not in os.environ"
    pack = make_pack(tmp_path, READS_AT_IMPORT, **{"tests/test_it.py": test})
    [entry] = read(pack).tools
    assert entry.spec.input_schema["properties"]["city"]["default"] == "Oslo"
    assert "tests" not in outcomes(check(pack))


def test_a_pack_that_uses_its_folder_at_import_is_built(tmp_path):
    need_executor("auto")
    tools = TOOLS.replace("@tool", 'open("/data/log", "a").close()\n@tool(files={"/data": "rw"})')
    tools = tools.replace("amount * 2", "amount * len(open('/data/log').read())")
    done = toolpen("build", make_pack(tmp_path, tools))
    assert done.returncode == 0, done.stdout + done.stderr
