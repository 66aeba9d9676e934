import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.needs import need_executor
from toolpen import CellPool, CodeAgent, ExecutorError, PoolFullError, open_executor, tool
from toolpen.testing import ScriptedModel
from toolpen_runtime.executors.local import LocalLauncher

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*no sandbox")]


class Cells:
    """Counts the real cells of the local executor, and can make their start fail."""

    def __init__(self):
        self.started, self.alive, self.most, self.attempts, self.problem = [], set(), 0, 0, None

    def wait_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.fixture
def cells(monkeypatch):
    cells, really_start = Cells(), LocalLauncher.start

    def start(launcher, plan):
        cells.attempts += 1
        if cells.problem:
            raise ExecutorError(cells.problem)
        process = really_start(launcher, plan)
        really_kill = process.kill
        process.kill = lambda: (really_kill(), cells.alive.discard(process))
        cells.started.append(process)
        cells.alive.add(process)
        cells.most = max(cells.most, len(cells.alive))
        return process

    monkeypatch.setattr(LocalLauncher, "start", start)
    yield cells
    cells.wait_until(lambda: not cells.alive)


@pytest.mark.parametrize("executor", ["sandbox", pytest.param("docker", marks=pytest.mark.docker)])
def test_a_run_sees_nothing_of_the_one_before(executor):
    need_executor(executor)
    with CellPool(executor, size=1, limit=1) as pool:
        with open_executor(pool) as first:
            assert first.run("secret = 1\nopen('/tmp/left', 'w').write('x')").error is None
        with open_executor(pool) as second:
            assert "NameError" in second.run("secret").error
            assert "FileNotFoundError" in second.run("open('/tmp/left')").error


def test_a_run_takes_a_cell_that_was_started_ahead(cells):
    with CellPool("local", size=2) as pool:
        assert len(cells.alive) == 2
        cells.problem = "no new cell can start"
        with open_executor(pool) as session:
            assert session.run("6 * 7").output == 42


def test_a_spare_that_was_taken_is_replaced(cells):
    with CellPool("local", size=2) as pool, open_executor(pool) as session:
        session.run("1")
        cells.wait_until(lambda: len(cells.alive) == 3)


def test_each_run_has_its_own_tools_and_an_agent_gives_its_cell_back(cells):
    def numbered(number):
        @tool
        def mine() -> int:
            """Give this run's number."""
            return number

        return CodeAgent([mine], ScriptedModel(["final_answer(mine())"]), executor_type=pool)

    with CellPool("local", size=1, limit=1, wait=60) as pool:
        agents = [numbered(number) for number in range(3)]
        assert [agent.run("Which?") for agent in agents] == [0, 1, 2]


def test_a_crowd_is_served_in_full_within_the_limit(cells):
    def serve(number):
        with open_executor(pool) as session:
            session.run(f"mine = {number}")
            return session.run("mine").output

    with CellPool("local", size=2, limit=3, wait=120) as pool, ThreadPoolExecutor(12) as crowd:
        assert list(crowd.map(serve, range(24))) == list(range(24))
    assert cells.most == 3


@pytest.mark.parametrize("wait", [0, 0.2])
def test_a_run_at_the_limit_is_refused_after_its_wait(cells, wait):
    with (
        CellPool("local", size=1, limit=2, wait=wait) as pool,
        open_executor(pool) as one,
        open_executor(pool) as two,
    ):
        assert [one.run("1").output, two.run("2").output] == [1, 2]
        began = time.monotonic()
        with pytest.raises(PoolFullError, match="All 2 cells"), open_executor(pool) as three:
            three.run("3")
        assert time.monotonic() - began >= wait
        assert len(cells.started) == 2


def test_a_cells_place_is_free_once_any_kill_of_it_returns(cells):
    with CellPool("local", size=1, limit=1, wait=0) as pool:
        launcher, plan = pool.executor.launcher, pool.executor.code_plan()
        lent, (real,), begun = launcher.start(plan), cells.alive, threading.Event()
        really_kill = real.kill

        def kill_and_dawdle_once():
            real.kill = really_kill
            really_kill()
            begun.set()
            time.sleep(0.3)

        real.kill = kill_and_dawdle_once
        threading.Thread(target=lent.kill).start()
        assert begun.wait(30)
        lent.kill()
        launcher.start(plan).kill()
        assert len(cells.started) >= 2


def test_waiting_runs_are_served_in_the_order_they_came(cells):
    served = []

    def serve(number):
        with open_executor(pool) as session:
            session.run("1")
            served.append(number)

    with CellPool("local", size=1, limit=1, wait=120) as pool, ThreadPoolExecutor(4) as crowd:
        holder = open_executor(pool)
        holder.run("1")
        for number in range(4):
            crowd.submit(serve, number)
            cells.wait_until(lambda number=number: len(pool._stock._line) == number + 1)
        holder.close()
    assert served == [0, 1, 2, 3]


def test_a_run_that_is_closed_leaves_the_line(cells):
    with CellPool("local", size=1, limit=1, wait=600) as pool, open_executor(pool) as holder:
        holder.run("1")
        with open_executor(pool):
            cells.wait_until(lambda: pool._stock._line)
        cells.wait_until(lambda: not pool._stock._line)


def test_closing_the_pool_wakes_a_waiting_run_and_spares_a_running_one(cells):
    pool = CellPool("local", size=1, limit=1, wait=120)
    with open_executor(pool) as holder:
        holder.run("kept = 5")
        threading.Timer(0.1, pool.close).start()
        with pytest.raises(ExecutorError, match="closed"), open_executor(pool) as late:
            late.run("1")
        assert holder.run("kept").output == 5


def test_spares_that_died_while_waiting_are_passed_over(cells):
    with CellPool("local", size=2) as pool:
        for spare in list(cells.alive):
            spare.kill()
        with open_executor(pool) as session:
            result = session.run("6 * 7")
        assert (result.output, result.error) == (42, None)


def test_a_failing_executor_is_reported_and_tried_again_only_on_demand(cells):
    cells.problem = "the engine is down"
    pool = CellPool("local", size=2)
    try:
        with pytest.raises(ExecutorError, match="the engine is down"):
            pool.warm()
        with (
            pytest.raises(ExecutorError, match="the engine is down"),
            open_executor(pool) as session,
        ):
            session.run("1")
        attempts = cells.attempts
        time.sleep(0.2)
        assert cells.attempts == attempts
        cells.problem = None
        with open_executor(pool) as session:
            assert session.run("1").output == 1
    finally:
        pool.close()


def test_a_run_may_use_only_the_imports_that_it_and_the_pool_both_name():
    need_executor("sandbox")
    with CellPool("sandbox", size=1, additional_authorized_imports=["tomlkit"]) as pool:
        with open_executor(pool, additional_authorized_imports=["tomlkit", "os"]) as session:
            assert session.run("import os, tomlkit\ntomlkit.dumps({'a': 1})").output == "a = 1\n"
        with open_executor(pool) as session:
            assert "tomlkit" in session.run("import tomlkit").error
        with (
            pytest.raises(ExecutorError, match="without `yaml`"),
            open_executor(pool, additional_authorized_imports=["yaml"]) as session,
        ):
            session.run("1")


def test_a_forked_process_may_neither_use_nor_close_its_parents_cells(cells, monkeypatch):
    with CellPool("local", size=1) as pool:
        with monkeypatch.context() as child:
            child.setattr(os, "getpid", lambda: 1)
            with pytest.raises(ExecutorError, match="after the fork"):
                pool.executor.launcher.start(pool.executor.code_plan())
            pool.close()
        assert len(cells.alive) == 1


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"size": 0}, "`size`"),
        ({"size": 3, "limit": 2}, "`limit`"),
        ({"wait": float("nan")}, "`wait`"),
        ({"additional_authorized_imports": "numpy"}, "list of modules"),
        ({"sise": 3}, "`sise`"),
    ],
)
def test_a_bad_argument_is_refused_by_name(arguments, named):
    with pytest.raises(ExecutorError, match=named):
        CellPool("local", **arguments)
