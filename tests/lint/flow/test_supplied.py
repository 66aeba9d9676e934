"""What a framework does to a tool's arguments before the tool gets them."""

import pytest

from tests.lint.flow.programs import findings_of

CHECK = """
def word(text):
    if not text.isalnum():
        raise ValueError
    return text
class Job(BaseModel):
    name: str
    note: str
    @field_validator("name")
    @classmethod
    def check(cls, value):
        return word(value)
class Pair(BaseModel):
    name: str
    note: str
    @model_validator(mode="after")
    def check(self):
        word(self.name)
        return self
from pydantic import AfterValidator, field_validator, model_validator
---
"""


@pytest.mark.parametrize(
    ("framework", "head", "text", "is_found"),
    [
        ("toolpen", "@tool\ndef act(job: Job)", "job.name", False),
        ("toolpen", "@tool\ndef act(job: Job)", "job.note", True),
        ("toolpen", "@tool\ndef act(pair: Pair)", "pair.name", False),
        ("toolpen", "@tool\ndef act(pair: Pair)", "pair.note", True),
        ("toolpen", "@tool\ndef act(name: Annotated[str, AfterValidator(word)])", "name", False),
        ("smolagents", "@tool\ndef act(name: Annotated[str, AfterValidator(word)])", "name", True),
        ("langchain_core.tools", "@tool(args_schema=Job)\ndef act(name, note)", "name", False),
    ],
)
def test_a_validator_counts_where_the_framework_runs_it(tmp_path, framework, head, text, is_found):
    found = findings_of(
        tmp_path, f"{CHECK}{head}:\n    os.system('ls ' + {text})", "tainted-", framework
    )

    assert bool(found) == is_found


def test_an_argument_is_followed_into_the_dependencies_of_a_run(tmp_path):
    program = """
        from pydantic_ai import Agent, RunContext
        class Needs:
            web: httpx.AsyncClient
            def run(self, line): os.system(line)
        ---
        agent = Agent("a-model")
        @agent.tool  # As @tool would.
        async def act(context: RunContext[Needs], x: str):
            context.deps.run(x), await context.deps.web.get(x)
        """

    assert {finding.rule for finding in findings_of(tmp_path, program, "tainted-")} == {
        "tainted-shell",
        "tainted-url",
    }


SERVER = """
    from contextlib import asynccontextmanager
    from fastmcp import Context, FastMCP
    from fastmcp.dependencies import Depends
    from fastmcp.server.lifespan import lifespan
    def signed():
        return httpx.Client(base_url=BASE, headers={{"Authorization": os.environ["KEY"]}})
    class State:
        def __init__(self): self.web = signed()
    @{decorator}
    async def start(server):
        requests.get(BASE)
        yield {state}
    server = FastMCP("a", lifespan=start)
    ---
    @server.tool  # As @tool would.
    def act(x: str, ctx: Context, web=Depends(signed)):
        {client}.get(f"/items/{{x}}")
    """


@pytest.mark.parametrize(
    ("decorator", "state", "client"),
    [
        ("asynccontextmanager", "State()", "ctx.request_context.lifespan_context.web"),
        ("lifespan", '{"web": signed()}', 'ctx.lifespan_context["web"]'),
        ("asynccontextmanager", "None", "web"),
    ],
)
def test_a_client_that_the_server_hands_over_is_known(tmp_path, decorator, state, client):
    program = SERVER.format(decorator=decorator, state=state, client=client)

    found = findings_of(tmp_path, program, ("tainted-", "missing-timeout"))

    assert [finding.rule for finding in found] == ["tainted-url-path"]
