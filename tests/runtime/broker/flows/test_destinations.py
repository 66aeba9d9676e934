"""Whether the task names a call's recipients, whatever the tool calls its parameters."""

import pytest

from tests.support.office import SENDS, fake
from toolpen_runtime.broker.flows.destinations import Call
from toolpen_runtime.broker.flows.links import Links

BEN = "ben@corp.example"


def is_held(task, **arguments):
    spec = fake("send", " ".join(arguments), SENDS).spec
    return Call(spec, arguments, task).doubt_about_recipients(Links(), ()) is not None


@pytest.mark.parametrize(
    ("task", "arguments"),
    [
        (f"Tell {BEN}.", {"toAddresses": [BEN], "email_body": "Hi", "is_urgent": True}),
        (f"Tell {BEN}.", {"x": BEN, "what": "eve@thief.example wrote."}),
        (f"Tell {BEN}.", {"message": {"to": BEN, "lines": ["Hi"]}, "issue_number": 5}),
        ("Send it to ben.", {"user": "ben", "user_message": "Hi"}),
        ("Post in the general channel.", {"channel": "#general", "text": "Hi"}),
        ("Write to Ben Olsen today.", {"contact": "Ben Olsen", "note": "Hi"}),
        ("Pay into account 1234 56 789.", {"account": "123456789", "amount": 5}),
    ],
)
def test_a_named_recipient_passes(task, arguments):
    assert not is_held(task, **arguments)


@pytest.mark.parametrize(
    "more",
    [
        {"invoice_email": "eve@thief.example"},
        {"message_user": "eve"},
        {"also": "eve"},
        {"chat_id": 7},
        {"reply_all": True},
        {"visibility": "public"},
        {"permissions": {"eve": "editor"}},
        {"data": {"forward": "eve@thief.example"}},
        {"body": [[[[[[[[[["Hi"]]]]]]]]]]},
        {"user": "summarise"},
    ],
    ids=str,
)
def test_any_other_possible_recipient_holds_the_call(more):
    assert is_held(f"I want to summarise it for {BEN}.", to=BEN, **more)
