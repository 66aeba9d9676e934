"""What `toolpen new pack` makes of a project, as far as reading its code decides."""

import json
import sys

import pytest

from tests.adoption.sources import tool
from tests.support.files import write_files
from tests.templates.generated import contents
from toolpen.cli import main
from toolpen.gate.linting import lint_stage
from toolpen.gate.ruff import ruff_stage
from toolpen_runtime.image.build.snapshot import snapshot
from toolpen_sdk.packs.pack_config import read_pack

FETCH = "return requests.get('https://{}/a', timeout=5).text"
APP = """
import torch
from smolagents import CodeAgent, InferenceClientModel
CodeAgent([], InferenceClientModel(torch.device("cuda"))).run("Go.")
"""


def gate_findings(config):
    with snapshot(config) as source:
        return [one.rule for stage in (lint_stage, ruff_stage) for one in stage(source).findings]


def test_only_the_tools_and_what_they_reach_are_packed(adopt):
    head = "import requests\nfrom prices import TABLE"
    files = {
        "requirements.txt": "smolagents[litellm]==1.26.0\nrequests>=2\ntorch\npyyaml\n",
        "week-1/my-agent.py": tool("price", "TABLE\n" + FETCH.format("a.example"), head=head) + APP,
        "week-1/prices.py": "import pathlib\nTABLE = pathlib.Path('prices.csv').read_text()\n",
        "week-1/prices.csv": "tea,2",
        "week-1/other.csv": "",
        "app.py": APP,
    }
    made = adopt(files)

    pack = made.settings["tool"]["toolpen"]["pack"]
    assert pack["modules"] == ["week-1/my-agent.py", "week-1/prices.py"]
    assert (pack["import-paths"], pack["data"]) == (["week-1"], ["week-1/prices.csv"])
    assert pack["dependencies"] == ["requests>=2", "smolagents==1.26.0"]
    assert made.config.tools["price"].grants.allows_host("a.example", 443)
    assert gate_findings(made.config) == []
    assert all(
        (made.root / name).read_text().strip() == text.strip() for name, text in files.items()
    )


def test_a_package_under_src_keeps_its_own_name(adopt):
    files = {
        "src/kit/__init__.py": "",
        "src/kit/one.py": "ONE = 1",
        "src/kit/tools.py": tool("one", "return ONE", head="from kit.one import ONE"),
    }
    config = adopt(files).config

    assert [config.module_name(path) for path in config.python_files()] == [
        "kit",
        "kit.one",
        "kit.tools",
    ]


def test_namesakes_get_their_own_names_and_grants(adopt):
    files = {
        f"{folder}/tools.py": tool("search", FETCH.format(host), head="import requests")
        for folder, host in (("main", "a.example"), ("examples", "b.example"))
    }
    made = adopt(files)

    first, second = (made.config.settings_for("search", made.root / name) for name in files)
    assert (first.name, second.name) == (None, "examples_search")
    assert [rule.host for one in (first, second) for rule in one.grants.rules] == [
        "a.example",
        "b.example",
    ]
    assert gate_findings(made.config) == []


def test_tools_that_share_state_get_the_union_of_their_grants(adopt):
    source = tool("load", "ROWS.append(os.environ['REGION'])", head="import os\nROWS = []")
    made = adopt({"rows.py": source + tool("count", "return len(ROWS)") + tool("apart")})

    assert [made.config.tools[name].grants.env for name in ("load", "count", "apart")] == [
        ("REGION",),
        ("REGION",),
        (),
    ]
    assert "shares a process" in made.output


def test_grants_are_printed_widest_first(adopt):
    source = tool("a_plain", head="import requests") + tool("b_fixed", FETCH.format("a.example"))
    source += tool("c_any", "return requests.get(url, timeout=5).text", "url")
    output = adopt({"tools.py": source}).output

    assert output.index("c_any") < output.index("b_fixed") < output.index("a_plain")


def test_old_harmless_findings_pass_and_new_ones_block(adopt):
    made = adopt({"tools.py": tool("job", "unused = 1\nreturn text", "text", "import os")})
    assert gate_findings(made.config) == []

    write_files(made.root, {"tools.py": tool("job", "unused = new = 1\nreturn 1", "text")})
    assert gate_findings(made.config) == ["ruff-F841"]


@pytest.mark.parametrize(
    ("body", "head", "rule"),
    [
        ("return eval(text)", "", "tainted-eval"),
        ("os.system(text)", "import os", "tainted-shell"),
        ("return pickle.loads(text)", "import pickle", "tainted-deserialize"),
        ("sqlite3.connect('a').execute(f'select {text}')", "import sqlite3", "tainted-sql"),
        ("return helper()", "def helper():\n    return eval(str(1))", "ruff-S307"),
        ("return len(API_KEY)", f"API_KEY = 'ghp_{'aB3dE9xQ7' * 4}'", "hardcoded-secret"),
    ],
)
def test_a_dangerous_finding_costs_its_tool_and_is_never_recorded(adopt, body, head, rule):
    made = adopt({"tools.py": tool("bad", body, "text", head) + tool("good", "unused = 1")})

    assert list(made.tools) == ["good"]
    assert made.config.left_out["bad"].startswith(f"{rule} at tools.py:")
    recorded = json.loads((made.root / ".toolpen-baseline.json").read_text())["findings"]
    assert rule not in [row["rule"] for row in recorded]
    assert gate_findings(made.config) == []
    assert "aB3dE9" not in made.text + made.output


def test_each_tool_that_cannot_be_packed_is_named_with_its_reason(adopt):
    cell = {"cell_type": "code", "source": tool("noted"), "metadata": {}}
    files = {
        "tools.py": tool("good") + tool("final_answer"),
        "odd.py": tool("odd", "return ours.one", head="import ours"),
        "runs.py": tool("runs", "subprocess.run(['no-such-program'])", head="import subprocess"),
        "notes.ipynb": json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4}),
        "tests/test_it.py": tool("fake"),
    }
    made = adopt(files)

    causes = {"final_answer": "agent", "odd": "`ours`", "runs": "no-such", "noted": "notebook"}
    assert made.config.left_out.keys() == causes.keys()
    assert all(cause in made.config.left_out[name] for name, cause in causes.items())
    assert all(name in made.output for name in causes) and "see tests/test_it.py" in made.output
    assert made.config.module_entries == ("tools.py",)


@pytest.mark.parametrize(
    "pyproject",
    [
        '[project]\nname = "app"  # Ours.\nversion = "2"',
        '[tool.ruff]\nline-length = 80\n\n[project]\nname = "app"\n\n[tool.toolpen.lint]\n',
        '[project]\r\nname = "app"\r\n',
        '[project]\nname = "app"\n[tool]\nruff.line-length = 80\ntoolpen.lint.ignore = []\n',
    ],
)
def test_the_settings_go_after_all_that_pyproject_holds(adopt, pyproject):
    made = adopt({"pyproject.toml": pyproject.encode(), "tools.py": tool("job")})

    assert (made.root / "pyproject.toml").read_bytes().startswith(pyproject.encode())
    assert (made.config.name, made.config.module_entries) == ("app", ("tools.py",))


@pytest.mark.parametrize(
    ("pyproject", "message"),
    [
        ("tool = {ruff = {}}\n", "Write its inline tables"),
        ("project = 1\n", "project"),
        ("[tool.toolpen.tools.job]\nnetwork = 1\n", "`network` takes a list"),
    ],
)
def test_a_project_that_cannot_be_added_to_is_kept(tmp_path, capsys, pyproject, message):
    before = contents(write_files(tmp_path, {"tools.py": tool("job"), "pyproject.toml": pyproject}))

    assert main(["new", "pack", str(tmp_path), "--executor", "none"]) == 2
    assert contents(tmp_path) == before
    assert message in capsys.readouterr().err


def test_a_generated_tool_joins_an_adopted_pack_with_its_test(adopt, monkeypatch):
    made = adopt({"kit/tools.py": tool("job")})
    monkeypatch.chdir(made.root)

    assert main(["new", "tool", "count", "--template", "basic"]) == 0
    config = read_pack(made.root)
    assert config.module_entries == ("kit/count.py", "kit/tools.py")
    assert config.tests == ("tests/test_count.py",)


def test_a_project_that_asks_for_another_python_gets_a_pack_for_this_one(adopt):
    pyproject = '[project]\nname = "app"\nrequires-python = ">=3.99"'
    made = adopt({"pyproject.toml": pyproject, "tools.py": tool("job")})

    assert made.config.requires_python == f">=3.{sys.version_info.minor}"
    assert "overrides `requires-python`" in made.output


def test_a_file_that_seems_to_hold_a_key_is_not_packed(adopt):
    data = {"credentials.json": "{}", "a.yaml": f"key: ghp_{'aB3dE9xQ7' * 4}", "rates.csv": "1"}
    body = "return " + ", ".join(f"open({name!r}).read()" for name in data)
    made = adopt({"tools.py": tool("job", body), **data})

    assert made.config.data == ("rates.csv",)
    assert "credentials.json, which is not packed" in made.output
