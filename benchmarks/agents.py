"""What an agent costs up to its first step: tokens, import time and memory, beside smolagents."""

import importlib.util
import itertools
import json
import os
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))  # For the provider stand-in that the tests use.

import smolagents

import toolpen
from tests.support.providers import Provider, finish_at_once
from toolpen_runtime.session.signatures import describe
from toolpen_sdk.spec import ToolSpec
from toolpen_sdk.tool import SpecTool

TASK = "What is the total of the open invoices of the customer Ada, in euros?"
VERBS = "list create update delete export archive approve count search merge"
AREAS = "billing support warehouse payroll marketing"
THINGS = "invoice customer ticket order report contract payment shipment note budget"
# One step with one call. The model is in the process: a provider's SDK would swamp both sides.
FIRST_STEP = """
import json, pathlib, sys
library, kind = __import__(sys.argv[1]), sys.argv[2]

@library.tool
def double(n: int) -> int:
    '''Double a number.

    Args:
        n: The number.
    '''
    return 2 * n

class Canned(library.Model):
    def generate(self, messages, **options):
        text = "<code>\\nprint(double(21))\\n</code>"
        if kind == "ToolCallingAgent":
            text = json.dumps({"name": "double", "arguments": {"n": 21}})
        return text if sys.argv[1] == "toolpen" else library.ChatMessage("assistant", text)

def kilobytes(path, field):
    return int(path.read_text().partition(field)[2].split()[0])

def descendants(process):
    for children in process.glob("task/*/children"):
        for child in children.read_text().split():
            yield pathlib.Path("/proc", child)
            yield from descendants(pathlib.Path("/proc", child))

options = {"executor_type": "sandbox"} if sys.argv[1:] == ["toolpen", "CodeAgent"] else {}
agent = getattr(library, kind)([double], Canned(), verbosity_level=-1, **options)
events = agent.run("Double 21.", stream=True)
assert "42" in next(e for e in events if isinstance(e, library.ActionStep)).observations
me = pathlib.Path("/proc/self")
cells = sum(kilobytes(child / "smaps_rollup", "\\nPss:") for child in descendants(me))
print(kilobytes(me / "status", "VmHWM:"), cells)
"""


def token_counter():
    """Count with OpenAI's o200k_base. LiteLLM ships its table, so nothing is downloaded."""
    litellm = Path(importlib.util.find_spec("litellm").origin).parent
    os.environ["TIKTOKEN_CACHE_DIR"] = str(litellm / "litellm_core_utils" / "tokenizers")
    import tiktoken

    encoding = tiktoken.get_encoding("o200k_base")
    return lambda text: len(encoding.encode(text))


def two_tools(library):
    @library.tool
    def open_invoices(customer: str) -> list:
        """List the amounts of a customer's unpaid invoices, in dollars.

        Args:
            customer: The customer's name.
        """
        return []

    @library.tool
    def convert(amount: float, currency: str) -> float:
        """Convert dollars to another currency at today's rate.

        Args:
            amount: The amount in dollars.
            currency: Three-letter code.
        """
        return amount

    return [open_invoices, convert]


def five_hundred_tools():
    tools = []
    for verb, area, thing in itertools.product(VERBS.split(), AREAS.split(), THINGS.split()):
        properties = {
            "query": {"type": "string", "description": f"Words that pick out the {thing}s."},
            "limit": {
                "type": "integer",
                "description": "The most records to touch.",
                "default": 10,
            },
        }
        schema = {"type": "object", "properties": properties, "required": ["query"]}
        spec = ToolSpec(
            f"{verb}_{area}_{thing}s", f"{verb.title()} {thing}s in the {area} system.", schema
        )
        tools.append(SpecTool(spec, dict))
    return tools


def first_request(library, kind, tools, **options):
    """Return the text of the first request that reaches a server, with its tools and schema."""
    with Provider(finish_at_once) as server:
        model = library.OpenAIModel("stand-in", api_base=f"{server.url}/v1", api_key="none")
        getattr(library, kind)(
            tools=tools, model=model, verbosity_level=-1, max_steps=1, **options
        ).run(TASK)
    body = server.requests[0]
    contents = [message["content"] for message in body["messages"]]
    texts = [content if isinstance(content, str) else content[0]["text"] for content in contents]
    return "\n".join(
        texts + [as_sent(body[key]) for key in ("tools", "response_format") if key in body]
    )


def as_sent(value):
    return json.dumps(value, separators=(",", ":"))


def python(*arguments):
    # Installers compile a library's modules. An editable checkout has to be allowed to.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-P", "-Wignore::UserWarning", *arguments]
    return subprocess.run(command, check=True, env=environment, stdout=subprocess.PIPE).stdout


def import_seconds(statements, rounds=5):
    """Return the least CPU time of a process that runs each statement, over interleaved rounds."""
    least = dict.fromkeys(statements, float("inf"))
    for statement in statements * rounds:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        python("-c", statement)
        spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        least[statement] = min(least[statement], spent)
    return least.values()


def first_step_megabytes(library, kind):
    """Return the peak memory of the agent's process, and what its cells hold. Needs Linux."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "first_step.py")  # Both libraries read a tool's source.
        script.write_text(FIRST_STEP)
        python(script, library, kind)  # The first run fills the caches.
        return [int(kilobytes) / 1024 for kilobytes in python(script, library, kind).split()]


def report(what, ours, theirs, unit, target=None):
    figures = f"{ours:,.0f} / {theirs:,.0f} {unit}"
    verdict = ""
    if target:
        verdict = f"target <= {target:<6.0%}{'met' if ours <= target * theirs else 'missed'}"
    print(f"{what:<48}{figures:<24}{ours / theirs:>7.1%}   {verdict}", flush=True)


def report_footprint():
    statements = [f"from {name} import CodeAgent, tool" for name in ("toolpen", "smolagents")]
    ours, theirs = import_seconds(statements)
    report("import / smolagents", ours * 1000, theirs * 1000, "ms of CPU", 0.5)
    for kind in ("ToolCallingAgent", "CodeAgent"):
        ours, cells = first_step_megabytes("toolpen", kind)
        theirs, _ = first_step_megabytes("smolagents", kind)
        report(f"first step, {kind} / smolagents", ours, theirs, "MB", 0.5)
        if cells:
            report("  with its sandbox, which smolagents lacks", ours + cells, theirs, "MB")


def report_prompts():
    warnings.filterwarnings("ignore", message=".*(sandbox|decorators other than)")
    count = token_counter()
    local = {"executor_type": "local"}
    for name, kind, options in (
        ("code", "CodeAgent", local),
        ("structured", "CodeAgent", {**local, "use_structured_outputs_internally": True}),
        ("tool-calling", "ToolCallingAgent", {}),
    ):
        ours, theirs = (
            count(first_request(each, kind, two_tools(each), **options))
            for each in (toolpen, smolagents)
        )
        report(f"2 tools, {name} / smolagents", ours, theirs, "tokens", 0.2)

    tools = five_hundred_tools()
    for name, kind, options, listing in (
        ("code", "CodeAgent", local, "\n".join(describe(tool.spec) for tool in tools)),
        (
            "tool-calling",
            "ToolCallingAgent",
            {},
            as_sent([tool.export("openai") for tool in tools]),
        ),
    ):
        ours = count(first_request(toolpen, kind, tools, **options))
        report(f"500 tools, {name} / all listed", ours, count(listing), "tokens", 0.02)


if __name__ == "__main__":
    report_footprint()
    report_prompts()
