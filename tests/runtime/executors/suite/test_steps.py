import datetime
import decimal
import uuid
from concurrent.futures import ThreadPoolExecutor

from tests.support.cells import SECRET
from tests.support.command import REPOSITORY


def test_variables_last_and_the_last_expression_is_the_output(session):
    assert session.run("total = 40\nprint('set')").stdout == "set\n"
    result = session.run("total + 2")
    assert (result.output, result.stdout, result.error, result.is_final) == (42, "", None, False)


def test_a_final_answer_ends_the_step(session):
    result = session.run("final_answer({'a': [1]})\nprint('not reached')")
    assert (result.output, result.stdout, result.is_final) == ({"a": [1]}, "", True)


def test_values_cross_both_ways(session):
    values = [
        b"\0\xff",
        (1, "é\ud800"),
        {2},
        {1: None},
        datetime.date(2020, 1, 2),
        decimal.Decimal("1.10"),
        uuid.uuid4(),
    ]
    session.set_variables({"values": values})
    assert session.run("values").output == values
    assert session.run("type(values[4]).__name__").output == "date"


def test_printing_from_c_and_from_a_child_process_stays_in_order_and_out_of_the_frames(session):
    code = r"""
import ctypes, os, subprocess, sys
print("one")
ctypes.CDLL(None).puts(b"two")
os.write(1, b"\xf5\0\0\0\2{}\n")
subprocess.run([sys.executable, "-I", "-S", "-c", "print('three')"])
print("four", file=sys.stderr, end="")
7
"""
    result = session.run(code)
    assert (result.output, result.stdout) == (7, "one\ntwo\n\ufffd\0\0\0\2{}\nthree\nfour")


def test_a_large_value_crosses_whole(session):
    session.set_variables({"text": "ab" * 1_000_000})
    assert session.run("text[::-1]").output == "ba" * 1_000_000


def test_a_large_value_crosses_whole_while_signals_cut_its_writing_short(session):
    session.run("import signal\nsignal.signal(signal.SIGALRM, lambda *_: None)")
    result = session.run("signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)\n'abc' * 2_000_000")
    assert session.run("signal.setitimer(signal.ITIMER_REAL, 0)").error is None
    assert result.output == "abc" * 2_000_000


def test_a_result_over_the_limit_is_refused_and_the_variables_stay(session):
    result = session.run("kept = 1\n'x' * (65 << 20)")
    assert "over the limit of 64 MiB" in result.error
    assert session.run("kept").output == 1


def test_an_installed_distribution_and_the_users_own_module_can_be_authorized(
    executor, monkeypatch
):
    monkeypatch.syspath_prepend(REPOSITORY / "tests" / "runtime" / "executors" / "suite" / "own")
    with executor.open(["yaml", "house_rules"]) as session:
        assert session.run("import house_rules, yaml\nyaml.safe_load(house_rules.TEXT)").output == {
            "shoes": False
        }
        assert "import of `sys` is not allowed" in session.run("import sys").error


def test_the_hosts_environment_is_not_passed_on(executor, monkeypatch):
    monkeypatch.setenv("PRIVATE_TO_THE_HOST", SECRET)
    with executor.open() as session:
        environment = session.run("import os; dict(os.environ)").output
    assert "HOME" in environment and SECRET not in environment.values()


def test_reset_forgets_variables_and_files(executor):
    with executor.open() as session:
        assert session.run("x = open('note', 'w').write('hi')").error is None
        session.reset()
        result = session.run("import os; ('x' in dir(), os.path.exists('note'))")
    assert (result.output, result.variables_lost) == ((False, False), False)


def test_sessions_that_share_a_pack_get_their_own_results(executor, pack):
    def work(number):
        with executor.open(tools=pack.tools) as session:
            return session.run(f"[echo(({number}, n)) for n in range(30)]").output

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(work, range(3))) == [
            [(number, n) for n in range(30)] for number in range(3)
        ]


def test_the_code_has_no_root_no_network_no_host_files_and_only_scratch_to_write(
    walled, session, tmp_path
):
    (tmp_path / "private").write_text("x")
    code = f"""
import os, socket
(os.getuid() != 0, os.path.exists({str(tmp_path / "private")!r}),
 os.access("/opt/toolpen/lib", os.W_OK), os.getcwd())
"""
    assert session.run(code).output == (True, False, False, "/tmp")
    interfaces = session.run(
        "[line.split(':')[0].strip() for line in open('/proc/net/dev')][2:]"
    ).output
    # A pod always has an interface. The cluster's own tests check that its policy closes it.
    outward = [name for name in interfaces if name.startswith(("eth", "en", "wl", "veth", "tap"))]
    assert outward == (["eth0"] if walled.name == "kubernetes" else [])


def test_the_code_cannot_reach_a_packs_modules_or_secrets(walled, pack):
    pack["keeper"]("")
    code = """
import os
seen = b""
for pid in filter(str.isdigit, os.listdir("/proc")):
    try:
        seen += open(f"/proc/{pid}/environ", "rb").read()
        seen += open(f"/proc/{pid}/cmdline", "rb").read()
    except OSError:
        pass
(os.path.exists("/opt/toolpen/pack/sample"), b"TOKEN" in seen, b"supervisor" in seen)
"""
    with walled.open(tools=pack.tools) as session:
        assert session.run(code).output == (False, False, True)
