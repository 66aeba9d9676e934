"""Every host here is a loopback server of the test's own."""

import gzip
import ssl
import time
from types import SimpleNamespace

import pytest
import trustme

from tests.support.websites import website
from toolpen import VisitWebpageTool
from toolpen_runtime.web import fetching
from toolpen_sdk.errors import GrantError, ToolError

HTML = {"Content-Type": "text/html"}


@pytest.fixture
def site():
    with website() as server:
        yield server


@pytest.fixture
def read(site):
    def read(headers, body, **options):
        site.pages["/docs/page"] = (headers, body) if headers is not None else body
        return VisitWebpageTool(hosts={"*": site.address}, **options)("http://site.test/docs/page")

    return read


def test_a_page_becomes_markdown_with_whole_links(read):
    page = "<style>p {}</style><script>go()</script>"
    page += "<h1>Title</h1><p>See <a href='../more'>more</a>.</p>"
    assert read(HTML, page) == "# Title\n\nSee [more](http://site.test/more)."


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("text/html", "café".encode()),
        ("text/html", "café".encode("utf-8-sig")),
        ("text/html", "café".encode("utf-16")),
        ("text/html", "café".encode("cp1252")),
        ("text/html; charset=cp850", "café".encode("cp850")),
        ("text/html", "<meta charset='cp850'>café".encode("cp850")),
        ("text/plain; charset=nonsense", "café".encode()),
        ("application/json; charset=zlib", "café".encode()),
        ("text/plain; charset=unicode_escape", "café".encode()),
    ],
)
def test_text_is_read_in_its_encoding(read, content_type, body):
    assert read({"Content-Type": content_type}, body) == "café"


def test_a_long_page_is_cut_with_a_marker(read):
    assert read(HTML, "word " * 100, max_output_length=9).startswith(
        "word word\n\n[The page goes on."
    )


def test_a_compressed_page_is_unpacked_only_up_to_the_limit(read):
    headers = {"Content-Type": "text/plain", "Content-Encoding": "gzip"}
    text = read(headers, gzip.compress(b"a" * 20_000_000, 1), max_output_length=10**9)
    assert text.endswith(f"first {fetching.MAX_BYTES} characters are shown.]")


def test_a_page_nested_too_deeply_for_markdown_is_given_as_text(read):
    assert read(HTML, "<b>" * 2000 + "deep") == "deep"


@pytest.mark.parametrize(
    ("page", "problem"),
    [
        (({"Content-Type": "image/png"}, b"\x89PNG"), "not text, but image/png"),
        ((HTML, "gone", 404), "404"),
        (({**HTML, "Content-Length": 100}, "half"), "middle of the page"),
        (({**HTML, "Content-Encoding": "gzip"}, "not gzip"), "Could not fetch"),
        (({"Location": "/docs/page"}, "", 302), "more than 10 redirects"),
        (({"Location": "file:///etc/hosts"}, "", 302), "starts with http"),
    ],
)
def test_a_bad_answer_is_an_error_for_the_model(read, page, problem):
    with pytest.raises(ToolError, match=problem):
        read(None, page)


def test_a_server_that_drips_is_cut_off(read):
    def drip(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for _ in range(200):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    with pytest.raises(ToolError, match=r"more than 0\.3 s"):
        read(None, drip, seconds=0.3)


@pytest.mark.parametrize(
    "url", ["", "site.test", "ftp://site.test/", "http://", "http://[", "http://a:b@site.test/"]
)
def test_what_is_no_web_address_is_refused(site, url):
    with pytest.raises(ToolError, match="Could not fetch"):
        VisitWebpageTool(hosts={"*": site.address})(url)
    assert site.requests == []


def test_spaces_and_accents_in_a_url_are_encoded(site):
    VisitWebpageTool(hosts={"*": site.address})("http://bücher.test/a b/é?q=%20é#part")
    assert site.requests == [("xn--bcher-kva.test", "/a%20b/%C3%A9?q=%20%C3%A9", b"")]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"])
def test_a_private_address_is_refused_at_first_and_after_a_redirect(site, host):
    with website() as inner:
        visit = VisitWebpageTool(
            allow_network=["site.test", f"*:{inner.server_port}"], hosts={"site.test": site.address}
        )
        target = f"http://{host}:{inner.server_port}/"
        for url in (target, f"http://site.test/redirect?to={target}"):
            with pytest.raises(ToolError, match="not a public address"):
                visit(url)
        assert inner.requests == []


def test_a_private_address_that_the_caller_lists_is_reached(site):
    assert (
        VisitWebpageTool(allow_network=[site.address])(f"http://{site.address}/")
        == f"hello from {site.address}"
    )


def test_a_redirect_may_not_leave_the_listed_hosts(site):
    visit = VisitWebpageTool(allow_network=["*.site.test"], hosts={"*": site.address})
    assert visit("http://a.site.test/redirect?to=http://b.site.test/") == "hello from b.site.test"
    with pytest.raises(ToolError, match=r'network=\["other\.test"\]'):
        visit("http://a.site.test/redirect?to=http://other.test/")


def test_one_host_given_without_a_list_is_refused():
    with pytest.raises(GrantError, match="takes a list"):
        VisitWebpageTool(allow_network="site.test")


def test_a_certificate_must_be_for_the_name_that_was_asked_for(monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(context)
    monkeypatch.setattr(fetching, "_tls", lambda: context)
    with website(authority=authority, names=["site.test"]) as site:
        visit = VisitWebpageTool(hosts={"*": site.address})
        assert visit("https://site.test/") == "hello from site.test"
        with pytest.raises(ToolError, match="certificate"):
            visit("https://other.test/")


def test_a_page_too_slow_for_markdown_is_given_as_text(read, monkeypatch):
    # Each item counts those before it, so a long list takes minutes.
    # Here the first takes them on a clock of our own.
    numbered = []
    monkeypatch.setattr(
        "markdownify.MarkdownConverter.convert_li", lambda *_, **__: numbered.append(1) or "1. x"
    )
    monkeypatch.setattr(
        "toolpen_runtime.web.markdown.time", SimpleNamespace(monotonic=lambda: 60 * len(numbered))
    )
    assert (read(HTML, "<ol>" + "<li>x</li>" * 3), len(numbered)) == ("x\nx\nx", 1)


def test_html_that_would_take_hours_to_parse_is_given_up(read):
    # Later releases of Python's parser are quick with it, and find no text.
    try:
        outcome = read(HTML, "<a " * 100_000, seconds=1)
    except ToolError as error:
        outcome = str(error)
    assert outcome == "" or outcome.endswith(" 1 s.")
