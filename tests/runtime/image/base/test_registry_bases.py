import json
import os
import sys

import pytest

from tests.runtime.image.index import wheel
from tests.runtime.image.samples import ADD, file, files_of, image_of, layer_of, link
from tests.support.files import write_files
from tests.support.needs import need_executor
from tests.support.packs import PASSED, build_without_gate, write_pack
from toolpen import PackError, load_pack, open_executor
from toolpen_runtime.executors.choice import choose_executor
from toolpen_runtime.image.base import bases
from toolpen_runtime.image.build.code import code_image
from toolpen_runtime.image.build.pins import complete_lock
from toolpen_runtime.image.lock.locking import read_lock
from toolpen_runtime.image.registry.client import Repository
from toolpen_runtime.image.registry.transfer import push
from toolpen_runtime.image.store import blobs, layout
from toolpen_runtime.image.store.documents import Descriptor, encode
from toolpen_runtime.image.store.names import Reference
from toolpen_runtime.image.store.platforms import host_platform
from toolpen_runtime.image.store.rootfs import unpacked
from toolpen_sdk.packs.pack_config import read_pack

pytestmark = pytest.mark.slow


def distroless(architecture, version="3.11"):
    """Return an image laid out as a distroless Python is, with files that only look the part."""
    members = [
        file(f"./usr/bin/python{version}"),
        link("./usr/bin/python3", f"python{version}"),
        file("./usr/lib/libc.so.6", b"GLIBC_2.17\0GLIBC_2.36"),
        file("./usr/lib/os-release", b'ID=debian\nVERSION_ID="12"\n'),
        link("./etc/os-release", "../usr/lib/os-release"),
        file(
            "./var/lib/dpkg/status.d/libc6",
            f"Package: libc6\nVersion: 2.36-9\nArchitecture: {architecture}".encode(),
        ),
    ]
    return image_of(
        [layer_of(*members)],
        architecture=architecture,
        Env=["PATH=/usr/bin"],
        Cmd=["sh"],
        User="root",
    )


@pytest.fixture
def base(registry):
    return f"{registry.host}/python-{os.urandom(4).hex()}:3"


def push_index(base, *images):
    listed = []
    for image in images:
        push(image, base)
        platform = dict(zip(("os", "architecture"), image.platform.split("/"), strict=True))
        listed.append({**image.descriptor.to_json(), "platform": platform})
    index = encode({"schemaVersion": 2, "mediaType": layout.INDEX_TYPE, "manifests": listed})
    with Repository(Reference.parse(base)) as repository:
        repository.send_manifest(Descriptor(layout.INDEX_TYPE, *blobs.add([index])), "3")
    return blobs.digest_of(index)


@pytest.mark.skipif(sys.platform != "linux", reason="the base is made from this machine's Python")
@pytest.mark.filterwarnings("ignore:.*no sandbox")
def test_packs_and_code_cells_run_on_a_base_that_stays_pinned(base, index, tmp_path, cli):
    need_executor("sandbox")
    ours = code_image()
    real = image_of(
        ours.layers[:1], architecture=ours.config["architecture"], Env=["PATH=/usr/local/bin"]
    )
    push(real, base)
    config = read_pack(write_pack(tmp_path, {"tools.py": ADD}, settings=f'base = "{base}"'))
    assert complete_lock(config, host_platform())
    with open_executor("sandbox", base=base) as session:
        assert session.run("6 * 7").output == 42

    moved = distroless(ours.config["architecture"])
    push(moved, base)
    assert not complete_lock(config, host_platform())
    image = build_without_gate(config, gate=PASSED)
    assert image.facts["base"] == code_image(base=base).facts["base"] == f"{base}@{real.digest}"
    for executor in ("sandbox", "local"):
        with load_pack(image, executor_type=executor) as pack:
            assert pack["add"](1, 2) == 3
    cli("lock", tmp_path, "--upgrade")
    assert read_lock(config).bases == {base: moved.digest}


def test_another_platform_gets_the_default_base_with_its_own_python_and_wheels(
    base, tmp_path, monkeypatch
):
    """This takes pydantic's wheels from the real index."""
    other, machine = (
        ("amd64", "x86_64") if host_platform() == "linux/arm64" else ("arm64", "aarch64")
    )
    digest = push_index(base, distroless("amd64", "3.13"), distroless("arm64", "3.13"))
    monkeypatch.setattr(bases, "DISTROLESS", base)
    config = read_pack(write_pack(tmp_path, {"tools.py": ADD}))
    complete_lock(config, f"linux/{other}")
    image = build_without_gate(config, gate=PASSED, platform=machine)

    assert read_lock(config).bases == {base: digest}
    assert image.platform == f"linux/{other}"
    assert os.readlink(unpacked(image.layers) / image.python[1:]).endswith("/usr/bin/python3.13")
    assert (image.config["config"]["User"], image.config["config"].get("Cmd")) == (
        "65532:65532",
        None,
    )
    wheels = files_of(image.layers[-3])
    assert any(
        path.endswith(f"_pydantic_core.cpython-313-{machine}-linux-gnu.so") for path in wheels
    )
    sbom = json.loads(files_of(image.layers[-1])[layout.SBOM])
    purls = {component.get("purl") for component in sbom["components"]}
    assert {
        f"pkg:deb/debian/libc6@2.36-9?arch={other}&distro=debian-12",
        "pkg:generic/python@3.13",
    } <= purls


def test_the_code_image_is_for_the_machine_that_runs_it(base, monkeypatch):
    other = "amd64" if host_platform() == "linux/arm64" else "arm64"
    push_index(base, distroless("amd64", "3.13"), distroless("arm64", "3.13"))
    monkeypatch.setattr(bases, "DISTROLESS", base)
    executor = choose_executor("kubernetes", platform=other)
    assert executor.code_plan().image.platform == f"linux/{other}"


def test_a_module_with_no_wheel_for_the_bases_python_comes_in_a_version_that_has_one(
    base, index, tmp_path, monkeypatch
):
    fields = "Metadata-Version: 2.1\nName: dated\nVersion: 1.0\nRequires-Python: <3.28\n"
    files = {"dated-1.0.dist-info/METADATA": fields, "dated-1.0.dist-info/RECORD": "dated.py,,"}
    monkeypatch.syspath_prepend(write_files(tmp_path, {**files, "dated.py": "old"}))
    index.files |= wheel("dated", "2.0", {"dated.py": "new"})
    push(distroless(host_platform().partition("/")[2], "3.28"), base)
    image = code_image(["dated"], base)
    assert files_of(image.layers[-2])[f"{layout.DEPS}/dated.py"] == b"new"


def test_a_program_must_be_in_a_registry_base(base):
    push(distroless("arm64"), base)
    pulled = bases.choose_base(base, "linux/arm64")
    assert bases.with_programs(pulled, ["python3"]) == pulled
    with pytest.raises(PackError, match="`git`, which the base"):
        bases.with_programs(pulled, ["git"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: distroless("arm64", "3.9"), "has Python 3.9"),
        (lambda: distroless("amd64"), "is for linux/amd64"),
        (
            lambda: image_of([layer_of(link("bin/python3", "python3"))], architecture="arm64"),
            "has no python3",
        ),
    ],
)
def test_a_base_that_will_not_do_is_refused(base, tmp_path, make, message):
    push(make(), base)
    with pytest.raises(PackError, match=message):
        build_without_gate(
            read_pack(write_pack(tmp_path, {}, settings=f'base = "{base}"')),
            gate=PASSED,
            platform="arm64",
        )
