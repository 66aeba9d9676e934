import base64
import json
import os
import textwrap

import pytest

from tests.runtime.image.samples import save, small_pack
from tests.support.files import write_files
from tests.support.packs import write_pack
from toolpen import PackError
from toolpen_runtime.image.build import contents
from toolpen_sdk.packs.pack_config import read_pack

BODY = base64.b64encode(bytes(range(96))).decode()
KEY = f"-----BEGIN {'PRIVATE'} KEY-----\n{BODY}\n"
SECRETS = {
    ".env": "TOKEN=1",
    "prod.env": "TOKEN=1",
    ".git/config": "",
    "id_ed25519": "",
    "server.KEY": "",
    "innocent.txt": KEY,
    "account.json": f'{{"private_key": "{KEY.encode("unicode_escape").decode()}"}}',
    "deep.yaml": textwrap.indent(KEY, " " * 24),
    "lines.json": json.dumps(KEY.splitlines(), indent=2),
    "tests/case.json": "",
    "test_tools.py": "",
    "venv/pyvenv.cfg": "",
    "venv/lib/data.json": "",
    "old.oci.tar": "",
}


def packed(folder, *data):
    write_pack(folder, {}, settings=f"data = {list(data)!r}")
    return {path.removeprefix("/opt/toolpen/") for path in contents.pack_files(read_pack(folder))}


def test_only_modules_and_declared_data_go_in(tmp_path):
    write_files(
        tmp_path,
        dict.fromkeys(["demo/deep/more.py", "demo/rates.csv", "demo/notes.txt", "setup.py"], ""),
    )
    assert packed(tmp_path, "demo/*.csv") == {
        "pack/demo/__init__.py",
        "pack/demo/deep/more.py",
        "pack/demo/rates.csv",
    }


@pytest.mark.parametrize("pattern", ["demo", "demo/**", "demo/**/*", "*/*"])
def test_a_wide_pattern_sweeps_up_no_secret_or_test(tmp_path, pattern):
    write_files(tmp_path / "demo", {**SECRETS, "ca.pem": f"-----BEGIN CERTIFICATE-----\n{BODY}"})
    assert packed(tmp_path, pattern) == {"pack/demo/__init__.py", "pack/demo/ca.pem"}


@pytest.mark.parametrize("name", SECRETS)
def test_naming_a_secret_or_test_is_an_error(tmp_path, name):
    write_files(tmp_path / "demo", SECRETS)
    with pytest.raises(PackError, match="matches nothing that may go into an image"):
        packed(tmp_path, f"demo/{name}")


def test_a_key_saved_as_utf_16_and_an_earlier_archive_stay_out(tmp_path, empty_cache):
    (tmp_path / "key.txt").write_text(KEY, encoding="utf-16")
    save(small_pack(), tmp_path / "out.tar")
    assert packed(tmp_path, "*") == {"pack/demo/__init__.py", "pack/pyproject.toml"}


@pytest.mark.parametrize(
    "literal", [repr(KEY), "(\n    b{!r}\n    b{!r}\n)".format(*KEY.splitlines(keepends=True))]
)
def test_a_module_may_look_for_keys_but_not_hold_one(tmp_path, literal):
    write_files(tmp_path, {"demo/scan.py": f"HEADER = {KEY.splitlines()[0]!r}"})
    assert "pack/demo/scan.py" in packed(tmp_path)
    write_files(tmp_path, {"demo/scan.py": f"KEY = {literal}"})
    with pytest.raises(PackError, match=r"scan\.py holds a private key"):
        packed(tmp_path)


@pytest.mark.parametrize(
    ("name", "target", "pattern"),
    [
        ("a.py", "file.py", "*.toml"),
        ("a.csv", "file.py", "demo/*.csv"),
        ("dir", "", "demo"),
        ("dir", "", "demo/dir/*"),
    ],
)
def test_a_link_that_leads_outside_is_an_error(tmp_path, name, target, pattern):
    write_files(tmp_path, {"outside/file.py": "", "pack/demo/__init__.py": ""})
    (tmp_path / "pack/demo" / name).symlink_to(tmp_path / "outside" / target)
    with pytest.raises(PackError, match="is a link that leads out of"):
        packed(tmp_path / "pack", pattern)


def test_a_link_inside_is_followed_unless_to_a_secret_and_a_pipe_is_never_read(tmp_path):
    write_files(tmp_path, {".env": "", "rates.csv": "", "demo/__init__.py": ""})
    (tmp_path / "demo/rates.csv").symlink_to("../rates.csv")
    (tmp_path / "demo/settings.csv").symlink_to("../.env")
    os.mkfifo(tmp_path / "demo/pipe.csv")
    assert packed(tmp_path, "demo/*.csv") == {"pack/demo/__init__.py", "pack/demo/rates.csv"}


def test_data_keeps_its_place_beside_the_modules_in_a_src_layout(tmp_path):
    settings = '[project]\nname = "demo"\n[tool.toolpen.pack]\ndata = ["tables", "demo/a.csv"]'
    files = dict.fromkeys(["src/demo/__init__.py", "src/demo/a.csv", "tables/b.csv"], "")
    paths = contents.pack_files(
        read_pack(write_files(tmp_path, {**files, "pyproject.toml": settings}))
    )
    assert {"/opt/toolpen/pack/demo/a.csv", "/opt/toolpen/tables/b.csv"} < paths.keys()


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("../*", "inside the pack"),
        ("/etc/*", "inside the pack"),
        ("", "inside"),
        ("**.csv", "alone"),
        ("x", "no file"),
    ],
)
def test_a_bad_pattern_is_named(tmp_path, pattern, message):
    with pytest.raises(PackError, match=message):
        packed(tmp_path, pattern)


def test_data_past_the_limit_is_refused(tmp_path):
    with open(tmp_path / "huge.bin", "wb") as file:
        file.truncate(contents.MAX_BYTES + 1)
    with pytest.raises(PackError, match="exceeds the limit"):
        packed(tmp_path, "huge.bin")
