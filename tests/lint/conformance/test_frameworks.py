"""The linter's verdicts, against what the installed frameworks do with the same code."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lint.conformance.declarations import BROKEN, SOUND
from tests.lint.conformance.samples import FUNCTIONS, LAYOUTS, OPENINGS, PRELUDE
from tests.lint.linting import fix_files, lint_files
from tests.support.command import REPOSITORY
from tests.support.needs import missing

ENVIRONMENTS = {
    "toolpen": ("toolpen", "smolagents", "langchain", "mcp"),
    "others": ("fastmcp", "openai-agents", "pydantic-ai", "strands"),
    "crewai": ("crewai",),
}
QUIET = {
    **dict.fromkeys(
        ("OTEL_SDK_DISABLED", "CREWAI_DISABLE_TELEMETRY", "OPENAI_AGENTS_DISABLE_TRACING"), "true"
    ),
    "CREWAI_TRACING_ENABLED": "false",
    "LANGSMITH_TRACING": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "HF_HUB_OFFLINE": "1",
    "PYTHONDONTWRITEBYTECODE": "",  # Compiling CrewAI takes far longer than the test.
}
# Faults that are worth a warning even if all of it reaches the model.
FAULTY = ("stale", "no_summary", "example_after", "dashes")


def modules_for(framework):
    openings = [opening for key, opening in OPENINGS.items() if key.split()[0] == framework]
    sources = {
        **{
            f"{name}__{n}": f"{opening}\n{code}"
            for n, opening in enumerate(openings)
            for name, code in FUNCTIONS.items()
        },
        **{f"sound__{n}": code for n, code in enumerate(SOUND[framework])},
        **{f"broken__{n}": code for n, code in enumerate(BROKEN.get(framework, ()))},
    }
    return {f"{framework}/{name}.py": PRELUDE + code for name, code in sources.items()}


def sample_of(path):
    return Path(path).stem.partition("__")[0]


def loses_text(answer):
    return not all(word in json.dumps(answer) for word in ("ALPHA", "OMEGA"))


def disagreement(sample, answer, findings):
    errors = [finding for finding in findings if finding.severity == "error"]
    if "refused" in answer:
        return None if errors else "it is refused, with no error"
    if (
        errors and errors[0].rule != "variadic-parameter"
    ):  # smolagents takes one, and then fails every call.
        return "it is accepted, with an error"
    if sample == "sound":
        return "it is sound, with a finding" if findings else None
    if loses_text(answer) and not findings and sample != "kwargs":
        return "a description is lost, with no finding"
    if not loses_text(answer) and findings and sample in LAYOUTS and sample not in FAULTY:
        return "nothing is lost, with a finding"
    return None


@pytest.mark.parametrize("environment", ENVIRONMENTS)
@pytest.mark.slow
def test_findings_agree_with_the_frameworks(tmp_path, environment):
    python = (
        sys.executable
        if environment == "toolpen"
        else REPOSITORY / f".cache/frameworks/{environment}/bin/python"
    )
    if not os.path.exists(python):
        missing(
            "these frameworks are not installed: run `bash "
            ".ci/setup.d/frameworks.sh` to run this test"
        )
    frameworks = ENVIRONMENTS[environment]
    files = {
        path: code for framework in frameworks for path, code in modules_for(framework).items()
    }
    # Each module stands alone, so they may all use one name. Their bodies do not matter.
    settings = {
        "pyproject.toml": (
            '[tool.toolpen.lint]\nselect = ["TP1", "TP2"]\nignore = ["duplicate-tool"]'
        )
    }
    report = lint_files(tmp_path / "linted", files | settings)
    relaid = fix_files(
        tmp_path / "linted", files, select=("malformed-args", "truncated-description")
    )
    relaid = {
        path.replace("/", "/fixed__"): code for path, code in relaid.items() if code != files[path]
    }
    for path, code in (files | relaid).items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(code)

    command = [python, "-P", Path(__file__).with_name("probe.py"), tmp_path, *frameworks]
    subprocess.run(
        command, env={**os.environ, **QUIET, "HOME": str(tmp_path)}, cwd=tmp_path, check=True
    )
    answers = json.loads((tmp_path / f"{frameworks[0]}.json").read_text())

    faults = []
    for path in files:
        answer, findings = (
            answers[path],
            [finding for finding in report.findings if finding.path == path],
        )
        found = [(tool.name, tool.framework) for tool in report.tools if tool.path == path]
        if fault := disagreement(sample_of(path), answer, findings):
            faults.append(f"{path}: {fault}: {answer} {[finding.message for finding in findings]}")
        if sample_of(path) == "sound":
            assert (found, list(answer["parameters"])) == (
                [(answer["name"], path.split("/")[0])],
                ["harbour"],
            ), path
        assert sample_of(path) != "broken" or "refused" in answer, path
    faults += [
        f"{path}: still lost: {answers[path]}" for path in relaid if loses_text(answers[path])
    ]
    assert not faults, "\n".join(faults)
