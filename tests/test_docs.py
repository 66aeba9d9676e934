"""Every `python` and `sh` block of the docs is run, page by page, in a scratch folder.

A comment on the line before a block changes that:

    <!-- file: PATH -->        the block is written to PATH, and not run
    <!-- exit: N -->           it must end with this code
    <!-- output -->            a text block: the block before it must have printed this
    <!-- needs: EXECUTOR -->   the page is skipped without that executor
    <!-- tested by: PATH -->   it needs more than this harness has, and that file covers it
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import need_executor, need_program
from tests.support.providers import Provider, finish_at_once

PAGES = [
    REPOSITORY / "README.md",
    *(REPOSITORY / name for name in ("CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md")),
    *sorted(REPOSITORY.glob("docs/*.md")),
]
BLOCK = re.compile(
    r"(?P<marks>(?:^<!--[^\n]*-->\n+)*)^(?P<fence>`{3,})(?P<language>\w*)\n(?P<code>.*?)^(?P=fence)$",
    re.M | re.S,
)
CAPTURE = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks_of(page):
    for block in BLOCK.finditer(page.read_text(encoding="utf-8")):
        # The rules' examples are faulty on purpose, and tests/lint lints each of them.
        unclear = ("", "bash", "console", "shell", *(() if page.name == "rules.md" else ("py",)))
        assert block["language"] not in unclear, f"write sh, python or text: {block[0]}"
        yield (
            block["language"],
            block["code"],
            dict(re.findall(r"<!-- ([\w ]+)(?:: (.*?))? -->", block["marks"])),
        )


def run_block(language, code, folder, environment):
    """Give the finished process, and the folder that a shell block ended in."""
    if language == "python":
        return subprocess.run(
            [sys.executable, "-c", code], cwd=folder, env=environment, **CAPTURE
        ), folder
    script = f"trap 'pwd > \"$LAST_FOLDER\"' EXIT\n{code}"
    done = subprocess.run(
        [need_program("bash"), "-ec", script], cwd=folder, env=environment, **CAPTURE
    )
    return done, Path(Path(environment["LAST_FOLDER"]).read_text().strip())


@pytest.mark.slow
@each_page
def test_every_example_runs(page, tmp_path):
    folder = tmp_path / "work"
    shutil.copytree(
        REPOSITORY / "examples",
        folder / "examples",
        ignore=shutil.ignore_patterns("dist", ".*", "__pycache__"),
    )
    with Provider(finish_at_once) as provider:
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")
        } | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "OPENAI_BASE_URL": f"{provider.url}/v1",
            "OPENAI_API_KEY": "unused",
            "ANTHROPIC_BASE_URL": provider.url,
            "ANTHROPIC_API_KEY": "unused",
            "PYTEST_ADDOPTS": "-p no:langsmith_plugin",  # It would double each start of pytest.
            "LAST_FOLDER": str(tmp_path / "last-folder"),
        }
        printed = ""
        for language, code, marks in blocks_of(page):
            if "needs" in marks:
                need_executor(marks["needs"])
            if "file" in marks:
                (folder / marks["file"]).parent.mkdir(parents=True, exist_ok=True)
                (folder / marks["file"]).write_text(code, encoding="utf-8")
            elif "tested by" in marks:
                assert (REPOSITORY / marks["tested by"].partition("::")[0]).exists()
            elif "output" in marks:
                assert code in printed
            elif language in ("python", "sh"):
                done, folder = run_block(language, code, folder, environment)
                printed = done.stdout
                if done.returncode != int(marks.get("exit", 0)):
                    need_executor("auto")  # Most examples need some sandbox.
                assert done.returncode == int(marks.get("exit", 0)), (
                    f"{code}\n{done.stdout}\n{done.stderr}"
                )


@each_page
def test_every_link_leads_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(
        r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", re.sub("`[^`\n]*`", "", prose)
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
            ], path


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[4:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="later Pythons lay out --help differently")
def test_the_references_are_up_to_date():
    for name, page in runpy.run_path(REPOSITORY / "scripts/references.py")["PAGES"].items():
        written = (REPOSITORY / "docs" / name).read_text(encoding="utf-8")
        assert written == page(), "run: make references"
