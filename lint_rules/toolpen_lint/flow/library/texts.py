"""Functions that make text from text, sanitizers among them."""

from __future__ import annotations

from functools import reduce
from operator import and_

from toolpen_lint.flow.domain.containers import item, list_of
from toolpen_lint.flow.domain.facts import NO_FACTS, condition, facts_about
from toolpen_lint.flow.domain.joins import join_address
from toolpen_lint.flow.domain.operations import derived, derived_from_all
from toolpen_lint.flow.domain.placement import ends_host
from toolpen_lint.flow.domain.sanitizers import (
    alternatives,
    safe_if_lacking,
    safe_if_matching,
    safe_if_starting,
)
from toolpen_lint.flow.domain.taint import (
    ALL_SINKS,
    EVAL,
    HOST,
    LEAK,
    OPTION,
    PATH,
    PROGRAM,
    SHELL,
    SQL,
    UNQUOTED,
    URL,
    URL_PATH,
)
from toolpen_lint.flow.domain.values import (
    UNKNOWN,
    Condition,
    Container,
    Instance,
    Library,
    Text,
    Union,
    Value,
    constant_of,
    texts_of,
)
from toolpen_lint.flow.library.command_lines import split_command
from toolpen_lint.flow.library.tables import FunctionModel, table
from toolpen_lint.flow.state.attributes import attribute
from toolpen_lint.flow.state.frame import Call
from toolpen_lint.flow.state.guards import IP_NETWORK

_PATTERN = "re.compile()"
_QUOTED = SHELL | SQL | EVAL


def _text(call: Call) -> Value:
    given = call.first
    if type(given) is Instance and given.of.member("__str__"):
        return call.invoke(attribute(call.frame, given, "__str__", call.node), {})
    if type(given) is Text and (given.constant or "").isdigit():
        return Text(given.parts)  # No longer a number.
    return given if type(given) in (Text, Union) else derived(given)


def _derived(call: Call) -> Value:
    return derived(call.first)


def _escaping(sinks: int) -> FunctionModel:
    return lambda call: derived(call.first, sinks)


def _quote(call: Call) -> Value:
    kept = call.find(1, "safe")
    keeps_slash = call.name.endswith("quote") if kept is None else "/" in (constant_of(kept) or "")
    # Quoted text has no `@`, `#` or `:`, but can still be a whole host, or end one with a slash.
    return derived(call.first, _QUOTED if keeps_slash else _QUOTED | PATH | URL | URL_PATH)


def _unparse(call: Call) -> Value:
    given = call.first
    return derived(item(given, 1) if type(given) is Container else given)


def _host(call: Call) -> Value:
    return derived(call.first, LEAK | ALL_SINKS & ~URL, HOST)


def _ip_address(call: Call) -> Value:
    _assume_parsed(call)
    return _host(call)


def _ip_network(call: Call) -> Value:
    _assume_parsed(call)
    return Library(IP_NETWORK)


def _assume_parsed(call: Call) -> None:
    # The scope of an IPv6 address, after its `%`, may be any text.
    sinks = ALL_SINKS & ~URL if "IPv4" in call.name else OPTION
    call.frame.assume(facts_about(call.first, sinks))


def _pattern_and_text(call: Call, text_at: int) -> tuple[Value, Value]:
    if call.name.startswith(_PATTERN):
        return call.receiver.address or UNKNOWN, call.get(text_at - 1, "string")
    return call.first, call.get(text_at, "string")


def _match(call: Call) -> Value:
    """Return a match, which guards by what the pattern allows, and holds pieces of the text."""
    given, text = _pattern_and_text(call, 1)
    patterns = [option.constant for option in texts_of(given)]  # A loop tries several.
    method = call.name.rpartition(".")[2]
    if None in patterns and method == "fullmatch" and text.tainted and not given.tainted:
        # An operator's pattern picks programs as an allow-list does.
        chosen = Condition(facts_about(text, PROGRAM, of_sources=True), NO_FACTS)
        return Union((derived(text), chosen))
    if not patterns or None in patterns or not text.tainted:
        return derived(text)
    each = [_safety(pattern or "", method) for pattern in patterns]
    matched, unmatched, allowed = (reduce(and_, sinks) for sinks in zip(*each, strict=True))
    found = condition(facts_about(text, matched), facts_about(text, unmatched))
    groups = derived(text, allowed)
    return groups if type(found) is Union else Union((groups, found))


def _safety(pattern: str, method: str) -> tuple[int, int, int]:
    """Return what text is safe for if it matches, if it does not, and what its groups are."""
    matched = reduce(and_, (_safe_if_found(each, method) for each in alternatives(pattern)))
    unmatched = safe_if_lacking(pattern) if method == "search" else 0
    if method == "match" and pattern.lstrip("^") == "-":
        unmatched = OPTION
    return matched, unmatched, safe_if_matching(pattern)


def _safe_if_found(pattern: str, method: str) -> int:
    if method == "search" and not pattern.startswith(("^", r"\A")):
        return 0
    sinks = safe_if_starting(pattern) & OPTION
    if method == "fullmatch" or pattern.endswith(("$", r"\Z", r"\z")):
        sinks |= safe_if_matching(pattern)
    return sinks | URL if _fixes_host(pattern) else sinks


def _fixes_host(pattern: str) -> bool:
    scheme, found, rest = pattern.partition("://")
    host = rest.partition("/")[0].replace(r"\.", "")
    is_loose = any(wild in scheme + host for wild in (".*", ".+", "[^", r"\S")) or "\\." not in rest
    return bool(found) and ends_host(rest.replace("?", "")) and not is_loose


def _find_all(call: Call) -> Value:
    given, text = _pattern_and_text(call, 1)
    pattern = constant_of(given)
    return list_of(derived(text, safe_if_matching(pattern) if pattern and text.tainted else 0))


def _substitute(call: Call) -> Value:
    given, text = _pattern_and_text(call, 2)
    pattern = constant_of(given)
    replacement = call.get(0 if call.name.startswith(_PATTERN) else 1, "repl")
    if type(replacement) not in (Text, Union):
        replacement = call.invoke(replacement, {0: derived(text)})
    cleaned = derived(text, safe_if_lacking(pattern) if pattern and text.tainted else 0)
    return derived_from_all((cleaned, replacement))


MODELS: dict[str, FunctionModel] = table(
    (
        "str os.{fspath,fsdecode} textwrap.dedent inspect.cleandoc httpx.URL yarl.URL "
        "pydantic.{SecretStr,AnyUrl,HttpUrl,AnyHttpUrl} string.Template os.path.normcase",
        _text,
    ),
    ("bytes bytearray format os.fsencode codecs.{decode,encode} html.unescape", _derived),
    (
        "base64.{,urlsafe_,standard_}b64{de,en}code binascii.{unhexlify,a2b_base64} bytes.fromhex",
        _derived,
    ),
    (
        "{zlib,gzip,bz2,lzma}.decompress textwrap.{indent,fill,shorten} "
        "subprocess.list2cmdline pprint.pformat",
        _derived,
    ),
    ("unicodedata.normalize", lambda call: derived(call.get(1))),
    (
        "urllib.parse.{urlparse,urlsplit,unquote,unquote_plus,urldefrag,parse_qs} "
        "yaml.{dump,safe_dump}",
        _derived,
    ),
    ("io.{BytesIO,StringIO}", _escaping(PATH)),  # A stream stands where a path could, and is none.
    ("repr", _escaping(EVAL | UNQUOTED)),
    ("json.dumps", _escaping(EVAL | SQL | OPTION)),
    ("shlex.{quote,join} pipes.quote", _escaping(SHELL | PROGRAM)),
    ("urllib.parse.{quote,quote_plus} requests.utils.quote", _quote),
    ("urllib.parse.urlencode", _escaping(_QUOTED | PATH | URL | URL_PATH)),
    (
        "urllib.parse.urljoin requests.compat.urljoin",
        lambda call: join_address(call.first, call.get(1, "url")),
    ),
    ("urllib.parse.{urlunparse,urlunsplit}", _unparse),
    ("ipaddress.{ip_address,IPv4Address,IPv6Address}", _ip_address),
    ("dns.resolver.resolve", _host),
    ("socket.{gethostbyname,gethostbyname_ex,getaddrinfo} anyio.getaddrinfo", _host),
    ("asyncio.get_{running,event}_loop().getaddrinfo", _host),
    ("re.compile", lambda call: Library(_PATTERN, call.first)),
    ("re.{,compile().}{match,fullmatch,search}", _match),
    ("re.{,compile().}{findall,finditer}", _find_all),
    ("re.{,compile().}sub", _substitute),
    ("re.{,compile().}split", lambda call: list_of(derived(_pattern_and_text(call, 1)[1]))),
    ("shlex.split", lambda call: split_command(_text(call))),
    ("ipaddress.{ip_network,IPv4Network,IPv6Network}", _ip_network),
)
