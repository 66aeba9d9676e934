import os
import stat
import tarfile
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.runtime.image.samples import file, image_of, layer_of, link, member
from toolpen import PackError
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.folders import remove
from toolpen_runtime.image.store.rootfs import unpacked


@pytest.fixture(autouse=True)
def _own_cache(empty_cache):
    pass


def unpack(*layers):
    return unpacked(image_of([layer_of(*members) for members in layers]).layers)


def links_leading_out(root):
    paths = (
        os.path.join(folder, name)
        for folder, folders, files in os.walk(root)
        for name in folders + files
    )
    return [path for path in paths if not f"{os.path.realpath(path)}/".startswith(f"{root}/")]


@pytest.mark.parametrize(
    "members",
    [
        [file("../escaped")],
        [file("a/../../escaped")],
        [link("up", "../../..")],
        [link("a/up", "../../outside")],
        [member("stolen", tarfile.LNKTYPE, linkname="../../../outside")],
        [file("a/.wh...")],
    ],
)
def test_a_path_or_link_that_leaves_the_image_is_refused(members):
    with pytest.raises(PackError, match="leads out of the image"):
        unpack(members)


def test_an_absolute_link_is_kept_inside_even_when_written_through(tmp_path):
    (tmp_path / "victim").write_text("whole")
    folders = [member(str(tmp_path), tarfile.DIRTYPE), link("door", str(tmp_path))]
    root = unpack(folders, [file("door/victim", b"overwritten"), file("door/.wh.other")])
    assert (tmp_path / "victim").read_text() == "whole"
    assert (root / "door/victim").read_text() == "overwritten"


def test_a_hard_link_cannot_reach_a_file_of_the_host(tmp_path):
    (tmp_path / "secret").write_text("secret")
    with pytest.raises(PackError, match="which is no file"):
        unpack([member("stolen", tarfile.LNKTYPE, linkname=str(tmp_path / "secret"))])


paths = st.lists(st.sampled_from(["a", "b", "..", ".", ""]), min_size=1, max_size=4).map("/".join)
names = st.lists(st.sampled_from(["a", "b", "etc"]), min_size=1, max_size=3).map("/".join)
entries = st.one_of(
    st.builds(link, names, paths),
    st.builds(file, names),
    st.builds(lambda name, target: member(name, tarfile.LNKTYPE, linkname=target), names, names),
    st.builds(lambda name: member(name, tarfile.DIRTYPE), names),
)


@settings(max_examples=100)
@given(st.lists(entries, max_size=6))
@pytest.mark.slow
def test_no_mix_of_links_leads_out_of_the_folder(members):
    try:
        root = unpack(members)
    except PackError:
        return
    assert links_leading_out(root) == []


def test_an_upper_layer_never_changes_the_files_that_it_shares_with_a_lower_one():
    lower = [file("lib/module", b"lower")]
    assert (unpack(lower, [file("lib/module", b"upper")]) / "lib/module").read_text() == "upper"
    assert (unpack(lower) / "lib/module").read_text() == "lower"


def test_whiteouts_hide_only_what_lower_layers_have():
    lower = [file("a/gone"), file("a/kept"), file("b/old"), file("b/deep/old")]
    root = unpack(lower, [file("a/.wh.gone"), file("b/deep/new"), file("b/.wh..wh..opq")])
    assert os.listdir(root / "a") == ["kept"]
    assert sorted(str(path.relative_to(root)) for path in (root / "b").rglob("*")) == [
        "b/deep",
        "b/deep/new",
    ]


def test_modes_are_plain_whatever_the_image_and_the_umask():
    before = os.umask(0o077)
    try:
        root = unpack(
            [
                file("bin/su", mode=0o6711),
                file("bin/note", mode=0o600),
                member("bin/disk", tarfile.BLKTYPE),
            ]
        )
    finally:
        os.umask(before)
    modes = {
        path.name: stat.S_IMODE(path.stat().st_mode)
        for path in (root / "bin", *(root / "bin").iterdir())
    }
    assert modes == {"bin": 0o755, "su": 0o755, "note": 0o644}
    assert stat.S_IMODE((root / "etc/hosts").stat().st_mode) == 0o644


def test_mount_points_are_real_even_where_the_image_has_links():
    root = unpack([link("etc/resolv.conf", "/run/resolv.conf"), link("tmp", "/etc")])
    assert not any(
        (root / name[1:]).is_symlink() for name in (*layout.MOUNT_FILES, *layout.MOUNT_FOLDERS)
    )
    assert (root / "etc/resolv.conf").is_file()
    assert (root / "proc").is_dir()


def test_an_empty_layer_changes_nothing():
    assert (unpack([file("a")], []) / "a").is_file()


@pytest.mark.slow
def test_a_long_chain_of_links_is_refused():
    with pytest.raises(PackError, match="cannot unpack"):
        unpack([*(link(f"{n}", f"{n + 1}") for n in range(1100)), link("1100", "0"), file("0/a")])


@pytest.mark.parametrize("lost", ["lib/deep/module", "lib/deep", "lib/link"])
def test_a_folder_that_has_lost_a_file_is_unpacked_again(lost):
    layers = [file("lib/deep/module"), link("lib/link", "deep")], [file("code")]
    root = unpack(*layers)
    remove(root / lost)
    assert unpack(*layers) == root
    assert (root / "lib/link/module").is_file()


def test_a_folder_that_has_only_gained_a_file_is_kept():
    (unpack([file("lib/module")]) / "lib/__pycache__").mkdir()
    assert (unpack([file("lib/module")]) / "lib/__pycache__").exists()


def test_a_layer_that_is_not_the_one_in_the_config_is_refused():
    trusted, other = layer_of(file("code", b"trusted")), layer_of(file("code", b"other"))
    with pytest.raises(PackError, match="not the one that the image's config lists"):
        unpacked(image_of([replace(other, diff_id=trusted.diff_id)]).layers)


@pytest.mark.parametrize(
    ("limit", "members", "message"),
    [
        (
            {"MAX_IMAGE_BYTES": 50_000},
            [file(name, bytes(20_000)) for name in "abc"],
            "unpacks to more than",
        ),
        ({"MAX_ENTRIES": 2}, [file(name) for name in "abc"], "limit of 2 entries"),
        ({}, [file("a/" * 101 + "b")], "folders deep"),
        ({}, [file("a" * 300)], "cannot unpack"),
        ({}, [file("a", pax_headers={"comment": "x" * (2 << 20)})], "header of more than"),
        ({}, [file("a", pax_headers={str(n): "x" for n in range(101)})], "more than 100 fields"),
        ({}, [link("a", "b" * 5000)], "path of more than"),
    ],
)
def test_a_layer_past_a_limit_is_refused_and_leaves_nothing(
    limit, members, message, monkeypatch, empty_cache
):
    cache = empty_cache()
    image = image_of([layer_of(*members)])
    for name, value in limit.items():
        monkeypatch.setattr(layout, name, value)
    with pytest.raises(PackError, match=message):
        unpacked(image.layers)
    assert [*(cache / "roots").iterdir(), *(cache / "drafts").iterdir()] == []
