import pytest

from toolpen import GrantError
from toolpen_sdk.grants import Grants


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
