"""A tool that searches the web."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from toolpen_runtime.network.proxies import HttpProxy
from toolpen_runtime.network.routes import Routes
from toolpen_runtime.web.proxy import Proxy
from toolpen_sdk.errors import MissingExtraError, ToolDefinitionError, ToolError
from toolpen_sdk.text import shorten
from toolpen_sdk.tool import Tool

_DEFAULT_SECONDS = 30


class DuckDuckGoSearchTool(Tool):
    """Searches with the `ddgs` library, held to DuckDuckGo's own hosts and to public addresses.

    Args:
        max_results: The most results to return.
        rate_limit: The most searches a second, or None for no limit.
        proxy: A proxy's URL. That proxy then decides which addresses are reached.
        timeout: Seconds to wait for an answer.
        verify: Whether to check the server's certificate, or a PEM file to check it by.
        hosts: Points a name at another `address:port`, as `load_pack` does.
    """

    name = "web_search"
    description = "Search the web with DuckDuckGo, and give the top results as Markdown."
    imports = ["ddgs", "http", "importlib", "os", "selectors", "socket", "threading", "urllib"]
    network = ["duckduckgo.com", "html.duckduckgo.com"]
    env = ["DDGS_PROXY"]
    read_only = True
    parallel = True
    open_world = True
    applies_address_rules = True

    def __init__(
        self,
        max_results: int = 10,
        rate_limit: float | None = 1.0,
        *,
        proxy: str | None = None,
        timeout: int | None = 5,
        verify: bool | str = True,
        hosts: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        if find_spec("ddgs") is None:
            raise MissingExtraError("DuckDuckGoSearchTool", "web", "ddgs")
        self.max_results, self.rate_limit = max_results, rate_limit
        self._proxy, self._seconds, self._verify = proxy, timeout, verify
        self._routes = Routes(self.network, hosts=hosts, proxy=HttpProxy.from_environment())
        self._turn = threading.Lock()
        self._next_search = 0.0

    def forward(self, query: str) -> str:
        """Search the web with DuckDuckGo, and give the top results as Markdown.

        Args:
            query: What to search for.
        """
        if not query.strip():
            raise ToolError("The query is empty. Give some words to search for.")
        self._wait_for_turn()
        entries = [
            f"[{result['title']}]({result['href']})\n{result['body']}"
            for result in self._search(query)
        ]
        return "\n\n".join(["## Search Results", *entries])

    def _search(self, query: str) -> list[dict[str, str]]:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException

        # ddgs connects, and follows redirects, in Rust. Only a proxy sees each connection.
        with Proxy(self._routes, self._seconds or _DEFAULT_SECONDS) as guard:
            proxy = self._proxy or os.environ.get("DDGS_PROXY") or guard.url
            try:
                client = DDGS(proxy=proxy, timeout=self._seconds, verify=self._verify)
                return client.text(query, max_results=self.max_results, backend="duckduckgo")
            except DDGSException as error:
                problem = str(guard.problems[-1] if guard.problems else error)
        if problem.startswith("No results"):
            raise ToolError(
                "DuckDuckGo gave no results. Try a shorter query, "
                "or wait: it may be limiting searches."
            )
        raise ToolError(f"The search failed: {shorten(problem, 400)}")

    def _wait_for_turn(self) -> None:
        if self.rate_limit:
            with self._turn:
                time.sleep(max(0.0, self._next_search - time.monotonic()))
                self._next_search = time.monotonic() + 1 / self.rate_limit


class WebSearchTool(DuckDuckGoSearchTool):
    """The same search, under the name and arguments of smolagents' first tutorial."""

    def __init__(self, max_results: int = 10, engine: str = "duckduckgo", **options: Any) -> None:
        if engine != "duckduckgo":
            raise ToolDefinitionError(
                f"WebSearchTool has no engine {engine!r}, only 'duckduckgo'. "
                "Give the agent smolagents' own tool."
            )
        super().__init__(max_results, **options)
