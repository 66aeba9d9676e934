"""The hooks, installed by pre-commit itself, with only toolpen and a plug-in beside them."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.command import REPOSITORY
from tests.support.files import write_files
from tests.support.needs import need_program

INSTALLED = ("toolpen", "sdk", "lint_rules", "runtime", "templates")
PROJECT = {
    "pyproject.toml": """
        [project]
        name = "tides"
        dependencies = ["fastmcp", "pyyaml"]

        [tool.toolpen.lint]
        exclude = ["old/"]
        """,
    "old/broken.py": "def (",
    "app.py": "from fastmcp import FastMCP\nserver = FastMCP()\n",
    "reading.py": "import yaml\n\ndef parse(text):\n    return eval(yaml.safe_load(text))\n",
    "tools.py": '''
        from app import server
        from reading import parse

        @server.tool
        def tide(harbour: str = None) -> str:
            """Give the tide.

            Args:
                harbour: Its name.
            """
            return parse(harbour)
        ''',
}
PLUGIN = {
    "pyproject.toml": """
        [project]
        name = "house-rules"
        version = "1"
        entry-points."toolpen.rules".house = "house_rules"

        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"
        """,
    "house_rules/__init__.py": '''
        from toolpen.lint import Rule

        class BritishSpelling(Rule):
            """A parameter is spelled the British way."""

            code = "HOUSE1"
            severity = "warning"

            def visit_Param(self, node):
                if "our" in node.name.value:
                    self.report(node, "spell it without the u")
        ''',
}


def commit_all(folder):
    git = [
        need_program("git"),
        "-C",
        folder,
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
    ]
    for command in (
        ["init"],
        ["add", "."],
        ["commit", "--no-gpg-sign", "-m", "Start"],
        ["tag", "v1"],
    ):
        subprocess.run([*git, *command], check=True, capture_output=True)


@pytest.mark.slow
def test_the_hooks_check_and_fix_the_changed_files(tmp_path):
    hooks = tmp_path / "toolpen"
    for name in INSTALLED:
        shutil.copytree(
            REPOSITORY / name, hooks / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, hooks)
    commit_all(hooks)
    plugin = write_files(tmp_path / "house-rules", PLUGIN)
    extra = {"additional_dependencies": [str(plugin)]}
    entries = [{"id": "toolpen-lint", **extra}, {"id": "toolpen-fix", **extra}]
    config = json.dumps({"repos": [{"repo": str(hooks), "rev": "v1", "hooks": entries}]})
    project = write_files(tmp_path / "project", {**PROJECT, ".pre-commit-config.yaml": config})
    commit_all(project)

    def pre_commit(hook, *files):
        command = [sys.executable, "-m", "pre_commit", "run", hook, "--files", *files]
        environment = {**os.environ, "PRE_COMMIT_HOME": str(tmp_path / "home"), "PIP_COMPILE": "0"}
        return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)

    checked = pre_commit("toolpen-lint", "tools.py", "old/broken.py")
    assert checked.returncode == 1, checked.stdout
    assert "error[tainted-eval]" in checked.stdout, checked.stdout
    assert "warning[british-spelling]" in checked.stdout
    assert "Checked 1 tool in 1 file: 1 error and 2 warnings." in checked.stdout
    assert "error[tainted-eval]" in pre_commit("toolpen-lint", "reading.py").stdout

    write_files(project, {"reading.py": PROJECT["reading.py"].replace("eval", "str")})
    assert "files were modified by this hook" in pre_commit("toolpen-fix", "tools.py").stdout
    assert "harbour: str | None = None" in (project / "tools.py").read_text()
    assert pre_commit("toolpen-fix", "tools.py", "reading.py").returncode == 0
    shutil.rmtree(tmp_path / "home")
