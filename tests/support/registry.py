"""A real OCI registry on loopback."""

import base64
import json
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.needs import need_program

USER = "author"


@dataclass(frozen=True)
class Registry:
    host: str
    folder: Path

    @property
    def docker_config(self):
        """A folder for DOCKER_CONFIG, as `docker login` would leave it."""
        return self.folder / "docker"

    def blob_file(self, digest):
        name = digest.removeprefix("sha256:")
        return self.folder / "data/docker/registry/v2/blobs/sha256" / name[:2] / name / "data"

    def uploads(self, repository):
        """Return the digest of every blob that the registry's log shows was sent, in order."""
        log = (self.folder / "access.log").read_text()
        sent = re.findall(
            rf'"PUT /v2/{repository}/blobs/uploads/\S*digest=sha256(?:%3A|:)(\w+)\S* HTTP/1.1" 201',
            log,
        )
        return [f"sha256:{name}" for name in sent]


def write_login(folder, host, password):
    folder.mkdir(parents=True, exist_ok=True)
    login = base64.b64encode(f"{USER}:{password}".encode()).decode()
    (folder / "config.json").write_text(json.dumps({"auths": {host: {"auth": login}}}))
    return folder


@contextmanager
def running_registry(folder, password=None, *, auth=None, tls=None):
    """Run Debian's docker-registry. `auth` and `tls` are those sections of its settings."""
    program = need_program("docker-registry")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    registry = Registry(f"127.0.0.1:{address[1]}", folder)
    write_login(registry.docker_config, registry.host, password)
    if password and not auth:
        # The lowest cost, since the registry runs bcrypt for every request.
        htpasswd = [
            need_program("htpasswd", "install apache2-utils"),
            "-cbB",
            "-C4",
            folder / "users",
            USER,
            password,
        ]
        subprocess.run(htpasswd, check=True, capture_output=True)
        auth = {"htpasswd": {"realm": "tests", "path": str(folder / "users")}}
    settings = {
        "version": 0.1,
        "log": {"level": "error"},
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": registry.host, **({"tls": tls} if tls else {})},
        **({"auth": auth} if auth else {}),
    }
    (folder / "settings.yml").write_text(json.dumps(settings))
    with open(folder / "access.log", "wb") as log:
        server = subprocess.Popen(
            [program, "serve", folder / "settings.yml"], stdout=log, stderr=log
        )
    try:
        for _ in range(1200):
            with socket.socket() as probe:
                if probe.connect_ex(address) == 0:
                    break
            assert server.poll() is None, (folder / "access.log").read_text()
            time.sleep(0.05)
        yield registry
    finally:
        server.kill()
        server.wait()
