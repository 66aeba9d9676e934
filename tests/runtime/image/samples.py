"""Small packs, tars and images for the tests of images."""

import gzip
import io
import json
import tarfile
from pathlib import Path

from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.archive import write_archive
from toolpen_runtime.image.store.documents import Descriptor, encode
from toolpen_runtime.image.store.model import Image, Layer
from toolpen_runtime.image.store.tars import layer_members

FORMAT_1 = Path(__file__).with_name("format1")

ADD = '''
from toolpen import tool


@tool
def add(a: int, b: int) -> int:
    """Add two whole numbers.

    Args:
        a: The first number.
        b: The second number.
    """
    return a + b
'''


def member(name, kind=tarfile.REGTYPE, content=b"", **attributes):
    info = tarfile.TarInfo(name)
    info.type, info.size = kind, len(content)
    for attribute, value in attributes.items():
        setattr(info, attribute, value)
    return info, content


def file(name, content=b"x", **attributes):
    return member(name, content=content, **attributes)


def link(name, target):
    return member(name, tarfile.SYMTYPE, linkname=target)


def tar_of(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for info, content in members:
            tar.addfile(info, io.BytesIO(content))
    return stream.getvalue()


def layer_of(*members):
    plain = tar_of(*members)
    return Layer(
        layout.GZIP_LAYER_TYPE, *blobs.add([gzip.compress(plain, mtime=0)]), blobs.digest_of(plain)
    )


def image_of(layers, *, architecture="amd64", **settings):
    rootfs = {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]}
    config = {"os": "linux", "architecture": architecture, "config": settings, "rootfs": rootfs}
    return Image.store(Descriptor(layout.CONFIG_TYPE, *blobs.add([encode(config)])), list(layers))


def small_pack(code=b"code", facts=None, **changes):
    """Return an image with a pack's metadata of format 1. It has no Python, and cannot run."""
    labels = {
        layout.IMAGE_LABEL: json.dumps(
            json.loads((FORMAT_1 / "image.json").read_text()) | (facts or {})
        ),
        layout.MANIFEST_LABEL: json.dumps(
            json.loads((FORMAT_1 / "manifest.json").read_text()) | changes
        ),
    }
    return image_of(
        [layer_of(file("base", b"base" * 500)), layer_of(file("code", code))], Labels=labels
    )


def save(image, path):
    with open(path, "wb") as stream:
        write_archive(image, stream)
    return path


def files_of(layer):
    return {
        f"/{info.name}": b"".join(chunks) for info, chunks in layer_members(layer) if info.isreg()
    }
