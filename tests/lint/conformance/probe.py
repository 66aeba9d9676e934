"""Ask a framework what it makes of each module in a folder: `python probe.py FOLDER FRAMEWORK...`.

This runs in the framework's own environment, which has no toolpen. Each module leaves its tool in
`subject`.
"""

import asyncio
import importlib.util
import json
import logging
import sys
import warnings
from pathlib import Path


def toolpen(module):
    tool = module.subject() if isinstance(module.subject, type) else module.subject
    return tool.name, tool.description, tool.input_schema


def smolagents(module):
    tool = module.subject() if isinstance(module.subject, type) else module.subject
    return tool.name, tool.description, {"properties": tool.inputs}


def langchain(module):
    from langchain_core.utils.function_calling import convert_to_openai_tool

    tool = module.subject() if isinstance(module.subject, type) else module.subject
    function = convert_to_openai_tool(tool)["function"]
    return function["name"], function["description"], function["parameters"]


def mcp(module):
    (tool,) = asyncio.run(module.server.list_tools())
    return tool.name, tool.description, tool.input_schema


def fastmcp(module):
    (tool,) = asyncio.run(module.server.list_tools())
    return tool.name, tool.description, tool.parameters


def openai_agents(module):
    return module.subject.name, module.subject.description, module.subject.params_json_schema


def pydantic_ai(module):
    (tool,) = module.toolset.tools.values()
    return tool.name, tool.description, tool.tool_def.parameters_json_schema


def crewai(module):
    tool = module.subject() if isinstance(module.subject, type) else module.subject
    return tool.name, tool.description, tool.args_schema.model_json_schema()


def strands(module):
    spec = module.subject.tool_spec
    return spec["name"], spec["description"], spec["inputSchema"]["json"]


def describe(path, ask):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        name, description, schema = ask(module)
    except Exception as error:
        return {"refused": f"{type(error).__name__}: {error}"}
    described = {
        key: value.get("description", "") for key, value in schema.get("properties", {}).items()
    }
    return {"name": name, "description": description or "", "parameters": described}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    folder, *frameworks = sys.argv[1:]
    answers = {
        f"{framework}/{path.name}": describe(path, globals()[framework.replace("-", "_")])
        for framework in frameworks
        for path in sorted(Path(folder, framework).glob("*.py"))
    }
    Path(folder, f"{frameworks[0]}.json").write_text(json.dumps(answers))
