import pytest

from toolpen import GrantError
from toolpen_sdk.access.grants import Grants


@pytest.mark.parametrize(
    ("rule", "host", "port", "allowed"),
    [
        ("a.example", "A.example.", 443, True),
        ("a.example", "a.example", 22, False),
        ("a.example", "b.a.example", 80, False),
        ("a.example:5432", "a.example", 443, False),
        ("*.example", "b.a.example", 80, True),
        ("*.a.example", "a.example", 80, False),
        ("*.a.example", "nota.example", 80, False),
        ("*", "a.example", 443, True),
        ("*", "a.example", 25, False),
        ("bücher.example", "xn--bcher-kva.example", 443, True),
        ("[::1]:8", "::1", 8, True),
    ],
)
def test_a_network_grant_allows_what_it_names(rule, host, port, allowed):
    assert Grants(network=[rule]).allows_host(host, port) is allowed


@pytest.mark.parametrize(
    "grant",
    [
        {"network": [rule]}
        for rule in ("", "a b", "a/b", "a*.example", "a:0", "a:70000", "a\nb", "[1:2]", "a\n")
    ]
    + [
        {"files": {path: "ro"}}
        for path in ("data", "/", "/proc/self", "/opt", "/data/../etc", "/a:b", "//usr")
    ]
    + [{"files": {"/data": "w"}}, {"files": ["/data"]}, {"imports": ["py-yaml"]}, {"env": "HOME"}],
)
def test_a_malformed_grant_is_refused(grant):
    with pytest.raises(GrantError):
        Grants(**grant)


def test_a_secrets_value_given_by_mistake_is_not_repeated():
    with pytest.raises(GrantError) as caught:
        Grants(secrets=["sk-hunter2"])
    assert "hunter2" not in str(caught.value)


def test_beyond_gives_only_what_is_wider():
    old = Grants(network=["*.example"], secrets=["A"], files={"/data": "rw", "/data/keep": "ro"})
    assert not Grants(
        network=["a.example:443", "*.b.example"], files={"/data/x": "rw", "/data": "ro"}
    ).beyond(old)
    wider = Grants(network=["*", "a.example:22"], env=["A"], files={"/data": "rw"})
    assert wider.beyond(old) == wider
    assert not old.beyond(old)


def test_imports_alone_do_not_part_two_tools():
    assert Grants(imports=["os"]).cell_key == Grants().cell_key != Grants(env=["A"]).cell_key


@pytest.mark.parametrize(
    ("rule", "request_line", "allowed"),
    [
        ("GET a.example/v1/*", "GET /v1/x/y", True),
        ("GET a.example/v1/*", "GET /v1/", True),
        ("GET a.example/v1/*", "GET /v1", False),
        ("GET a.example/v1/*", "GET /v10/x", False),
        ("GET a.example/v1/*", "HEAD /v1/x", False),
        ("get, head a.example/v1/*", "HEAD /v1/x", True),
        ("GET a.example/v1/*", "GET /v1/x/../y", True),
        ("GET a.example/v1/*", "GET /%761/x", True),
        ("GET a.example/v1/*", "GET /v1/group%2Fproject", True),
        ("GET a.example/v1/*", "GET /v1/a..b", True),
        *[
            ("GET a.example/v1/*", f"GET /v1/{climb}users", False)
            for climb in ("../", "%2e%2E/", "..%2f", "..\\", "..;/", "%252e%252e/", "x/../../")
        ],
        ("GET a.example/v1/*", "GET /v1%2Fx", False),
        ("GET a.example/pets/{id}", "GET /pets/7", True),
        ("GET a.example/pets/{id}", "GET /pets/", False),
        ("GET a.example/pets/{id}", "GET /pets/7/owner", False),
        ("GET a.example/pets/*/owner", "GET /pets/7/owner", True),
        ("GET a.example/pets/*/owner", "GET /pets/7/8/owner", False),
        ("POST a.example/{name}:run", "POST /job:run", True),
        ("GET a.example/[a]", "GET /a", False),
        ("GET a.example", "GET /any/thing", True),
        ("* a.example/v1/*", "DELETE /v1/x", True),
        ("a.example", "DELETE /..;/x", True),
    ],
)
def test_a_request_is_judged_by_method_and_normalised_path(rule, request_line, allowed):
    method, path = request_line.split()
    assert Grants(network=[rule]).allows_request(method, "a.example", 443, path) is allowed


@pytest.mark.parametrize(
    ("old", "new", "is_wider"),
    [
        (["a.example"], "GET a.example/v1/*", False),
        (["* a.example/*"], "a.example", True),
        (["GET a.example/v1/*"], "GET a.example/v1/pets/{id}", False),
        (["GET a.example/v1/*"], "GET a.example/v1*", True),
        (["GET a.example/v1/*"], "GET a.example", True),
        (["GET a.example/v1/*"], "* a.example/v1/*", True),
        (["GET a.example/{id}"], "GET a.example/{name}", False),
        (["GET a.example/{id}"], "GET a.example/*", True),
        (["GET a.example/7"], "GET a.example/{id}", True),
        (["GET a.example/*", "PUT *.example/*"], "GET,PUT a.example/x", False),
    ],
)
def test_beyond_compares_methods_and_paths(old, new, is_wider):
    assert bool(Grants(network=[new]).beyond(Grants(network=old))) is is_wider


SEALED = Grants(secrets={"KEY": {"host": "a.example"}})


def test_unsealing_a_secret_or_giving_it_a_new_place_is_wider():
    held = Grants(secrets=["KEY"])
    assert held.beyond(SEALED) == held == held | SEALED
    assert not SEALED.beyond(held)
    for table in ({"host": "b.example"}, {"host": "a.example", "query": "q"}):
        moved = Grants(secrets={"KEY": table})
        assert (moved | SEALED).beyond(SEALED) == moved


@pytest.mark.parametrize(
    "grant",
    [
        {"network": ["GTE a.example/*"]},
        {"network": ["GET a.example/x?y=1"]},
        {"network": ["GET a.example/x/../*"]},
        {"network": ["GET https://a.example/"]},
        {"programs": ["/usr/bin/git"]},
        {"programs": ["git status"]},
        *[
            {"secrets": {"KEY": table}}
            for table in (
                "hunter2",
                None,
                [],
                {"hots": "a.example"},
                {"host": "*.example"},
                {"host": "https://hunter2"},
                {"host": "a.example", "header": "Host"},
                {"host": "a.example", "header": "Bearer hunter2"},
                {"host": "a.example", "header": "X-Key", "query": "key"},
            )
        ],
    ],
)
def test_a_malformed_request_program_or_seal_is_refused(grant):
    with pytest.raises(GrantError) as caught:
        Grants(**grant)
    assert "hunter2" not in str(caught.value)


def test_only_the_newer_grants_change_the_stored_form():
    plain = Grants(network=["a.example"], secrets=["KEY"])
    stored = {"imports": [], "network": ["a.example"], "secrets": ["KEY"], "env": [], "files": {}}
    assert plain.to_json() == stored
    assert not plain.needs_format_2
    places = [{"host": "a.example", "header": "X-Key"}, {"host": "b.example", "query": "key"}]
    mixed = Grants(secrets={"KEY": places, "PASSWORD": {}})
    assert mixed.held_secrets == ("PASSWORD",)
    for grants in (mixed, SEALED, Grants(programs=["git"]), Grants(network=["GET a.example"])):
        assert grants.needs_format_2
        assert Grants.from_json(grants.to_json()) == grants


def test_operations_on_one_host_share_a_cell_but_a_held_key_does_not():
    reader, writer = Grants(network=["GET a.example/x"]), Grants(network=["PUT a.example/y"])
    assert reader.cell_key == writer.cell_key != Grants(network=["a.example"]).cell_key
    assert SEALED.cell_key != Grants(secrets=["KEY"]).cell_key


def test_a_seal_without_a_port_follows_the_granted_port_only_if_there_is_no_web_port():
    assert (SEALED | Grants(network=["a.example:8443"])).seals_for("a.example", 8443)
    both = SEALED | Grants(network=["a.example", "a.example:5432"])
    assert both.seals_for("a.example", 443)
    assert not both.seals_for("a.example", 5432)
