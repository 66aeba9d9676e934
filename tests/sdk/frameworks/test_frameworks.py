"""Each framework's tools, found, described and called with the real framework."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sdk.frameworks.samples import SAMPLES
from tests.support.command import REPOSITORY
from tests.support.files import write_files
from tests.support.needs import missing, need_module

pytestmark = pytest.mark.slow

PYPROJECT = '[project]\nname = "kitchen"\nversion = "1"\n[tool.toolpen.pack]\n'
WITH_CONTEXT = [name for name, (_, source) in SAMPLES.items() if "def cook" in source]
QUIET = {
    "OTEL_SDK_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "LANGSMITH_TRACING": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "HF_HUB_OFFLINE": "1",
}


def python_of(environment):
    if environment is None:
        for module in ("langchain_core", "mcp", "smolagents"):
            need_module(module)
        return sys.executable
    python = REPOSITORY / ".cache/frameworks" / environment / "bin/python"
    return python if python.exists() else missing("run .ci/setup.d/frameworks.sh")


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    """Return a function that gives what the probe saw of a sample. Each environment starts once."""

    @functools.cache
    def run(environment):
        root = tmp_path_factory.mktemp("frameworks")
        folders = []
        for name, source in [(n, s) for n, (e, s) in SAMPLES.items() if e == environment]:
            module = f"{name}-tools"
            settings = f'{PYPROJECT}modules = ["{module}.py"]\n'
            factory = f'[tool.toolpen.tools.cook]\nfactory = "{module}:context"\n'
            if name.endswith("published"):
                settings += f'[tool.toolpen.server]\nrun = "{module}:server.run"\n'
            variants = {name: settings}
            if name in WITH_CONTEXT:
                variants[f"{name}+factory"] = settings + factory
            for folder, text in variants.items():
                write_files(root / folder, {"pyproject.toml": text, f"{module}.py": source})
                folders.append(folder)
        probe = Path(__file__).with_name("probe.py")
        variables = {"PYTHONPATH": str(REPOSITORY / "sdk"), "HOME": str(root), **QUIET}
        command = [python_of(environment), "-P", probe, "out.json", *folders]
        done = subprocess.run(
            command, cwd=root, env={"PATH": os.defpath, **variables}, capture_output=True, text=True
        )
        return done, root / "out.json"

    def seen(name, key=None):
        done, output = run(SAMPLES[name][0])
        assert done.returncode == 0, done.stderr
        return json.loads(output.read_text())[key or name]

    return seen


@pytest.mark.parametrize("name", SAMPLES)
def test_a_tool_keeps_its_schema_and_answers(probed, name):
    seen = probed(name)
    entry = seen["entries"]["grams"]
    assert entry["description"].startswith("Convert cups of flour to grams.")
    assert entry["input_schema"]["properties"]["cups"]["type"] == "number"
    assert entry["input_schema"]["required"] == ["cups"]
    assert seen["calls"]["right"] == {"grams": 240}
    assert seen["failures"].keys() <= {"cook"}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_model_can_set_only_what_the_schema_shows(probed, name):
    calls = probed(name)["calls"]
    assert "`cups` must be a number" in calls["wrong"]
    assert "`name` is not a known parameter" in calls["unlisted"]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_failure_is_an_error_and_no_result(probed, name):
    kind, _, message = probed(name)["calls"]["failing"].partition(": ")
    assert kind in ("ValueError", "ToolError")
    assert "smoke" in message


@pytest.mark.parametrize("name", [name for name in SAMPLES if "low-level" not in name])
def test_other_ways_to_declare_a_tool_are_found(probed, name):
    seen = probed(name)
    assert seen["calls"]["eggs"] == 6
    assert "grams" not in seen["async"]
    assert ("burn" in seen["async"]) == (name not in ("smolagents", "mcp-2-published"))


@pytest.mark.parametrize("name", WITH_CONTEXT)
def test_a_run_context_is_named_as_the_reason_or_comes_from_a_factory(probed, name):
    assert "needs a run context" in probed(name)["failures"]["cook"]
    assert probed(name, f"{name}+factory")["calls"]["cook"] == "Kim"


@pytest.mark.parametrize("name", ["openai-agents", "pydantic-ai"])
def test_a_frameworks_own_need_for_approval_is_kept(probed, name):
    assert probed(name)["entries"]["count_eggs"]["approval"] is True


@pytest.mark.parametrize("name", ["mcp-1", "mcp-2", "mcp-2-published", "fastmcp"])
def test_a_servers_hints_and_output_schema_are_kept(probed, name):
    entry = probed(name)["entries"]["count_eggs"]
    assert (entry["hints"], entry["output_schema"]) == ({"read_only": True}, {"type": "integer"})


def test_pydantic_ai_and_openai_agents_use_our_tools(probed):
    exports = probed("pydantic-ai", "exports")
    assert json.loads(exports["pydantic-ai"]) == {"double": [0, 0]}
    result, refusal = exports["openai-agents"]
    assert result == "[2, 2]"
    assert "must be an integer" in refusal
    assert exports["approval"] == [True, True]
