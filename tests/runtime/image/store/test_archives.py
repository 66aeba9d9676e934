import gzip
import json
import os
import subprocess
import tarfile
import zipfile
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.runtime.image.samples import file, image_of, layer_of, save, small_pack, tar_of
from tests.support.needs import need_docker, need_program
from toolpen import PackError
from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.archive import write_archive
from toolpen_runtime.image.store.rootfs import unpacked
from toolpen_runtime.packs.references import open_image


@pytest.fixture
def archive(tmp_path, empty_cache):
    return save(small_pack(), tmp_path / "pack.oci.tar")


def rewrite(path, change):
    with tarfile.open(path) as tar:
        files = {info.name: tar.extractfile(info).read() for info in tar if info.isreg()}
    change(files)
    path.write_bytes(tar_of(*(file(name, content) for name, content in files.items())))


def test_an_archive_opens_in_an_empty_cache_with_the_same_digest(archive, empty_cache, tmp_path):
    digest = small_pack().digest
    empty_cache()
    image = open_image(archive)
    assert (image.digest, image.manifest.name) == (digest, "rates")
    assert save(image, tmp_path / "again.tar").read_bytes() == archive.read_bytes()


def test_a_gzipped_archive_opens(archive):
    archive.write_bytes(gzip.compress(archive.read_bytes()))
    assert open_image(archive).digest == small_pack().digest


@pytest.mark.parametrize("form", ["docker-archive", "oci-archive"])
def test_an_archive_that_skopeo_has_rewritten_opens(archive, tmp_path, empty_cache, form):
    copy = [
        need_program("skopeo"),
        "--insecure-policy",
        "copy",
        f"oci-archive:{archive}",
        f"{form}:{tmp_path}/copy",
    ]
    subprocess.run(copy, check=True, capture_output=True)
    empty_cache()
    assert (unpacked(open_image(tmp_path / "copy").layers) / "code").read_text() == "code"


@pytest.mark.docker
@pytest.mark.slow
def test_an_image_in_docker_opens_by_name_and_by_id(tmp_path, empty_cache):
    need_docker()
    image, tag = small_pack(os.urandom(8).hex().encode()), f"toolpen-test-{os.urandom(4).hex()}:1"
    with open(tmp_path / "pack.tar", "wb") as stream:
        write_archive(image, stream, tag)
    subprocess.run(["docker", "load", "-i", tmp_path / "pack.tar"], check=True, capture_output=True)
    try:
        identity = subprocess.check_output(
            ["docker", "inspect", "-f", "{{.Id}}", tag], text=True
        ).strip()
        empty_cache()
        assert {
            open_image(ref).config_digest for ref in (tag, f"docker-daemon:{tag}", identity)
        } == {image.config_digest}
    finally:
        subprocess.run(["docker", "rmi", tag], capture_output=True)
    with pytest.raises(PackError, match="Docker has no image of that name"):
        open_image(tag)


def test_an_archive_that_is_cut_off_anywhere_is_refused(archive):
    whole = archive.read_bytes()
    for size in [*range(0, len(whole), 384), len(whole) - 1]:
        archive.write_bytes(whole[:size])
        with pytest.raises(PackError, match=r"cannot open .*pack.oci.tar: .*(cut off|empty)"):
            open_image(archive)


@pytest.mark.parametrize("part", ["descriptor", "config_descriptor", "layer"])
def test_an_altered_blob_is_refused_though_the_true_one_is_cached(archive, part):
    image = open_image(archive)
    name = f"blobs/sha256/{getattr(image, part, image.layers[-1]).digest[7:]}"
    rewrite(archive, lambda files: files.update({name: files[name][:-2] + b" " + files[name][-1:]}))
    with pytest.raises(PackError, match="was altered"):
        open_image(archive)
    assert (unpacked(image.layers) / "code").read_text() == "code"


def test_an_archive_that_shows_docker_another_image_is_refused(archive):
    def drop_a_layer(files):
        [entry] = json.loads(files["manifest.json"])
        files["manifest.json"] = json.dumps([{**entry, "Layers": entry["Layers"][:1]}]).encode()

    rewrite(archive, drop_a_layer)
    with pytest.raises(PackError, match="would give Docker another image"):
        open_image(archive)


def test_other_code_under_a_gated_config_is_refused(archive):
    honest = small_pack()
    swapped = replace(layer_of(file("code", b"other")), diff_id=honest.layers[1].diff_id)
    with pytest.raises(PackError, match="not the one that the image's config lists"):
        open_image(save(image_of([honest.layers[0], swapped], **honest.config["config"]), archive))


@settings(
    max_examples=120,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(st.data())
@pytest.mark.slow
def test_a_changed_byte_is_refused_or_changes_nothing(archive, data):
    image = small_pack()
    content = bytearray(save(image, archive).read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    archive.write_bytes(content)
    try:
        assert open_image(archive).digest == image.digest
    except PackError as error:
        assert str(archive) in str(error)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ("[" * 100_000, "not valid JSON"),
        ("[]", "`manifests` should be a list"),
        ('{"manifests": []}', "there should be one image"),
        (
            '{"manifests": [{"mediaType": "a", "digest": "../../etc/passwd", "size": 1}]}',
            "not a SHA-256 digest",
        ),
        (
            '{"manifests": [{"mediaType": "a", "digest": "sha256:'
            + "0" * 64
            + '", "size": 1e99}]}',
            "whole number",
        ),
    ],
)
def test_malformed_metadata_is_refused(archive, index, message):
    rewrite(archive, lambda files: files.update({"index.json": index.encode()}))
    with pytest.raises(PackError, match=message):
        open_image(archive)


def test_foreign_files_are_refused_and_nothing_of_them_is_kept(tmp_path, empty_cache):
    with zipfile.ZipFile(tmp_path / "zip", "w") as zipped:
        zipped.writestr("a", "b")
    (tmp_path / "tar").write_bytes(tar_of(file("README")))
    other = image_of([layer_of(file("bin/sh"))])
    save(other, tmp_path / "image")
    empty_cache()
    for name, message in {
        "zip": "not an image's archive",
        "tar": "no image",
        "image": "not a toolpen pack",
    }.items():
        with pytest.raises(PackError, match=message):
            open_image(tmp_path / name)
    assert not blobs.is_whole(other.layers[0].digest)


@pytest.mark.parametrize("newer", [{"format": 99}, {"facts": {"format": 99}}])
def test_a_newer_format_is_refused_with_advice(archive, newer):
    with pytest.raises(PackError, match=r"format 99.*Upgrade toolpen"):
        open_image(save(small_pack(**newer), archive))


@pytest.mark.parametrize("ref", ["dist/missing.oci.tar", "./missing", "/missing", ""])
def test_a_missing_path_is_not_taken_for_an_image_name(ref):
    with pytest.raises(PackError, match="there is no file or folder"):
        open_image(ref)


def test_a_key_refuses_what_can_have_no_signature(archive):
    for ref in (archive, archive.parent, "rates:1.2.0"):
        with pytest.raises(PackError, match="cannot verify"):
            open_image(ref, verify_key="cosign.pub")


@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_bytes(b"noise")])
def test_a_damaged_cache_is_mended_from_the_archive(archive, damage):
    damage(open_image(archive).layers[1].path)
    assert (unpacked(open_image(archive).layers) / "code").read_text() == "code"


@pytest.mark.parametrize("limit", [{"MAX_IMAGE_BYTES": 100_000}, {"MAX_ENTRIES": 20}])
def test_the_limits_hold_for_all_layers_together(archive, monkeypatch, limit):
    layers = [layer_of(file("zeros", bytes(5000)))] * 30
    save(image_of(layers, **small_pack().config["config"]), archive)
    for name, value in limit.items():
        monkeypatch.setattr(layout, name, value)
    with pytest.raises(PackError, match="the image unpacks to more than the limit"):
        open_image(archive)


def test_a_pack_with_no_layers_is_refused(archive):
    with pytest.raises(PackError, match="not a toolpen pack"):
        open_image(save(image_of([], **small_pack().config["config"]), archive))


def test_endless_padding_is_not_read_to_its_end(archive):
    archive.write_bytes(gzip.compress(archive.read_bytes() + bytes(20 << 20), 1))
    with pytest.raises(PackError, match="much more follows its last entry"):
        open_image(archive)
