import codecs
import shutil
import subprocess
import sys

import pytest

from tests.runtime.image.index import wheel
from tests.runtime.image.samples import ADD, FORMAT_1, files_of
from tests.support.packs import write_pack
from toolpen import PackError
from toolpen_runtime.image.build.wheels import host_dependencies
from toolpen_runtime.image.lock.locking import lock_problem, read_lock
from toolpen_runtime.packs.references import open_image
from toolpen_sdk.packs.pack_config import read_pack


def versions(folder):
    return {pin.name: pin.version for pin in read_lock(read_pack(folder)).pins}


@pytest.fixture
def locked(tmp_path, index, cli):
    folder = write_pack(tmp_path / "pack", {}, dependencies=["Greeter", "toolpen>=0.1"])
    assert cli("lock", folder).code == 0
    return folder


@pytest.mark.slow
def test_the_lock_has_hashes_and_no_address_and_pip_reads_it(locked, index):
    text = (locked / "toolpen.lock").read_text()
    assert {"greeter", "punctuation", "pydantic", "typeguard"} <= versions(locked).keys()
    assert text.count("--hash=sha256:") == len(versions(locked))
    assert "127.0.0.1" not in text
    assert str(locked.parent) not in text
    pytest.importorskip("pip")
    options = [
        "--require-hashes",
        "--no-deps",
        "--no-cache-dir",
        "--disable-pip-version-check",
        "-i",
        index.url,
    ]
    download = [sys.executable, "-m", "pip", "download", *options, "-r", "toolpen.lock"]
    subprocess.run(download, cwd=locked, check=True, capture_output=True)


@pytest.mark.slow
def test_no_index_is_asked_for_toolpen_or_for_a_module_by_its_name(tmp_path, index, empty_cache):
    folder = write_pack(
        tmp_path, {"tools.py": f"import hello\n{ADD}"}, dependencies=["greeter", "toolpen[mcp]"]
    )
    image = open_image(folder, executor="local")
    assert files_of(image.layers[0])["/opt/toolpen/deps/hello.py"] == b"WORD = 'one'"
    assert image.manifest.dependencies["greeter"] == "1.0"
    assert "greeter" in index.asked
    assert not {"toolpen", "hello"} & set(index.asked)
    assert not (folder / "toolpen.lock").exists()


@pytest.mark.slow
def test_a_pack_with_no_dependencies_needs_no_index(tmp_path, index):
    folder = write_pack(tmp_path, {"tools.py": ADD}, dependencies=["toolpen"])
    assert "pydantic" in open_image(folder).manifest.dependencies
    assert list(host_dependencies(read_pack(folder)).iterdir()) == []
    assert index.asked == []


@pytest.mark.slow
def test_versions_move_only_on_upgrade(locked, index, cli):
    index.files |= wheel("punctuation", "2.0", {"punctuation.py": ""})
    assert "is up to date" in cli("lock", locked).out
    write_pack(locked, {}, dependencies=["greeter>=1"])
    assert "Wrote" in cli("lock", locked).out
    assert versions(locked)["punctuation"] == "1.0"
    cli("lock", locked, "--upgrade")
    assert versions(locked)["punctuation"] == "2.0"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"dependencies": ["greeter", "punctuation"]}, "now asks for `punctuation`"),
        ({"dependencies": []}, "no longer asks for `greeter`"),
        ({"dependencies": ["greeter"], "settings": 'source-builds = ["greeter"]'}, "has changed"),
    ],
)
@pytest.mark.slow
def test_a_changed_project_makes_the_lock_stale(locked, options, reason):
    assert (
        lock_problem(read_pack(write_pack(locked, {}, dependencies=["greeter"], version="2")))
        is None
    )
    assert reason in lock_problem(read_pack(write_pack(locked, {}, **options)))
    with pytest.raises(PackError, match="Run `toolpen lock`"):
        open_image(locked)


@pytest.mark.slow
def test_a_wheel_that_was_swapped_after_locking_is_refused(locked, index, empty_cache):
    index.files |= wheel("punctuation", "1.0", {"punctuation.py": "swapped"})
    with pytest.raises(PackError, match="differs from the one that was locked"):
        host_dependencies(read_pack(locked))


@pytest.mark.slow
def test_a_source_distribution_is_built_only_when_named(tmp_path, index, cli):
    refused = cli("lock", write_pack(tmp_path, {}, dependencies=["unbuilt"]))
    assert refused.code == 2
    assert "source-builds" in refused.err
    assert not (tmp_path / "toolpen.lock").exists()
    write_pack(tmp_path, {}, dependencies=["unbuilt"], settings='source-builds = ["Unbuilt"]')
    assert (host_dependencies(read_pack(tmp_path)) / "unbuilt.py").read_text() == "WORD = 'built'"


@pytest.mark.parametrize("way", ["variable", "file", "project"])
@pytest.mark.slow
def test_a_mirror_is_used_however_it_was_set_up(tmp_path, index, cli, monkeypatch, way):
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    settings = ""
    if way == "variable":
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
    elif way == "file":
        (tmp_path / "pip.conf").write_text(
            f"[global]\nindex_url = {index.url}\nfind-links = /no/such/folder\n"
        )
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    else:
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/overruled")
        settings = f'[[tool.uv.index]]\nurl = "{index.url}"\ndefault = true\n'
        settings += "[tool.uv.pip]\nemit-index-url = true"
    assert (
        cli("lock", write_pack(tmp_path, {}, dependencies=["greeter"], settings=settings)).code == 0
    )
    assert "greeter" in index.asked
    assert "127.0.0.1" not in (tmp_path / "toolpen.lock").read_text()


@pytest.mark.slow
def test_a_folder_of_wheels_is_locked_by_hash(tmp_path, index, cli):
    (tmp_path / "wheels").mkdir()
    for name, content in wheel("private", "3.0", {"private.py": ""}).items():
        (tmp_path / "wheels" / name).write_bytes(content)
    write_pack(
        tmp_path, {}, dependencies=["private"], settings='[tool.uv]\nfind-links = ["wheels"]'
    )
    assert cli("lock", tmp_path).code == 0
    assert (host_dependencies(read_pack(tmp_path)) / "private.py").exists()


@pytest.mark.parametrize(
    ("dependency", "message"),
    [
        ("greeter>>1", "a dependency is malformed"),
        ("--index-url=http://127.0.0.1:1", "a dependency is malformed"),
        ("greeter @ git+https://git.example/greeter", "`source-builds`"),
        ("greeter @ https://files.example/greeter.tar.gz", "cannot be locked by hash"),
        ("greeter>5", "cannot resolve the dependencies"),
    ],
)
@pytest.mark.slow
def test_a_dependency_that_cannot_be_locked_is_named_and_the_old_lock_stays(
    locked, cli, dependency, message
):
    before = (locked / "toolpen.lock").read_bytes()
    result = cli("lock", write_pack(locked, {}, dependencies=[dependency]))
    assert (result.code, (locked / "toolpen.lock").read_bytes()) == (2, before)
    assert message in result.err


@pytest.fixture
def old_pack(tmp_path):
    shutil.copy(FORMAT_1 / "toolpen.lock", write_pack(tmp_path, {}, dependencies=["greeter"]))
    return tmp_path


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
)
def test_a_lock_of_format_1_opens_however_it_was_saved(old_pack, save):
    text = (FORMAT_1 / "toolpen.lock").read_text()
    (old_pack / "toolpen.lock").write_bytes(save(text))
    assert str(read_lock(read_pack(old_pack))) == text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 3', "Upgrade toolpen"),
        ("# toolpen-lock", "# lock", "is no lock"),
        ("greeter==1.0", "--index-url http://127.0.0.1:1\ngreeter==1.0", "no requirement"),
        ("greeter==1.0", "<<<<<<< HEAD\ngreeter==1.0", "no requirement"),
        ("greeter==1.0", "greeter>=1.0", "does not pin `greeter`"),
        ("greeter==1.0", "other==1.0\ngreeter==1.0", "no SHA-256 hash"),
        ("greeter==1.0", "toolpen==1.0", "pins toolpen itself"),
        ("greeter==1.0", "other==1.0", "no version that satisfies `greeter`"),
    ],
)
def test_an_edited_lock_is_refused(old_pack, old, new, message):
    lock = old_pack / "toolpen.lock"
    lock.write_text(lock.read_text().replace(old, new))
    assert message in lock_problem(read_pack(old_pack))


def test_a_newer_lock_is_never_written_over(old_pack, cli):
    lock = old_pack / "toolpen.lock"
    lock.write_text(newer := lock.read_text().replace('"format": 1', '"format": 3'))
    assert (cli("lock", old_pack, "--upgrade").code, lock.read_text()) == (2, newer)


@pytest.mark.slow
def test_locking_works_where_uv_cannot_keep_a_cache(tmp_path, index, cli, monkeypatch):
    monkeypatch.setenv(
        "UV_CACHE_DIR",
        str(write_pack(tmp_path, {}, dependencies=["greeter"]) / "pyproject.toml/uv"),
    )
    result = cli("lock", tmp_path)
    assert result.code == 0, result.err
    assert versions(tmp_path)["greeter"] == "1.0"
