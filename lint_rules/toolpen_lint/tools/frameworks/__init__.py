"""One dialect for each framework. tests/lint/conformance tests each against the real one."""

from toolpen_lint.tools.frameworks import (
    crewai,
    langchain,
    mcp,
    openai_agents,
    others,
    pydantic_ai,
    smolagents,
    strands,
    toolpen,
)
from toolpen_lint.tools.frameworks.dialect import Dialect

# For the tools that a setting names. Nothing is known of what their framework refuses.
CUSTOM = Dialect("custom", "the framework", (), type_problem=lambda tool, type_: None)
# For the likely tools of any other framework, which get only the security rules.
OTHER = others.DIALECT

DIALECTS = (
    toolpen.DIALECT,
    smolagents.DIALECT,
    langchain.DIALECT,
    mcp.SDK,
    mcp.FASTMCP,
    openai_agents.DIALECT,
    pydantic_ai.DIALECT,
    crewai.DIALECT,
    strands.DIALECT,
    OTHER,
)
