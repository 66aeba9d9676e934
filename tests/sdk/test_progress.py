import queue
import time

import pytest

from toolpen_sdk import progress


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.02)


def test_a_long_wait_is_reported_while_it_lasts():
    reports = queue.SimpleQueue()
    with progress.reporting_to(reports.put), progress.waiting("Pulling") as update:
        assert reports.get(timeout=10) == "Pulling"
        time.sleep(0.05)
        update("Pulling (half)")
        assert reports.get_nowait() == "Pulling (half)"


def test_a_short_wait_says_nothing(monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 60)
    reports = []
    with progress.reporting_to(reports.append), progress.waiting("Pulling") as update:
        update("Pulling (half)")
    assert reports == []


def test_with_no_listener_the_report_is_logged(caplog):
    with progress.waiting("Pulling"):
        deadline = time.monotonic() + 10
        while not caplog.messages and time.monotonic() < deadline:
            time.sleep(0.01)
    assert caplog.messages == ["Pulling..."]
