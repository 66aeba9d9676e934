"""Functions that make an HTTP request, or open a socket."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.containers import contents, element_of, item, mapping
from toolpen_lint.flow.domain.effects import Credential, Kind, Request
from toolpen_lint.flow.domain.joins import join_address
from toolpen_lint.flow.domain.operations import concatenate, sanitized, union
from toolpen_lint.flow.domain.taint import URL, WHOLE
from toolpen_lint.flow.domain.values import (
    NONE,
    UNKNOWN,
    Container,
    Library,
    Value,
    constant_of,
    literal,
    options_of,
    taints_of,
    texts_of,
)
from toolpen_lint.flow.library.files import access, content_of
from toolpen_lint.flow.library.queries import note_queries
from toolpen_lint.flow.library.tables import FunctionModel, expand, table
from toolpen_lint.flow.state.clients import CHECKS_HOSTS, configured
from toolpen_lint.flow.state.credentials import AUTHORIZATION, credential, credentials_of_option
from toolpen_lint.flow.state.environment import note_variable_use
from toolpen_lint.flow.state.frame import Call
from toolpen_lint.flow.state.names import is_opaque
from toolpen_lint.flow.state.variables import change

# Packages that exist to reach some service, at hosts that the calling code does not name.
ONLINE_PACKAGES = frozenset(
    expand(
        """
        arxiv boto3 ddgs duckduckgo_search exa_py firecrawl geopy github googleapiclient
        googlesearch gtts litellm praw serpapi slack_sdk stripe tavily tweepy twilio wikipedia
        wikipediaapi yfinance youtube_transcript_api yt_dlp
        """
    )
)
VERBS = ("get", "post", "put", "patch", "delete", "head", "options")
METHODS = frozenset({*VERBS, "request", "goto"})
_ANY_VERB = "{" + ",".join(VERBS) + "}"
_REQUEST_KEYWORDS = frozenset(
    {"timeout", "headers", "params", "json", "allow_redirects", "follow_redirects"}
)
_SESSIONS = "{requests.Session(),requests.session(),requests.sessions.Session()}"
_REQUESTS = "{requests,requests.api," + _SESSIONS[1:]
_CLIENTS = "{httpx.Client,httpx.AsyncClient,httpx2.Client,httpx2.AsyncClient,aiohttp.ClientSession}"
_PREPARED = "prepared request"
_NO_TIMEOUT = "no timeout"


def check_timeout(call: Call, *keys: str | int, has_default: bool = False) -> None:
    """Record a call that can wait for ever."""
    given = call.find(*keys, "timeout")
    if given is NONE or (given is None and not has_default and not call.unplaced):
        call.emit(Kind.NO_TIMEOUT)


def _describe(call: Call, method: str) -> Request:
    credentials = {trait for trait in call.receiver.traits if type(trait) is Credential}
    for name, value in call.arguments.items():
        credentials |= credentials_of_option(str(name), value)
        if name == "headers" and is_opaque(value) and "auth" in _source_of(call, name):
            credentials.add(Credential("header", AUTHORIZATION))
        if name in ("data", "json", "content", "files", "body"):
            note_variable_use(call, value)
        if name in ("params", "data", "json"):
            note_queries(call, value)
    return Request(method.upper(), frozenset(credentials))


def _source_of(call: Call, keyword: str) -> str:
    return ast.unparse(call.written[keyword]).lower() if keyword in call.written else ""


def _send(call: Call, url: Value, request: Request) -> Value:
    if CHECKS_HOSTS in call.receiver.traits:
        url = sanitized(url, URL)
    call.emit(Kind.CONNECT, url, request)
    for proxy in filter(None, map(call.find, ("proxy", "proxies"))):
        if proxy.tainted:
            call.emit(Kind.CONNECT, union(contents(proxy)) if type(proxy) is Container else proxy)
    return content_of(url)


def _target(call: Call, position: int) -> tuple[Value, Request]:
    """Return the URL at a position, where the method is named by the function or comes before."""
    url, base = call.get(position, "url"), call.receiver.address
    method = call.name.rpartition(".")[2]
    if method not in VERBS:
        method = constant_of(call.find(0, "method")) or "" if position else ""
    return url if base is None else join_address(base, url), _describe(call, method)


def _request(position: int, *, has_default_timeout: bool) -> FunctionModel:
    def model(call: Call) -> Value:
        has_default = has_default_timeout and _NO_TIMEOUT not in call.receiver.traits
        check_timeout(call, has_default=has_default)
        return _send(call, *_target(call, position))

    return model


def _client(call: Call) -> Value:
    base = call.find(0) if call.name.startswith("aiohttp") else None
    traits = frozenset({_NO_TIMEOUT} if call.find("timeout") is NONE else ())
    client = Library(f"{call.name}()", base or call.unplaced.get("**"), traits)
    for name, value in call.keywords.items():
        if value is not NONE:
            client = configured(call.frame, call.node, client, str(name), value)
    return client


def client_method(client: Library, method: str, call: Call, written: ast.expr | None) -> None:
    """Notice when a client, or a request yet to be sent, is given a header or an adapter."""
    setting = client.name.rpartition(".")[2]
    if method == "update" and setting in ("headers", "params") and type(written) is ast.Attribute:
        owner = Library(client.name.rpartition(".")[0], client.address, client.traits)
        given = call.first if call.positional else mapping(call.keywords)
        change(call.frame, written.value, configured(call.frame, call.node, owner, setting, given))
    elif method == "mount" and written:
        adapter = call.get(1, "adapter")
        change(call.frame, written, configured(call.frame, call.node, client, "adapter", adapter))
    elif method == "add_header" and written:
        added = credential("header", constant_of(call.first) or "", call.get(1))
        change(call.frame, written, Library(client.name, client.address, client.traits | added))


def _prepare(call: Call) -> Value:
    """Return a request that is sent later. Its URL and all else travel as a client's settings."""
    if call.name.startswith("urllib"):
        has_body = call.find(1, "data") not in (None, NONE)
        method = constant_of(call.find("method") or literal("POST" if has_body else "GET"))
        url, request = call.get(0, "url"), _describe(call, method or "")
    else:
        url, request = _target(call, 1)
    return Library(_PREPARED, url, request.credentials | {request.method})


def _send_prepared(call: Call) -> Value:
    contents_read = []
    for given in options_of(call.get(0, "url", "fullurl", "request")):
        request = _describe(call, "")
        if type(given) is Library and given.name == _PREPARED and given.address:
            method = "".join(trait for trait in given.traits if type(trait) is str)
            credentials = {trait for trait in given.traits if type(trait) is Credential}
            given, request = given.address, Request(method, request.credentials | credentials)
        elif call.name.startswith("urllib"):
            request = request._replace(method="POST" if "data" in call.arguments else "GET")
        contents_read.append(_send(call, given, request))
    if call.name.endswith("urlretrieve"):
        if call.find(1, "filename"):
            access(call, Kind.WRITE, call.get(1, "filename"))
    elif call.name.startswith("urllib"):
        check_timeout(call, 2)
    return union(contents_read)


def _fetch(call: Call) -> Value:
    given = call.find("url", "uri") or call.first
    call.emit(Kind.CONNECT, element_of(given) if type(given) is Container else given)
    return UNKNOWN


def _fetch_if_url(call: Call) -> Value:
    """Model a function that takes either a URL or a document."""
    given = call.first
    is_supplied = given.tainted and any(taint.form == WHOLE for taint in taints_of(given))
    if is_supplied or any("://" in text.prefix for text in texts_of(given)):
        _fetch(call)
    return UNKNOWN


def host_and_port(host: Value, port: Value | None, usual: int | None) -> Value:
    """Return the address of a host and a port, in the form of a URL."""
    ports = [option for option in options_of(port or NONE) if option is not NONE]
    if not ports and usual:
        ports = [literal(str(usual))]
    return concatenate((literal("tcp://"), host, literal(":"), union(ports), literal("/")))


def _socket(call: Call) -> Value:
    address = call.get(0, "address")
    call.emit(Kind.CONNECT, host_and_port(item(address, 0), item(address, 1), None))
    if call.name.endswith("create_connection"):
        check_timeout(call, 1)
    return UNKNOWN


def connect_somewhere(call: Call) -> None:
    call.frame.emit(Kind.CONNECT, call.node, call.name.partition(".")[0])


def by_method(call: Call, method: str) -> Value | None:
    """Recognise a request through a client or a browser that cannot be traced to its library."""
    if method not in METHODS:
        return None
    url, owner = call.get(int(method == "request"), "url"), call.owner_name
    has_keywords = not _REQUEST_KEYWORDS.isdisjoint(call.arguments)
    is_client = owner.endswith(("session", "client", "http")) and has_keywords
    is_browser = method == "goto" or call.name.startswith("selenium") or owner.endswith("driver")
    is_url = any(text.prefix.startswith(("http://", "https://")) for text in texts_of(url))
    if not (is_client or is_browser or is_url):
        return None
    call.name = f"{owner}.{method}"
    return _send(call, url, _describe(call, method if method in VERBS else ""))


MODELS: dict[str, FunctionModel] = table(
    (f"{_REQUESTS}.{_ANY_VERB}", _request(0, has_default_timeout=False)),
    (f"cloudscraper.create_scraper().{_ANY_VERB}", _request(0, has_default_timeout=False)),
    (f"{_REQUESTS}.request urllib3.PoolManager().request", _request(1, has_default_timeout=False)),
    (
        f"{{httpx,httpx2,curl_cffi,curl_cffi.requests}}.{_ANY_VERB} {_CLIENTS}().{_ANY_VERB} "
        "aiohttp.ClientSession().ws_connect",
        _request(0, has_default_timeout=True),
    ),
    (
        "{httpx,httpx2,aiohttp,urllib3,curl_cffi,curl_cffi.requests}.request httpx{,2}.stream "
        f"{_CLIENTS}().{{request,stream}}",
        _request(1, has_default_timeout=True),
    ),
    (_CLIENTS, _client),
    ("{requests,httpx,httpx2}.Request httpx{,2}.{,Async}Client().build_request", _prepare),
    ("urllib.request.Request", _prepare),
    (f"{_SESSIONS}.prepare_request", lambda call: call.first),
    (f"{_SESSIONS}.send {_CLIENTS}().send", _send_prepared),
    ("urllib.request.{urlopen,urlretrieve,build_opener().open}", _send_prepared),
    ("websockets.{,asyncio.client.,sync.client.}connect websocket.create_connection", _fetch),
    ("trafilatura.fetch_url", _fetch),
    ("langchain_community.document_loaders.WebBaseLoader newspaper.Article", _fetch),
    ("crawl4ai.AsyncWebCrawler().arun markitdown.MarkItDown().convert_{uri,url}", _fetch),
    ("yt_dlp.YoutubeDL().{download,extract_info}", _fetch),
    ("feedparser.parse", _fetch_if_url),
    ("urllib.request.build_opener socket.socket", lambda call: Library(f"{call.name}()")),
    ("socket.{create_connection,socket().connect,socket().connect_ex}", _socket),
)
