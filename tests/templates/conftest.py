import pytest

from toolpen.cli import main


@pytest.fixture
def new(capsys):
    """Run `toolpen new` in this process, and give its exit code and all that it printed."""

    def run(*arguments):
        code = main(["new", *map(str, arguments)])
        return code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def pack(tmp_path, monkeypatch):
    """A small pack, which is the current folder."""
    from tests.testing.inner import write_pack

    monkeypatch.chdir(write_pack(tmp_path / "pack"))
    return tmp_path / "pack"
