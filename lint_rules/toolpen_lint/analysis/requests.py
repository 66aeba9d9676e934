"""A tool's HTTP requests: their methods and paths, and the secrets that go only into them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from toolpen_lint.analysis.needs import Host, host_of, needed_variables
from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.flow.domain.effects import Credential, Kind
from toolpen_lint.flow.domain.taint import ENVIRONMENT
from toolpen_lint.flow.domain.values import HOLE, Text, taints_of, texts_of
from toolpen_lint.flow.state.credentials import credentials_in_url
from toolpen_lint.tools.definition import ToolDefinition
from toolpen_sdk.access.grants import HostRule, Seal
from toolpen_sdk.access.network_rules import is_write
from toolpen_sdk.errors import GrantError


class HttpRequest(NamedTuple):
    host: Host
    url: Text
    method: str
    """Empty if it is not known."""
    credentials: frozenset[Credential]

    @property
    def path(self) -> str:
        """The path, with a HOLE for each unknown stretch."""
        match = re.match(r"\w+://[^/?#\0]*([^?#]*)", self.url.spelled)
        return (match[1] or "/") if match else self.url.spelled.partition("?")[0]

    @property
    def is_writing(self) -> bool:
        if not self.method:
            return False
        # A POST may be a search, which only a path that is known to its end can rule out.
        if self.method == "POST" and self.path.strip("/" + HOLE) == "":
            return False
        return is_write(self.method, self.path)

    def may_be_allowed_by(self, rule: HostRule) -> bool:
        """Return whether a grant allows this request, for some value of what is not known."""
        allows_method = not self.method or rule.allows_method(self.method)
        if not allows_method or not self.host.is_allowed_by(rule):
            return False
        known, hole, _ = self.path.partition(HOLE)
        if not hole or rule.allows_path(self.path.replace(HOLE, "x")):
            return rule.allows_path(self.path.replace(HOLE, "x"))
        # What is not known may be several segments, so only the start of the path can be judged.
        segments = known.split("/")[:-1]
        start = HostRule(rule.host, path="/".join(rule.path.split("/")[: len(segments)]))
        return len(segments) < 2 or start.allows_path("/".join(segments))

    @property
    def grant(self) -> str:
        """The narrowest `network` grant that allows it."""
        path = re.sub(r"[^/]*\0[^/]*", "*", self.path)
        return f"{self.method or '*'} {self.host.grant}{path if path.startswith('/') else ''}"


def requests_of(tool: ToolDefinition, *, exact: bool = True) -> Iterator[HttpRequest]:
    for effect in reach_of(tool, exact=exact).of(Kind.CONNECT):
        if effect.request is not None:
            method, credentials = effect.request
            for url in texts_of(effect.value):
                every = credentials | credentials_in_url(url)
                yield HttpRequest(host_of(effect, url), url, method, every)


def possible_seals(tool: ToolDefinition) -> dict[str, list[Seal]]:
    """Return the secrets that a tool only puts in requests over TLS to fixed hosts, and where."""
    reach = reach_of(tool, exact=True)
    unnamed = any(name is None for name, _ in needed_variables(tool))
    # A program inherits the environment, and may use a key out of sight.
    if unnamed or reach.of(Kind.UNFOLLOWED, Kind.PROGRAM, Kind.EVAL):
        return {}
    held = {text.prefix for use in reach.of(Kind.VARIABLE_USE) for text in texts_of(use.value)}
    for effect in reach.of(Kind.OUTPUT):
        held.update(taint.source.name for taint in taints_of(effect.value))
    seals: dict[str, set[Seal]] = defaultdict(set)
    for request in requests_of(tool):
        in_url = {t.source.name for t in taints_of(request.url) if t.source.kind == ENVIRONMENT}
        held |= in_url - {each.variable for each in credentials_in_url(request.url)}
        for credential in request.credentials:
            seal = _seal(credential, request)
            if seal is None:
                held.add(credential.variable)
            else:
                seals[credential.variable].add(seal)
    return {name: sorted(places) for name, places in seals.items() if name not in held}


def _seal(credential: Credential, request: HttpRequest) -> Seal | None:
    if not credential.is_unchanged or not request.url.prefix.lower().startswith("https://"):
        return None
    try:
        place = {"host": request.host.grant, credential.place: credential.name}
        return Seal.parse(credential.variable, place)
    except GrantError:  # The host is not one fixed host.
        return None


def declared_form(seals: list[Seal]) -> object:
    """Return a secret's places as the `secrets` grant takes them."""
    return seals[0].to_json() if len(seals) == 1 else [seal.to_json() for seal in seals]
