import json
from xml.etree import ElementTree

import pytest

from tests.support.command import toolpen
from tests.support.files import write_files
from tests.support.git import commit_all, git
from tests.support.packs import built_pack
from toolpen.gate.ruff import ruff_stage
from toolpen_lint.files.baseline import write_baseline
from toolpen_runtime.image.build.snapshot import snapshot
from toolpen_sdk.packs.pack_config import read_pack

pytestmark = pytest.mark.slow

PYPROJECT = '[project]\nname = "demo"\nversion = "1.0"\n[tool.toolpen.pack]\n'
TOOLS = '''
from toolpen import tool


@tool
def double(amount: int) -> int:
    """Double a whole amount.

    Args:
        amount: The amount to double.
    """
    return amount * 2
'''


def make_pack(folder, tools=TOOLS, settings="", **more):
    return write_files(
        folder,
        {
            "pyproject.toml": PYPROJECT + settings,
            "demo/__init__.py": "",
            "demo/tools.py": tools,
            **more,
        },
    )


def check(folder, *options):
    done = toolpen("check", "--format", "json", *options, cwd=folder)
    verdict = json.loads(done.stdout)
    assert done.returncode == (0 if verdict["passed"] else 1)
    return verdict


def ruff_of(folder):
    with snapshot(read_pack(folder)) as source:
        return ruff_stage(source)


def outcomes(verdict):
    return {
        stage["name"]: stage["outcome"]
        for stage in verdict["stages"]
        if stage["outcome"] != "passed"
    }


def test_a_sound_pack_passes_with_its_waivers_on_record(tmp_path):
    tools = TOOLS.replace(
        "@tool",
        "import os  # noqa: F401\n@tool(env=['A'])  # toolpen: ignore[unused-grant] for later",
    )
    verdict = check(make_pack(tmp_path, tools))
    assert (verdict["passed"], outcomes(verdict)) == (True, {})
    assert [(one["rule"], one["reason"]) for one in verdict["waivers"]] == [
        ("unused-grant", "for later"),
        ("F401", "noqa"),
    ]


def test_one_run_reports_every_stage_in_every_form(tmp_path):
    tools = (
        TOOLS.replace("@tool", "@tool(network=['a.example'])")
        + "\n\ndef spare():\n    return nowhere\n"
    )
    files = {
        "tests/test_it.py": "def test_odd():\n    raise ValueError('<b>```|@all \\x1b[31m')",
        "ruff.toml": "lint.ignore = ['F821']",
        ".gitignore": "demo/",
        "toolpen.lock": "not a lock",
    }
    reports = [f"--report={form}=out/{form}" for form in ("sarif", "junit", "markdown", "text")]
    assert outcomes(check(make_pack(tmp_path, tools, **files), *reports)) == {
        "lint": "failed",
        "ruff": "failed",
        "lock": "failed",
        "tests": "could-not-run",
    }
    (tmp_path / "toolpen.lock").unlink()
    assert outcomes(check(tmp_path, *reports))["tests"] == "failed"

    results = json.loads((tmp_path / "out/sarif").read_text())["runs"][0]["results"]
    assert [result["ruleId"] for result in results] == ["unused-grant", "ruff-F821", "failed-test"]
    assert ElementTree.parse(tmp_path / "out/junit").getroot().get("failures") == "3"
    markdown = (tmp_path / "out/markdown").read_text()
    assert "| tests | **failed** |" in markdown
    assert "````text\ntests/test_it.py:1:1: failed-test: test_odd failed" in markdown
    assert "\x1b" not in markdown + (tmp_path / "out/text").read_text()


def test_the_guard_catches_what_the_linter_cannot(tmp_path):
    tools = TOOLS.replace(
        "return amount * 2", "return amount * len(vars(os)['environ'].get('HOME', ''))"
    )
    tools = "import os\n" + tools.replace("@tool", "@tool(imports=['os'])")
    test = "from demo.tools import double\ndef test_it():\n    assert double(0) == 0"
    verdict = check(make_pack(tmp_path, tools, **{"tests/test_it.py": test}))
    assert outcomes(verdict) == {"tests": "failed"}
    assert "HOME" in json.dumps(verdict)


@pytest.mark.parametrize(
    ("tools", "settings", "failing"),
    [("", "", "lint"), (TOOLS, "[tool.pytest.ini_options]\naddopts = '-p no:toolpen'", "tests")],
    ids=["no tools", "plugin switched off"],
)
def test_a_check_of_nothing_does_not_pass(tmp_path, tools, settings, failing):
    assert failing in outcomes(check(make_pack(tmp_path, tools, settings)))


def test_a_file_that_ruff_cannot_read_does_not_pass(tmp_path):
    (make_pack(tmp_path) / "demo/old.py").write_bytes(
        "# coding: latin-1\nprint(nowhere, 'é')\n".encode("latin-1")
    )
    assert [(one.code, one.path) for one in ruff_of(tmp_path).findings] == [("E902", "demo/old.py")]


def test_a_folder_that_is_no_pack_is_bad_input(tmp_path):
    done = toolpen("check", tmp_path)
    assert (done.returncode, "toolpen new pack" in done.stderr) == (2, True)


def test_a_breaking_change_since_a_revision_fails_until_accepted(tmp_path):
    pack = make_pack(tmp_path / "packs/one")
    commit_all(tmp_path)
    make_pack(pack, TOOLS.replace("double(", "twice("))
    status = git(tmp_path, "status", "--porcelain")
    verdict = check(pack, "--against", "HEAD")
    assert outcomes(verdict) == {"release": "failed"}
    assert [change["name"] for change in verdict["changes"] if change["blocks"]] == [
        "removed-tool:double"
    ]
    assert git(tmp_path, "status", "--porcelain") == status

    (pack / "pyproject.toml").write_text(PYPROJECT + 'accept = ["removed-tool:double"]')
    assert toolpen("diff", "git:HEAD", "packs/one", cwd=tmp_path).returncode == 0
    unknown = toolpen("diff", "git:v9", ".", cwd=pack)
    assert (unknown.returncode, "no revision 'v9'" in unknown.stderr) == (2, True)


def test_an_image_is_compared_with_a_folder(tmp_path):
    image = built_pack({"tools.py": TOOLS})
    assert "No change" in toolpen("diff", image, image).stdout
    make_pack(tmp_path, TOOLS.replace("@tool", "@tool(secrets=['KEY'])"))
    done = toolpen("diff", image, tmp_path)
    assert (done.returncode, "--accept grant:double:secrets:KEY" in done.stdout) == (1, True)
    assert toolpen("diff", image, tmp_path, "--accept", "grant:double:secrets:KEY").returncode == 0


def test_several_packs_get_one_report_and_a_new_one_passes_against_its_base(tmp_path):
    make_pack(tmp_path / "old")
    commit_all(tmp_path)
    make_pack(tmp_path / "old", TOOLS.replace("double(", "twice("))
    make_pack(tmp_path / "new")
    verdict = check(tmp_path, "old", "new", "--against", "HEAD", "--report=junit=report.xml")
    assert [outcomes(pack) for pack in verdict["packs"]] == [{"release": "failed"}, {}]
    assert len(ElementTree.parse(tmp_path / "report.xml").getroot()) == 10


def test_a_baseline_holds_back_ruffs_old_findings_alone(tmp_path):
    old = ruff_of(make_pack(tmp_path, f"import os\n{TOOLS}")).findings
    write_baseline(str(tmp_path / ".toolpen-baseline.json"), old, (), str(tmp_path))
    make_pack(tmp_path, f"import sys\nimport os\n{TOOLS}")
    stage = ruff_of(tmp_path)
    assert [finding.message for finding in stage.findings] == ["`sys` imported but unused"]
    assert [waiver.rule for waiver in stage.waivers] == ["baseline"]
