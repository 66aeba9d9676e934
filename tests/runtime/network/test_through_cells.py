"""Real clients in real cells. Every name leads to a loopback server that the test started."""

import errno
import json
import shutil
from contextlib import ExitStack
from importlib.metadata import version
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme

from tests.support.needs import need_executor
from tests.support.packs import built_pack, write_pack
from tests.support.postgres import PASSWORD, postgres
from tests.support.websites import website
from toolpen import load_pack, open_executor
from toolpen_sdk.errors import ToolError

pytestmark = pytest.mark.slow

KEY = "made-up-key-7Hq2Lm9Xw4"
LIBRARIES = (
    "aiohttp",
    "httpx",
    "requests",
    "psycopg",
    "psycopg-binary",
    "psycopg2-binary",
    "markdownify",
    "openai",
)
PYTHON_CLIENTS = ("urllib", "requests", "httpx", "async_httpx", "aiohttp")
CLIENTS = Path(__file__).with_name("clients.py").read_text()
WEB_TOOLS = [
    *("get", "get_with_no_grant", "talk_to_own_server", "visit_webpage"),
    *("send_key", "read_ticket", "write_ticket"),
]


@pytest.fixture(scope="module")
def archive():
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    return built_pack(
        {"clients.py": CLIENTS},
        dependencies=[f"{name}=={version(name)}" for name in LIBRARIES],
        settings='include = ["toolpen:VisitWebpageTool"]',
    )


@pytest.fixture(
    scope="module", params=["sandbox", pytest.param("docker", marks=pytest.mark.docker)]
)
def executor(request):
    need_executor(request.param)
    return request.param


@pytest.fixture(scope="module")
def web(archive, executor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    with ExitStack() as stack:
        plain = stack.enter_context(website({"/large": ({}, "0123456789" * 1_000_000)}))
        secure = stack.enter_context(
            website(authority=authority, names=["api.test", "*.wild.test"])
        )
        pack = load_pack(
            archive,
            WEB_TOOLS,
            executor,
            allow_network=["*"],
            secrets={"KEY": KEY},
            hosts={"*:80": plain.address, "*:443": secure.address},
            ca_file=folder / "ca.pem",
            audit_log=folder / "audit.jsonl",
        )
        yield SimpleNamespace(
            pack=stack.enter_context(pack),
            plain=plain,
            secure=secure,
            audit=folder / "audit.jsonl",
            ca_file=folder / "ca.pem",
        )


@pytest.fixture
def authorizations(web):
    """The `Authorization` of each request for /echo, which answers with it."""
    seen = []

    def echo(handler):
        seen.append(handler.headers["Authorization"])
        handler.answer({"Content-Type": "application/json"}, json.dumps({"data": seen[-1:]}))

    web.secure.pages |= {"/echo": echo, "/models": echo}
    return seen


@pytest.fixture(scope="module")
def database_address():
    with postgres() as address:
        yield address


@pytest.fixture(scope="module")
def query(archive, executor, database_address):
    grants = {
        "allow_network": True,
        "secrets": {"DB_PASSWORD": PASSWORD},
        "hosts": {"db.test": database_address},
    }
    with load_pack(archive, ["query"], executor, **grants) as pack:
        yield pack["query"]


@pytest.mark.parametrize("client", [*PYTHON_CLIENTS, "subprocess", "fork"])
def test_an_unchanged_client_reaches_a_granted_host(web, client):
    assert web.pack["get"](client, "http://api.test/") == "hello from api.test"
    assert (
        web.pack["get"](client, f"https://{client[:4]}.wild.test/")
        == f"hello from {client[:4]}.wild.test"
    )


@pytest.mark.parametrize("client", PYTHON_CLIENTS)
def test_a_redirect_is_followed_only_to_a_granted_host(web, client):
    assert (
        web.pack["get"](client, "http://api.test/redirect?to=https://a.wild.test/")
        == "hello from a.wild.test"
    )
    with pytest.raises(ToolError, match=r'network=\["elsewhere\.test"\]'):
        web.pack["get"](client, "http://api.test/redirect?to=http://elsewhere.test/")
    assert "elsewhere.test" not in [host for host, _, _ in web.plain.requests]


@pytest.mark.parametrize(
    "client", ["urllib", "certifi", "requests", "httpx", "aiohttp", "openai", "curl"]
)
def test_an_unchanged_client_sends_a_key_that_it_never_holds(web, authorizations, client):
    url = "https://api.test/" if client == "openai" else "https://api.test/redirect?to=/echo"
    seen = web.pack["send_key"](client, url)[::-1]
    assert authorizations == [f"Bearer {KEY}"]
    assert '{"data": ["Bearer sealed' in seen
    assert KEY not in seen


def test_a_pin_seals_a_key_that_the_pack_would_hold(web, archive, executor, authorizations):
    given = {
        "secrets": {"KEY": {"value": KEY, "host": "api.test"}},
        "hosts": {"api.test": web.secure.address},
        "ca_file": web.ca_file,
    }
    with load_pack(archive, ["send_held_key"], executor, allow_network=True, **given) as pack:
        assert pack["send_held_key"]("https://api.test/echo")[::-1].startswith("sealed")
    assert authorizations == [f"Bearer {KEY}"]


def test_tools_that_share_a_cell_keep_to_their_own_requests_and_each_is_logged(web):
    assert web.pack["write_ticket"]() == web.pack["read_ticket"]("GET") == "hello from api.test"
    with pytest.raises(ToolError, match=r'network=\["POST api\.test/tickets/7"\]'):
        web.pack["read_ticket"]("POST")
    records = map(json.loads, web.audit.read_text().splitlines())
    assert [(it["method"], it["outcome"]) for it in records if it.get("path") == "/tickets/7"] == [
        ("POST", "ok"),
        ("GET", "ok"),
        ("POST", "refused"),
    ]


def test_a_tools_own_check_that_a_granted_host_is_public_passes(web):
    assert web.pack["get"]("own_check", "api.test") == "hello from api.test"


def test_a_large_reply_and_many_connections_cross_whole(web):
    assert web.pack["get"]("httpx", "http://api.test/large") == "0123456789" * 1_000_000
    assert web.pack["get"]("many_at_once", "http://api.test/") == "hello from api.test" * 60


def test_another_port_of_a_granted_host_needs_its_own_grant(web):
    with pytest.raises(ToolError, match=r'network=\["api\.test:8080"\]'):
        web.pack["get"]("requests", "http://api.test:8080/")


def test_a_tool_does_not_share_the_grants_of_its_pack(web):
    with pytest.raises(ToolError, match=r'network=\["api\.test"\]'):
        web.pack["get_with_no_grant"]("http://api.test/")


@pytest.mark.parametrize("client", ["a_shrug", "subprocess"])
def test_the_model_and_the_log_learn_the_missing_grant_even_if_the_tool_hides_it(
    web, executor, client
):
    host = f"{client[-5:]}.test"
    with open_executor(executor, tools=[web.pack["get"]]) as session:
        assert f'network=["{host}"]' in session.run(f"get({client!r}, 'http://{host}/')").error
    records = map(json.loads, web.audit.read_text().splitlines())
    assert any(
        f'network=["{host}"]' in str(value) for record in records for value in record.values()
    )


def test_the_hosts_loopback_is_out_of_reach_with_or_without_the_relay(web):
    with website() as private:
        with pytest.raises(ToolError, match=f"{private.address} was refused"):
            web.pack["get"]("urllib", f"http://{private.address}/")
        assert web.pack["get"]("no_relay", private.address) == str(errno.ECONNREFUSED)
        assert private.requests == []


def test_a_tool_reaches_a_server_in_its_own_cell(web):
    assert web.pack["talk_to_own_server"]() == "hello me"


def test_a_private_address_is_reached_only_if_the_loader_names_it(tmp_path):
    need_executor("sandbox")
    with website() as private:
        hosts = [private.address, f"localhost:{private.server_port}"]
        write_pack(
            tmp_path, {"clients.py": CLIENTS.replace('["api.test", "*.wild.test"]', repr(hosts))}
        )
        with load_pack(tmp_path, ["get"], "sandbox", allow_network=True) as pack:
            for client, host in product(("urllib", "subprocess"), hosts):
                with pytest.raises(ToolError, match="not a public address"):
                    pack["get"](client, f"http://{host}/")
        assert private.requests == []
        with load_pack(tmp_path, ["get"], "sandbox", allow_network=hosts) as pack:
            for client, host in product(("urllib", "subprocess"), hosts):
                assert pack["get"](client, f"http://{host}/") == f"hello from {host}"


def test_the_bundled_page_reader_works_in_a_cell(web):
    assert web.pack["visit_webpage"]("https://api.test/") == "hello from api.test"


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_libpq_reaches_a_real_server_on_its_granted_port(query, driver):
    assert (
        query(driver, "db.test", "select repeat('ab', 300000) || current_user")
        == "ab" * 300_000 + "tester"
    )
    with pytest.raises(ToolError, match=r'network=\["other-db\.test'):
        query(driver, "other-db.test", "select 1")


@pytest.mark.filterwarnings("ignore:.*sandbox")
def test_the_local_executor_follows_the_same_grants_and_overrides(archive):
    with (
        website() as site,
        load_pack(
            archive, ["get"], "local", allow_network=["*.test"], hosts={"*": site.address}
        ) as pack,
    ):
        assert pack["get"]("urllib", "http://api.test/") == "hello from api.test"
        with pytest.raises(ToolError, match="lacks the grant"):
            pack["get"]("urllib", "http://elsewhere.test/")
