"""From a document to files: a client for the API, and a module and a test for each operation."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urljoin, urlsplit

from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import GrantError, suggestion
from toolpen_sdk.names import portable_name
from toolpen_sdk.packs.pack_config import PackConfig
from toolpen_templates.addresses import network_grant
from toolpen_templates.changes import Changes
from toolpen_templates.docstrings import docstring
from toolpen_templates.errors import TemplateError
from toolpen_templates.layout import Layout, python_name, settings_edits
from toolpen_templates.openapi.annotations import Annotator
from toolpen_templates.openapi.calls import Call
from toolpen_templates.openapi.document import Document, Inexpressible, text
from toolpen_templates.openapi.endpoints import Endpoint, endpoints, main_server
from toolpen_templates.openapi.hints import hints_of
from toolpen_templates.openapi.operations import read_call
from toolpen_templates.openapi.samples import NO_SAMPLE
from toolpen_templates.openapi.schemas import Schemas
from toolpen_templates.parameters import keywords, signature
from toolpen_templates.rendering import FILES, formatted, render

DEPENDENCIES = ("httpx>=0.28",)

_IMPORTED = ("client", "date", "os", "tool")
_IN_A_PATH = "/%!$&'()*+,;=:@[]|^\\"


@dataclass(frozen=True)
class _Api:
    document: Document
    name: str
    package: str
    server: str
    """Where the document says that it is."""
    url: str
    """Where it is reached, which `--url` may have changed."""


def api_tools(
    config: PackConfig,
    source: str,
    name: str | None,
    wanted: Sequence[str],
    url: str,
    present: Mapping[str, str],
    find_secrets: Callable[[str], Iterable[str]],
) -> Changes:
    """Make a tool of each operation that is `wanted`, or of all.

    `present` has the path of each tool of the pack. `find_secrets` returns what the linter would
    take for keys in a module's text: documents show sample keys, and those are left out.
    """
    document, layout = Document(source), Layout.of(config)
    skipped: list[str] = []
    try:
        found = list(endpoints(document, skipped))
        api = _describe_api(document, layout, found, name, url)
    except Inexpressible as error:
        raise TemplateError(f"{source} cannot be used: {error}.") from None

    def redact(prose: str) -> str:
        return _without(find_secrets(prose), prose)

    folder = layout.path(api.package).removesuffix(".py") + "/"
    taken = {tool for tool, path in present.items() if not path.startswith(folder)}
    sources: dict[str, str] = {}
    tools, tests = [], []
    for tool, endpoint in _chosen(_named(found, api.name, taken), wanted).items():
        try:
            code, test, left_out = _operation_sources(api, tool, endpoint, redact)
        except Inexpressible as error:
            if wanted:
                raise TemplateError(
                    f"The operation {endpoint.label} cannot be a tool: {error}."
                ) from None
            skipped.append(f"{endpoint.label}: {error}")
            continue
        tools.append(tool)
        tests.append(f"tests/test_{api.name}_{tool}.py")
        module = Layout(layout.source, api.package).module(tool)
        sources |= {layout.path(module): code, tests[-1]: test}
        skipped += [f"a part of {endpoint.label}: {reason}" for reason in left_out]
    if not tools:
        reasons = "".join(f"\n  {reason}" for reason in skipped)
        raise TemplateError(f"{source} has no operation that can be a tool.{reasons}")

    sources |= _shared_sources(config, layout, api)
    for path, code in sources.items():
        # In code only a key's own format counts: a test's made-up password has to stay as it is.
        unnamed = re.sub("[=:]", " ", code)
        sources[path] = _without(find_secrets(unnamed), code)
    files = formatted(sources, packages=(api.package.partition(".")[0],))
    edits = settings_edits(config, DEPENDENCIES, api.package, tools, tests)
    notes = [f"skipped {reason}" for reason in skipped]
    if api.url.startswith("http:") and any("secrets=" in code for code in files.values()):
        notes.append(
            "The API's address is not HTTPS, so a key is sent only with --host. See --url."
        )
    return Changes(config.root, dict(files), edits, notes)


def _describe_api(
    document: Document, layout: Layout, found: list[Endpoint], name: str | None, chosen: str
) -> _Api:
    title = name or text(document.follow(document.root.get("info")).get("title"))
    name = python_name(title)[:40].rstrip("_")
    if not name[:1].isalpha():
        name = f"api_{name}".rstrip("_")
    package = layout.module(name if name.endswith("api") else f"{name}_api")
    server = main_server(document)
    if not server:
        server = next((endpoint.server for endpoint in found if "://" in endpoint.server), "")
    if not chosen and "://" not in server:
        example = f"https://HOST/{server.lstrip('/')}".rstrip("/")
        raise TemplateError(
            f"{document.source} does not say on which host the API is. Pass --url {example}"
        )
    network_grant(chosen or server)
    return _Api(document, name, package, server, (chosen or server).rstrip("/"))


def _without(secrets: Iterable[str], code: str) -> str:
    for secret in secrets:
        code = code.replace(secret, "...")
    return code


def _shared_sources(config: PackConfig, layout: Layout, api: _Api) -> dict[str, str]:
    """Return the API's client, unless an earlier run made it. The author may have changed it."""
    client = layout.path(f"{api.package}.client")
    existing = config.root / client
    if existing.is_file() and f'"{api.url}/"'.encode() in existing.read_bytes():
        return {}
    return {
        layout.path(f"{api.package}.__init__"): '"""Tools generated from an OpenAPI document."""\n',
        client: render(FILES / "openapi" / "client.py.jinja", {"url": api.url}),
    }


def _named(found: list[Endpoint], api: str, taken: set[str]) -> dict[str, Endpoint]:
    """Name every operation, so that a tool's name does not depend on which are chosen with it."""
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


def _operation_sources(
    api: _Api, tool: str, endpoint: Endpoint, redact: Callable[[str], str]
) -> tuple[str, str, list[str]]:
    """Return a tool's module, its test, and why any part of the operation was left out."""
    annotator = Annotator(Schemas(api.document), redact)
    call = read_call(endpoint, annotator, api.name)
    url = _url_of(api, endpoint)
    if url != api.url:
        call.options["server"] = repr(f"{url}/")
    method, path = endpoint.method.upper(), urlsplit(url).path + call.path
    grants = _grants(call, method, url, path)
    sent_keys = [*call.keys, *annotator.sent_keys]
    samples = {one.name: one.sample for one in call.parameters if one.default is None}
    arguments = {name: None if value is NO_SAMPLE else value for name, value in samples.items()}
    pieces = [re.escape(quote(piece, safe=_IN_A_PATH)) for piece in re.split(r"\{[^{}]*\}", path)]
    descriptions = {one.name: redact(one.description) for one in call.parameters}
    values = {
        "name": tool,
        "package": api.package,
        "method": method,
        "path_pattern": "[^/]+".join(pieces),
        "host": grants.rules[0].address,
        "grants": grants.to_json(),
        "hints": keywords(hints_of(endpoint, sent_keys, has_key=bool(call.credentials))),
        "classes": annotator.classes,
        "call": call,
        "signature": signature(call.parameters),
        "docstring": docstring(redact(call.description), descriptions, redact(call.returns)),
        "has_samples": NO_SAMPLE not in [*samples.values(), call.result.sample],
        "sample_arguments": keywords(arguments),
        "answer": None if call.result.sample is NO_SAMPLE else call.result.sample,
    }
    code = render(FILES / "openapi" / "tool.py.jinja", values)
    return code, render(FILES / "openapi" / "test.py.jinja", values), call.left_out


def _url_of(api: _Api, endpoint: Endpoint) -> str:
    if endpoint.server in ("", api.server):
        return api.url
    try:
        url = urljoin(f"{api.url}/", endpoint.server).rstrip("/")
        network_grant(url)
    except (TemplateError, ValueError):
        raise Inexpressible("its server's address is not like https://HOST/PATH") from None
    # Whoever points the API at a test server does not expect some calls to reach the real one.
    if api.url != api.server and urlsplit(url).netloc != urlsplit(api.url).netloc:
        raise Inexpressible(
            "it has a server of its own; give it another NAME, with --operation and that --url"
        )
    return url


def _grants(call: Call, method: str, url: str, path: str) -> Grants:
    """Return the grants for just one operation, with its keys sealed to its host."""
    try:
        host = network_grant(url)
        secrets: dict[str, list[dict[str, str]]] = {}
        for credential in call.credentials:
            secrets.setdefault(credential.secret, []).append(credential.seal(host))
        return Grants(network=[f"{method} {host}{path.replace('*', '%2A')}"], secrets=secrets)
    except GrantError as error:
        raise Inexpressible(f"it cannot be granted. {str(error).rstrip('.')}") from None
