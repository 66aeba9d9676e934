"""Running pytest on a scratch pack, and reading how each of its tests came out."""

import subprocess
import sys
from dataclasses import dataclass
from xml.etree import ElementTree

from tests.support.files import write_files

PYPROJECT = '[project]\nname = "demo"\nversion = "1.0"\n\n[tool.toolpen.pack]\n'
# Loading every plugin of the development environment would triple the time of each run.
ONLY_TOOLPEN = ("--disable-plugin-autoload", "-p", "toolpen", "-p", "no:cacheprovider")

ADD = '''
from toolpen import tool


@tool(read_only=True)
def add(a: int, b: int) -> int:
    """Add two numbers.

    Args:
        a: The first number.
        b: The second number.
    """
    return a + b
'''


def write_pack(folder, files=None, settings=""):
    return write_files(
        folder, {"pyproject.toml": PYPROJECT + settings, "demo/__init__.py": ADD, **(files or {})}
    )


@dataclass(frozen=True)
class Run:
    """`results` has the text of each test's failure, or "passed", or "skipped"."""

    code: int
    output: str
    results: dict


def run_pytest(folder, *arguments):
    report = folder.parent / f"{folder.name}.xml"
    command = [
        sys.executable,
        "-P",
        "-m",
        "pytest",
        *ONLY_TOOLPEN,
        f"--junitxml={report}",
        *arguments,
    ]
    command.append(f"--basetemp={folder.parent / f'{folder.name}-tmp'}")
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert report.exists(), done.stdout + done.stderr
    results = {}
    for case in ElementTree.parse(report).iter("testcase"):
        tool = case.get("classname").removeprefix("pyproject.toml")
        name = f"{tool[1:]}::{case.get('name')}" if tool.startswith(".") else case.get("name")
        problems = [
            child.text or child.get("message")
            for child in case
            if child.tag in ("failure", "error")
        ]
        results[name] = "\n".join(problems) or (
            "passed" if case.find("skipped") is None else "skipped"
        )
    return Run(done.returncode, done.stdout + done.stderr, results)
