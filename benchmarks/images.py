"""A pack's size, the time to write its image after a one-line edit, and what a push then sends."""

import itertools
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
sys.path.insert(0, str(REPOSITORY))  # For the registry that the tests use.

from tests.support.packs import write_pack  # noqa: E402
from tests.support.registry import running_registry  # noqa: E402
from toolpen_runtime.image.registry.transfer import push  # noqa: E402
from toolpen_runtime.image.store.rootfs import unpacked  # noqa: E402
from toolpen_runtime.packs.references import open_image  # noqa: E402

FOLDER = REPOSITORY / ".cache" / "benchmarks" / "images"
PACK = FOLDER / "pack"
ARCHIVE = FOLDER / "pack.oci.tar"
CACHE = FOLDER / "cache"
CONTEXT = FOLDER / "context"
ROUNDS = 5

TOOL = '''
from toolpen import tool


@tool
def add(a: int, b: int) -> int:
    """Add two whole numbers.

    Args:
        a: The first number.
        b: The second number.
    """
    return a + b  # Edit {}
'''
# What `toolpen build` does between the gate and the check in a cell, in a new process as there.
WRITE_IMAGE = """
import sys
from toolpen_runtime.executors.choice import choose_executor
from toolpen_runtime.image.build.pack import build_image
from toolpen_runtime.image.build.snapshot import snapshot
from toolpen_runtime.image.store.archive import write_archive
from toolpen_runtime.packs.reading import tool_reader
from toolpen_sdk.manifest import GateRecord
from toolpen_sdk.packs.pack_config import read_pack
from toolpen_sdk.storage import atomic_writer

with snapshot(read_pack(sys.argv[1])) as source:
    image = build_image(source, tool_reader(choose_executor("auto")), gate=GateRecord(passed=True))
with atomic_writer(sys.argv[2]) as stream:
    write_archive(image, stream)
"""
# The same four layers. Docker is handed the finished files, and compresses and exports nothing.
DOCKERFILE = """
FROM scratch
COPY python /
COPY deps /opt/toolpen/deps
COPY lib /opt/toolpen/lib
COPY pack /opt/toolpen/pack
"""
edits = itertools.count(time.time_ns())


def seconds(*command):
    start = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, output.strip()


def write_after_an_edit():
    write_pack(PACK, {"tools.py": TOOL.format(next(edits))})
    return seconds(sys.executable, "-c", WRITE_IMAGE, PACK, ARCHIVE)[0]


def write_with_an_empty_cache():
    shutil.rmtree(CACHE, ignore_errors=True)
    return write_after_an_edit()


@contextmanager
def docker_builder(root):
    """Yield a function that times `docker build` of the same files after an edit."""
    shutil.copytree(root, CONTEXT / "python", symlinks=True)
    for part in ("deps", "lib", "pack"):
        (CONTEXT / "python/opt/toolpen" / part).rename(CONTEXT / part)
    (CONTEXT / "Dockerfile").write_text(DOCKERFILE)
    images = []

    def build():
        (CONTEXT / "pack/demo/tools.py").write_text(TOOL.format(next(edits)))
        elapsed, image = seconds("docker", "build", "--quiet", CONTEXT)
        images.append(image)
        return elapsed

    try:
        build()
        yield build
    finally:
        subprocess.run(["docker", "rmi", *images], capture_output=True)


def second_push():
    """Return an edited image, and the blobs sent to a registry that has the one before it."""
    with running_registry(FOLDER / "registry") as registry:
        push(open_image(ARCHIVE), f"{registry.host}/demo:1")
        before = len(registry.uploads("demo"))
        write_after_an_edit()
        push(image := open_image(ARCHIVE), f"{registry.host}/demo:2")
        return image, registry.uploads("demo")[before:]


def report(what, figure, target, holds):
    print(f"{what:<36}{figure:<44}target: {target:<24}{'ok' if holds else 'MISSED'}")


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    os.environ["TOOLPEN_CACHE_DIR"] = str(CACHE)
    first = min(write_with_an_empty_cache() for _ in range(2))
    root = unpacked(open_image(ARCHIVE).layers)
    size = sum(path.lstat().st_size for path in root.rglob("*") if not path.is_dir()) / 1e6
    with docker_builder(root) as docker_build:
        rounds = [(write_after_an_edit(), docker_build()) for _ in range(ROUNDS)]
    ours, docker = map(min, zip(*rounds, strict=True))
    image, sent = second_push()
    sizes = {part.digest: part.size for part in (*image.layers, image.config_descriptor)}

    report("Unpacked size", f"{size:.1f} MB", "at most 60 MB", size <= 60)
    for peer, theirs, target in (("the first time", first, 0.2), ("docker build", docker, 1)):
        figure = f"{ours / theirs:.2f} ({ours:.2f} s / {theirs:.2f} s)"
        report(f"After an edit / {peer}", figure, f"under {target}", ours / theirs < target)
    sent_size = sum(map(sizes.get, sent))
    figure = f"{len(sent)} blobs, {sent_size / 1e3:.1f} kB of {image.size / 1e6:.1f} MB"
    only_code = sent == [image.layers[-1].digest, image.config_digest]
    report("A push after an edit", figure, "code layer and config", only_code)
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
