"""Guessing an operation's hints from its method and its words, for the author to review."""

from collections.abc import Iterable

from toolpen_sdk.access.network_rules import READING_METHODS
from toolpen_templates.layout import python_name
from toolpen_templates.openapi.endpoints import Endpoint


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READS = _words("get list fetch retrieve read search find describe show check")
_DESTROYS = _words(
    "delete remove destroy purge erase wipe drop truncate clear revoke terminate cancel uninstall"
)
_PUBLISHES = _words(
    "send publish share invite forward reply notify broadcast tweet comment comments message "
    "messages mail email sms webhook webhooks transfer transfers payout payouts"
)
_LINKS = _words("url urls uri callback webhook endpoint")
_RECIPIENTS = _LINKS | _words(
    "to cc bcc recipient recipients email emails phone address addresses destination channel "
    "channels attendees invitees followers iban"
)


def hints_of(endpoint: Endpoint, fields: Iterable[str], *, has_key: bool) -> dict[str, bool]:
    """Return the keywords for `@tool`. `fields` has the name of all that a model may send."""
    method = endpoint.method.upper()
    words = endpoint.stem.split("_")
    # Some APIs change things by GET, and say so only in the operation's name.
    is_named_a_read = method in READING_METHODS and not _READS.isdisjoint(words)
    destructive = method == "DELETE" or not (is_named_a_read or _DESTROYS.isdisjoint(words))
    read_only = method in READING_METHODS and not destructive
    # In a read, a recipient is only a filter, but a link is fetched.
    nouns = {python_name(field).rpartition("_")[2] for field in fields}
    if read_only:
        sends = not _LINKS.isdisjoint(nouns)
    else:
        publishes = not destructive and not _PUBLISHES.isdisjoint(words)
        sends = publishes or not _RECIPIENTS.isdisjoint(nouns)
    return {
        "read_only": read_only,
        **({"idempotent": True} if method in ("PUT", "DELETE") else {}),
        "destructive": destructive,
        "open_world": True,
        "private": has_key,
        "sends": sends,
    }
