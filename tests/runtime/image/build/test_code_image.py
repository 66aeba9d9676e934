import json
import os
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.runtime.image.samples import files_of
from tests.support.command import REPOSITORY
from tests.support.files import write_files
from tests.support.needs import missing, need_bubblewrap
from toolpen import ExecutorError
from toolpen_runtime.image.build.code import code_image
from toolpen_runtime.image.store import layout
from toolpen_runtime.image.store.model import Image
from toolpen_runtime.image.store.rootfs import unpacked
from toolpen_runtime.image.store.tars import layer_members

pytestmark = pytest.mark.slow

linux_only = pytest.mark.skipif(
    sys.platform != "linux", reason="the default base is this machine's Python on Linux"
)

WORKS = """
import bz2, ctypes, decimal, getpass, hashlib, lzma, socket, sqlite3, ssl
import sys, threading, uuid, zoneinfo
assert ssl.create_default_context().cert_store_stats()["x509_ca"] > 10
assert zoneinfo.ZoneInfo("Asia/Tokyo") and sqlite3.connect(":memory:")
assert socket.getservbyname("https") == 443
assert sys.getfilesystemencoding() == "utf-8"
print(sys.version_info[:3])
"""


def run_inside(image, code):
    """Run Python with nothing but the image's own files."""
    need_bubblewrap()
    environment = [
        word for name, value in image.environment.items() for word in ("--setenv", name, value)
    ]
    command = [
        "bwrap",
        "--unshare-all",
        "--ro-bind",
        unpacked(image.layers),
        "/",
        "--dev",
        "/dev",
        "--clearenv",
        *environment,
    ]
    done = subprocess.run([*command, image.python, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@linux_only
def test_the_default_base_is_a_working_copy_of_this_python():
    assert run_inside(code_image(), WORKS) == str(sys.version_info[:3])


@linux_only
def test_the_systems_own_python_makes_a_working_base_too():
    system = "/usr/bin/python3"
    if (
        not os.path.exists(system)
        or subprocess.run([system, "-c", "import tomllib"], capture_output=True).returncode
    ):
        missing("there is no Python 3.11 or later at /usr/bin/python3")
    make = "import sys, toolpen_runtime.image.build.code as code\n"
    make += "print(code.code_image().digest, sys.version_info[:3])"
    path = os.pathsep.join(str(REPOSITORY / folder) for folder in ("sdk", "runtime"))
    output = subprocess.check_output(
        [system, "-B", "-c", make], env={**os.environ, "PYTHONPATH": path}, text=True
    )
    digest, version = output.strip().split(" ", 1)
    assert run_inside(Image.from_cache(digest), WORKS) == version


@linux_only
def test_the_image_has_no_shell_installer_setuid_file_or_sdk():
    image = code_image()
    members = [info for layer in image.layers for info, _ in layer_members(layer)]
    assert {os.path.basename(info.name)[:7] for info in members if "bin/" in info.name} == {
        "python",
        "python3",
    }
    assert not {"pip", "ensurepip", "tkinter", "discovery.py"} & {
        os.path.basename(info.name) for info in members
    }
    assert {(info.uid, info.mode & 0o6000) for info in members} == {(0, 0)}
    assert {info.type for info in members} == {tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE}
    assert (image.config["config"]["User"], image.config["config"]["Entrypoint"]) == (
        "65532:65532",
        [image.python],
    )


@linux_only
def test_finding_a_cached_image_imports_none_of_the_builder():
    code_image()
    find = "from toolpen_runtime.image.build.code import code_image\n"
    find += "import sys; code_image(['json']); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", find], text=True).split()
    assert not {"tarfile", "subprocess", "importlib.metadata", "packaging"} & set(imported)


@linux_only
def test_standard_modules_add_nothing():
    assert code_image(["os.path", "sqlite3", "*"]).digest == code_image().digest


@linux_only
def test_an_installed_module_comes_with_its_distribution_and_what_that_requires():
    show = (
        "import jinja2, markupsafe._speedups, importlib.metadata as m; print(m.version('jinja2'))"
    )
    assert run_inside(code_image(["jinja2.*"]), show) == pytest.importorskip("jinja2").__version__


@pytest.mark.parametrize("name", ["no_such_module", "PyYAML", "../etc", ""])
def test_a_module_that_is_not_installed_is_refused(name):
    with pytest.raises(ExecutorError, match="cannot be imported on this machine"):
        code_image([name])


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def dependencies_of(*modules):
    files = files_of(code_image(modules).layers[-2])
    return {
        path.removeprefix(f"{layout.DEPS}/"): content
        for path, content in files.items()
        if ".pyc" not in path
    }


def test_the_users_package_is_copied_unrun_with_what_it_imports_but_no_secret_or_neighbour(own):
    package = {
        "__init__.py": "import markupsafe, settings\nraise SystemExit",
        "words.txt": "a",
        ".env": "KEY=1",
    }
    write_files(
        own, {"settings.py": "KEY = 1", **{f"mine/{name}": text for name, text in package.items()}}
    )
    files = dependencies_of("mine")
    assert {"mine/__init__.py", "mine/words.txt", "markupsafe/__init__.py"} <= files.keys()
    assert not {"mine/.env", "settings.py"} & files.keys()


def test_an_edit_or_a_new_file_in_the_users_package_reaches_the_next_image(own):
    write_files(own, {"mine/__init__.py": "ONE = 1"})
    assert dependencies_of("mine") == {"mine/__init__.py": b"ONE = 1"}
    write_files(own, {"mine/__init__.py": "THREE = 3"})
    assert dependencies_of("mine") == {"mine/__init__.py": b"THREE = 3"}
    write_files(own, {"mine/deep/more.py": ""})
    (own / "mine/empty").mkdir()
    assert "mine/deep/more.py" in dependencies_of("mine")
    write_files(own, {"mine/empty/first.py": ""})
    assert "mine/empty/first.py" in dependencies_of("mine")


def test_an_editable_requirement_is_taken_from_its_source(own):
    editable = json.dumps({"url": own.as_uri(), "dir_info": {"editable": True}})
    files = {
        "app.py": "",
        "shared/__init__.py": "",
        "_shared.pth": str(own),
        "s-1.dist-info/direct_url.json": editable,
    }
    files |= {
        "app-1.dist-info/METADATA": "Name: app\nVersion: 1\nRequires-Dist: s",
        "app-1.dist-info/RECORD": "app.py,,",
    }
    files |= {
        "s-1.dist-info/METADATA": "Name: s\nVersion: 1",
        "s-1.dist-info/RECORD": "_shared.pth,,",
    }
    write_files(own, {**files, "s-1.dist-info/top_level.txt": "shared"})
    assert dependencies_of("app").keys() == {"app.py", "shared/__init__.py"}


@linux_only
def test_a_system_library_that_a_module_needs_is_brought_along(own):
    compiler = subprocess.run(
        ["sh", "-c", "command -v g++"], capture_output=True, text=True
    ).stdout.strip()
    (own / "native").mkdir()
    source = '#include <string>\nextern "C" int answer() { return std::stoi(std::string("42")); }'
    command = [
        compiler or missing("there is no g++"),
        "-shared",
        "-fPIC",
        "-xc++",
        "-",
        "-o",
        own / "native/answer.so",
    ]
    subprocess.run(command, input=source, text=True, check=True)
    image = code_image(["native"])
    assert (
        run_inside(
            image, f"import ctypes; print(ctypes.CDLL('{layout.DEPS}/native/answer.so').answer())"
        )
        == "42"
    )
    assert image.layers[0] == code_image().layers[0]


def test_many_at_once_share_one_image(own):
    write_files(own, {"tiny.py": ""})
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: code_image(["tiny"]), range(8)))) == 1
