"""Running the shared executor suite against an engine or service that a test has started."""

import json
import os
import re
import subprocess
import sys

from tests.support.cells import sample_pack
from tests.support.command import REPOSITORY
from tests.support.websites import website
from toolpen import load_pack

WHOLE = bool(os.environ.get("TOOLPEN_TEST_WHOLE_SUITE"))

# What another transport is most likely to get wrong. `make test-remote` runs the rest too.
CHOSEN = (
    "variables_last",
    "large_value_crosses",
    "no_root_no_network",
    "cannot_be_interrupted and loop",
    "floods_of_disk",
    "secret_reaches_only",
    "a_mount_",
    "closing_ends",
    "host_that_is_killed",
)


def run_suite(executor, *, mounts=False, options=None, whole=WHOLE, chosen=CHOSEN, without=()):
    """Run it in this process's environment, and fail with its report unless it passes."""
    selection = " or ".join(f"({words})" for words in chosen) if not whole else "test"
    selection = " and ".join([f"({selection})", *(f"not {word}" for word in without)])
    settings = {
        "TOOLPEN_TEST_EXECUTORS": executor,
        "TOOLPEN_TEST_EXECUTOR_OPTIONS": json.dumps(options or {}),
        "TOOLPEN_TEST_NO_MOUNTS": "" if mounts else "1",
    }
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-pno:cacheprovider",
        "tests/runtime/executors/suite",
    ]
    done = subprocess.run(
        [*command, "-k", selection],
        cwd=REPOSITORY,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert int(re.findall(r"(\d+) passed", done.stdout)[-1]) >= len(chosen) - len(without)


def assert_the_broker_carries_connections(executor, **options):
    """The bytes include Ctrl-P Ctrl-Q, on which an attachment may let go."""
    code = """
import socket, urllib.request
page = urllib.request.urlopen("http://api.example/page").read()
result = [page.hex(), socket.gethostbyname("api.example")[:3]]
"""
    page = "\x10\x11é" * 50_000
    with (
        website({"/page": ({}, page)}) as site,
        load_pack(
            sample_pack(),
            ["caller"],
            executor,
            allow_network=True,
            hosts={"api.example": site.address},
            **options,
        ) as pack,
    ):
        assert pack["caller"](code) == [page.encode().hex(), "30."]
