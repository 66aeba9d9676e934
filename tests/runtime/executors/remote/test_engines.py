"""The docker executor on engines other than the machine's own."""

import json
import shutil
import subprocess

import pytest

from tests.support.cells import eventually
from tests.support.engines import docker_over_tls, make_certificates, over_ssh, podman
from tests.support.executor_suite import WHOLE, assert_the_broker_carries_connections, run_suite
from tests.support.needs import need_program
from toolpen import ExecutorError, open_executor
from toolpen.cli import main
from toolpen_runtime.executors.docker.podman import adapt_to_podman
from toolpen_runtime.executors.docker.ssh import ssh_command

pytestmark = [pytest.mark.docker, pytest.mark.slow]

slow = pytest.mark.skipif(not WHOLE, reason="run by `make test-remote`")


@pytest.fixture(scope="module")
def tls_engine():
    with docker_over_tls() as engine:
        yield engine


@pytest.fixture(scope="module")
def podman_engine():
    with podman() as engine:
        yield engine


@pytest.fixture
def tls(tls_engine, use):
    use(tls_engine.environment)
    yield tls_engine
    assert eventually(lambda: not tls_engine.docker("ps", "--all", "--quiet"))


@pytest.fixture
def ssh(tls, use, tmp_path):
    use({"DOCKER_TLS_VERIFY": "", "DOCKER_CERT_PATH": "", **over_ssh(tls, tmp_path)})
    return tls


@pytest.fixture
def on_podman(podman_engine, use):
    use(podman_engine.environment)
    yield podman_engine
    assert eventually(lambda: not podman_engine.docker("ps", "--all", "--quiet"))


def assert_cells_run_on(engine, **options):
    with open_executor("docker", **options) as session:
        assert session.run("6 * 7").output == 42
        assert len(engine.docker("ps", "--quiet").split()) == 1


def refusal(**options):
    with pytest.raises(ExecutorError) as refused, open_executor("docker", **options) as session:
        session.run("1")
    return str(refused.value)


def test_the_suite_passes_over_tls(tls):
    run_suite("docker")


def test_the_suite_passes_on_podman(on_podman):
    run_suite("docker", mounts=True)


@slow
def test_the_suite_passes_over_ssh(ssh):
    run_suite("docker")


@slow
def test_the_suite_passes_under_gvisor(tls):
    need_program("runsc")
    run_suite("docker", options={"runtime": "runsc"})


@pytest.mark.parametrize("engine", ["tls", "on_podman"])
def test_a_tools_connections_reach_this_machine_from_another_engine(engine, request):
    request.getfixturevalue(engine)
    assert_the_broker_carries_connections("docker")


def test_every_control_holds_on_podman_which_leaves_nothing_more_writable(on_podman, capsys):
    assert main(["doctor", "--executor", "docker"]) == 0, capsys.readouterr().out
    with open_executor("docker") as session:
        for folder in ("/run", "/var/tmp"):
            assert "Read-only" in session.run(f"open('{folder}/file', 'w')").error


def test_podman_refuses_a_runtime_that_it_would_ignore(on_podman):
    assert "podman --runtime runsc system service" in refusal(runtime="runsc")


def test_rootless_podman_is_refused_where_it_would_ignore_the_limits():
    with pytest.raises(ExecutorError, match="cgroup v1"):
        adapt_to_podman(
            {"HostConfig": {}}, {"SecurityOptions": ["name=rootless"], "CgroupVersion": "1"}
        )


def test_a_runtime_that_the_engine_lacks_is_refused_by_name(tls):
    assert "kata" in refusal(runtime="kata")


def test_an_image_is_sent_only_once(tls, monkeypatch):
    assert_cells_run_on(tls)
    monkeypatch.delattr("docker.api.image.ImageApiMixin.load_image")
    assert_cells_run_on(tls)


def test_an_engine_with_another_certificate_is_not_trusted_even_without_tls_verify(
    tls, use, tmp_path
):
    own = shutil.copytree(tls.environment["DOCKER_CERT_PATH"], tmp_path / "own")
    shutil.copy(make_certificates(tmp_path / "other") / "ca.pem", own)
    use({"DOCKER_CERT_PATH": own, "DOCKER_TLS_VERIFY": ""})
    assert "certificate verify failed" in refusal()


def test_a_ca_bundle_meant_for_the_web_does_not_replace_the_engines(tls, use, tmp_path):
    use({"REQUESTS_CA_BUNDLE": make_certificates(tmp_path / "web") / "ca.pem"})
    assert_cells_run_on(tls)


def test_a_context_is_used_when_named_or_current_and_a_missing_one_is_refused(tls_engine, use):
    folder, host = tls_engine.environment["DOCKER_CERT_PATH"], tls_engine.environment["DOCKER_HOST"]
    endpoint = f"host={host},ca={folder}/ca.pem,cert={folder}/cert.pem,key={folder}/key.pem"
    subprocess.run(["docker", "context", "create", "far", "--docker", endpoint], check=True)
    use({"DOCKER_CONTEXT": "far"})
    assert_cells_run_on(tls_engine)
    use({"DOCKER_CONTEXT": ""})
    subprocess.run(["docker", "context", "use", "far"], check=True)
    assert_cells_run_on(tls_engine)
    use({"DOCKER_CONTEXT": "fra"})
    assert "no Docker context `fra`" in refusal()


@pytest.mark.parametrize("content", ["{", json.dumps([1])])
def test_broken_docker_settings_are_named(use, tmp_path, content):
    (tmp_path / "config.json").write_text(content)
    use({"DOCKER_CONFIG": tmp_path})
    assert "config.json cannot be read" in refusal()


def test_ssh_reaches_the_engine_and_passes_on_its_own_refusals(ssh, tmp_path):
    assert_cells_run_on(ssh)
    (tmp_path / "known_hosts").write_text("")
    assert "Host key verification failed" in refusal()


def test_an_ssh_address_stays_text():
    need_program("ssh")
    *_, separator, host, command = ssh_command("ssh://me@-oproxycommand=x:22/run/a b;c.sock")
    assert (separator, host) == ("--", "-oproxycommand=x")
    assert command == "docker --host unix:///run/a%20b%3Bc.sock system dial-stdio"


@pytest.mark.parametrize("address", ["ssh://", "ssh://me:hunter2@host", "ssh://host:port"])
def test_a_malformed_ssh_address_is_refused_without_its_password(address):
    with pytest.raises(ExecutorError, match="must read ssh://") as refused:
        ssh_command(address)
    assert "hunter2" not in str(refused.value)
