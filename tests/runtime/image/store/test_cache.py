import os
import subprocess
import sys
import time

import pytest

from tests.runtime.image.samples import save, small_pack
from toolpen import PackError
from toolpen_runtime.image.store import cache, folders, pruning
from toolpen_runtime.image.store.rootfs import unpacked
from toolpen_runtime.packs.references import open_image

USE = """
import sys
from toolpen_runtime.image.store.cache import remember_folder
for name in sys.argv[1:]:
    remember_folder("wheels", name, lambda folder: (folder / name).write_bytes(bytes(1 << 20)))
print(flush=True)
sys.stdin.read()
"""


def use(*names):
    """Start a process that uses these folders of 1 MiB, until its input is closed."""
    pipe = subprocess.PIPE
    process = subprocess.Popen([sys.executable, "-c", USE, *names], stdin=pipe, stdout=pipe)
    assert process.stdout.readline()
    return process


def kept():
    return sorted(path.name for path in cache.cache_section("wheels").glob("*/*"))


def test_another_builds_draft_is_left_alone_although_its_time_was_set_back(empty_cache):
    with cache.draft() as finishing:
        finishing.mkdir()
        os.utime(finishing, (0, 0))
        with cache.draft():
            assert finishing.is_dir()


def test_the_draft_of_a_killed_build_is_removed_a_day_later(empty_cache, monkeypatch):
    abandoned = cache.cache_section("drafts") / "abandoned"
    abandoned.mkdir()
    later = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    cache.remember("any", 1, dict)
    assert not abandoned.exists()


@pytest.mark.parametrize("name", ["code", "base"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"?" * path.stat().st_size),
        lambda path: path.chmod(0),
        lambda path: path.unlink(),
    ],
)
def test_a_damaged_file_of_an_unpacked_image_is_made_again(empty_cache, monkeypatch, name, damage):
    layers = small_pack().layers
    path = unpacked(layers) / name
    whole = path.read_bytes(), path.stat().st_mode
    assert unpacked(layers) == path.parent
    time.sleep(0.02)  # The file system's clock is coarse.
    damage(path)
    if name == "base":
        monkeypatch.setattr(folders, "_RECHECK_SECONDS", 0)
    unpacked(layers)
    assert (path.read_bytes(), path.stat().st_mode) == whole


@pytest.mark.parametrize("pattern", ["blobs/*", "records/*", "roots/*.inventory", "*/*"])
def test_a_pack_opens_after_whole_sections_were_emptied(empty_cache, tmp_path, pattern):
    archive = save(small_pack(), tmp_path / "pack.tar")
    unpacked(open_image(archive).layers)
    for path in filter(os.path.isfile, cache.cache_section().glob(pattern)):
        path.write_bytes(b"")
    assert (unpacked(open_image(archive).layers) / "code").read_text() == "code"


@pytest.mark.slow
def test_the_cache_drops_what_was_used_longest_ago_and_is_not_in_use(empty_cache, monkeypatch):
    monkeypatch.setenv("TOOLPEN_CACHE_SIZE", "3.5m")
    with use("in use"):
        for name in ("first", "second", "first", "third"):
            use(name).communicate()
        assert kept() == ["first", "in use", "third"]


@pytest.mark.slow
def test_cleaning_spares_a_running_process_and_files_that_are_not_the_caches(empty_cache, cli):
    strangers = [cache.cache_section(section) / "notes.txt" for section in ("blobs", "photos")]
    for path in strangers:
        path.touch()
    use("idle").communicate()
    with use("in use") as process:
        assert "(1.1 MB in use)" in cli("cache").out
        assert "Freed 0.0 MB" in cli("cache", "prune").out
        assert "Freed 1.1 MB" in cli("cache", "clean").out
        assert kept() == ["in use"]
        process.kill()
    cli("cache", "prune", "--keep", "1k")
    assert kept() == []
    assert all(path.exists() for path in strangers)


def test_a_malformed_size_is_named(monkeypatch):
    monkeypatch.setenv("TOOLPEN_CACHE_SIZE", "lots")
    with pytest.raises(PackError, match="TOOLPEN_CACHE_SIZE must be a size"):
        pruning.size_limit()
