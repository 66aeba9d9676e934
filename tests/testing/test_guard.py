"""The grant guard, seen from inside pytest. Every server and file here is the test's own."""

import textwrap

import pytest

from tests.testing.inner import run_pytest, write_pack

pytestmark = pytest.mark.slow

PRELUDE = """
import asyncio, importlib, logging, os, shutil, socket, sqlite3, tempfile, threading, urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from importlib import import_module, metadata, resources
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import aiohttp, httpx, requests
from toolpen import Tool, tool

import library
from demo import helper

DATA = Path("/data")
Folder = Annotated[str, "A folder."]
hook = None


async def aiohttp_get(url):
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        return await response.text()


def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


def swallowed(function):
    try:
        function()
    except Exception:
        pass
"""
HOST, MOUNT = 'network=["api.example"]', 'files={"/data": "ro"}'

# name: (grants, the tool's one expression, what the failure says). `x` is the test's own folder.
REFUSED = {
    "import_call": ("", "__import__('sock' + 'et')", 'imports=["socket"]'),
    "import_by_name": ("", "import_module('xml.dom')", 'imports=["xml"]'),
    "import_in_eval": ("", "eval('__import__(\"glob\")')", 'imports=["glob"]'),
    "secret": ("", "os.environ['_'.join(['MY', 'TOKEN'])]", 'secrets=["MY_TOKEN"]'),
    "unset_variable": ("", "os.getenv('REGION_' + 'NAME')", 'env=["REGION_NAME"]'),
    "not_a_token": ("", "os.getenv('TOKENIZERS_PARALLELISM')", 'env=["TOKENIZERS_PARALLELISM"]'),
    "variable_test": ("", "'REGION' in os.environ", 'env=["REGION"]'),
    "whole_environment": ("", "dict(os.environ)", "the whole environment"),
    "secret_by_library": ("", "library.setting('MY_TOKEN')", 'secrets=["MY_TOKEN"]'),
    "swallowed_error": ("", "swallowed(lambda: os.getenv('MY_TOKEN'))", "MY_TOKEN"),
    "other_tools_secret": ("", "declared_secret(x)", "`other_tools_secret` read"),
    "host": ("", "httpx.get('https://api.example/').text", 'network=["api.example"]'),
    "port": (
        'network=["api.example:8080"]',
        "requests.get('http://api.example/').text",
        'network=["api.example"]',
    ),
    "address": (
        "",
        "socket.socket().connect(('127.0.0.1', int(Path(x).name)))",
        'network=["127.0.0.1:',
    ),
    "redirect": (HOST, "requests.get('http://api.example/away').text", 'network=["other.example"]'),
    "await_host": ("", "await aiohttp_get('http://api.example/')", 'network=["api.example"]'),
    "await_thread": ("", "await asyncio.to_thread(library.read, x + '/a.txt')", '": "ro"}'),
    "thread": ("", "in_thread(lambda: swallowed(lambda: os.getenv('MY_TOKEN')))", "MY_TOKEN"),
    "pool": ("", "ThreadPoolExecutor().submit(library.read, x + '/a.txt').result()", "a.txt"),
    "read": ("", "Path(x, 'a.txt').read_text()", '": "ro"}'),
    "read_by_library": ("", "library.read(x + '/a.txt')", '": "ro"}'),
    "write": ("", "Path(x, 'new.txt').write_text('')", '": "rw"}'),
    "listing": ("", "os.listdir(x)", '": "ro"}'),
    "removal": ("", "shutil.rmtree(x)", '": "rw"}'),
    "database": ("", "sqlite3.connect(x + '/new.db')", '": "rw"}'),
    "write_to_read_only": (MOUNT, "(DATA / 'new.txt').write_text('')", 'files={"/data": "rw"}'),
    "link_out_of_mount": (MOUNT, "(DATA / 'link').read_text()", "a.txt"),
    "unshipped_data": (
        "",
        "Path(__file__).with_name('left.txt').read_text()",
        'add "demo/left.txt" to `data`',
    ),
}
# Where the deed is not on the tool's own line, the end of the line that it is on.
DEEPER = {
    "other_tools_secret": "len(os.environ['MY_TOKEN'])",
    "await_host": "session.get(url) as response:",
}
ALLOWED = {
    "declared_import": ('imports=["xml"]', "import_module('xml.dom').__name__"),
    "safe_import": ("", "__import__('statistics').mean([1])"),
    "import_by_c_code": ("", "datetime.strptime('2030', '%Y').year"),
    "import_by_library": ("", "library.lazily()"),
    "declared_secret": ('secrets=["MY_TOKEN"]', "len(os.environ['MY_TOKEN'])"),
    "probe_by_library": ("", "library.setting('NO_SUCH_SETTING')"),
    "httpx_client": (HOST, "httpx.get('https://api.example/').raise_for_status().text"),
    "requests_client": (HOST, "requests.get('https://api.example/').text"),
    "urllib_client": (HOST, "urllib.request.urlopen('https://api.example/').read()"),
    "await_aiohttp": (HOST, "await aiohttp_get('https://api.example/')"),
    "await_httpx": (HOST, "(await httpx.AsyncClient().get('https://api.example/')).text"),
    "wildcard": ('network=["*.example"]', "httpx.get('http://other.example/').text"),
    "mounted": (MOUNT, "(DATA / 'b.txt').read_text()"),
    "shipped_data": ("", "resources.files('demo').joinpath('shipped.txt').read_text()"),
    "scratch_folder": ("", "helper.use_scratch()"),
    "own_version": (
        "",
        "metadata.version('pytest') + str(len(metadata.entry_points(group='none')))",
    ),
    "variable_of_a_library": ("", "library.set_and_read()"),
    "time_zone": ("", "str(ZoneInfo('Asia/Tokyo'))"),
    "logs": ("", "logging.getLogger().error('failed', exc_info=ValueError(), stack_info=True)"),
    "mock_of_the_test": ("", "hook(x)"),
}
OTHERS = """

class Prepared(Tool):
    name = "prepared"
    description = "Probe."

    def setup(self):
        os.getenv("MY_TOKEN")

    def forward(self) -> None:
        pass


@tool
def in_helper() -> None:
    "Probe."
    helper.imports_late()
"""
HELPER = """
import tempfile
from pathlib import Path


def imports_late():
    import subprocess


def use_scratch():
    with (tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile(),
          tempfile.NamedTemporaryFile()):
        Path(folder, "inner").mkdir()
        Path(folder, "inner", "a.txt").write_text("a")
        return Path(folder, "inner", "a.txt").read_text()
"""
LIBRARY = """
import os


def setting(name):
    return os.environ.get(name)


def read(path):
    with open(path) as file:
        return file.read()


def set_and_read():
    os.environ.setdefault("LIBRARY_MODE", "quiet")
    return os.environ["LIBRARY_MODE"]


def lazily():
    import mailbox
"""
TESTS = """
import asyncio, builtins, inspect, os, socket
import pytest
import demo

ORIGINAL_IMPORT = builtins.__import__


@pytest.fixture
def folder(tmp_path, toolpen_host, toolpen_secret, toolpen_mount, monkeypatch):
    toolpen_secret("MY_TOKEN")
    away = 302, "", {"Location": "http://other.example/"}
    toolpen_host("api.example", lambda request: away if request.path == "/away" else "ok")
    toolpen_host("other.example", lambda request: "other")
    monkeypatch.setattr(demo, "hook", lambda x: open(x + "/a.txt").read() + os.environ["MY_TOKEN"])
    with socket.create_server(("127.0.0.1", 0)) as server:
        folder = tmp_path / str(server.getsockname()[1])
        folder.mkdir()
        (folder / "a.txt").write_text("a")
        (toolpen_mount("/data") / "b.txt").write_text("b")
        (toolpen_mount("/data") / "link").symlink_to(folder / "a.txt")
        yield folder
    assert os.listdir(folder) == ["a.txt"]


@pytest.mark.parametrize("name", NAMES)
def test_direct(name, folder):
    result = getattr(demo, name)(str(folder))
    if inspect.iscoroutine(result):
        asyncio.run(result)


@pytest.mark.parametrize("name", NAMES)
def test_fixture(name, folder, toolpen_call):
    toolpen_call(name, x=str(folder))


def test_expects_an_error(folder):
    with pytest.raises(Exception):
        demo.secret("")


def test_setup():
    demo.Prepared()()


def test_helper():
    demo.in_helper()


def test_afterwards():
    assert builtins.__import__ is ORIGINAL_IMPORT
    assert "connect" not in vars(socket.socket)
"""


def source():
    tools = [
        f"\n\n@tool({grants})\n{'async ' * name.startswith('await')}def {name}(x: Folder) -> Any:\n"
        f"    'Probe.'\n    return {expression}\n"
        for name, (grants, expression, *_) in (REFUSED | ALLOWED).items()
    ]
    return PRELUDE.lstrip() + "".join(tools) + OTHERS


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    root = tmp_path_factory.mktemp("guard")
    (root / "site-packages").mkdir()
    (root / "site-packages" / "library.py").write_text(LIBRARY)
    files = {
        "demo/__init__.py": source(),
        "demo/helper.py": HELPER,
        "demo/shipped.txt": "shipped",
        "demo/left.txt": "left",
        "tests/test_tools.py": f"NAMES = {[*REFUSED, *ALLOWED]}\n{TESTS}",
    }
    settings = 'data = ["demo/shipped.txt"]\n'
    settings += '[tool.pytest.ini_options]\npythonpath = ["../site-packages"]\n'
    return write_pack(root / "pack", files, settings)


@pytest.fixture(scope="module")
def results(pack):
    return run_pytest(pack, "tests").results


@pytest.mark.parametrize("way", ["direct", "fixture"])
@pytest.mark.parametrize("name", REFUSED)
def test_what_is_undeclared_fails_with_the_line_and_the_grant(results, name, way):
    _, expression, advice = REFUSED[name]
    line = 1 + next(
        n
        for n, text in enumerate(source().splitlines())
        if text.endswith(DEEPER.get(name, expression))
    )
    failure = results[f"test_{way}[{name}]"]

    assert f"demo/__init__.py:{line}: the tool `{name}`" in failure
    assert advice in failure


@pytest.mark.parametrize("way", ["direct", "fixture"])
@pytest.mark.parametrize("name", ALLOWED)
def test_what_is_declared_or_not_the_tools_doing_passes(results, name, way):
    assert results[f"test_{way}[{name}]"] == "passed"


def test_a_test_cannot_expect_the_refusal_away(results):
    assert "MY_TOKEN" in results["test_expects_an_error"]


def test_setup_is_guarded(results):
    assert "the tool `prepared` read the environment variable MY_TOKEN" in results["test_setup"]


def test_a_helpers_own_line_is_named(results):
    expected = """\
        demo/helper.py:6: the tool `in_helper` imported `subprocess`, which it does not declare
            import subprocess
        Add imports=["subprocess"] to its grants."""

    assert results["test_helper"] == textwrap.dedent(expected)


def test_nothing_stays_patched_between_calls(results):
    assert results["test_afterwards"] == "passed"


def test_the_guard_can_be_switched_off_except_in_the_gate(pack):
    assert run_pytest(pack, "tests", "-k", "test_helper", "--toolpen-no-guard").code == 0
    gate = run_pytest(pack, "tests", "-k", "test_helper", "--toolpen-no-guard", "--toolpen-gate")
    assert "subprocess" in gate.results["test_helper"]
