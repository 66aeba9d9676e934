import tomllib
from types import SimpleNamespace

import pytest

from tests.support.files import write_files
from toolpen.cli import main
from toolpen_sdk.packs.pack_config import read_pack


@pytest.fixture
def adopt(tmp_path, capsys):
    """Run `toolpen new pack` on some files. By default their code is only read."""

    def run(files, *options, executor="none"):
        root = write_files(tmp_path / "project", files)
        code = main(["new", "pack", str(root), "--executor", executor, *options])
        output = "".join(capsys.readouterr())
        assert code == 0, output
        text = (root / "pyproject.toml").read_text()
        settings = tomllib.loads(text)
        return SimpleNamespace(
            root=root,
            config=read_pack(root),
            output=output,
            text=text,
            settings=settings,
            tools=settings["tool"]["toolpen"].get("tools", {}),
        )

    return run
