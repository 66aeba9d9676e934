"""The real ddgs library, against a loopback server that answers as DuckDuckGo's HTML page does."""

import time
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme

from tests.support.websites import website
from toolpen import DuckDuckGoSearchTool, ToolDefinitionError, WebSearchTool
from toolpen_sdk.errors import ToolError

RESULT = """<div class="links_main result__body"><h2><a href="https://{0}.test/">About {0}</a></h2>
<a class="result__snippet" href="https://{0}.test/">All on {0}.</a></div>"""


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.delenv("DDGS_PROXY", raising=False)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    page = (
        {"Content-Type": "text/html"},
        "".join(map(RESULT.format, ("otters", "voles", "stoats"))),
    )
    with website({"/html/": page}, authority=authority, names=["html.duckduckgo.com"]) as server:
        server.options = {
            "hosts": {"*": server.address},
            "verify": str(tmp_path / "ca.pem"),
            "timeout": 30,
        }
        yield server


def test_results_are_listed_as_markdown(engine):
    text = DuckDuckGoSearchTool(max_results=2, **engine.options).invoke({"query": "otters & co"})
    assert text.startswith(
        "## Search Results\n\n[About otters](https://otters.test/)\nAll on otters.\n\n"
    )
    assert text.count("[About") == 2
    [(host, path, body)] = engine.requests
    form = body.decode() or urlsplit(path).query  # Some releases of ddgs send it by GET.
    assert (host, parse_qs(form)["q"]) == ("html.duckduckgo.com", ["otters & co"])


def test_a_redirect_away_from_duckduckgo_is_refused(engine):
    with website() as inner:
        engine.pages["/html/"] = ({"Location": f"http://{inner.address}/"}, "", 302)
        with pytest.raises(ToolError, match=f"{inner.address} was refused"):
            DuckDuckGoSearchTool(**engine.options)("otters")
        assert inner.requests == []


def test_no_results_is_an_error_with_advice(engine):
    engine.pages["/html/"] = ({}, "", 202)
    with pytest.raises(ToolError, match="no results"):
        DuckDuckGoSearchTool(**engine.options)("otters")


def test_an_empty_query_is_not_sent(engine):
    with pytest.raises(ToolError, match="empty"):
        DuckDuckGoSearchTool(**engine.options)(" ")
    assert engine.requests == []


def test_searches_keep_to_the_rate_limit(engine):
    search = DuckDuckGoSearchTool(rate_limit=2, **engine.options)
    started = time.monotonic()
    search("otters"), search("voles")
    assert time.monotonic() - started >= 0.5


def test_web_search_tool_is_the_same_search_and_refuses_another_engine(engine):
    assert WebSearchTool(1, "duckduckgo", **engine.options)("otters").count("[About") == 1
    with pytest.raises(ToolDefinitionError, match="no engine 'bing'"):
        WebSearchTool(engine="bing")
