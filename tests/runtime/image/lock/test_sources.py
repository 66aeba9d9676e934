"""Dependencies from a workspace, a folder, a git repository or an index of their own."""

import json
import subprocess
import time

import pytest

from tests.runtime.image.index import BUILD_SYSTEM, Index, source_distribution, wheel
from tests.support.files import write_files
from tests.support.needs import need_bubblewrap, need_program
from tests.support.packs import write_pack
from toolpen import PackError
from toolpen_runtime.image.build.wheels import host_dependencies
from toolpen_runtime.image.lock import backends
from toolpen_runtime.image.lock.locking import lock_problem, read_lock
from toolpen_runtime.packs.references import open_image
from toolpen_sdk.packs.pack_config import read_pack

pytestmark = pytest.mark.slow

BACKEND = """
import os, pathlib, tomllib, zipfile

def build_wheel(folder):
    project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
    name = project["name"]
    fields = [f"Metadata-Version: 2.1", f"Name: {name}", "Version: 1.0", "Provides-Extra: loud"]
    fields += [f"Requires-Dist: {text}" for text in project["dependencies"]]
    with zipfile.ZipFile(f"{folder}/{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.write(f"{name}.py")
        wheel.writestr(f"{name}-1.0.dist-info/METADATA", "\\n".join(fields))
        wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr(f"{name}-1.0.dist-info/RECORD", f"{name}.py,,")
"""


def library(folder, name, code="WORD = 'ours'", requires=(), settings="", backend=BACKEND):
    project = f'[project]\nname = "{name}"\nversion = "1.0"\ndependencies = {json.dumps(requires)}'
    files = {"pyproject.toml": f"{project}\n{BUILD_SYSTEM}\n{settings}", "backend.py": backend}
    return write_files(folder, {**files, f"{name}.py": code})


def pack(folder, dependencies, sources="", settings=""):
    settings = f"{settings}\n[tool.uv.sources]\n{sources}"
    return write_pack(folder, {}, dependencies=dependencies, settings=settings)


def installed(folder, module):
    return (host_dependencies(read_pack(folder)) / f"{module}.py").read_text()


@pytest.fixture
def workspace(tmp_path, index):
    write_files(tmp_path, {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["*"]'})
    return tmp_path


def test_members_stand_in_for_an_index_s_names_even_those_that_a_dependency_asks_for(
    workspace, index, cli
):
    library(workspace / "mine", "mine", requires=["greeter; extra == 'loud'"])
    library(workspace / "punctuation", "punctuation")
    library(workspace / "unneeded", "unneeded", backend="raise SystemExit('built')")
    sources = 'mine.workspace = true\ntorch.index = "undefined"'
    folder = pack(workspace / "pack", ["mine[loud]"], sources)
    assert cli("lock", folder).code == 0
    assert installed(folder, "punctuation") == installed(folder, "mine") == "WORD = 'ours'"
    assert "greeter" in index.asked
    assert not {"mine", "punctuation", "unneeded"} & set(index.asked)
    assert str(workspace) not in (folder / "toolpen.lock").read_text()


@pytest.mark.parametrize("is_locked", [True, False])
def test_an_edit_to_a_library_is_used_at_once(tmp_path, index, cli, is_locked):
    library(tmp_path / "a library", "hello")
    folder = pack(tmp_path / "pack", ["hello"], 'hello.path = "../a library"')
    if is_locked:
        cli("lock", folder)
    assert installed(folder, "hello") == "WORD = 'ours'"
    library(tmp_path / "a library", "hello", "WORD = 'edit'")
    assert installed(folder, "hello") == "WORD = 'edit'"
    assert "Wrote" in cli("lock", folder).out
    assert "up to date" in cli("lock", folder).out
    assert "hello" not in index.asked


def test_a_new_source_or_requirement_makes_the_lock_stale(tmp_path, index, cli):
    folder = pack(tmp_path / "pack", ["hello"])
    cli("lock", folder)
    library(tmp_path / "hello", "hello")
    pack(folder, ["hello"], 'hello.path = "../hello"')
    assert "the source of `hello`" in lock_problem(read_pack(folder))
    cli("lock", folder)
    library(tmp_path / "hello", "hello", requires=["punctuation"])
    assert "the source of `hello`" in lock_problem(read_pack(folder))
    cli("lock", folder)
    assert installed(folder, "punctuation") == "MARK = '!'"


def test_a_build_sees_neither_the_environment_nor_the_files_of_the_host(
    tmp_path, index, monkeypatch
):
    need_bubblewrap()
    monkeypatch.setenv("DEPLOY_TOKEN", "a secret")
    spy = f"""
seen = os.environ.get("DEPLOY_TOKEN"), os.path.exists({str(tmp_path / "hello")!r})
pathlib.Path("hello.py").write_text(repr(seen))
"""
    source = library(tmp_path / "hello", "hello", backend=BACKEND + spy)
    folder = pack(tmp_path / "pack", [f"hello @ {source.as_uri()}"])
    assert installed(folder, "hello") == "(None, False)"
    assert (source / "hello.py").read_text() == "WORD = 'ours'"


def test_an_sdist_is_confined_too_and_has_the_version_that_its_dependant_asks_for(
    tmp_path, index, cli, monkeypatch
):
    need_bubblewrap()
    monkeypatch.setenv("UV_INDEX_OURS_PASSWORD", "a secret")
    check = "assert 'UV_INDEX_OURS_PASSWORD' not in os.environ\n"
    check += f"assert not os.path.exists({str(tmp_path / 'pyproject.toml')!r})"
    for version in ("1.0", "2.0"):
        index.files |= source_distribution("parser", version, {"parser.py": version}, check)
    index.files |= wheel("reader", "1.0", {}, ["parser<2"])
    folder = pack(tmp_path, ["reader"], settings='source-builds = ["parser"]')
    assert cli("lock", folder).code == 0
    assert "parser==1.0 \\\n    --hash=sha256:" in (folder / "toolpen.lock").read_text()
    assert installed(folder, "parser") == "1.0"


def test_an_sdist_that_was_swapped_after_locking_is_refused(tmp_path, index, cli, empty_cache):
    cli("lock", pack(tmp_path, ["unbuilt"], settings='source-builds = ["unbuilt"]'))
    empty_cache()
    index.files |= source_distribution("unbuilt", "1.0", {"unbuilt.py": "swapped"})
    with pytest.raises(PackError, match="differs from the one that was locked"):
        installed(tmp_path, "unbuilt")


def test_with_no_bubblewrap_only_ones_own_project_is_built(tmp_path, index, cli, monkeypatch):
    monkeypatch.setattr(backends, "_sandbox", list)
    library(tmp_path / "hello", "hello", repr(str(tmp_path)) + str(time.time()))
    folder = pack(tmp_path / "pack", ["hello"], 'hello.path = "../hello"')
    with pytest.raises(PackError, match="--executor local"):
        open_image(folder)
    with pytest.warns(UserWarning, match="outside a sandbox"):
        assert cli("lock", folder).code == 0


def test_a_loaded_folder_cannot_have_uv_build_for_it(tmp_path, index):
    pack(tmp_path, ["unbuilt"], settings='[tool.uv.pip]\nno-binary = ["unbuilt"]')
    with pytest.raises(PackError, match="would run build scripts outside a sandbox"):
        open_image(tmp_path)


def test_a_git_dependency_is_pinned_to_a_commit_and_brings_its_own_sources(tmp_path, index, cli):
    repository = tmp_path / "repository"

    def commit(code):
        library(repository / "hello", "hello", code, ["punctuation"], settings=sibling)
        library(repository / "marks", "punctuation", code)
        git = [need_program("git"), "-c", "user.name=A", "-c", "user.email=a@example.org"]
        for command in (["init", "-b", "trunk"], ["add", "."], ["commit", "-m", "Change"]):
            subprocess.run([*git, *command], cwd=repository, check=True, capture_output=True)

    sibling = '[tool.uv.sources]\npunctuation.path = "../marks"'
    source = f'hello = {{git = "{repository.as_uri()}", branch = "trunk", subdirectory = "hello"}}'
    commit("first")
    assert "`source-builds`" in cli("lock", pack(tmp_path / "pack", ["hello"], source)).err
    folder = pack(tmp_path / "pack", ["hello"], source, 'source-builds = ["hello", "punctuation"]')
    assert cli("lock", folder).code == 0
    commit("second")
    assert "up to date" in cli("lock", folder).out
    assert installed(folder, "hello") == installed(folder, "punctuation") == "first"
    cli("lock", folder, "--upgrade")
    assert installed(folder, "hello") == "second"
    assert not {"hello", "punctuation"} & set(index.asked)


def test_a_name_that_is_tied_to_an_index_is_asked_of_no_other(tmp_path, index, cli):
    with Index(wheel("punctuation", "0.5", {"punctuation.py": "private"})) as private:
        settings = f'[[tool.uv.index]]\nname = "ours"\nurl = "{private.url}"\nexplicit = true'
        folder = pack(tmp_path, ["greeter"], 'punctuation.index = "ours"', settings)
        assert cli("lock", folder).code == 0
        assert installed(folder, "punctuation") == "private"
    assert "punctuation" not in index.asked
    assert "127.0.0.1" not in (folder / "toolpen.lock").read_text()


@pytest.mark.parametrize(
    "settings",
    [
        '[tool.uv]\nfind-links = ["wheels"]',
        '[tool.uv.sources]\nprivate.path = "wheels/private-3.0-py3-none-any.whl"',
    ],
)
def test_a_rebuilt_wheel_is_never_used_stale(tmp_path, index, cli, settings):
    def build(code):
        for name, content in wheel("private", "3.0", {"private.py": code}).items():
            (tmp_path / "wheels" / name).write_bytes(content)

    (tmp_path / "wheels").mkdir()
    folder = write_pack(tmp_path, {}, dependencies=["private"], settings=settings)
    for code in ("one", "two"):
        build(code)
        assert installed(folder, "private") == code
    cli("lock", folder)
    build("six")
    with pytest.raises(PackError, match="stale"):
        installed(folder, "private")
    cli("lock", folder)
    assert installed(folder, "private") == "six"


def test_a_compiled_library_is_locked_whatever_python_it_was_built_for(tmp_path, index, cli):
    [(name, content)] = wheel("fast", "1.0", {}, ["greeter"], "cp329-cp329-linux_x86_64").items()
    (tmp_path / name).write_bytes(content)
    assert cli("lock", pack(tmp_path, ["fast"], f'fast.path = "{name}"')).code == 0
    assert "greeter==1.0" in (tmp_path / "toolpen.lock").read_text()


def test_a_dependency_that_needs_a_later_python_is_locked_for_that(tmp_path, index, cli):
    index.files |= wheel("modern", "1.0", {}, python=">=3.29")
    assert cli("lock", pack(tmp_path, ["modern"])).err == ""
    assert read_lock(read_pack(tmp_path)).inputs.python == "3.29"
    with pytest.raises(PackError, match=r"need Python 3\.29 or later"):
        installed(tmp_path, "modern")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("hello.workspace = true", "no member of the workspace"),
        ('hello.path = "../absent"', "neither a wheel nor a folder"),
        ('hello.path = "../other"', "is the project `other`, not `hello`"),
        ('hello.index = "absent"', "is named 'absent'"),
        ("hello = 3", "expected a table"),
    ],
)
def test_a_source_that_cannot_be_used_is_named_and_no_index_stands_in(
    tmp_path, index, cli, source, message
):
    library(tmp_path / "other", "other")
    result = cli("lock", pack(tmp_path / "pack", ["hello"], source))
    assert (result.code, index.asked) == (2, [])
    assert message in result.err
