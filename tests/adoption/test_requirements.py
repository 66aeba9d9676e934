"""Which of a project's requirements a pack gets, wherever they are listed."""

import pytest
from packaging.requirements import Requirement

from tests.adoption.sources import tool
from toolpen_lint.project import poetry

TOOLS = {"tools.py": tool("job", "return six.PY3", head="import six")}
POETRY = '[tool.poetry]\nname = "app"\n[tool.poetry.dependencies]\npython = "^3.11"\n'
SIX = 'six = ">=1.16"\n'
DYNAMIC = '[project]\nname = "app"\ndynamic = ["dependencies"]\n'
SOURCE = '[[tool.poetry.source]]\nname = "ours"\nurl = "https://index.example/simple"\n'
HATCH = "[tool.hatch.metadata.hooks.requirements_txt]\n"


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "# Ours\n--pre\nsix>=1.16 \\\n  --hash=sha256:00\n".encode("utf-16")},
        {"requirements.txt": "-e .\n-r a.in", "requirements-dev.txt": "six"},
        {"pyproject.toml": '[project]\nname = "app"\ndependencies = ["six>=1.16", "torch"]'},
        {"pyproject.toml": POETRY + SIX},
        {"pyproject.toml": f'{POETRY}{SIX}{SOURCE}priority = "explicit"'},
        {"pyproject.toml": f'{DYNAMIC}[tool.setuptools.dynamic]\ndependencies.file = "a.in"'},
        {"pyproject.toml": f'{DYNAMIC}{HATCH}files = ["a.in"]'},
        {"setup.py": "NEEDS = ['six>=1.16']\nsetup(install_requires=NEEDS)\nraise SystemExit"},
        {"setup.cfg": "[options]\r\ninstall_requires =\r\n    six>=1.16  # Old.\r\n"},
        {"setup.cfg": "[options]\ninstall_requires =\n    file: a.in"},
        {"Pipfile": '[[source]]\nname = "pypi"\n[packages]\nsix = {version = ">=1.16"}'},
    ],
)
def test_a_requirement_keeps_its_versions(adopt, files):
    made = adopt({**TOOLS, "a.in": "six>=1.16", **files})

    assert made.config.dependencies == ("six>=1.16", "smolagents")
    assert "uv" not in made.settings["tool"]


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "-e git+https://git.example/a.git@v1#egg=six"},
        {"pyproject.toml": POETRY + 'six = {git = "https://git.example/a.git", tag = "v1"}'},
    ],
)
def test_a_library_from_a_repository_is_not_asked_of_an_index(adopt, files):
    [line, _] = adopt({**TOOLS, **files}).config.dependencies

    assert Requirement(line).url == "git+https://git.example/a.git@v1"


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "git+https://me:hunter2@git.example/six"},
        {"requirements.txt": "--no-index\nsix"},
        {"pyproject.toml": POETRY + 'six = {version = "1", source = "ours"}'},
        {"pyproject.toml": POETRY + 'six = {path = "../six"}'},
    ],
)
def test_a_tool_is_left_out_rather_than_given_a_strangers_library(adopt, files):
    made = adopt({**TOOLS, **files})

    assert "needs `six`" in made.config.left_out["job"]
    assert made.config.dependencies == ()
    assert "hunter2" not in made.output + made.config.left_out["job"]


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": POETRY + SIX + SOURCE},
        {"requirements.txt": "six\n--index-url https://me:hunter2@index.example/simple"},
        {"requirements.txt": "-r a.txt\nsix", "a.txt": "-i https://index.example/simple"},
    ],
)
def test_a_projects_own_index_is_named_without_its_password(adopt, files):
    made = adopt({**TOOLS, **files})

    assert made.settings["tool"]["uv"]["pip"] == {"index-url": "https://index.example/simple"}


def test_the_nearest_list_and_its_lock_decide(adopt):
    files = {
        "requirements.txt": "six==1.10",
        "part/tools.py": TOOLS["tools.py"],
        "part/pyproject.toml": '[project]\nname = "part"\ndependencies = ["six>=1.15"]',
        "part/uv.lock": '[[package]]\nname = "six"\nversion = "1.16.0"',
    }

    assert adopt(files).config.dependencies == ("six==1.16.0", "smolagents")


def test_code_for_the_first_mcp_sdk_gets_that_version(adopt):
    source = "from mcp.server.fastmcp import FastMCP\nmcp = FastMCP()\n@mcp.tool()\ndef job(): ..."

    assert adopt({"a.py": source, "requirements.txt": "mcp[cli]"}).config.dependencies == ("mcp<2",)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("*", ["a"]),
        ("1.2.3", ["a==1.2.3"]),
        ({"version": "1", "source": "PyPI"}, ["a==1"]),
        ("1.2.*", ["a==1.2.*"]),
        ("^1.2.3", ["a>=1.2.3,<2"]),
        ("^0.2.3", ["a>=0.2.3,<0.3"]),
        ("^0.0.3", ["a>=0.0.3,<0.0.4"]),
        ("^0.0", ["a>=0.0,<0.1"]),
        ("^0", ["a>=0,<1"]),
        ("^2.0b1", ["a>=2.0b1,<3"]),
        ("~1.2.3", ["a>=1.2.3,<1.3"]),
        ("~1", ["a>=1,<2"]),
        ("~=1.2", ["a~=1.2"]),
        (">= 1.2, < 1.5 != 1.3", ["a>=1.2,<1.5,!=1.3"]),
        (
            {"version": "1", "extras": ["x", "y"], "platform": "linux"},
            ["a[x,y]==1; sys_platform == 'linux'"],
        ),
        (
            {"markers": "os_name == 'nt' or os_name == 'java'", "python": ">=3.11.2"},
            ["a; python_full_version >= '3.11.2' and (os_name == 'nt' or os_name == 'java')"],
        ),
        (
            [{"version": "<2", "python": "~3.11"}, {"version": ">=2", "python": ">=3.12"}],
            [
                "a<2; python_version >= '3.11' and python_version < '3.12'",
                "a>=2; python_version >= '3.12'",
            ],
        ),
    ],
)
def test_poetrys_constraints_become_requirements(declared, expected):
    entries = declared if isinstance(declared, list) else [declared]
    tables = [entry if isinstance(entry, dict) else {"version": entry} for entry in entries]

    lines = [poetry.requirement_line("a", table) for table in tables]
    assert list(map(Requirement, lines)) == list(map(Requirement, expected))


def test_an_undeclared_library_is_known_by_what_is_installed(adopt):
    made = adopt({"tools.py": tool("job", "return _pytest", head="import _pytest")})

    assert made.config.dependencies == ("pytest", "smolagents")
