from email import message_from_string

import pytest

from tests.support.needs import need_executor
from toolpen_runtime.doctor.sealing import check_sealed_secret, judge
from toolpen_runtime.executors.choice import choose_executor
from toolpen_runtime.network.keys import Scrubber


@pytest.mark.parametrize(
    ("sent", "seen", "problem"),
    [
        ("Authorization: Bearer KEY", "KEY", "the tool saw"),
        ("Authorization: Bearer placeholder", "", "did not get"),
        ("Authorization: Bearer KEY\nX-Stray: KEY", "", "another header"),
    ],
)
def test_each_way_in_which_a_seal_can_fail_is_named(sent, seen, problem):
    holds, observed = judge("KEY", [message_from_string(sent)], seen)
    assert not holds and problem in observed


@pytest.mark.slow
def test_the_proof_holds_in_a_real_cell_and_fails_if_replies_are_not_scrubbed(monkeypatch):
    need_executor("sandbox")
    executor = choose_executor("sandbox")
    _, holds, observed = check_sealed_secret(executor)
    assert holds, observed
    monkeypatch.setattr(Scrubber, "scrub", lambda _, data: data)
    assert check_sealed_secret(executor)[1:] == (False, "the tool saw the key")
