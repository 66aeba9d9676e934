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
from pydantic import AfterValidator, field_validator
---
"""


@pytest.mark.parametrize(
    ("framework", "head", "text", "is_found"),
    [
        ("toolpen", "@tool\ndef act(job: Job)", "job.name", False),
        ("toolpen", "@tool\ndef act(job: Job)", "job.note", True),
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
