"""A finding's advice fits how the argument is used."""

import pytest

from tests.lint.linting import lint_files

TOOL = """
import os, importlib, sqlite3, subprocess, requests
from smolagents import tool

@tool
def act(text: str) -> str:
    return {}
"""


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        ("os.system(f'wc -l {text}')", "`shlex.quote`"),
        ("os.system(text)", "in a sandbox"),
        ("os.system(f'{text}; echo done')", "in a sandbox"),
        ("subprocess.run([text, '-v'])", "the program from a fixed set"),
        ("eval(text)", "--template calculator"),
        ("exec(text)", "in a sandbox"),
        ("subprocess.run(['osascript', '-e', f'tell app {text}'])", "keep the code fixed"),
        ("importlib.import_module(text)", "the name from a fixed set"),
        ("subprocess.run(['pytest', f'/checks/{text}'])", "a folder of trusted files"),
        ("sqlite3.connect('a.db').execute(text)", "the model's own queries"),
        ("sqlite3.connect('a.db').execute(f'SELECT * FROM {text}')", "bind values"),
        ("requests.get(text)", "the private network"),
        ("requests.get(f'https://{text}/status')", "fix the host"),
        ("requests.get(text, headers={'Authorization': os.environ['KEY']})", "credential"),
        ("open(text).read()", "choose a folder"),
        ("open(f'/notes/{text}').read()", "`..` leaves the folder"),
    ],
)
def test_the_advice_fits(tmp_path, use, advice):
    findings = lint_files(tmp_path, {"tools.py": TOOL.format(use)}).findings

    [finding] = [each for each in findings if each.rule.startswith("tainted-")]
    assert advice in finding.help
