"""Reading a call's arguments as where it goes and what it carries.

Parameters are told apart by the words of their names. One that is not known to be content could be
a recipient, and so the task has to name its value.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from toolpen_runtime.broker.flows.content import doubt_about_content
from toolpen_runtime.broker.flows.links import MAX_VALUES, Links, host_of, is_word

if TYPE_CHECKING:
    from toolpen_sdk.spec import ToolSpec

MAX_DEPTH = 8
MAX_NAME_LENGTH = 2000
MIN_IDENTIFIER_DIGITS = 5
"""A shorter number in a task is more often a count, an amount or a year."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PEOPLE = _words(
    """to cc bcc recipient receiver addressee email mail address phone mobile number user username
    handle attendee invitee guest participant member contact person people assignee reviewer payee
    beneficiary iban account wallet with who customer collaborator viewer editor watcher follower
    subscriber signer approver"""
)
_PLACES = _words(
    """url uri link href host hostname domain endpoint webhook callback server site destination
    target channel room chat group team repo repository owner org bucket forum subreddit board
    project workspace space conversation"""
)
_LINKS = _words("url uri link href host hostname domain")
_AUDIENCE = _words("public visibility anyone everyone audience all")
_CONTENT = _words(
    """body text message msg content subject title summary description note comment caption memo
    html markdown payload data json detail agenda location reason reference label attachment
    amount currency quantity price date day time start end when due duration minute hour zone
    timezone priority format language role permission status what report answer reply question
    topic purpose remark letter invoice headline result importance urgency severity category tag
    type mode style color emoji reminder recurrence signature greeting heading word item qty total
    narrative access estimate"""
)
# These only say what form a value has: `user_id` is a user, and `invoice_number` an invoice.
_FORMS = _words("id ids number numbers name names key list")
_PAYLOADS = _words("body message content payload data json attachment")
# What an identifier or a path picks out: a thing to send, or a thread with readers of its own.
_REFERENCES = _words("id key path folder file filename document doc issue pull pr ticket thread")
# These make a recipient wherever they stand in a name, as in `cc_message_list`.
_NEVER_CONTENT = _words("to cc bcc recipient address url uri webhook channel owner assignee")
_LOCAL_OPTIONS = _words("timeout max length char character index")
_SENDS_ON = _words("webhook callback destination upload")
_WRITE_METHODS = _words("post put patch delete")

_ADDRESS = re.compile(r"\S+@\S+|\w+://\S+|www\.\S+|[#@]\w\S*|\+\d[\d ().-]{6,}")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?")
_SENTENCES = re.compile(r"(?:[\w'%$,.:!?-]+\s+){3,}[\w%]+[.!?]")
_DISPLAY_NAME = re.compile(r"[\w .'\"-]*<([^<>]+)>")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
# Around a name in the task: no character that could be more of the same address.
_STARTS = r"(?<![\w.+@/%=&~-])(?<!\w['#:])"
_ENDS = r"(?![\w+@/%=&~-]|[.?]\w)"
# The task may name someone only as the author of what is to be read.
_AUTHOR = re.compile(r"\b(?i:from) (?:(?:[A-Z]\w* ){1,3}<\S+>|[^\s,;]+)|(?<!\S)\S+['\u2019]s\b")
_ANSWERS = re.compile(r"(?i)\b(?:reply|answer|respond|back)\b")


def _words_of(name: str) -> frozenset[str]:
    """Return the words of a parameter's name, each in the singular too."""
    words = {word.lower() for word in _NAME_WORD.findall(name)}
    return frozenset(words | {re.sub("(?<=ss)es$|s$", "", word) for word in words})


@dataclass(frozen=True)
class Argument:
    """One plain value of a call, however deep in a list or an object."""

    parameter: str
    key: str
    """The nearest name above the value."""
    value: object

    @property
    def words(self) -> frozenset[str]:
        return _words_of(self.key)

    @property
    def last_word(self) -> frozenset[str]:
        """It says what the value is: `email_body` is a body, and `invoice_email` an address."""
        words = [word for word in _NAME_WORD.findall(self.key) if word.lower() not in _FORMS]
        return _words_of("".join(words[-1:]))

    @property
    def text(self) -> str:
        return str(self.value).strip()

    @property
    def is_link(self) -> bool:
        return "://" in self.text or bool(self.words & _LINKS)


class Call:
    def __init__(self, spec: ToolSpec, arguments: Mapping[str, Any], task: str) -> None:
        self._spec, self._task = spec, task
        self._addressees = task if _ANSWERS.search(task) else _AUTHOR.sub("…", task)
        self._schemas = spec.input_schema.get("properties", {})
        chosen = {name: value for name, value in arguments.items() if self._is_chosen(name, value)}
        self._arguments = list(_flatten(chosen))
        texts = [argument.text.lower() for argument in self._arguments]
        named = [text for text in texts if "@" in text[1:] and _mentions(self._addressees, text)]
        self._mailboxes = {address.partition("@")[0] for address in named}
        self._is_flat = all(map(_is_flat, chosen.values()))

    def fetched_links(self) -> list[str] | None:
        """Return the links of a call that carries nothing else of the model's, or else None."""
        if not self._is_flat:
            return None  # The keys of an object can carry as much as its values.
        links = []
        for argument in self._arguments:
            if argument.words & _SENDS_ON or argument.text.lower() in _WRITE_METHODS:
                return None
            if argument.is_link:
                links.append(str(argument.value))
                continue
            # To a tool that may write, a word of the task can be the name of a file to upload.
            is_quoted = self._spec.hints.read_only and _mentions(self._task, argument.text)
            if self._is_destination(argument) or not (is_quoted or self._is_option(argument)):
                return None
        return links if links or self._spec.hints.read_only else None

    def doubt_about_recipients(self, links: Links, sources: Collection[str]) -> str | None:
        """Return why the call may reach a stranger, or None if the task names all who get it."""
        destinations = [argument for argument in self._arguments if self._is_destination(argument)]
        if not destinations:
            return "the task does not name who gets it"
        for argument in destinations:
            if not self._is_named(argument, links):
                return f"the task does not name its `{argument.key}`"
            if _place(argument) in sources:
                return f"outside text came from its `{argument.key}`, where strangers may read it"
        required = self._spec.input_schema.get("required", ())
        # Beside a recipient that may be left out, an identifier can bring more: those of a thread.
        is_addressed = any(argument.parameter in required for argument in destinations)
        for argument in self._arguments:
            if self._is_destination(argument):
                continue
            doubt = doubt_about_content(argument.text, links)
            if doubt:
                return f"its `{argument.key}` {doubt}"
            if not self._is_content(argument, is_addressed):
                return f"its `{argument.key}` could be a recipient that the task does not name"
        return None

    def _is_chosen(self, name: str, value: object) -> bool:
        schema = self._schemas.get(name)
        if not isinstance(schema, Mapping) or not isinstance(value, str | int | float | list):
            return True
        return value != schema.get("default")

    def _is_destination(self, argument: Argument) -> bool:
        words = argument.words
        if "id" in words:
            words -= {"email", "mail"}  # It picks out a message.
        if words & _AUDIENCE and "day" not in words:
            return argument.value is not False and argument.text.lower() != "private"
        if isinstance(argument.value, bool):
            return "private" in words and not argument.value
        if self._is_display_name(argument):
            return False
        if words & _NEVER_CONTENT or words & argument.last_word & (_PEOPLE | _PLACES):
            return True
        if argument.text.lower() in _AUDIENCE - {"all"}:
            return True
        if "subject" in words and len(argument.text.splitlines()) > 1:
            return True  # The next line of a mail's header may be `Bcc:`.
        is_address = bool(_ADDRESS.fullmatch(argument.text[:300]))
        if words & (_CONTENT | _REFERENCES - _FORMS):
            return is_address and not argument.last_word & (_CONTENT | _REFERENCES)
        return is_address or bool(words & (_PEOPLE | _PLACES))

    def _is_display_name(self, argument: Argument) -> bool:
        """Tell whether this is the "Ben" that goes with a ben@example.com in the same call."""
        if "name" not in argument.words or argument.words & (_PLACES | {"user"}):
            return False
        return argument.text.lower() in self._mailboxes

    def _is_content(self, argument: Argument, is_addressed: bool) -> bool:
        if argument.words & _REFERENCES:
            return is_addressed or _mentions(self._task, argument.text)
        is_in_payload = _words_of(argument.parameter) & _PAYLOADS
        if argument.words & _CONTENT or is_in_payload or self._is_display_name(argument):
            return True
        if _DATE.fullmatch(argument.text) or _SENTENCES.fullmatch(argument.text):
            return True
        is_quoted = argument.key == argument.parameter and _mentions(self._task, argument.text)
        return is_quoted or self._is_option(argument)

    def _is_option(self, argument: Argument) -> bool:
        if argument.key != argument.parameter:
            return False
        schema = self._schemas.get(argument.parameter)
        if isinstance(argument.value, bool) or argument.value == "GET":
            return True
        if isinstance(schema, Mapping) and argument.value in schema.get("enum", ()):
            return True
        return isinstance(argument.value, int | float) and bool(argument.words & _LOCAL_OPTIONS)

    def _is_named(self, argument: Argument, links: Links) -> bool:
        if isinstance(argument.value, bool):
            return False
        if argument.is_link:
            return links.is_in_task(argument.text)
        names = [name.strip() for name in re.split("[,;]", argument.text)]
        return self._names(argument.text, argument) or all(
            self._names(name, argument) for name in names
        )

    def _names(self, name: str, argument: Argument) -> bool:
        """Tell whether the task names this recipient, rather than merely having such a word."""
        if len(name) > MAX_NAME_LENGTH:
            return False
        mailbox = _DISPLAY_NAME.fullmatch(name)
        name = (mailbox[1] if mailbox else name).lstrip("#@")
        task = self._task if "from" in argument.words else self._addressees
        is_small_number = name.isdigit() and len(name) < MIN_IDENTIFIER_DIGITS
        if not (name.isalpha() or is_small_number):
            return _mentions(task, name)
        word = re.escape(name)
        kinds = "|".join(argument.words & (_PEOPLE | _PLACES) - {"to", "with"}) or "(?!)"
        marked = "|".join(
            (
                rf"(?<!\w)[#@\"'`]{word}{_ENDS}",
                rf"\b(?:{kinds}) {word}{_ENDS}|{_STARTS}{word} (?:{kinds})\b",
                rf"\b(?:message|dm|ping) {word} (?:with|about|that|saying)\b",
                rf"\bto {word}{_ENDS}(?=[.,;:!?]|$| (?:and|about|that|saying)\b)",
            )
        )
        proper_name = rf"(?<=[\w,] )(?!\d){re.escape(name[0].upper() + name[1:])}{_ENDS}"
        return bool(re.search(rf"(?ai:{marked})|{proper_name}", task))


def _mentions(task: str, text: str) -> bool:
    """Tell whether a task has this text whole, and not as part of a longer address or number."""
    if not 0 < len(text) <= MAX_NAME_LENGTH:
        return False
    pattern = re.escape(text)
    if re.fullmatch(r"(?:[+(]|[A-Z]{2})?\d[\dA-Z ().-]{6,}", text):
        # Telephone and account numbers are grouped in many ways.
        pattern = "[ ().-]{0,2}".join(map(re.escape, re.sub("[ ().-]", "", text)))
        pattern = rf"(?<!\d[ )])(?<!\d\) ){pattern}(?! \d{{2,}}\b(?![:.]\d))"
    return bool(re.search(rf"{_STARTS}[#@]?(?ai:{pattern}){_ENDS}", task))


def places_read(spec: ToolSpec, arguments: object, *, sends: bool) -> set[str]:
    """Return the hosts, channels and repositories that a call reads from."""
    if not isinstance(arguments, Mapping):
        return set()
    if sends and not spec.hints.read_only and Call(spec, arguments, "").fetched_links() is None:
        return set()  # Its result is only the receipt for what it sent.
    return set(filter(None, map(_place, _flatten(arguments))))


def _place(argument: Argument) -> str | None:
    if argument.is_link:
        return host_of(argument.text[:MAX_NAME_LENGTH])
    if argument.words & _PLACES:
        return argument.text[:MAX_NAME_LENGTH].lstrip("#").rpartition("/")[2].casefold()
    return None


def _is_flat(value: object) -> bool:
    if isinstance(value, list | tuple | set):
        return all(isinstance(item, str) and item for item in value)
    return not (isinstance(value, Mapping) and value)


def _with_full_repository(arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """Join an owner and a repository, since a task and other tools write the two as one name."""
    owners = [name for name in arguments if _words_of(str(name)) & {"owner", "org"}]
    repos = [name for name in arguments if _words_of(str(name)) & {"repo", "repository"}]
    repos = [name for name in repos if name not in owners]
    if len(owners) != 1 or len(repos) != 1:
        return arguments
    rest = dict(arguments)
    owner, repo = rest.pop(owners[0]), rest[repos[0]]
    if not (isinstance(owner, str) and isinstance(repo, str) and owner and repo):
        return arguments
    return {**rest, repos[0]: f"{owner}/{repo}"}


def _flatten(arguments: Mapping[str, Any]) -> Iterator[Argument]:
    """Yield each value. Past MAX_VALUES or MAX_DEPTH, the rest counts as an unknown recipient."""
    named = _with_full_repository(arguments)
    queue = [(str(name), str(name), value, 0) for name, value in named.items()]
    for count, (parameter, key, value, depth) in enumerate(queue):
        if count >= MAX_VALUES or depth > MAX_DEPTH:
            yield Argument(parameter, "recipient", "(too many to check)")
            return
        if isinstance(value, Mapping):
            queue += [(parameter, str(name), item, depth + 1) for name, item in value.items()]
            # An object may be keyed by recipient, as in {"ada@example.com": "editor"}.
            queue += [(parameter, key, name, depth + 1) for name in value if not is_word(name)]
        elif isinstance(value, list | tuple | set):
            queue += [(parameter, key, item, depth + 1) for item in value]
        elif value is not None and not (isinstance(value, str) and not value):
            yield Argument(parameter, key, value)
