"""Container engines of the tests' own: Docker behind TLS on loopback, and Podman's socket."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.machines import Machine, need_machines
from tests.support.needs import need_program


@dataclass(frozen=True)
class Engine:
    folder: Path
    environment: dict[str, str]

    @property
    def socket(self):
        return self.folder / "engine.sock"

    def docker(self, *arguments):
        """Ask the engine directly, past the transport that is under test."""
        command = ["docker", "--host", f"unix://{self.socket}", *arguments]
        env = {"PATH": os.environ["PATH"]}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def make_certificates(folder):
    """Write one self-signed certificate for the authority, the server and the client."""
    folder.mkdir()
    command = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=engine"
    )
    command += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(
        [need_program("openssl"), *command.split()], cwd=folder, check=True, capture_output=True
    )
    shutil.copy(folder / "cert.pem", folder / "ca.pem")
    return folder


@contextlib.contextmanager
def docker_over_tls():
    """The engine has none of the host's network, but a socket that listens on its loopback."""
    need_machines()
    with _folder() as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        certificates = make_certificates(folder / "certificates")
        settings = {
            "hosts": ["fd://", f"unix://{folder}/engine.sock"],
            "data-root": f"{folder}/data",
            "bridge": "none",
            "iptables": False,
            "tlsverify": True,
            **{f"tls{part}": f"{certificates}/{file}.pem" for part, file in _TLS_FILES.items()},
            # On a recent kernel, Debian's runsc takes any network namespace for the host's.
            "runtimes": {"runsc": {"path": "runsc", "runtimeArgs": ["--network=none"]}},
        }
        (folder / "daemon.json").write_text(json.dumps(settings))
        activate = 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0 </dev/null'
        command = [
            "sh",
            "-c",
            activate,
            "-",
            need_program("dockerd"),
            "--config-file",
            folder / "daemon.json",
        ]
        environment = {
            "DOCKER_HOST": f"tcp://127.0.0.1:{listener.getsockname()[1]}",
            "DOCKER_TLS_VERIFY": "1",
            "DOCKER_CERT_PATH": str(certificates),
        }
        with _running(Engine(folder, environment), command, stdin=listener) as engine:
            listener.close()
            yield engine


_TLS_FILES = {"cacert": "ca", "cert": "cert", "key": "key"}


@contextlib.contextmanager
def podman():
    need_machines()
    with _folder() as folder:
        address = f"unix://{folder}/engine.sock"
        command = [need_program("podman"), "--root", folder / "data", "--cgroup-manager=cgroupfs"]
        command += ["--events-backend=file", "system", "service", "--time=0", address]
        with _running(
            Engine(folder, {"DOCKER_HOST": address}), command, stdin=subprocess.DEVNULL
        ) as engine:
            yield engine


def over_ssh(engine, folder):
    """Return the environment in which ssh://engine.test leads to the engine, by a real sshd."""
    for key in ("host", "user"):
        subprocess.run(
            [need_program("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", folder / key], check=True
        )
    (folder / "sshd_config").write_text(
        f"HostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
        "StrictModes no\nPermitUserRC no\n"
        f"SetEnv DOCKER_HOST=unix://{engine.socket} "
        f"PATH={Path(need_program('docker')).parent} HOME={folder}\n"
    )
    (folder / "known_hosts").write_text(f"engine.test {(folder / 'host.pub').read_text()}")
    sshd = "mount -t tmpfs none /run && mkdir /run/sshd"
    sshd += f" && exec {need_program('sshd')} -i -f {folder}/sshd_config"
    (folder / "ssh_config").write_text(
        f"ProxyCommand unshare --mount sh -c '{sshd}'\n"
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\n"
        f"UserKnownHostsFile {folder}/known_hosts\nBatchMode yes\nKexAlgorithms curve25519-sha256\n"
    )
    (folder / "ssh").write_text(
        f'#!/bin/sh\nexec {need_program("ssh")} -F {folder}/ssh_config "$@"\n'
    )
    (folder / "ssh").chmod(0o755)
    return {
        "DOCKER_HOST": "ssh://root@engine.test",
        "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
    }


@contextlib.contextmanager
def _folder():
    # Not pytest's: the path of a socket may have only about a hundred characters.
    with tempfile.TemporaryDirectory(prefix="toolpen-engine-") as folder:
        yield Path(folder)


@contextlib.contextmanager
def _running(engine, command, stdin):
    need_program("docker")
    log = engine.folder / "engine.log"
    with log.open("wb") as output:
        # Podman's conmon leaves a file named `oom` in the working folder.
        machine = Machine(command, stdin=stdin, stdout=output, stderr=output, cwd=engine.folder)
    try:
        deadline = time.monotonic() + 120
        while not engine.socket.exists():
            assert machine.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        engine.docker("ps")
        yield engine
    finally:
        machine.stop()
