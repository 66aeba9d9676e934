"""Finding secrets that are written into a module's text."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from toolpen_lint.project.memo import memoized
from toolpen_lint.project.scopes import Module
from toolpen_sdk.access.secret_names import is_secret_name

# Credentials that their issuers make recognisable.
_FORMATS = {
    "an Anthropic key": r"sk-ant-[\w-]{24,}",
    "an API key": r"sk-[\w-]{20,}|gsk_\w{30,}|xai-\w{30,}|pplx-\w{30,}|tvly-[\w-]{24,}|r8_\w{30,}",
    "a Hugging Face token": r"hf_[A-Za-z0-9]{30,}",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "an AWS key": r"(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    "a Google key": r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}",
    "a Slack token": r"xox[abeprs]-[\w-]{20,}|(?<=hooks\.slack\.com/services/)T\w+/B\w+/\w{20,}",
    "a Stripe key": r"[sr]k_(?:live|test)_\w{20,}|whsec_\w{24,}",
    "a SendGrid key": r"SG\.[\w-]{20,}\.[\w-]{30,}",
    "a registry token": r"npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{40,}",
    "a signed token": r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}",
}
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\\n|[\s\"'])*([A-Za-z0-9+/]{20}[^-]{20,8000})-----END"
)
# Every format starts with one of these, which spares most lines the search.
_STARTS = (
    r"sk[-_]|k_|hf_|gh._|github_|glpat|A[KS]IA|AIza|GOCSPX|xox|slack|whsec|SG\.|npm_|pypi-|eyJ"
    r"|r8_|xai-|lx-|ly-"
)
_VALUE = r"""[rbu]?(?P<quote>["'])(?:Bearer |Basic |[Tt]oken )?(?P<value>[^"'\s]{6,})(?P=quote)"""
_NAME = r"(?P<name>\w[\w-]{0,80})"
_SECRET_WORDS = ("key", "token", "secret", "pass", "pwd", "auth", "credential")
# How a value gets a name: by assignment or comparison, or as a variable's default or fallback.
_ANNOTATION = r"(?::\s*[\w.\[\] |]{1,40})?"
_NAMINGS = (
    rf"""\b{_NAME}["']?\]?\s*{_ANNOTATION}(?:==|=|:)\s*(?:SecretStr)?\(?\s*{_VALUE}""",
    rf"""(?:getenv|get|setdefault)\(\s*["']{_NAME}["']\s*(?:,|\)\s*or)\s*{_VALUE}""",
)
_LOGIN = rf"""(?:\bauth ?= ?|BasicAuth|\.login)\((?:\w+|["'][^"']*["']),\s*{_VALUE}\)"""
_IN_ADDRESS = (
    r"://[\w.%-]*:(?P<password>[^\s/@\"'{}$<]{4,})@|[?&](?P<name>\w+)=(?P<value>[\w.-]{16,})"
)
_PLACEHOLDER = (
    r"(?i)your|xxxx|\.\.\.|\*\*\*|changeme|placeholder|redacted|replace|insert|_here|-here|[<{$]"
)
_SAMPLE = (
    r"(?i)example|sample|dummy|fake|test|mock|demo|passw|secret|default"
    r"|^(pass|postgres|guest|root)$"
)
_PUBLIC = (
    r"(?i)example(key)?$|123456789|abcdef",
    r"^0x[0-9A-Fa-f]{40}$",  # A blockchain address. A private key has 64 digits.
    r"\.eyJzdWIiOiIxMjM0NTY3ODkwIiwibmFtZSI6IkpvaG4gRG9lI",  # jwt.io's payload, for John Doe.
)
_LONG_WORD = b"a" * 14
_WORD_CLASSES = bytes(
    97 if chr(code) in string.ascii_letters + string.digits else code for code in range(256)
)
_MAX_LINE_LENGTH = 4000


class Secret(NamedTuple):
    start: int
    """Its offset in the module's text."""
    value: str
    kind: str
    is_certain: bool
    """Whether its own form gives it away, and not only the name that it is given."""


@memoized
def secrets_in(module: Module) -> list[Secret]:
    """Return the secrets of a module, in order."""
    found: list[Secret] = []
    for secret in sorted(_search(module.text), key=lambda each: (each.start, -len(each.value))):
        if not found or secret.start >= found[-1].start + len(found[-1].value):
            found.append(secret)
    return found


def is_public(secret: Secret) -> bool:
    """Return whether a key is plainly a sample or an address. It is still masked, to be safe."""
    # People do choose passwords that count.
    is_password = re.search(r"(?i)pass|pwd", secret.kind)
    return not is_password and any(re.search(form, secret.value) for form in _PUBLIC)


def secret_values(module: Module) -> list[str]:
    """Return the texts that no report may show."""
    return [secret.value for secret in secrets_in(module)]


def secret_values_in(text: str) -> list[str]:
    """Return the secrets in source that is no module yet, such as generated code."""
    return [secret.value for secret in _search(text)]


def _search(text: str) -> Iterator[Secret]:
    if "PRIVATE KEY-----" in text:
        yield from (
            Secret(key.start(1), key[1], "a private key", True)
            for key in re.finditer(_PRIVATE_KEY, text)
        )
    for start, end in _likely_lines(text):
        line = text[start:end]
        yield from (secret._replace(start=start + secret.start) for secret in _in_line(line))


def _likely_lines(text: str) -> list[tuple[int, int]]:
    """Return the few lines worth a close look. This runs on every file, so it must be fast."""
    offsets = [
        match.start()
        for quote in "\"'"
        for match in re.finditer(rf"{quote}[^\s\"'0-9]*+\d[^\s\"']{{3}}", text)
    ]
    offsets += [
        match.start()
        for word in ("assw", "ASSW", "://[^\\s/]*@")
        for match in re.finditer(word, text)
    ]
    ascii_text = text.encode("ascii", "replace")
    classes = ascii_text.translate(_WORD_CLASSES)
    for match in re.finditer(_LONG_WORD + b"+", classes):
        word = ascii_text[match.start() : match.end()]
        if not word.isalpha() or len(word) >= 30 or word.isupper():
            offsets.append(match.start())
    lines = set()
    for offset in offsets:
        # Of an enormous line, such as a blob of data, only the stretch around the place is read.
        floor = max(0, offset - offset % _MAX_LINE_LENGTH - _MAX_LINE_LENGTH)
        start, end = (
            text.rfind("\n", floor, offset) + 1 or floor,
            text.find("\n", offset, floor + 3 * _MAX_LINE_LENGTH),
        )
        above = text[max(start - 200, 0) : start]
        # A formatter puts a long value on a line of its own.
        if above.endswith(("(\n", "=\n", ":\n")):
            start -= len(above) - above.rfind("\n", 0, -1) - 1
        lines.add((start, end if end >= 0 else floor + 3 * _MAX_LINE_LENGTH))
    return sorted(lines)


def _in_line(line: str) -> Iterator[Secret]:
    if re.search(_STARTS, line):
        for kind, pattern in _FORMATS.items():
            for match in re.finditer(rf"(?<![A-Za-z0-9_-])(?:{pattern})", line):
                if not re.search(_PLACEHOLDER, match[0]) and _looks_random(match[0]):
                    yield Secret(match.start(), match[0], kind, True)
    lower = line.lower()
    if any(word in lower for word in _SECRET_WORDS):
        for match in (match for naming in _NAMINGS for match in re.finditer(naming, line)):
            name, value = match["name"], match["value"]
            if (name.lower() == "authorization" or is_secret_name(name)) and _is_real(name, value):
                yield Secret(match.start("value"), value, f"the value of `{name}`", False)
    for match in re.finditer(_LOGIN, line):
        if _is_real("password", match["value"]):
            yield Secret(match.start("value"), match["value"], "a password", False)
    for match in re.finditer(_IN_ADDRESS, line):
        if match["password"] and _is_real("password", match["password"]):
            yield Secret(match.start("password"), match["password"], "a password", False)
        elif (
            match["name"]
            and is_secret_name(f"api_{match['name']}")
            and _is_real("key", match["value"])
        ):
            yield Secret(
                match.start("value"), match["value"], f"the value of `{match['name']}`", False
            )


def _is_real(name: str, value: str) -> bool:
    is_location = re.match(r"[/~.%\\]|\w+://", value)
    if is_location or re.search(_PLACEHOLDER, value) or re.search(_SAMPLE, value):
        return False
    if re.search(r"(?i)pass(word|wd|phrase)?$|pwd$", name):
        return not re.fullmatch(r"[A-Z0-9]+(_[A-Z0-9]+)+|[a-z]+([_.-][a-z]+)+", value)
    return len(value) >= 12 and _looks_random(value)


def _looks_random(value: str) -> bool:
    """Return whether a value is generated, unlike `cache-key-v2`, by how its characters vary."""
    longest = max(re.split(r"[^A-Za-z0-9]+", value), key=len)
    changes = len(re.findall(r"[a-z]+|[A-Z]+|[0-9]+", longest))
    has_digits = any(character.isdigit() for character in longest)
    is_long = len(longest) >= 16 or (len(longest) >= 8 and changes >= 4)
    is_no_word = has_digits or changes >= 10 or longest.isupper() or len(longest) >= 30
    is_camel_case = len("".join(re.findall(r"[A-Z][a-z]{5,}", longest))) > len(longest) * 2 / 3
    return len(set(value)) >= 8 and is_long and is_no_word and not is_camel_case
