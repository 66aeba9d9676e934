"""Scripts like smolagents' tutorials, run under both libraries with only the import changed."""

import json
import os
import runpy
from functools import partial
from pathlib import Path

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import need_docker, need_module
from tests.support.providers import Provider
from tests.support.scripts import answer, call
from toolpen import AgentError, ToolCallingAgent, load_pack
from toolpen.testing import ScriptedModel

need_module("smolagents")
need_module("openai")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*sandbox", "ignore:::pydantic")]

TOUR = """total = sum(travel_minutes(a, b, mode='bicycle') for a, b in zip(stops, stops[1:]))
print(total)"""
CODES = [
    TOUR,
    "final_answer(str(total))",
    "final_answer(total)",
    "import json\nfinal_answer(json.loads(str(total)) * 2)",
]


def tagged(code):
    return f"Thought: I will work it out.\n<code>\n{code}\n"


SCRIPTS = {
    "code_agent": (
        [tagged(code) for code in CODES],
        [
            "step 1 of 6 11",
            "step 2 of 6 11",
            "step 3 of 6 11",
            "81",
            "step 1 of 6 11",
            "162",
            str(CODES),
        ],
    ),
    "tool_calling_agent": (
        [call("most_downloaded", task="translation"), answer("polyglot")],
        ["polyglot success 36", "acme/polyglot most_downloaded"],
    ),
    "memory": (
        ["Hi.", tagged("final_answer(6 * 7)")],
        ["Hi.", "What is six times seven? 1", "final_answer(6 * 7)", "1"],
    ),
    "structured_manager": (
        [
            {"thought": "Ask.", "code": "report = researcher(task='Name the capital of Norway.')"},
            answer("Oslo"),
            {"thought": "Read.", "code": "final_answer('Oslo' in report)"},
        ],
        ["step 1 False", "step 2 True", "answer True"],
    ),
}


@pytest.fixture
def run_script(tmp_path, monkeypatch, capsys):
    def run(name, library, replies):
        source = (Path(__file__).parent / "scripts" / f"{name}.py").read_text()
        assert source.count("from smolagents import") == 1
        script = tmp_path / f"{name}.py"
        script.write_text(source.replace("from smolagents import", f"from {library} import"))
        with Provider(replies) as server:
            monkeypatch.setenv("SERVER", f"{server.url}/v1")
            runpy.run_path(str(script), run_name="__main__")
        assert len(server.requests) == len(replies)
        return capsys.readouterr().out.strip().splitlines()

    return run


@pytest.mark.parametrize("library", ["smolagents", "toolpen"])
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_prints_the_same_under_both_libraries(run_script, name, library):
    replies, printed = SCRIPTS[name]

    assert run_script(name, library, replies) == printed


# smolagents would build its image from a registry. To run its half, give DockerExecutor's arguments
# for an image that holds Jupyter's kernel gateway, smolagents, NumPy and a shell:
# {"image_name": ..., "build_new_image": false}.
THEIR_DOCKER = os.environ.get("TOOLPEN_TEST_SMOLAGENTS_DOCKER")


@pytest.mark.parametrize("library", ["toolpen", "smolagents"] if THEIR_DOCKER else ["toolpen"])
@pytest.mark.docker
def test_a_script_that_asks_for_docker_gets_it(run_script, library, monkeypatch):
    need_docker()
    if library == "smolagents":
        from smolagents import DockerExecutor

        monkeypatch.setattr(
            "smolagents.agents.DockerExecutor", partial(DockerExecutor, **json.loads(THEIR_DOCKER))
        )

    assert run_script("docker_agent", library, [tagged("final_answer(double(21))")]) == ["42"]


@pytest.mark.docker
def test_names_that_smolagents_has_since_dropped_still_work(run_script):
    need_docker()
    replies = [
        tagged("a, b = 0, 1\nfor _ in range(20):\n    a, b = b, a + b\nprint(a)"),
        tagged("final_answer(a)"),
    ]

    assert run_script("older_names", "toolpen", replies) == ["6765", "['6765', '']"]


@pytest.mark.docker
def test_a_smolagents_agent_calls_a_packs_tool_in_its_cell():
    import smolagents

    need_docker()
    with (
        Provider([tagged("final_answer(price('bread'))")]) as server,
        load_pack(REPOSITORY / "benchmarks" / "shop", executor_type="docker") as pack,
    ):
        model = smolagents.OpenAIModel("stand-in", api_base=f"{server.url}/v1", api_key="none")
        agent = smolagents.CodeAgent(
            [tool.to_smolagents() for tool in pack.tools], model, verbosity_level=-1
        )

        assert agent.run("Price the bread.") == 2.75


def test_a_smolagents_agent_is_refused_as_a_managed_one():
    import smolagents

    with pytest.raises(AgentError, match="Import its class from toolpen"):
        ToolCallingAgent(
            [],
            ScriptedModel([]),
            managed_agents=[smolagents.ToolCallingAgent([], smolagents.Model())],
        )
