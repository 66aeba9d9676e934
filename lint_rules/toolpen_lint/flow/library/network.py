"""Functions that connect to a host."""

from __future__ import annotations

from toolpen_lint.flow.domain.containers import element_of, item
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.operations import concatenate, join_address, union
from toolpen_lint.flow.domain.taint import WHOLE
from toolpen_lint.flow.domain.values import (
    NONE,
    UNKNOWN,
    Container,
    Library,
    Value,
    literal,
    options_of,
    taints_of,
    texts_of,
)
from toolpen_lint.flow.library.files import access, content_of
from toolpen_lint.flow.library.tables import FunctionModel, table
from toolpen_lint.flow.state.environment import read_variable
from toolpen_lint.flow.state.frame import Call

# Packages that exist to reach some service, at hosts that the calling code does not name.
ONLINE_PACKAGES = frozenset(
    """
    arxiv boto3 ddgs duckduckgo_search exa_py firecrawl geopy github googleapiclient googlesearch gtts litellm praw
    serpapi slack_sdk stripe tavily tweepy twilio wikipedia wikipediaapi yfinance youtube_transcript_api yt_dlp
    """.split()  # noqa: SIM905
)
VERBS = ("get", "post", "put", "patch", "delete", "head", "options")
METHODS = frozenset({*VERBS, "request", "goto"})
_ANY_VERB = "{" + ",".join(VERBS) + "}"
_REQUEST_KEYWORDS = frozenset(
    {"timeout", "headers", "params", "json", "allow_redirects", "follow_redirects"}
)
_REQUESTS = (
    "{requests,requests.api,requests.Session(),requests.session(),requests.sessions.Session()}"
)
_CLIENTS = "{httpx.Client,httpx.AsyncClient,aiohttp.ClientSession}"
_NO_TIMEOUT = "no timeout"


def check_timeout(call: Call, *keys: str | int, has_default: bool = False) -> None:
    """Record a call that can wait for ever."""
    given = call.find(*keys, "timeout")
    if given is NONE or (given is None and not has_default and not call.unplaced):
        call.emit(Kind.NO_TIMEOUT)


def _request(position: int, *, has_default_timeout: bool) -> FunctionModel:
    def model(call: Call) -> Value:
        address, client = call.get(position, "url"), call.receiver
        if client.address is not None:
            address = join_address(client.address, address)
        call.emit(Kind.CONNECT, address)
        check_timeout(call, has_default=has_default_timeout and _NO_TIMEOUT not in client.traits)
        return content_of(address)

    return model


def _client(call: Call) -> Value:
    base = call.find(
        "base_url", *((0,) if call.name.startswith("aiohttp") else ())
    ) or call.unplaced.get("**")
    traits = frozenset({_NO_TIMEOUT} if call.find("timeout") is NONE else ())
    return Library(f"{call.name}()", None if base is NONE else base, traits)


def _open_address(call: Call) -> Value:
    address = call.get(0, "url", "fullurl")
    call.emit(Kind.CONNECT, address)
    if call.name.endswith("urlretrieve"):
        if target := call.find(1, "filename"):
            access(call, Kind.WRITE, target)
    else:
        check_timeout(call, 2)
    return content_of(address)


def _visit(call: Call) -> Value:
    call.emit(Kind.CONNECT, call.get(0, "url", "uri"))
    return UNKNOWN


def _fetch(call: Call) -> Value:
    given = call.first
    call.emit(Kind.CONNECT, element_of(given) if type(given) is Container else given)
    return UNKNOWN


def _is_address(call: Call) -> bool:
    """Tell an address from a document, for a function that takes either."""
    is_supplied = any(taint.form == WHOLE for taint in taints_of(call.first)) and call.first.tainted
    return is_supplied or any("://" in text.prefix for text in texts_of(call.first))


def _prepared(call: Call) -> Value:
    address = call.get(1, "url")
    return (
        address if call.receiver.address is None else join_address(call.receiver.address, address)
    )


def host_and_port(host: Value, port: Value | None, usual: int | None) -> Value:
    """Return the address of a host and a port, in the form of a URL."""
    given = [option for option in options_of(port or NONE) if option is not NONE]
    chosen = union(given) if given else literal(str(usual)) if usual else UNKNOWN
    return concatenate((literal("tcp://"), host, literal(":"), chosen, literal("/")))


def server(usual_port: int | None, *, needs_timeout: bool = False) -> FunctionModel:
    """Make the model of a client that takes a host and a port."""

    def model(call: Call) -> Value:
        call.emit(
            Kind.CONNECT,
            host_and_port(call.get(0, "host", "hostname"), call.find(1, "port"), usual_port),
        )
        if needs_timeout:
            check_timeout(call, 2)
        return Library(f"{call.name}()")

    return model


def _socket(call: Call) -> Value:
    address = call.get(0, "address")
    call.emit(Kind.CONNECT, host_and_port(item(address, 0), item(address, 1), None))
    if call.name.endswith("create_connection"):
        check_timeout(call, 1)
    return UNKNOWN


def _service(address: str, key_variable: str) -> FunctionModel:
    """Make the model of a provider's client, which has its own address, and reads its key if given none."""

    def model(call: Call) -> Value:
        call.emit(
            Kind.CONNECT, call.find("base_url") or call.unplaced.get("**") or literal(address)
        )
        if "api_key" not in call.arguments and not call.unplaced:
            read_variable(call.frame, call.node, literal(key_variable))
        return Library(f"{call.name}()")

    return model


def connect_somewhere(call: Call) -> None:
    call.frame.emit(Kind.CONNECT, call.node, call.name.partition(".")[0])


def by_method(call: Call, method: str) -> Value | None:
    """Recognise a request through a client or a browser that could not be traced to its library."""
    if method not in METHODS:
        return None
    address, owner = call.get(int(method == "request"), "url"), call.owner_name
    is_client = (
        owner.endswith(("session", "client", "http")) and _REQUEST_KEYWORDS & call.arguments.keys()
    )
    is_browser = method == "goto" or call.name.startswith("selenium") or owner.endswith("driver")
    is_address = any(text.prefix.startswith(("http://", "https://")) for text in texts_of(address))
    if not (is_client or is_browser or is_address):
        return None
    call.name = f"{owner}.{method}"
    call.emit(Kind.CONNECT, address)
    return content_of(address)


MODELS: dict[str, FunctionModel] = table(
    (f"{_REQUESTS}.{_ANY_VERB}", _request(0, has_default_timeout=False)),
    (f"{_REQUESTS}.request urllib3.PoolManager().request", _request(1, has_default_timeout=False)),
    (
        f"httpx.{_ANY_VERB} {_CLIENTS}().{_ANY_VERB} aiohttp.ClientSession().ws_connect",
        _request(0, has_default_timeout=True),
    ),
    (
        f"{{httpx,aiohttp,urllib3}}.request httpx.stream {_CLIENTS}().{{request,stream}}",
        _request(1, has_default_timeout=True),
    ),
    (f"curl_cffi.{{,requests.}}{_ANY_VERB}", _request(0, has_default_timeout=True)),
    (f"cloudscraper.create_scraper().{_ANY_VERB}", _request(0, has_default_timeout=False)),
    ("langchain_community.document_loaders.WebBaseLoader newspaper.Article", _fetch),
    ("feedparser.parse", lambda call: _fetch(call) if _is_address(call) else UNKNOWN),
    (_CLIENTS, _client),
    ("requests.Request httpx.Request httpx.{Client,AsyncClient}().build_request", _prepared),
    (f"{_REQUESTS}.prepare_request urllib.request.Request", lambda call: call.get(0, "url")),
    (
        f"{_REQUESTS}.send {_CLIENTS}().send websockets.connect websocket.create_connection trafilatura.fetch_url",
        _visit,
    ),
    ("urllib.request.{urlopen,urlretrieve,build_opener().open}", _open_address),
    ("urllib.request.build_opener socket.socket", lambda call: Library(f"{call.name}()")),
    ("socket.{create_connection,socket().connect,socket().connect_ex}", _socket),
    ("asyncio.open_connection", server(None)),
    ("http.client.HTTPConnection", server(80, needs_timeout=True)),
    ("http.client.HTTPSConnection", server(443, needs_timeout=True)),
    ("smtplib.SMTP", server(25, needs_timeout=True)),
    ("smtplib.SMTP_SSL", server(465, needs_timeout=True)),
    ("imaplib.IMAP4_SSL", server(993, needs_timeout=True)),
    ("ftplib.{FTP,FTP_TLS}", server(21, needs_timeout=True)),
    ("paramiko.SSHClient().connect", server(22)),
    ("openai.{OpenAI,AsyncOpenAI}", _service("https://api.openai.com/", "OPENAI_API_KEY")),
    (
        "anthropic.{Anthropic,AsyncAnthropic}",
        _service("https://api.anthropic.com/", "ANTHROPIC_API_KEY"),
    ),
)
