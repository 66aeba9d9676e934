import json
import os
import shlex
import subprocess
import sys
import zipfile
from importlib import metadata

import pytest
import yaml

from tests.support.files import write_files
from tests.support.needs import need_program
from tests.templates.generated import complaints, contents
from tests.testing.inner import ADD
from toolpen_sdk.packs.pack_config import read_pack

GIT = ("--toolpen-source", "git+https://github.com/acme/toolpen.git@v1")


def steps(folder):
    return yaml.safe_load((folder / ".github/workflows/check.yml").read_text())["jobs"]["gate"][
        "steps"
    ]


@pytest.mark.parametrize(
    ("folder", "name", "package"),
    [
        ("My Café's Tools", "my-cafe-s-tools", "my_cafe_s_tools"),
        ("json", "json", "pack_json"),
        ("docker", "docker", "pack_docker"),
        ("3d", "3d", "pack_3d"),
    ],
)
def test_any_folder_gives_a_valid_project_and_package(tmp_path, new, folder, name, package):
    assert new("pack", tmp_path / "deep" / folder, *GIT)[0] == 0

    config = read_pack(tmp_path / "deep" / folder)
    assert (config.name, config.modules, config.dependencies) == (name, (package,), ())


def test_a_description_stays_text(tmp_path, new):
    text = 'Say """hi""" to {{ name }}\n[x](y) <b> \\'
    new("pack", tmp_path, "--name", "demo", "--description", text, *GIT)

    assert read_pack(tmp_path).description == text.replace("\n", " ")
    assert r"\[x\](y) \<b\>" in (tmp_path / "README.md").read_text()
    assert complaints(tmp_path) == []


def test_a_git_source_is_pointed_at(tmp_path, new):
    new("pack", tmp_path, *GIT)

    [repository] = yaml.safe_load((tmp_path / ".pre-commit-config.yaml").read_text())["repos"]
    assert (repository["repo"], repository["rev"]) == ("https://github.com/acme/toolpen.git", "v1")
    assert steps(tmp_path)[-1]["uses"] == "acme/toolpen@v1"
    assert not (tmp_path / "vendor").exists()


def test_by_default_it_points_at_the_commit_that_was_installed_with_no_token(
    tmp_path, new, monkeypatch
):
    record = {
        "url": "https://me:hunter2@git.example/toolpen.git",
        "vcs_info": {"vcs": "git", "commit_id": "abc123"},
    }
    monkeypatch.setattr(
        type(metadata.distribution("toolpen")), "read_text", lambda *_: json.dumps(record)
    )
    new("pack", tmp_path)

    assert (
        "toolpen @ git+https://git.example/toolpen.git@abc123"
        in (tmp_path / "requirements-dev.txt").read_text()
    )
    assert steps(tmp_path)[-1] == {"run": "toolpen check"}


@pytest.mark.slow
def test_the_workflow_is_clean_under_zizmor(tmp_path, new):
    new("pack", tmp_path)
    command = [
        os.path.join(os.path.dirname(sys.executable), "zizmor"),
        "--offline",
        ".github/workflows/check.yml",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_a_colleague_with_no_toolpen_gets_the_hook_from_the_carried_wheel(tmp_path, new):
    git, pack = need_program("git"), tmp_path / "pack"
    new("pack", pack)
    [wheel] = (pack / "vendor").iterdir()
    assert "toolpen_templates/files/tools/http/tool.py.jinja" in zipfile.ZipFile(wheel).namelist()
    write_files(pack, {"src/pack/wrong.py": ADD.replace("a: The", "c: The")})
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run([git, *command], cwd=pack, check=True)

    environment = {
        **os.environ,
        "PRE_COMMIT_HOME": str(tmp_path / "home"),
        "PATH": os.path.dirname(git),
    }
    command = [sys.executable, "-m", "pre_commit", "run", "--all-files"]
    done = subprocess.run(command, cwd=pack, env=environment, capture_output=True, text=True)

    assert done.returncode == 1
    assert "stale-argument" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--name", "two words"], "--name"),
        (["--toolpen-source", "nowhere.whl"], "is not a git URL, a wheel"),
        (["--toolpen-source", "https://git.example/a b"], "takes a git URL"),
    ],
)
def test_bad_input_makes_no_folder(tmp_path, new, arguments, message):
    code, output = new("pack", tmp_path / "pack", *arguments)

    assert (code, contents(tmp_path)) == (2, {})
    assert message in output


def test_nothing_is_overwritten_without_force(tmp_path, new):
    write_files(tmp_path, {"README.md": "mine"})

    assert (new("pack", tmp_path, *GIT)[0], contents(tmp_path)) == (2, {"README.md": b"mine"})
    assert new("pack", tmp_path, "--force", *GIT)[0] == 0
    assert new("pack", tmp_path, *GIT)[0] == 2


@pytest.fixture
def monorepo(tmp_path):
    (tmp_path / ".git").mkdir()
    return tmp_path


def hooks(folder):
    return yaml.safe_load((folder / ".pre-commit-config.yaml").read_text())


@pytest.mark.slow
def test_in_a_monorepo_each_workflow_and_the_one_hook_go_to_the_root(monorepo, new):
    assert new("pack", monorepo / "our packs/a")[0] == 0
    assert new("pack", monorepo / "our packs/b", *GIT)[0] == 0

    workflows = monorepo / ".github/workflows"
    first, second = (yaml.safe_load(path.read_text()) for path in sorted(workflows.iterdir()))
    assert first["jobs"]["gate"]["defaults"]["run"]["working-directory"] == "our packs/a"
    assert second["jobs"]["gate"]["steps"][-1]["with"] == {"directory": "our packs/b"}
    [repository] = hooks(monorepo)["repos"]
    command = shlex.split(repository["hooks"][0]["entry"])
    assert (monorepo / command[command.index("--with") + 1]).is_file()
    assert command[-1] == "--force-exclude"
    assert not (monorepo / "our packs/a/.github").exists()


@pytest.mark.parametrize(
    "existing",
    [
        "# Ours.\nrepos:\n- repo: meta\n  hooks: [{id: identity}]",
        "repos:\r\n    -   repo: meta\r\n        hooks: [{id: identity}]\r\nfail_fast: true\r\n",
    ],
)
def test_the_hook_joins_those_that_a_repository_has(monorepo, new, existing):
    write_files(monorepo, {".pre-commit-config.yaml": existing.encode()})

    assert new("pack", monorepo / "a", *GIT)[0] == 0
    assert [one["hooks"][0]["id"] for one in hooks(monorepo)["repos"]] == [
        "identity",
        "toolpen-lint",
    ]
    assert (monorepo / ".pre-commit-config.yaml").read_bytes().startswith(existing[:30].encode())


def test_hooks_that_cannot_be_added_to_are_kept_with_a_note(monorepo, new):
    write_files(monorepo, {".pre-commit-config.yaml": "repos: []\n"})

    assert "id: toolpen-lint" in new("pack", monorepo / "a", *GIT)[1]
    assert hooks(monorepo) == {"repos": []}
