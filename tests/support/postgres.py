"""A real PostgreSQL server on loopback."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.needs import missing

PASSWORD = "correct-horse-battery"
_NOBODY = 65534


@contextmanager
def postgres():
    """Start a server whose user `tester` has the password PASSWORD, and give its `address:port`."""
    initdb = shutil.which("initdb") or max(
        glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None
    )
    if initdb is None:
        missing("PostgreSQL's `initdb` was not found: install the server to run this test")
    programs = Path(initdb).resolve().parent
    with socket.create_server(("127.0.0.1", 0)) as finder:
        port = finder.getsockname()[1]
    # PostgreSQL refuses to run as root, and another user could not enter pytest's folders.
    user = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, f"{folder}/password") if user else ():
            os.chown(path, _NOBODY, _NOBODY)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(
                command,
                cwd=folder,
                check=True,
                stdout=subprocess.DEVNULL,
                env={"LC_ALL": "C"},
                **user,
            )

        run(
            "initdb",
            "--no-sync",
            "--username=tester",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
        )
        options = (
            f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        )
        run("pg_ctl", "--wait", "--log=log", "-o", options, "start")
        try:
            yield f"127.0.0.1:{port}"
        finally:
            run("pg_ctl", "--wait", "--mode=immediate", "stop")
