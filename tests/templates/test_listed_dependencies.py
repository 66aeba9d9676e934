"""What `toolpen new pack .` makes of the dependencies that a project already lists."""

import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support.files import write_files
from tests.testing.inner import ADD
from toolpen_sdk.pack_config import read_pack
from toolpen_templates import poetry

POETRY = '[tool.poetry]\nname = "app"\nversion = "2.1"\n[tool.poetry.dependencies]\npython = "^3.11"\nsix = ">=1.16"\n'
DYNAMIC = '[project]\nname = "app"\ndynamic = ["dependencies"]\n'
SOURCE = '[[tool.poetry.source]]\nname = "ours"\nurl = "https://index.example/simple"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_project_with_only_requirements_gets_them_as_dependencies(tmp_path, new, encoding):
    requirements = (
        "# Ours\n--no-binary x\nrequests==2.32.0 \\\n    --hash=sha256:00\n-r more.txt\n".encode(
            encoding
        )
    )
    more = "six  # Old.\n-e .\n-e git+https://git.example/ours.git@v1#egg=ours\n"
    write_files(tmp_path, {"tools/add.py": ADD, "requirements.txt": requirements, "more.txt": more})
    new("pack", tmp_path)

    project = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]
    assert project["dependencies"] == [
        "requests==2.32.0",
        "six",
        "ours @ git+https://git.example/ours.git@v1",
    ]


def test_a_line_that_names_no_project_is_noted_without_its_password(tmp_path, new):
    write_files(
        tmp_path,
        {"tools.py": ADD, "requirements.txt": "git+https://me:hunter2@git.example/a\n.\nsix"},
    )

    assert (
        "`git+https://git.example/a` (it names no project) was not copied"
        in new("pack", tmp_path)[1]
    )
    assert read_pack(tmp_path).dependencies == ("six",)


def test_a_pyproject_that_only_holds_settings_gets_the_requirements_too(tmp_path, new):
    write_files(
        tmp_path, {"tools.py": ADD, "requirements.txt": "six", "pyproject.toml": "[tool.ruff]\n"}
    )

    assert new("pack", tmp_path)[0] == 0
    assert read_pack(tmp_path).dependencies == ("six",)


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": POETRY},
        {"pyproject.toml": f'{POETRY}{SOURCE}priority = "explicit"'},
        {"pyproject.toml": f'[project]\nname = "app"\n{POETRY}'},
        {"pyproject.toml": f'{DYNAMIC}[tool.setuptools.dynamic]\ndependencies = {{file = "a.in"}}'},
        {
            "pyproject.toml": f'{DYNAMIC}[tool.setuptools.dynamic]\ndependencies = {{file = ["a.in"]}}'
        },
        {
            "pyproject.toml": f'{DYNAMIC}[tool.hatch.metadata.hooks.requirements_txt]\nfiles = ["a.in"]'
        },
        {"pyproject.toml": '[project]\nname = "app"\n', "requirements.txt": "-r a.in"},
        {"setup.py": "NEEDS = ['six>=1.16']\nsetup(install_requires=NEEDS)\nraise SystemExit"},
        {
            "setup.py": "setup(install_requires=open('requirements.txt').readlines())",
            "requirements.txt": "six>=1.16",
        },
        {
            "setup.py": "setup()",
            "setup.cfg": "[options]\r\ninstall_requires =\r\n    six>=1.16  # Old.\r\n",
        },
        {
            "setup.cfg": "[options]\ninstall_requires =\n    file: a.in",
            "pyproject.toml": "[tool.black]",
        },
        {"setup.py": "NEEDS: list[str] = ['six>=1.16']\nsetup(install_requires=NEEDS)"},
        {
            "setup.py": "NEEDS = []\nNEEDS += read()\nsetup(install_requires=NEEDS)",
            "requirements.txt": "six>=1.16",
        },
        {
            "pyproject.toml": f'{DYNAMIC}[tool.hatch.metadata.hooks.requirements_txt]\nfilename = "a.in"'
        },
    ],
)
def test_dependencies_listed_elsewhere_go_to_the_packs_table_and_override_nothing(
    tmp_path, new, monkeypatch, files
):
    others = {"tools.py": ADD, "a.in": "six>=1.16", "requirements.txt": "pytest"}
    monkeypatch.chdir(write_files(tmp_path, others | files))

    assert "were copied from" in new("pack", ".")[1]
    assert new("tool", "fetch", "-t", "http")[0] == 0

    assert read_pack(tmp_path).dependencies == ("six>=1.16", "httpx>=0.28")
    assert "dependencies" not in tomllib.loads((tmp_path / "pyproject.toml").read_text()).get(
        "project", {}
    )


@pytest.mark.parametrize(
    ("files", "note"),
    [
        ({"setup.py": "setup(install_requires=read())"}, "no dependencies were found to copy"),
        (
            {"requirements.txt": "six\n-r gone.txt"},
            "`gone.txt` (there is no such file) was not copied",
        ),
        (
            {"requirements.txt": "six\n--extra-index-url https://index.example"},
            "names a further index",
        ),
        ({"requirements.txt": "six\n-f ./wheels"}, "names a further index"),
        ({"pyproject.toml": f'{POETRY}{SOURCE}priority = "supplemental"'}, "names a further index"),
    ],
)
def test_what_could_not_be_copied_is_noted(tmp_path, new, files, note):
    assert note in new("pack", write_files(tmp_path, {"tools.py": ADD, **files}))[1]


def test_the_packs_own_list_replaces_the_projects(tmp_path):
    settings = (
        '[project]\nname = "app"\ndependencies = ["gradio"]\n[tool.toolpen.pack]\ndependencies = []'
    )

    assert read_pack(write_files(tmp_path, {"pyproject.toml": settings})).dependencies == ()


def test_a_poetry_project_keeps_its_name_and_is_told_what_was_not_copied(tmp_path, new):
    more = 'a = {git = "https://me:hunter2@git.example/a"}\nb = {version = "1", source = "ours"}\nc = "^1 || ^2"\n'
    more += 'd = {version = "1", optional = true}\ne = 7.5\nf = {markers = "nonsense"}\n'
    more += 'g = {platform = "linux || darwin"}\n'
    output = new("pack", write_files(tmp_path, {"tools.py": ADD, "pyproject.toml": POETRY + more}))[
        1
    ]

    config = read_pack(tmp_path)
    assert (config.name, config.version, config.dependencies) == (
        "app",
        "2.1",
        ("six>=1.16", "e==7.5"),
    )
    assert [line.split("`")[1] for line in output.splitlines() if "was not copied" in line] == list(
        "abcfg"
    )
    assert "hunter2" not in output


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": POETRY + SOURCE},
        {"requirements.txt": "six>=1.16\n--index-url https://me:hunter2@index.example/simple"},
        {
            "requirements.txt": "-r more.txt\nsix>=1.16",
            "more.txt": "-i https://index.example/simple",
        },
    ],
)
def test_names_meant_for_a_private_index_are_not_asked_of_the_public_one(tmp_path, new, files):
    output = new("pack", write_files(tmp_path, {"tools.py": ADD, **files}))[1]

    written = (tmp_path / "pyproject.toml").read_text()
    assert read_pack(tmp_path).dependencies == ()
    assert '# "six>=1.16",' in written and "name it under [tool.uv]" in output
    assert "hunter2" not in written + output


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
    assert poetry.requirements("a", declared) == [str(Requirement(text)) for text in expected]
