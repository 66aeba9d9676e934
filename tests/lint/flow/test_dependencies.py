import pytest

from tests.lint.linting import lint_files

TOOL = "{}\nfrom toolpen import tool\n\n@tool\ndef act(text: str):\n    {}\n"


def missing(folder, files, top="import yaml", body="return yaml.safe_load(text)"):
    report = lint_files(folder, {"tools.py": TOOL.format(top, body), **files})
    return [finding for finding in report.findings if finding.rule == "missing-dependency"]


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": "[project]\ndependencies = [\"NAME >= 6; python_version > '3'\"]"},
        {"pyproject.toml": '[project]\n[project.optional-dependencies]\nall = ["NAME[fast]"]'},
        {"pyproject.toml": '[tool.poetry.dependencies]\nNAME = "^6"'},
        {"pyproject.toml": '[project]\ndynamic = ["dependencies"]', "requirements.txt": "NAME"},
        {
            "requirements.txt": "-r deps/base.txt\n",
            "deps/base.txt": "-r ../requirements.txt\nNAME==6 \\\n  --hash=x",
        },
        {"requirements.txt": "NAME==6\r\n".encode("utf-16")},
        {"requirements.txt": "-e git+https://git.example/a.git#egg=NAME"},
        {
            "requirements-dev.txt": "pytest",
            "environment.yml": "dependencies:\n  - conda-forge::NAME=6\n",
        },
        {"Pipfile": '[packages]\nNAME = "*"'},
        {"setup.cfg": "[options]\ninstall_requires =\n    httpx\n    NAME>=6\n"},
        {
            "setup.py": "from setuptools import setup\n"
            'NEEDS = ["NAME"]\nsetup(install_requires=NEEDS)'
        },
    ],
)
def test_each_kind_of_list_is_read(tmp_path, files):
    def naming(name):
        return {
            path: text.replace("NAME", name)
            if isinstance(text, str)
            else f"{name}==6\r\n".encode("utf-16")
            for path, text in files.items()
        }

    assert not missing(tmp_path / "with", naming("PyYAML"))
    [finding] = missing(tmp_path / "without", naming("tomli"))
    assert finding.line == 1 and "`pyyaml`" in finding.help


def test_a_script_has_only_its_own_dependencies(tmp_path):
    block = '# /// script\n# dependencies = [\n#   "{}",\n# ]\n# ///\nimport yaml'
    assert not missing(tmp_path / "a", {"requirements.txt": "httpx"}, block.format("pyyaml"))
    assert missing(tmp_path / "b", {"requirements.txt": "pyyaml"}, block.format("httpx"))


def test_a_pack_cannot_rely_on_an_extra(tmp_path):
    settings = (
        '[project]\nname = "kit"\n[project.optional-dependencies]\nall = ["pyyaml"]\n'
        "[tool.toolpen.pack]"
    )
    assert missing(tmp_path, {"pyproject.toml": settings})


def test_a_project_that_lists_nothing_is_not_judged(tmp_path):
    assert not missing(tmp_path, {"pyproject.toml": "[tool.ruff]"})


@pytest.mark.parametrize(
    ("top", "body", "is_missing"),
    [
        (
            "try:\n    import yaml\nexcept ImportError:\n    yaml = None",
            "return yaml.safe_load(text)",
            False,
        ),
        (
            "",
            "try:\n        import yaml\n    except ImportError:\n        raise RuntimeError",
            False,
        ),
        (
            "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import yaml",
            "return text",
            False,
        ),
        ("import yaml", "return text", True),
        ("import reading", "return reading.upper(text)", True),
        ("import google.cloud.storage, dateutil.parser, Levenshtein", "return text", False),
        ("import langchain", "return text", True),
    ],
)
def test_which_imports_must_be_provided(tmp_path, top, body, is_missing):
    last = "langchain-text-splitters" if "langchain" in top else "six"
    files = {
        "requirements.txt": f"google-cloud-storage\npython-dateutil\npython-Levenshtein\n{last}\n",
        "reading.py": "import yaml\n\ndef upper(text):\n    return text.upper()\n",
    }
    assert bool(missing(tmp_path, files, top, body)) == is_missing


def test_no_distribution_is_guessed_for_an_unknown_module(tmp_path):
    [finding] = missing(
        tmp_path, {"requirements.txt": "httpx"}, "import acme_private", "return text"
    )
    assert "acme" not in finding.help


def test_an_extra_brings_what_it_is_known_to(tmp_path):
    assert not missing(
        tmp_path / "a", {"requirements.txt": "smolagents[toolkit]"}, "import markdownify"
    )
    assert missing(tmp_path / "b", {"requirements.txt": "smolagents"}, "import markdownify")


@pytest.mark.parametrize("lock", ["uv.lock", "poetry.lock", "pdm.lock"])
def test_a_lock_file_names_the_dependencies_own_dependencies(tmp_path, lock):
    files = {"requirements.txt": "httpx"}

    assert missing(tmp_path / "without", files)
    assert not missing(tmp_path / "with", {**files, lock: '[[package]]\nname = "pyyaml"\n'})


@pytest.mark.parametrize(("name", "is_reported"), [("sympy", False), ("simpee", True)])
def test_an_example_may_authorize_a_known_module_that_is_not_declared(tmp_path, name, is_reported):
    agent = f"import smolagents\nsmolagents.CodeAgent([], additional_authorized_imports=['{name}'])"
    files = {".git/HEAD": "", "requirements.txt": "smolagents", "examples/app.py": agent}

    rules = [finding.rule for finding in lint_files(tmp_path, files).findings]

    assert ("unknown-authorized-import" in rules) is is_reported
