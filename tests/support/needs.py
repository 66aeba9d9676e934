"""Programs and services that some tests need. A missing one skips the test, or fails it in CI."""

import functools
import importlib
import os
import shutil
import subprocess

import pytest


def missing(reason):
    if os.environ.get("TOOLPEN_TESTS_REQUIRE_ALL"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def need_program(name, advice="install it to run this test"):
    """Return the path of a program."""
    return shutil.which(name) or missing(f"`{name}` was not found: {advice}")


def need_module(name):
    """Return an optional library. This also works at the top of a test module."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        missing(f"`{error.name}` is not installed: `make test` installs every extra")


@functools.cache
def _succeeds(*command):
    return subprocess.run(command, capture_output=True, timeout=60).returncode == 0


def need_docker():
    if not _succeeds(need_program("docker"), "version"):
        missing("no Docker engine answers: start one to run this test")


def need_bubblewrap():
    if not _succeeds(
        need_program("bwrap", "install bubblewrap"), "--unshare-all", "--ro-bind", "/", "/", "true"
    ):
        missing(
            "bubblewrap cannot make namespaces here: "
            "allow unprivileged user namespaces to run this test"
        )


def need_any_sandbox():
    from toolpen import ExecutorError, open_executor

    try:
        with open_executor("auto") as executor:
            executor.run("0")
    except ExecutorError as error:
        missing(str(error))


def need_executor(name):
    {
        "auto": need_any_sandbox,
        "docker": need_docker,
        "sandbox": need_bubblewrap,
        "local": lambda: None,
    }[name]()
