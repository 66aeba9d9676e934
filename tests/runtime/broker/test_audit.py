import json
import os
from typing import Annotated

import pytest

from toolpen import ToolError, ToolpenError, tool
from toolpen_runtime.broker.audit import MAX_REFUSALS, AuditLog
from toolpen_runtime.broker.calls import Broker
from toolpen_runtime.broker.redaction import Redactor


@tool
def repeat(text: Annotated[str, "A text."], times: Annotated[int, "How often."] = 1) -> str:
    """Repeat a text."""
    return text * times


@tool(approval=True)
def erase() -> None:
    """Erase things."""


def doing(work):
    @tool
    def job() -> str:
        """Do the job."""
        work()
        return "done"

    return job


@pytest.fixture
def log(tmp_path):
    return tmp_path / "audit.jsonl"


def read(log):
    return [json.loads(line, parse_constant=pytest.fail) for line in log.read_text().splitlines()]


def test_each_outcome_has_a_line_of_strict_json(log):
    broker = Broker([repeat, erase], audit_log=log)
    broker.call("repeat", {"text": "a\n" * 5000})
    for name, arguments in [
        ("repeat", {"text": float("nan")}),
        ("erase", {}),
        ("repeat", {"text": "a", "times": 1 << 70}),
    ]:
        with pytest.raises(ToolpenError):
            broker.call(name, arguments)
    ends = [line for line in read(log) if line["event"] == "call"]
    assert [line["outcome"] for line in ends] == ["ok", "invalid", "refused", "failed"]
    assert " ".join(ends[0]) == "version time event id tool arguments outcome error seconds"
    assert len(ends[0]["arguments"]["text"]) == 2000
    assert log.stat().st_mode & 0o777 == 0o600


def test_a_call_has_its_line_before_it_runs(log):
    seen = []
    Broker([doing(lambda: seen.extend(read(log)))], audit_log=log).call("job", {})
    start, end = read(log)
    assert seen == [start] and (start["event"], start["id"]) == ("start", end["id"])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_call_is_not_made_when_the_disk_is_full():
    with pytest.raises(ToolError, match=r"was not called.*No space left"):
        Broker([doing(pytest.fail)], audit_log="/dev/full").call("job", {})


def test_a_call_that_ran_gives_its_result_though_its_last_line_is_lost(log, caplog):
    broker = Broker([doing(lambda: (log.unlink(), log.mkdir()))], audit_log=log)
    assert broker.call("job", {}) == "done"
    assert "A line was lost" in caplog.text


def test_a_call_whose_result_is_too_large_is_not_logged_as_refused(log):
    with pytest.raises(ToolError, match="`repeat` ran, but"):
        Broker([repeat], audit_log=log, max_call_bytes=50).call(
            "repeat", {"text": "a", "times": 99}
        )
    assert read(log)[-1]["outcome"] == "failed"


@pytest.mark.parametrize("torn", ['{"vers', '{"version": 1, "time": "20'])
def test_a_torn_line_spoils_no_other(log, torn):
    log.write_text(torn)
    Broker([repeat], audit_log=log).call("repeat", {"text": "a"})
    first, *rest = log.read_text().splitlines()
    assert first == torn and [json.loads(line)["event"] for line in rest] == ["start", "call"]


def test_a_flood_of_refusals_is_counted(log):
    audit = AuditLog(log, Redactor())
    for number in range(5000):
        audit.connection(["fetch"], f"host-{number % 100}.example", 443, "not granted")
    audit.flush()
    lines = read(log)
    counts = [line for line in lines if line["event"] == "refusals"]
    assert len(lines) - len(counts) == MAX_REFUSALS and len(counts) < 5
    assert sum(line["count"] for line in counts) == 5000 - MAX_REFUSALS
    assert "host-21.example" in counts[0]["of"]


def test_a_request_has_its_method_and_path(log):
    AuditLog(log, Redactor()).connection(["fetch"], "api.example", 443, None, "GET", "/v1/a")
    assert read(log)[0].items() >= {"event": "request", "method": "GET", "path": "/v1/a"}.items()


@pytest.mark.parametrize(
    ("content", "told"), [('{"version": 2}\n', "has version 2"), ("notes\n", "other than")]
)
def test_a_file_that_is_not_this_versions_log_is_left_alone(log, content, told):
    log.write_text(content)
    with pytest.raises(ToolpenError, match=told):
        Broker([], audit_log=log)
    assert log.read_text() == content


def test_a_log_that_cannot_be_opened_fails_before_any_call(tmp_path):
    with pytest.raises(ToolpenError, match="cannot be written"):
        Broker([], audit_log=tmp_path / "missing" / "log")
