import json
import subprocess
import sys
import threading

import pytest

from tests.support.cells import SECRET, UNGRANTED, Marker, eventually, sample_pack
from tests.support.packs import pack_folder
from toolpen import GrantError, PackError, ToolError, load_pack, open_executor
from toolpen_runtime.broker.calls import Broker
from toolpen_runtime.packs.loading import check_imports
from toolpen_runtime.packs.references import open_image

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The `local` executor")]


def load(tools, **options):
    return load_pack(sample_pack(), tools, "local", **options)


def test_a_pack_that_asks_for_more_fails_at_load_with_what_to_add(monkeypatch):
    monkeypatch.setenv("TOKEN", "nothing is taken from here unasked")
    with pytest.raises(GrantError) as refusal:
        load(["keeper", "reader", "writer", "caller", "roamer"], allow_network=True)
    assert str(refusal.value).splitlines() == [
        "The pack `sample` asks for more than it was granted:",
        "  network *.example, for roamer",
        "  secret TOKEN (the tool holds it), for keeper",
        "  variable REGION, for keeper",
        "  folder /data (read and write), for reader, writer",
        'To grant it, give load_pack: allow_network=[True, "*.example"], secrets={"TOKEN": ...}, '
        'env={"REGION": ...}, mounts={"/data": ...}',
        "or on the command line: --allow-network '*.example' --secret TOKEN --env REGION=VALUE "
        "--mount /data=FOLDER",
    ]


@pytest.mark.parametrize(
    ("tool", "allowed", "loads"),
    [
        ("caller", False, False),
        ("caller", True, True),
        ("caller", ["api.example"], True),
        ("caller", ["api.example:443"], False),
        ("caller", ["*.example"], True),
        ("roamer", True, False),
        ("roamer", ["api.example"], False),
        ("roamer", ["*"], True),
        ("caller", [True, "other.example"], True),
    ],
)
def test_the_network_must_be_allowed_and_a_wildcard_listed(tool, allowed, loads):
    if loads:
        assert [one.name for one in load([tool], allow_network=allowed).tools] == [tool]
    else:
        with pytest.raises(GrantError, match="--allow-network"):
            load([tool], allow_network=allowed)


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"allow_network": "api.example"}, "takes True or a list"),
        ({"allow_network": ["https://api.example"]}, "no scheme"),
        ({"secrets": ["TOKEN"]}, "takes a mapping"),
        ({"secrets": {"TOKEN": None}}, "`TOKEN` in `secrets` must be text"),
        ({"env": {"REGION": "a\0"}}, "NUL"),
        ({"mounts": {"/data": "/no/such/folder"}}, "is not a folder or a file"),
        ({"mounts": {"data": "."}}, "absolute path"),
        ({"ca_file": __file__}, "holds no certificate"),
    ],
)
def test_a_malformed_grant_is_refused(options, told):
    with pytest.raises(GrantError, match=told):
        load(["echo"], **options)


def test_a_request_for_a_private_address_is_pointed_out():
    with pytest.raises(
        GrantError, match=r"network localhost:9 \(NOT a public address\), for neighbour"
    ):
        load(["neighbour"])


def test_a_mount_that_a_tool_could_swap_for_a_link_is_refused(tmp_path):
    (tmp_path / "inner").mkdir()
    with pytest.raises(GrantError, match="which a tool may change"):
        load(["writer", "archivist"], mounts={"/data": tmp_path, "/archive": tmp_path / "inner"})

    with load(["archivist"], mounts={"/archive": tmp_path / "inner"}) as pack:
        (tmp_path / "inner").rmdir()
        (tmp_path / "inner").symlink_to(tmp_path)
        with pytest.raises(GrantError, match="has become a link"):
            pack["archivist"]("")


def test_a_mistyped_tool_names_the_nearest():
    with pytest.raises(PackError, match="Did you mean `double`"):
        load(["duble"])


def test_tools_share_a_cell_only_when_their_grants_are_equal():
    pid = "import os; result = os.getpid()"
    with load(["plain", "leisurely", "caller"], allow_network=True) as pack:
        plain, caller = pack["plain"](pid), pack["caller"](pid)
        assert pack["leisurely"](pid) == plain != caller


def test_a_steps_end_stops_the_tool_that_it_waits_for(monkeypatch):
    monkeypatch.setattr("toolpen_runtime.session.code_cell.GRACE", 20)
    monkeypatch.setattr("toolpen_runtime.packs.tool_cell.HALT_SECONDS", 20)
    marker = Marker()
    spin = f"{marker.code}try:\n  n = 0\n  while True: n += 1\nfinally: kept['stopped'] = True"
    with load(["plain"]) as pack, open_executor("local", pack.tools) as session:
        threading.Thread(target=lambda: eventually(marker.processes) and session.cancel()).start()
        result = session.run(f"plain({spin!r})")
        assert "was cancelled" in result.error and not result.variables_lost
        assert pack["plain"]("result = kept") == {"stopped": True}


def test_a_call_is_logged_once_and_what_it_prints_is_shown_all_without_the_secret(tmp_path):
    log, printed = tmp_path / "audit.jsonl", []
    grants = {"secrets": {"TOKEN": SECRET}, "env": {"REGION": ""}}
    with load(["keeper"], audit_log=log, on_output=printed.append, **grants) as pack:
        pack["keeper"](f"print({SECRET!r})")
        with open_executor("local", pack.tools, audit_log=log) as session:
            session.run("keeper('')")
    lines = map(json.loads, log.read_text().splitlines())
    shown = [line["arguments"]["code"] for line in lines if line["event"] == "call"]
    assert (shown, printed) == (["print('[redacted TOKEN]')", ""], ["[redacted TOKEN]\n"])


def test_a_packs_tool_that_needs_approval_is_refused_to_code_with_no_approver():
    with load(UNGRANTED) as pack, open_executor("local", pack.tools) as session:
        assert "needs approval" in session.run("erase('all')").error


def test_a_forked_child_gets_a_cell_of_its_own_and_leaves_its_parents_alone():
    script = """
import os, sys
from toolpen import load_pack
with load_pack(sys.argv[1], ["tally"], "local") as pack:
    pack["tally"]()
    if os.fork():
        os.wait()
    print(pack["tally"]())
"""
    assert (
        subprocess.check_output([sys.executable, "-W", "ignore", "-c", script, sample_pack()])
        == b"1\n2\n"
    )


def test_a_closed_pack_says_so():
    with load(["echo"]) as pack:
        pass
    with pytest.raises(PackError, match="closed"):
        pack["echo"](1)


def test_a_tool_that_cannot_be_imported_is_found_with_no_grant_given():
    source = """
        import os
        from toolpen import tool

        if os.environ.get("STAGE") == "live":
            import only_on_the_authors_machine

        @tool(env=["STAGE"])
        def ping() -> str:
            "Ping."
            return "pong"
    """
    problems = check_imports(
        open_image(pack_folder({"tools.py": source}), executor="local"), "local", {"STAGE": "live"}
    )
    assert "No module named 'only_on_the_authors_machine'" in problems["ping"]


def test_a_tool_that_needs_approval_asks_exactly_one_approver_once():
    asked = []

    def approver(who):
        return lambda name, arguments: asked.append(who) or arguments["what"] == "drafts"

    with load(["erase"]) as pack, pytest.raises(ToolError, match="nobody to ask"):
        pack["erase"].invoke({"what": "drafts"})
    with load(["erase"], approve=approver("pack")) as pack:
        with pytest.raises(ToolError, match="not approved"):
            pack["erase"]("all")
        assert pack["erase"].invoke({"what": "drafts"}) == "erased drafts"
        Broker(pack.tools, approve=approver("agent")).call("erase", {"what": "drafts"})
        Broker(pack.tools).call("erase", {"what": "drafts"})
    assert asked == ["pack", "pack", "agent", "pack"]


def test_what_no_tool_declares_and_a_secret_that_cannot_be_redacted_are_named(tmp_path):
    with pytest.warns(UserWarning, match="No tool declares the folder /dta"):
        load(["echo"], mounts={"/dta": tmp_path})
    with pytest.warns(UserWarning, match="TOKEN is a word or too short"):
        load(["keeper"], secrets={"TOKEN": "1234"}, env={"REGION": ""})
