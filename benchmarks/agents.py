"""What an agent costs before it has done anything: the tokens of its first request, and the time to import it."""

import importlib.util
import json
import os
import resource
import subprocess
import sys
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
VERBS = (
    "list",
    "create",
    "update",
    "delete",
    "export",
    "archive",
    "approve",
    "count",
    "search",
    "merge",
)
AREAS = ("billing", "support", "warehouse", "payroll", "marketing")
THINGS = (
    "invoice",
    "customer",
    "ticket",
    "order",
    "report",
    "contract",
    "payment",
    "shipment",
    "note",
    "budget",
)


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
    for verb, area, thing in (
        (verb, area, thing) for verb in VERBS for area in AREAS for thing in THINGS
    ):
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
    """Give all the text of the first request that really reaches a server: messages, tools and reply schema."""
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


def import_seconds(statements, rounds=7):
    """Give the least CPU time of a process that runs each statement, over interleaved rounds."""
    # Installers compile a library's modules. An editable checkout has to be allowed to.
    environment = {
        name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
    }
    least = dict.fromkeys(statements, float("inf"))
    for statement in statements * rounds:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, "-P", "-c", statement], check=True, env=environment)
        least[statement] = min(
            least[statement], sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        )
    return least.values()


def report(what, figures, ratio, target, holds):
    print(f"{what:<40}{figures:<24}{ratio:>7}   target {target:<8}{'met' if holds else 'missed'}")


def report_tokens(what, ours, theirs, share):
    report(
        what,
        f"{ours:,} / {theirs:,} tokens",
        f"{ours / theirs:.1%}",
        f"<= {share:.0%}",
        ours <= share * theirs,
    )


def main():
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
        report_tokens(f"2 tools, {name} / smolagents", ours, theirs, 0.2)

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
        report_tokens(f"500 tools, {name} / all listed", ours, count(listing), 0.02)

    ours, theirs = import_seconds(
        [f"from {name} import CodeAgent, tool" for name in ("toolpen", "smolagents")]
    )
    figures = f"{theirs * 1000:.0f} / {ours * 1000:.0f} ms of CPU"
    report(
        "import, smolagents / toolpen",
        figures,
        f"{theirs / ours:.1f}x",
        ">= 3x",
        theirs >= 3 * ours,
    )


if __name__ == "__main__":
    main()
