"""The one suite that every executor passes.

TOOLPEN_TEST_EXECUTORS names the executors, TOOLPEN_TEST_EXECUTOR_OPTIONS gives them options as
JSON, and TOOLPEN_TEST_NO_MOUNTS says that they refuse mounts.
"""

import json
import os
import warnings
from dataclasses import dataclass

import pytest

from tests.support.cells import SECRET, UNGRANTED, sample_pack
from tests.support.needs import need_executor
from toolpen import load_pack, open_executor

BUILT_IN = ("local", "sandbox", "docker")
NAMES = os.environ.get("TOOLPEN_TEST_EXECUTORS", ",".join(BUILT_IN)).split(",")
MARKS = {"docker": [pytest.mark.slow, pytest.mark.docker]}
IMPORTS = ["ctypes", "os", "signal", "socket", "subprocess", "sys", "threading"]


@dataclass(frozen=True)
class ExecutorUnderTest:
    name: str
    options: dict
    can_mount: bool

    def open(self, imports=IMPORTS, **options):
        with warnings.catch_warnings(action="ignore"):
            return open_executor(
                self.name, additional_authorized_imports=imports, **self.options, **options
            )

    def load(self, tools, **options):
        with warnings.catch_warnings(action="ignore"):
            return load_pack(sample_pack(), tools, self.name, **self.options, **options)


@pytest.fixture(
    scope="session",
    params=[pytest.param(name, marks=MARKS.get(name, pytest.mark.slow)) for name in NAMES],
)
def executor(request):
    if request.param in BUILT_IN:
        need_executor(request.param)
    options = json.loads(os.environ.get("TOOLPEN_TEST_EXECUTOR_OPTIONS", "{}"))
    can_mount = request.param != "local" and not os.environ.get("TOOLPEN_TEST_NO_MOUNTS")
    return ExecutorUnderTest(request.param, options, can_mount)


@pytest.fixture
def walled(executor):
    if executor.name == "local":
        pytest.skip("`local` has no walls")
    return executor


@pytest.fixture(scope="module")
def pack(executor):
    grants = {"secrets": {"TOKEN": SECRET}, "env": {"REGION": "north"}}
    with executor.load([*UNGRANTED, "keeper"], **grants) as loaded:
        yield loaded


@pytest.fixture(scope="module")
def session(executor):
    with executor.open() as opened:
        yield opened


@pytest.fixture
def patient(monkeypatch):
    """Give an interrupted cell long enough to answer on a machine that is busy with other tests."""
    monkeypatch.setattr("toolpen_runtime.session.code_cell.GRACE", 20)
    monkeypatch.setattr("toolpen_runtime.packs.tool_cell.HALT_SECONDS", 20)
