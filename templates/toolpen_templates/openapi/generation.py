"""From a document to files: a client module for the API, and a module and a test for each operation."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from toolpen_sdk.errors import suggestion
from toolpen_sdk.names import portable_name
from toolpen_sdk.pack_config import PackConfig
from toolpen_templates.addresses import network_grant
from toolpen_templates.changes import Changes
from toolpen_templates.docstrings import docstring
from toolpen_templates.errors import TemplateError
from toolpen_templates.layout import Layout, python_name, settings_edits
from toolpen_templates.openapi.annotations import Annotator
from toolpen_templates.openapi.document import Document, Inexpressible, read_document, table, text
from toolpen_templates.openapi.operations import Endpoint, endpoints, read_call
from toolpen_templates.openapi.samples import NO_SAMPLE
from toolpen_templates.openapi.schemas import Schemas
from toolpen_templates.parameters import keywords, signature
from toolpen_templates.rendering import FILES, formatted, render

DEPENDENCIES = ("httpx>=0.28",)

_IMPORTED = ("client", "date", "datetime", "os", "tool")
_IN_A_PATH = "/%!$&'()*+,;=:@[]|^\\"
_HINTS = {
    **dict.fromkeys(("get", "head", "options", "trace"), "read_only=True"),
    "put": "idempotent=True",
    "delete": "destructive=True, idempotent=True",
}


@dataclass(frozen=True)
class _Api:
    document: Document
    name: str
    package: str
    url: str
    is_url_chosen: bool


def api_tools(
    config: PackConfig,
    source: str,
    name: str | None,
    wanted: Sequence[str],
    url: str,
    present: Mapping[str, str],
) -> Changes:
    """Make a tool of each operation that is `wanted`, or of all. `present` has the path of each tool of the pack."""
    document, layout = read_document(source), Layout.of(config)
    title = python_name(name or text(table(document.root.get("info")).get("title")))[:40].rstrip(
        "_"
    )
    api_name = title if title[:1].isalpha() else f"api_{title}".rstrip("_")
    package = layout.module(api_name if api_name.endswith("api") else f"{api_name}_api")
    api = _Api(document, api_name, package, _base_url(document, url), bool(url))

    folder = layout.path(package).removesuffix(".py") + "/"
    taken = {tool for tool, path in present.items() if not path.startswith(folder)}
    skipped: list[str] = []
    chosen = _chosen(_named(list(endpoints(document, skipped)), api_name, taken), wanted)
    sources: dict[str, str] = {}
    tools = []
    for tool, endpoint in chosen.items():
        module = Layout(layout.source, package).module(tool)
        try:
            code, test, left_out = _operation_sources(api, tool, endpoint)
        except Inexpressible as error:
            if wanted:
                raise TemplateError(
                    f"The operation {endpoint.label} cannot be a tool: {error}."
                ) from None
            skipped.append(f"{endpoint.label}: {error}")
            continue
        sources |= {layout.path(module): code, f"tests/test_{api_name}_{tool}.py": test}
        skipped += [f"a part of {endpoint.label}: {reason}" for reason in left_out]
        tools.append(tool)
    if not tools:
        reasons = "".join(f"\n  {reason}" for reason in skipped)
        raise TemplateError(f"{source} has no operation that can be a tool.{reasons}")

    files = formatted(
        sources | _shared_sources(config, layout, api), packages=(package.partition(".")[0],)
    )
    edits = settings_edits(config, DEPENDENCIES, package, tools)
    return Changes(config.root, dict(files), edits, [f"skipped {reason}" for reason in skipped])


def _shared_sources(config: PackConfig, layout: Layout, api: _Api) -> dict[str, str]:
    """Give the API's client, unless an earlier run has made it. The author may have changed it since."""
    client = layout.path(f"{api.package}.client")
    if (config.root / client).is_file() and f'"{api.url}/"'.encode() in (
        config.root / client
    ).read_bytes():
        return {}
    return {
        layout.path(f"{api.package}.__init__"): '"""Tools generated from an OpenAPI document."""\n',
        client: render(FILES / "openapi" / "client.py.jinja", {"url": api.url}),
    }


def _base_url(document: Document, chosen: str) -> str:
    url = chosen or document.server()
    if not chosen and "://" not in url:
        example = f"https://HOST/{url.lstrip('/')}".rstrip("/")
        raise TemplateError(
            f"{document.source} does not say on which host the API is. Pass --url {example}"
        )
    network_grant(url)
    return url.rstrip("/")


def _named(found: list[Endpoint], api: str, taken: set[str]) -> dict[str, Endpoint]:
    """Name every operation, chosen or not, so that a tool's name does not depend on which are chosen with it."""
    named: dict[str, Endpoint] = {}
    for endpoint in found:
        stem = portable_name(endpoint.stem[:56].rstrip("_"))
        stem = f"{stem}_tool" if stem in _IMPORTED else stem
        stem = f"{api}_{stem}"[:56] if stem in taken else stem
        names = (stem if number == 1 else f"{stem}_{number}" for number in itertools.count(1))
        named[next(name for name in names if name not in named and name not in taken)] = endpoint
    return named


def _chosen(named: dict[str, Endpoint], wanted: Sequence[str]) -> dict[str, Endpoint]:
    """An operation goes by its ID, by the name of its tool, or by its method and path."""
    tools = {key: tool for tool, endpoint in named.items() for key in (tool, endpoint.route)}
    tools |= {endpoint.label: tool for tool, endpoint in named.items()}
    for key in wanted:
        if key not in tools:
            raise TemplateError(
                f"The document has no operation {key!r}.{suggestion(key, list(tools))}"
            )
    return {tools[key]: named[tools[key]] for key in wanted} if wanted else named


def _operation_sources(api: _Api, tool: str, endpoint: Endpoint) -> tuple[str, str, list[str]]:
    server = api.document.server(endpoint.operation, endpoint.item)
    if server != api.document.server() and not (api.is_url_chosen and server == api.url):
        raise Inexpressible(
            "it has a server of its own; give it another NAME, with --operation and that --url"
        )
    annotator = Annotator(Schemas(api.document))
    call = read_call(endpoint, annotator, api.name)
    samples = {
        parameter.name: parameter.sample
        for parameter in call.parameters
        if parameter.default is None
    }
    pieces = re.split(r"\{[^{}]*\}", urlsplit(api.url).path + endpoint.path)
    values = {
        "name": tool,
        "package": api.package,
        "method": endpoint.method.upper(),
        "path": endpoint.path,
        "path_pattern": "[^/]+".join(re.escape(quote(piece, safe=_IN_A_PATH)) for piece in pieces),
        "network": network_grant(api.url),
        "secrets": sorted({credential.secret for credential in call.credentials}),
        "hints": _HINTS.get(endpoint.method, "read_only=False"),
        "classes": annotator.classes,
        "call": call,
        "signature": signature(call.parameters),
        "docstring": docstring(
            call.description, {p.name: p.description for p in call.parameters}, call.returns
        ),
        "has_samples": all(
            sample is not NO_SAMPLE for sample in (*samples.values(), call.result.sample)
        ),
        "sample_arguments": keywords(
            {name: None if s is NO_SAMPLE else s for name, s in samples.items()}
        ),
        "answer": None if call.result.sample is NO_SAMPLE else call.result.sample,
    }
    code, test = (
        render(FILES / "openapi" / f"{kind}.py.jinja", values) for kind in ("tool", "test")
    )
    return code, test, call.left_out
