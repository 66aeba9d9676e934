import pytest

from toolpen import GrantError
from toolpen_runtime.packs.granting import Provisions, as_flags, asked_by, describe_requests
from toolpen_sdk.access.grants import Grants
from toolpen_sdk.spec import ToolSpec

KEY = "made-up-key-7Hq2Lm9Xw4"
SEALED = Grants(secrets={"KEY": {"host": "api.example", "header": "X-Key"}})


def provide(allow_network=False, secrets=None, env=None, mounts=None):
    return Provisions.read(allow_network, secrets, env, mounts, None, None)


def spec(name, grants):
    return ToolSpec(name, "A tool.", {}, {}, grants)


def test_what_no_tool_declares_is_named_with_what_may_have_been_meant(tmp_path):
    given = provide(secrets={"KYE": KEY}, env={"KEY": "x"}, mounts={"/data": tmp_path})
    with pytest.warns(UserWarning) as caught:
        given.warn_unused([spec("one", SEALED)])
    assert [str(warning.message) for warning in caught] == [
        "No tool declares the folder /data, so no tool gets it.",
        "No tool declares the secret KYE, so no tool gets it. Did you mean `KEY`?",
        "No tool declares the variable KEY, so no tool gets it. It is declared as a secret.",
    ]


def test_only_a_tool_that_holds_a_secret_gets_its_value():
    given = provide(secrets={"KEY": KEY})
    assert given.environment_for(Grants(secrets=["KEY"])) == {"KEY": KEY}
    assert given.environment_for(SEALED)["KEY"].startswith("sealed")
    assert KEY not in repr(given)


def test_each_load_has_an_authority_of_its_own_and_only_where_one_is_needed():
    first, second = provide(secrets={"KEY": KEY}), provide(secrets={"KEY": KEY})
    assert first.certificates_for(SEALED) == first.certificates_for(SEALED)
    assert first.certificates_for(SEALED) != second.certificates_for(SEALED)
    assert first.certificates_for(Grants(network=["api.example"], secrets=["KEY"])) == ""


def test_a_release_that_moves_a_pinned_key_is_refused():
    provide(secrets={"KEY": {"value": KEY, "host": "api.example"}}).check(SEALED)
    for pin in ({"host": "old.example"}, {"host": "api.example", "header": "Authorization"}):
        with pytest.raises(GrantError, match="You pinned it to"):
            provide(secrets={"KEY": {"value": KEY, **pin}}).check(SEALED)


def test_a_sealed_key_with_a_line_end_is_named_and_not_shown():
    with pytest.raises(GrantError, match="KEY has a line end") as caught:
        provide(secrets={"KEY": f"{KEY}\r\n"}).check(SEALED)
    assert KEY not in str(caught.value)


def test_methods_and_paths_are_granted_by_their_host_or_by_a_rule_that_covers_them():
    asked = Grants(network=["GET api.example/v1/{id}", "PUT api.example/v1/{id}"])
    assert not provide(True).lacking(asked) and not provide(["api.example"]).lacking(asked)
    assert provide(["GET api.example"]).lacking(asked).network == ("PUT api.example/v1/{id}",)


def test_the_prompt_says_who_holds_a_key_and_sums_up_many_operations():
    specs = [spec(f"get_{n}", SEALED | Grants(network=[f"GET api.example/{n}"])) for n in range(9)]
    specs.append(spec("sign", Grants(network=["POST api.example/x"], secrets=["KEY"])))
    lacking = provide().lacking(asked_by(specs))
    some = "get_0, get_1, get_2, get_3, get_4"
    assert describe_requests(specs, lacking).splitlines() == [
        f"  network api.example (10 operations, of which 1 may write), for {some} and 5 more",
        f"  secret KEY (sealed: sent only to api.example), for {some} and 4 more",
        "  secret KEY (the tool holds it), for sign",
    ]
    assert as_flags(lacking) == "--allow-network api.example --secret KEY"
