import os

import pytest

from tests.support.needs import need_bubblewrap
from toolpen import ExecutorError, open_executor
from toolpen_runtime.executors.choice import choose_executor


@pytest.mark.parametrize(
    ("name", "options", "told"),
    [
        ("dokcer", {}, "Did you mean `docker`"),
        ("docker", {"runtme": "runsc"}, "no option `runtme`. Did you mean `runtime`"),
        ("auto", {"namespace": "x"}, "takes `namespace`"),
        ("docker", {"memory": 512}, "at least 16m"),
        ("docker", {"memory": "lots"}, "a size such as"),
        ("docker", {"cpus": float("nan")}, "`cpus` must be"),
        (None, {}, "takes a name or a CellPool"),
    ],
)
def test_a_bad_choice_is_refused_by_name(name, options, told):
    with pytest.raises(ExecutorError, match=told):
        open_executor(name, **options)


def test_sizes_are_read_as_docker_writes_them():
    limits = choose_executor("docker", memory="1.5g", scratch="64MiB").limits
    assert (limits.memory, limits.scratch) == (3 << 29, 64 << 20)


def test_local_warns_at_the_callers_line_and_refuses_limits():
    with (
        pytest.warns(UserWarning, match="no sandbox") as caught,
        pytest.raises(ExecutorError, match="`memory`"),
    ):
        open_executor("local", memory="1g")
    assert caught[0].filename == __file__


@pytest.fixture
def no_docker(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")


def test_auto_takes_bubblewrap_when_there_is_no_docker(no_docker):
    need_bubblewrap()
    with open_executor() as session:
        assert (session.run("1").output, session.executor_name) == (1, "sandbox")


@pytest.mark.slow
def test_a_python_without_memfd_create_starts_a_sandbox(monkeypatch):
    need_bubblewrap()
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with open_executor("sandbox") as session:
        assert session.run("1").output == 1


def test_auto_refuses_with_advice_rather_than_run_without_walls(no_docker, monkeypatch, tmp_path):
    choose_executor("sandbox").code_plan()
    monkeypatch.setenv("PATH", str(tmp_path))
    with open_executor() as session, pytest.raises(ExecutorError) as refusal:
        session.run("1")
    assert all(
        words in str(refusal.value) for words in ("- sandbox:", "- docker:", "Install bubblewrap")
    )
