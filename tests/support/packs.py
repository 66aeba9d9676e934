"""Packs for tests. Each is made once for its content, and shared by all that ask for it."""

import json

from tests.support.files import write_files
from toolpen_runtime.image.build.pack import build_image
from toolpen_runtime.image.build.snapshot import snapshot
from toolpen_runtime.image.store.archive import write_archive
from toolpen_runtime.image.store.cache import remember, remember_folder, watch
from toolpen_runtime.packs.reading import tool_reader
from toolpen_sdk.manifest import GateRecord
from toolpen_sdk.packs.pack_config import read_pack
from toolpen_sdk.storage import atomic_writer, cache_folder

PASSED = GateRecord(True, {"lint": "passed", "tests": "passed"})


def build_without_gate(config, **options):
    """Build a pack of the tests' own, whose tools may therefore be read on the host."""
    with snapshot(config) as source:
        return build_image(source, tool_reader(None), **options)


def write_pack(folder, files, *, name="demo", version="1.0", dependencies=(), settings=""):
    """Write a pack whose package has these files. `settings` go under [tool.toolpen.pack]."""
    package = {
        f"{name.replace('-', '_')}/{path}": text
        for path, text in {"__init__.py": "", **files}.items()
    }
    project = f'[project]\nname = "{name}"\nversion = "{version}"\n'
    project += f"dependencies = {json.dumps(list(dependencies))}\n"
    return write_files(
        folder, {**package, "pyproject.toml": f"{project}\n[tool.toolpen.pack]\n{settings}\n"}
    )


def pack_folder(files, **options):
    """Return the source folder of such a pack, which must not be edited."""
    return remember_folder(
        "test-sources", (files, options), lambda folder: write_pack(folder, files, **options)
    )


def built_pack(files, **options):
    """Return the archive of such a pack. It has the record of a passed gate, though none is run."""
    folder = pack_folder(files, **options)
    archive = cache_folder("test-archives") / f"{folder.name}.oci.tar"

    def build():
        image = build_without_gate(read_pack(folder), gate=PASSED)
        with atomic_writer(archive) as stream:
            write_archive(image, stream)
        watch(archive)
        return {}

    remember("test-archive", folder, build)
    return archive
