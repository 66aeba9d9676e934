import os
import subprocess
import sys

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import need_docker
from toolpen.cli import main
from toolpen_runtime.executors.docker.engine import connect

pytestmark = [pytest.mark.docker, pytest.mark.slow]

LOAD = """
import sys
from tests.runtime.image.samples import small_pack
from toolpen_runtime.executors.docker.engine import connect
from toolpen_runtime.executors.docker.images import find_or_load
print(find_or_load(connect(), small_pack(sys.argv[1].encode()))["Id"], flush=True)
sys.stdin.read()
"""


def test_cleaning_removes_only_idle_images_that_this_cache_loaded(tmp_path, monkeypatch):
    need_docker()
    unique = os.urandom(8).hex()

    def load(cache, content):
        monkeypatch.setenv("TOOLPEN_CACHE_DIR", str(tmp_path / cache))
        command, pipe = [sys.executable, "-c", LOAD, unique + content], subprocess.PIPE
        process = subprocess.Popen(command, cwd=REPOSITORY, stdin=pipe, stdout=pipe, text=True)
        return process, process.stdout.readline().strip()

    def present(*images):
        listed = connect().api.images(quiet=True)
        return [image in listed for image in images]

    for cache, content in (("theirs", "shared"), ("ours", "shared"), ("ours", "idle")):
        process, idle = load(cache, content)
        process.communicate()
        if content == "shared":
            shared = idle
    process, used = load("ours", "used")
    with process:
        main(["cache", "clean"])
        assert present(shared, idle, used) == [True, False, True]
    for cache in ("ours", "theirs"):
        monkeypatch.setenv("TOOLPEN_CACHE_DIR", str(tmp_path / cache))
        main(["cache", "clean"])
    assert present(shared, used) == [False, False]
