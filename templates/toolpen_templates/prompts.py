"""Completing what the command line left out: by asking on a terminal, else from the template."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from toolpen_sdk.text import printable
from toolpen_templates.addresses import network_grant
from toolpen_templates.catalog import BUILT_IN, Template, load_template
from toolpen_templates.errors import TemplateError
from toolpen_templates.parameters import Parameter, parse_parameter
from toolpen_templates.tools import ToolRequest, check_name

T = TypeVar("T")


def complete_request(
    name: str | None,
    choice: str | None,
    description: str | None,
    written: Sequence[str] | None,
    url: str,
) -> ToolRequest:
    """Make a request from the command line's values, of which None means not given."""
    parameters = tuple(map(parse_parameter, written or ()))
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        if name is None:
            raise TemplateError("Name the tool, as in `toolpen new tool weather --template http`.")
        return ToolRequest(
            name, load_template(choice or "basic"), description or "", parameters, url
        )

    if name is not None:
        check_name(name)
    # A command that names the tool and its template is complete, so a script never waits.
    is_interview = name is None or choice is None
    name = name or _ask("Name of the tool", _validated(check_name))
    question = f"Template ({', '.join(BUILT_IN)})"
    template = load_template(choice) if choice else _ask(question, load_template, "basic")
    if description is None and (is_interview or not template.description):
        description = _ask("What it does", str, template.description)
    if is_interview and template.url and not url:
        url = _ask("URL of the API", _validated(network_grant), template.url)
    parameters = tuple(map(_described, parameters))
    if is_interview and not parameters:
        parameters = _ask_parameters(template)
    return ToolRequest(name, template, description or "", parameters, url)


def _ask_parameters(template: Template) -> tuple[Parameter, ...]:
    parameters: tuple[Parameter, ...] = ()
    while len(parameters) != template.max_parameters:
        ending = "no more" if parameters else "the template's"
        text = _read(f"Parameter, as NAME:TYPE:DESCRIPTION (Enter for {ending}): ")
        if not text:
            break
        try:
            more = (*parameters, _described(parse_parameter(text)))
            template.check(more)
            parameters = more
        except TemplateError as error:
            print(printable(str(error)), file=sys.stderr)
    return parameters


def _described(parameter: Parameter) -> Parameter:
    return replace(
        parameter, description=parameter.description or _ask(f"What `{parameter.name}` is", str)
    )


def _ask(question: str, parse: Callable[[str], T], default: str = "") -> T:
    prompt = f"{question} [{default}]: " if default else f"{question}: "
    while True:
        answer = _read(prompt) or default
        if answer:
            try:
                return parse(answer)
            except TemplateError as error:
                print(printable(str(error)), file=sys.stderr)


def _validated(check: Callable[[str], object]) -> Callable[[str], str]:
    def parse(answer: str) -> str:
        check(answer)
        return answer

    return parse


def _read(prompt: str) -> str:
    print(printable(prompt), end="", file=sys.stderr, flush=True)
    line = sys.stdin.readline()
    if not line:
        raise KeyboardInterrupt  # Ctrl-D gives up, as Ctrl-C does.
    return line.strip()
