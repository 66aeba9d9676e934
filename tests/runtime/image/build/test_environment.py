"""What ordinary code finds in an image: programs, a child Python, and the pack's own metadata."""

import json
import mimetypes
import os

import pytest

from tests.runtime.image.index import wheel
from tests.runtime.image.samples import files_of
from tests.support.files import write_files
from tests.support.needs import need_executor, need_program
from tests.support.packs import pack_folder, write_pack
from toolpen import PackError, load_pack
from toolpen_runtime.image.store import layout
from toolpen_runtime.packs.references import open_image

pytestmark = pytest.mark.slow

RUN = '''
import subprocess
import sys

from toolpen import tool


@tool(programs=PROGRAMS)
def run(command: list[str], text: str = "") -> str:
    """Run a program with no environment but its PATH.

    Args:
        command: The program and its arguments.
        text: Its input.
    """
    import os

    command = [sys.executable if word == "PYTHON" else word for word in command]
    done = subprocess.run(
        command, input=text, capture_output=True, text=True, env={"PATH": os.environ["PATH"]}
    )
    return (done.stdout + done.stderr).strip()
'''
PDF = """%PDF-1.1
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 200 50] /Contents 4 0 R
  /Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>> >> >> >> endobj
4 0 obj <</Length 38>> stream
BT /F 12 Tf 9 9 Td (High tide) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
"""
SCRIPTS = '[project.scripts]\ngreet = "demo.tools:sys.getdefaultencoding"'


def tools(*programs):
    return {"tools.py": RUN.replace("PROGRAMS", json.dumps(programs))}


@pytest.fixture(scope="module")
def folder():
    need_program("git"), need_program("pdftotext", "install poppler-utils")
    return pack_folder(tools("git", "pdftotext"), version="1.4", settings=SCRIPTS)


@pytest.fixture(
    scope="module", params=["sandbox", pytest.param("docker", marks=pytest.mark.docker)]
)
def run(request, folder):
    need_executor(request.param)
    with load_pack(folder, executor_type=request.param) as pack:
        yield lambda *command, text="": pack.tools[0](command=list(command), text=text)


def test_git_commits_and_clones_with_its_helpers_and_templates(run):
    assert run("git", "init", "--quiet", "one") == ""
    author = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
    run("git", "-C", "one", *author, "commit", "--allow-empty", "-m", "First")
    assert run("git", "clone", "--quiet", "file:///tmp/one", "two") == ""
    assert run("git", "-C", "two", "log", "--format=%s") == "First"
    assert run("git", "config", "--system", "safe.directory") == "*"
    assert "unable to access" in run("git", "ls-remote", "https://127.0.0.1:1/none")


def test_pdftotext_reads_a_document(run):
    assert run("pdftotext", "-q", "-", "-", text=PDF) == "High tide"


@pytest.mark.parametrize("python", ["PYTHON", "python3"])
def test_a_child_python_sees_the_pack_its_version_and_its_dependencies(run, python):
    code = "import demo.tools, pydantic, importlib.metadata as m; print(m.version('demo'))"
    assert run(python, "-I", "-c", code) == "1.4"


def test_the_packs_scripts_run_and_file_types_are_known_as_on_the_host(run):
    assert run("greet") == "utf-8"
    code = "import mimetypes; print(mimetypes.guess_type('a.docx')[0])"
    assert run("PYTHON", "-c", code) == str(mimetypes.guess_type("a.docx")[0])


def test_programs_are_in_the_bill_of_materials_and_the_hosts_settings_stay_out(folder):
    image = open_image(folder)
    components = json.loads(files_of(image.layers[-1])[layout.SBOM])["components"]
    programs = {one["name"] for one in components if one["type"] == "application"}
    assert programs == {"git", "pdftotext", "python"}
    assert any("libpoppler" in one["name"] for one in components)
    copied = files_of(image.layers[image.facts["base_layers"] - 1])
    assert {path.split("/")[2] for path in copied if path.startswith("/etc/")} <= {
        "fonts",
        "gitconfig",
    }


def test_a_script_brings_its_interpreter_and_an_edit_to_it_is_packed(tmp_path, monkeypatch):
    need_executor("sandbox")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    write_pack(tmp_path / "pack", tools("tide"))
    for word in ("high", "low"):
        write_files(tmp_path, {"bin/tide": f"#!/usr/bin/env sh\necho {word}"})
        (tmp_path / "bin/tide").chmod(0o755)
        with load_pack(tmp_path / "pack", executor_type="sandbox") as pack:
            assert pack.tools[0](command=["tide"]) == word


def test_a_dependency_provides_its_own_script(tmp_path, index):
    need_executor("sandbox")
    files = {
        "shout.py": "def main(): print('LOUD')",
        "shout-1.0.dist-info/entry_points.txt": "[console_scripts]\nshout = shout:main\n",
    }
    index.files |= wheel("shout", "1.0", files)
    write_pack(tmp_path, tools("shout"), dependencies=["shout"])
    with load_pack(tmp_path, executor_type="sandbox") as pack:
        assert pack.tools[0](command=["shout"]) == "LOUD"


def test_no_image_is_made_without_a_declared_program(tmp_path):
    with pytest.raises(PackError, match="`no-such-program`, which is not on this machine's PATH"):
        open_image(write_pack(tmp_path, tools("no-such-program")))
