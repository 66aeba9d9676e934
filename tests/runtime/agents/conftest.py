import warnings

import pytest

from toolpen import CodeAgent
from toolpen_runtime.models.scripted import ScriptedModel


@pytest.fixture
def code_agent():
    """Make CodeAgents with scripted replies and the quickest executor."""
    made = []

    def make(replies, tools=(), **options):
        made.append(CodeAgent(tools, ScriptedModel(replies), executor_type="local", **options))
        return made[-1]

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*sandbox")
        yield make
    for agent in made:
        agent.cleanup()
