"""A tool that reads a web page."""

from __future__ import annotations

import codecs
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec

from toolpen_runtime.network.proxies import HttpProxy
from toolpen_runtime.network.routes import Routes
from toolpen_runtime.web.fetching import Page, fetch
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import GrantError, MissingExtraError, ToolError
from toolpen_sdk.tool import Tool

_HTML = ("text/html", "application/xhtml+xml")
_TEXT = re.compile(r"text/.*|application/(.*\+)?(json|xml|javascript|yaml|toml)")
_HEAD_BYTES = 4096
# Codecs that Python has and the web has not. Some take hours, and some give invalid text.
_NOT_CHARSETS = ("punycode", "idna", "unicode-escape", "raw-unicode-escape", "utf-7")


class VisitWebpageTool(Tool):
    """Reads a page as Markdown. Every connection, after redirects too, must be to a public address.

    Args:
        max_output_length: The most characters of a page to return.
        allow_network: The hosts that may be visited, written as `network` grants. An address that
            is not public is reached only if it is listed here.
        hosts: Points a name at another `address:port`, as `load_pack` does.
        seconds: How long a page may take to arrive, and again to be converted.
    """

    name = "visit_webpage"
    description = "Visit a web page and read its content as Markdown."
    imports = [
        "bs4",
        "codecs",
        "http",
        "importlib",
        "markdownify",
        "socket",
        "ssl",
        "threading",
        "urllib",
    ]
    network = ["*"]
    read_only = True
    parallel = True
    open_world = True
    applies_address_rules = True

    def __init__(
        self,
        max_output_length: int = 40000,
        *,
        allow_network: Sequence[str] = ("*",),
        hosts: Mapping[str, str] | None = None,
        seconds: float = 20,
    ) -> None:
        super().__init__()
        if find_spec("markdownify") is None:
            raise MissingExtraError("VisitWebpageTool", "web", "markdownify")
        self.max_output_length = max_output_length
        grants = Grants(network=allow_network)
        if any(rule.methods for rule in grants.rules):
            raise GrantError(
                "VisitWebpageTool's `allow_network` takes hosts, with no method or path."
            )
        proxy = HttpProxy.from_environment()
        self._routes = Routes(grants.network, allowed=grants.network, hosts=hosts, proxy=proxy)
        self._seconds = seconds

    def forward(self, url: str) -> str:
        """Visit a web page and read its content as Markdown.

        Args:
            url: The page's address, starting with http:// or https://.
        """
        # toolpen: ignore[tainted-url] `dial` checks the address, or in a cell the host does
        page = fetch(url.strip(), self._routes, self._seconds)
        text = _as_text(page, self._seconds)
        if page.is_cut or len(text) > self.max_output_length:
            text = text[: self.max_output_length]
            return f"{text}\n\n[The page goes on. Only its first {len(text)} characters are shown.]"
        return text


def _as_text(page: Page, seconds: float) -> str:
    if page.media_type in _HTML:
        return re.sub(r"\n{3,}", "\n\n", _as_markdown(page, seconds)).strip()
    if not _TEXT.fullmatch(page.media_type):
        raise ToolError(f"The page is not text, but {page.media_type[:100]}.")
    return _decoded(page, None)


def _as_markdown(page: Page, seconds: float) -> str:
    from bs4 import ParserRejectedMarkup
    from bs4.dammit import EncodingDetector

    from toolpen_runtime.web.markdown import as_markdown

    declared = EncodingDetector.find_declared_encoding(page.body[:_HEAD_BYTES], True, True)
    try:
        return as_markdown(_decoded(page, declared), page.url, seconds)
    except TimeoutError:
        raise ToolError(f"The page's HTML could not be read within {seconds:g} s.") from None
    except ParserRejectedMarkup:
        raise ToolError("The page's HTML is too malformed to read.") from None


def _decoded(page: Page, declared: str | None) -> str:
    if page.body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return page.body.decode("utf-16", "replace")
    for charset in (page.charset, declared):
        if charset and not page.body.startswith(codecs.BOM_UTF8):
            with suppress(LookupError, ValueError):
                if codecs.lookup(charset).name not in _NOT_CHARSETS:
                    return page.body.decode(charset, "replace")
    try:
        # A page that was cut may end in the middle of a character.
        return codecs.getincrementaldecoder("utf-8-sig")().decode(page.body, final=not page.is_cut)
    except UnicodeDecodeError:
        return page.body.decode("cp1252", "replace")
