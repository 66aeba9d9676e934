import os

import pytest

from tests.support.cells import containers_of
from tests.support.needs import need_executor
from tests.support.stress import stress

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The pack `stress` did not")]


@pytest.mark.parametrize("executor", ["sandbox", pytest.param("docker", marks=pytest.mark.docker)])
def test_no_result_is_wrong_no_row_is_lost_and_no_process_is_left(executor, tmp_path):
    need_executor(executor)
    before = containers_of(os.getpid()) if executor == "docker" else []
    faults, outcomes = stress(executor, tmp_path, calls=400, callers=2)
    assert faults == []
    assert outcomes["results"] > 250
    assert outcomes.keys() >= {"timed out", "cancelled", "process ended", "ValueError", "closes"}
    if executor == "docker":
        assert set(containers_of(os.getpid())) <= set(before)
