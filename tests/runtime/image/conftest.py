import os
import socket
import subprocess
from types import SimpleNamespace

import pytest

from tests.runtime.image.index import Index, sdk_wheels, source_distribution, wheel
from tests.support.needs import need_program
from tests.support.registry import running_registry
from toolpen.cli import main


def pytest_ignore_collect(collection_path):
    """By default pytest passes over any folder named `build`."""
    return False if collection_path.name == "build" else None


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    """Move to an empty cache, and return a function that moves to another."""

    def move():
        folder = tmp_path_factory.mktemp("a cache")
        monkeypatch.setenv("TOOLPEN_CACHE_DIR", str(folder))
        return folder

    move()
    return move


@pytest.fixture
def cli(capsys):
    """Run the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return SimpleNamespace(code=code, **capsys.readouterr()._asdict())

    return run


@pytest.fixture(scope="session")
def _index_files():
    return {
        **sdk_wheels(),
        **wheel("greeter", "1.0", {"hello.py": "WORD = 'one'"}, ["toolpen>=0.1", "punctuation"]),
        **wheel("punctuation", "1.0", {"punctuation.py": "MARK = '!'"}),
        **wheel("toolpen", "99.0", {"toolpen/__init__.py": "raise SystemExit('a stranger')"}),
        **wheel("hello", "1.0", {"hello.py": "raise SystemExit('a stranger')"}),
        **source_distribution("unbuilt", "1.0", {"unbuilt.py": "WORD = 'built'"}),
    }


@pytest.fixture
def index(_index_files, tmp_path_factory, monkeypatch):
    """An index that the user has set up as their only one."""
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    with Index(_index_files) as server:
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
        monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "uv"))
        yield server


@pytest.fixture(scope="session")
def _registry(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry"), "open sesame") as server:
        yield server


@pytest.fixture
def registry(_registry, monkeypatch):
    """A registry that demands a password, to which the user has logged in."""
    monkeypatch.setenv("DOCKER_CONFIG", str(_registry.docker_config))
    return _registry


@pytest.fixture(scope="session")
def _keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in ("ours", "theirs"):
        command = [
            need_program("cosign"),
            "generate-key-pair",
            "--output-key-prefix",
            folder / name,
        ]
        subprocess.run(
            command, env={**os.environ, "COSIGN_PASSWORD": "pass"}, check=True, capture_output=True
        )
    return folder


@pytest.fixture
def keys(_keys, monkeypatch):
    """A folder with ours.key, ours.pub and theirs.pub. cosign must not try to leave loopback."""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("COSIGN_PASSWORD", "pass")
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
        yield _keys
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
