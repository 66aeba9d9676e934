"""Generating one tool and its tests from a template."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass

from toolpen_sdk.names import name_problem, portable_name
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_sdk.text import shorten
from toolpen_templates.addresses import network_grant, request_grant, secret_grant
from toolpen_templates.catalog import Template
from toolpen_templates.changes import Changes
from toolpen_templates.docstrings import docstring
from toolpen_templates.errors import TemplateError
from toolpen_templates.layout import Layout, class_name, settings_edits, without_accents
from toolpen_templates.parameters import TYPE_IMPORTS, Parameter, keywords, signature
from toolpen_templates.rendering import formatted, render

MAX_DESCRIPTION = 10_000


@dataclass(frozen=True)
class ToolRequest:
    """What the author asked for. Whatever is left empty comes from the template."""

    name: str
    template: Template
    description: str = ""
    parameters: tuple[Parameter, ...] = ()
    url: str = ""


def new_tool(config: PackConfig, request: ToolRequest) -> Changes:
    layout = Layout.of(config)
    files = tool_files(layout, request)
    module, tests = layout.module(request.name), [one for one in files if one.startswith("tests/")]
    edits = settings_edits(config, request.template.dependencies, module, [request.name], tests)
    return Changes(config.root, dict(files), edits)


def tool_files(layout: Layout, request: ToolRequest) -> dict[str, str]:
    """Return the tool's module and its tests, by their paths in the pack."""
    check_name(request.name)
    template, module = request.template, layout.module(request.name)
    values = _values(request, module)
    sources = {layout.path(module): render(template.tool, values)}
    if template.test:
        sources[f"tests/test_{module.rpartition('.')[2]}.py"] = render(template.test, values)
    files = formatted(sources, packages=(module.partition(".")[0],))
    if _bindings(files[layout.path(module)]).count(request.name) > 1:
        raise TemplateError(
            f"The {template.name} template uses the name `{request.name}` itself. Choose another."
        )
    return files


def check_name(name: str) -> None:
    problem = name_problem(name)
    if problem:
        nearest = portable_name(without_accents(name))
        advice = f" Try {nearest}." if nearest.removeprefix("tool_").strip("_") else ""
        raise TemplateError(f"The tool name {shorten(name, 80)!r} {problem}.{advice}")


def _values(request: ToolRequest, module: str) -> dict[str, object]:
    template = request.template
    parameters = request.parameters or template.parameters
    template.check(parameters)
    description = request.description.strip() or template.description
    if not description:
        raise TemplateError(
            f"The {template.name} template has no description of its own. Pass --description."
        )
    texts = [description, *(parameter.description for parameter in parameters)]
    if max(map(len, texts)) > MAX_DESCRIPTION:
        raise TemplateError(
            f"A description is longer than the limit of {MAX_DESCRIPTION:,} characters."
        )
    if request.url and not template.url:
        raise TemplateError(f"The {template.name} template calls no API, so it takes no --url.")
    url = request.url or template.url
    samples = {parameter.name: parameter.sample for parameter in parameters}

    def tool_docstring(
        returns: str = "", more: Mapping[str, str] = {}, example: str = "", indent: int = 4
    ) -> str:
        entries = {**{parameter.name: parameter.description for parameter in parameters}, **more}
        return docstring(description, entries, returns, example=example, indent=indent)

    camel = class_name(request.name)
    return {
        "name": request.name,
        "class_name": f"{camel}Tool" if camel[:1].isalpha() else f"Tool{camel}Class",
        "constant_name": request.name.upper(),
        "module": module,
        "description": description,
        "docstring": tool_docstring,
        "parameters": parameters,
        "shaped": bool(request.parameters),
        "signature": signature(parameters),
        "type_imports": TYPE_IMPORTS,
        "arguments": "{" + ", ".join(f"{name!r}: {name}" for name in samples) + "}",
        "samples": samples,
        "sample_arguments": keywords(samples),
        "url": url,
        "network": network_grant(url) if url else "",
        "request_grant": request_grant("GET", url) if url else "",
        "token_grant": secret_grant(f"{request.name.upper()}_TOKEN", url) if url else [],
    }


def _bindings(source: str) -> list[str]:
    """Return the names that a module's top level binds, each as often as it is bound."""
    names = []
    for statement in ast.parse(source).body:
        match statement:
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                names += [(alias.asname or alias.name).partition(".")[0] for alias in aliases]
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.append(name)
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                names.append(name)
    return names
