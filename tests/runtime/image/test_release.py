"""One pack's whole way: from its source, through the gate and a registry, to the agents."""

import asyncio
import json
import os
import subprocess
import sys

import mcp
import pytest

from tests.support.command import toolpen
from tests.support.files import write_files
from tests.support.needs import need_docker, need_program
from toolpen import CodeAgent, ToolCallingAgent, load_pack
from toolpen.testing import ScriptedModel

pytestmark = [pytest.mark.slow, pytest.mark.docker]

SOURCE = {
    "pyproject.toml": """
        [project]
        name = "Menu_Cards"
        version = "1.0+test"
        dependencies = ["toolpen", "markupsafe"]

        [tool.toolpen.pack]
        data = ["src/menu_cards/*.json"]
    """,
    "src/menu_cards/__init__.py": "",
    "src/menu_cards/dishes.json": '{"fish": "Fish & chips"}',
    "src/menu_cards/dishes.py": """
        import json
        from importlib.resources import files

        DISHES = json.loads(files("menu_cards").joinpath("dishes.json").read_text())


        def title(dish: str) -> str:
            return DISHES[dish]
    """,
    "src/menu_cards/tools.py": '''
        from markupsafe import _speedups, escape

        from menu_cards.dishes import title
        from toolpen import tool


        @tool(imports=["importlib", "markupsafe"], read_only=True)
        def card(dish: str) -> str:
            """Give a dish's title as HTML, with the kind of file that escaped it.

            Args:
                dish: The dish's short name.
            """
            return f"{escape(title(dish))} ({_speedups.__file__.rpartition('.')[2]})"
    ''',
}
CARD = "Fish &amp; chips (so)"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    need_docker()
    folder = write_files(tmp_path_factory.mktemp("menu"), SOURCE)
    built = toolpen("build", "--executor", "docker", cwd=folder)
    assert built.returncode == 0, built.stdout + built.stderr
    assert "toolpen.lock. Commit it" in built.stderr
    return folder / "dist/menu-cards.oci.tar"


def run(program, *arguments):
    done = subprocess.run(
        [need_program(program), *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def ask_code_agent(tools):
    model = ScriptedModel(["```python\nfinal_answer(card('fish'))\n```"])
    with CodeAgent(tools, model, executor_type="docker") as agent:
        return agent.run("What does the card say?")


def test_a_pack_with_compiled_code_is_read_by_skopeo_loaded_by_docker_and_called_by_both_agents(
    archive, cli
):
    facts = json.loads(cli("inspect", archive, "--json").out)
    assert (
        json.loads(run("skopeo", "inspect", f"oci-archive:{archive}"))["Digest"] == facts["digest"]
    )
    assert (
        json.loads(run("skopeo", "inspect", "--config", f"docker-archive:{archive}"))["config"][
            "User"
        ]
        == "65532:65532"
    )
    assert "menu-cards:1.0_test" in run("docker", "load", "--input", archive)
    try:
        code = "from menu_cards.tools import card; print(card('fish'))"
        assert (
            run(
                "docker", "run", "--rm", "--network=none", "menu-cards:1.0_test", "-c", code
            ).strip()
            == CARD
        )
        with load_pack(archive, executor_type="docker") as pack:
            assert ask_code_agent(pack.tools) == CARD
            replies = [
                {"name": "card", "arguments": {"dish": "fish"}},
                lambda request: {
                    "name": "final_answer",
                    "arguments": {"answer": request["messages"][-1]["content"]},
                },
            ]
            assert CARD in ToolCallingAgent(pack.tools, ScriptedModel(replies)).run(
                "What does the card say?"
            )
    finally:
        run("docker", "rmi", "menu-cards:1.0_test")


def test_a_signed_release_is_pulled_verified_and_used_by_every_kind_of_client(
    archive, registry, keys, cli, monkeypatch, tmp_path
):
    repository, key = f"{registry.host}/team/menu", keys / "ours.pub"
    published = cli("publish", archive, repository, "--sign-key", keys / "ours.key")
    assert published.code == 0, published.err
    digest = published.out.strip().partition("@")[2]
    ref = f"{repository}@{digest}"

    monkeypatch.setenv("TOOLPEN_CACHE_DIR", str(tmp_path / "empty"))
    with load_pack(ref, executor_type="docker", verify_key=key) as pack:
        assert ask_code_agent(pack.tools) == CARD

    assert digest in run("docker", "pull", ref)
    run("docker", "rmi", ref)
    authentication = ["--tls-verify=false", "--authfile", registry.docker_config / "config.json"]
    assert (
        json.loads(run("skopeo", "inspect", *authentication, f"docker://{repository}:1.0_test"))[
            "Digest"
        ]
        == digest
    )
    monkeypatch.setenv("SYFT_CHECK_FOR_APP_UPDATE", "false")
    scan = json.loads(
        run("syft", "scan", f"registry:{ref}", "--output=json", "--select-catalogers=-file")
    )
    assert scan["source"]["metadata"]["manifestDigest"] == digest
    assert {"markupsafe", "pydantic"} <= {
        artifact["name"].lower() for artifact in scan["artifacts"]
    }

    async def call_over_mcp():
        serve = ["-m", "toolpen", "serve", ref, "--executor", "docker", "--verify-key", str(key)]
        async with mcp.Client(
            mcp.StdioServerParameters(command=sys.executable, args=serve, env=dict(os.environ))
        ) as client:
            return await client.call_tool("card", {"dish": "fish"})

    assert CARD in asyncio.run(call_over_mcp()).content[0].text
