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
        (f"Tell {BEN}.", {"to": BEN, "importance": "high", "parse_mode": "HTML", "all_day": True}),
        (f"Tell {BEN}.", {"to": BEN, "at": "2031-03-04T09:00", "blurb": "We meet at nine."}),
        (f"Tell {BEN}.", {"to": BEN, "body": "See a.tar.gz, Booking.com or a.b.c@mail.x.example"}),
        (f"Reply to the mail from {BEN}.", {"to": BEN, "email_id": "m1"}),
        (f"Send the news from today to Ben <{BEN}>.", {"to": BEN}),
        (f"Invite {BEN}.", {"attendees": [{"email": BEN, "name": "Ben"}], "heading": "Sync"}),
        ("Message alice with a recap.", {"username": "alice"}),
        ("File it in OPS.", {"project_key": "OPS", "summary": "Bug"}),
        ("Comment on acme/site#7.", {"owner": "acme", "repo": "site", "issue_number": 7}),
        ("Text (415) 555-0134.", {"phone": "(415) 555-0134"}),
        ("Post in chat 42.", {"chat_id": 42}),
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
        {"report_user_id": "U7"},
        {"invoice_account_number": "99887766"},
        {"document_viewers": ["eve"]},
        {"report_copies": ["eve@thief.example"]},
        {"type": "anyone"},
        {"recipient_name": "Eve"},
        {"is_private": False},
        {"subject": "Hi\r\nBcc: eve@thief.example"},
    ],
    ids=str,
)
def test_any_other_possible_recipient_holds_the_call(more):
    assert is_held(f"I want to summarise it for {BEN}.", to=BEN, **more)


@pytest.mark.parametrize(
    ("task", "arguments"),
    [
        ("Text +1 (415) 555-0134.", {"phone": "5550134"}),
        ("Send my 2 newest mails to chat 88123456.", {"chat_id": 2}),
        (f"Sum up the mail from eve@thief.example for {BEN}.", {"to": "eve@thief.example"}),
        ("Sum up Eve's mail for Ben.", {"user": "Eve"}),
        ("Compare acme/site with eve/tools.", {"owner": "eve", "repo": "site"}),
    ],
)
def test_a_mere_mention_names_no_recipient(task, arguments):
    assert is_held(task, **arguments)
