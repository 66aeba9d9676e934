"""Guards: the tests that make an argument safe, and what each outcome establishes."""

from __future__ import annotations

import ast
import re

from toolpen_lint.flow.domain.containers import contents, element_of
from toolpen_lint.flow.domain.facts import NO_FACTS, UNDECIDED, condition, facts_about, negated
from toolpen_lint.flow.domain.operations import unsafe_arguments
from toolpen_lint.flow.domain.placement import ends_host
from toolpen_lint.flow.domain.sanitizers import safe_with, safe_without
from toolpen_lint.flow.domain.taint import (
    ABSOLUTE_PATH,
    ALL_SINKS,
    DERIVED,
    ENVIRONMENT,
    EVAL,
    HOST,
    LEAK,
    LISTED,
    OPTION,
    PATH,
    PROGRAM,
    SQL,
    STORED,
    SYNTAX,
    URL,
    WHOLE,
    Facts,
    combined_facts,
)
from toolpen_lint.flow.domain.values import (
    FALSE,
    NONE,
    TRUE,
    UNKNOWN,
    Container,
    Library,
    Singleton,
    Text,
    Union,
    Value,
    constant_of,
    options_of,
    taints_of,
    texts_of,
)

PARENTS = "parents of a path"
COMMON_PATH = "common start of paths"
IP_NETWORK = "range of addresses"
# The names of settings that turn a check off.
PERMITTING = re.compile(
    r"(?i)unsafe|insecure|dangerous|unrestricted|allow_(all|any|priv|local|intern|loop|out)"
    r"|(skip|disable)_\w*(valid|check|secur|ssrf|guard)"
)
_ENABLED = frozenset({"1", "true", "yes", "on"})
_MIN_ALPHABET = 10  # A smaller set of single characters is a list of choices.


def compare(left: Value, operator: ast.cmpop, right: Value) -> Value:
    """Return the outcome of a comparison."""
    kind = type(operator)
    if kind in (ast.Is, ast.IsNot, ast.Eq, ast.NotEq) and type(right) is Singleton:
        outcome = _is(left, right)
    elif kind in (ast.Eq, ast.NotEq, ast.In, ast.NotIn) and _is_opt_out(left, right):
        outcome = FALSE
    elif not left.tainted and not right.tainted:
        return UNDECIDED
    elif kind in (ast.Eq, ast.NotEq, ast.Is, ast.IsNot):
        outcome = condition(_equal(left, right) or _equal(right, left), NO_FACTS)
    elif kind in (ast.In, ast.NotIn):
        outcome = _contains(right, left)
    elif kind is ast.LtE and type(right) is Container:
        return all_within(left, right)
    else:
        return UNDECIDED
    return negated(outcome) if kind in (ast.IsNot, ast.NotEq, ast.NotIn) else outcome


def compare_exactly(known: str, operator: ast.cmpop, other: Value) -> Value:
    """Return the outcome of comparing a text that cannot be any other, such as a tool's name."""
    kind = type(operator)
    choices = [other]
    if kind in (ast.In, ast.NotIn):
        if type(other) is not Container or other.rest:
            return UNDECIDED
        choices = contents(other)
    texts = [constant_of(choice) for choice in choices]
    if type(other) is Container and other.keys:
        # Other code may add to a dictionary, so only a key that is there decides.
        texts = [*map(str, other.entries), None]
    if known not in texts and None in texts:
        return UNDECIDED
    is_negated = kind in (ast.NotIn, ast.NotEq, ast.IsNot)
    return TRUE if (known in texts) != is_negated else FALSE


def names_parent(value: Value) -> bool:
    """Return whether a value is `..`, or a list that holds it."""
    return ".." in map(constant_of, contents(value) if type(value) is Container else [value])


def is_segment(tested: Value, item: Value, items: Value) -> bool:
    """Return whether a value is made of the `item` of a loop over a path's segments."""
    # Only text that is split at `/` gives segments. A path's `parts` are not known as a list.
    if type(items) is Container and any(~taint.safe & PATH for taint in taints_of(items)):
        return False
    traces = {each.source: each.trace for each in taints_of(item) if each.form == STORED}
    return all(
        source in traces and trace[: len(traces[source])] == traces[source]
        for source, _, _, trace in taints_of(tested)
    )


def compare_segment(segment: Value) -> Value:
    """Return the outcome of `segment == ".."`, which speaks for the whole path."""
    if_false = facts_about(segment, safe_without(".."), of_sources=True)
    return condition(facts_about(segment, ALL_SINKS), if_false)


def _is_opt_out(value: Value, wanted: Value) -> bool:
    """Return whether a comparison asks if an operator has set a variable that drops a check."""
    if value.tainted:
        return False
    sources = (taint.source for taint in taints_of(value))
    if not any(each.kind == ENVIRONMENT and PERMITTING.search(each.name) for each in sources):
        return False
    return _may_be_enabled(wanted) and not _may_be_enabled(value)  # It may be on by default.


def _may_be_enabled(value: Value) -> bool:
    options = contents(value) if type(value) is Container else options_of(value)
    return any((constant_of(option) or "").lower() in _ENABLED for option in options)


def _is(left: Value, right: Value) -> Value:
    if type(left) is Singleton:
        return TRUE if left is right else FALSE
    # A check's result is compared with `None` as often as it is tested for truth.
    return left if right is TRUE else negated(left)


def _equal(tested: Value, other: Value) -> Facts:
    if type(tested) is Library:
        is_common_path = tested.name == COMMON_PATH
        return confined(tested.address) if is_common_path and tested.address else NO_FACTS
    if all(text.resolved for text in texts_of(tested)):
        return confined(tested) if _is_independent(other, tested) or is_resolved(other) else {}
    names = {
        taint.source
        for taint in taints_of(other)
        if taint.safe & PATH == PATH and taint.form in (STORED, DERIVED)
    }
    if any(taint.source in names and taint.form < DERIVED for taint in taints_of(tested)):
        return facts_about(tested, safe_without("/"))  # As in `name == Path(name).name`.
    if not _is_independent(other, tested):
        return NO_FACTS
    chosen = facts_about(tested, PROGRAM | LISTED, of_sources=True)  # As in `words[0] == "git"`.
    return combined_facts(facts_about(tested, ALL_SINKS), chosen)


def is_resolved(path: Value) -> bool:
    return all(text.resolved for text in texts_of(path))


def _is_independent(value: Value, tested: Value) -> bool:
    if not value.tainted:
        return True
    sources = {taint.source for taint in taints_of(value)}
    return sources.isdisjoint(taint.source for taint in taints_of(tested))


def _contains(container: Value, member: Value) -> Value:
    if type(container) is Library and container.name == PARENTS and container.address:
        return condition(confined(container.address), NO_FACTS)
    if any(getattr(option, "name", "") == IP_NETWORK for option in options_of(container)):
        # Whether the range is allowed or banned, the address was looked at.
        checked = facts_about(member, URL, of_sources=True)
        return condition(checked, checked)
    first = container.entries.get(0) if type(container) is Container else None
    if first is not None and first.tainted and is_resolved(first):
        return condition(
            confined(first, member), NO_FACTS
        )  # As in `root in (path, *path.parents)`.
    supplied = _supplied_entry(container, constant_of(member))
    if supplied is not None:  # An argument that was left out can do no harm.
        return condition(NO_FACTS, facts_about(supplied, ALL_SINKS | LEAK))
    if not member.tainted:
        return holds_any(container, [text.constant or "" for text in texts_of(member)])
    if _has_supplied_keys(container) or not _is_independent(container, member):
        return UNDECIDED
    return all_within(member, container)


def _supplied_entry(table: Value, key: str | None) -> Value | None:
    """Return an entry of a dispatcher's arguments, which may hold any other key of the model's."""
    if type(table) is not Container or key is None or not (table.rest or NONE).tainted:
        return None
    return table.entries.get(key)


def _has_supplied_keys(table: Value) -> bool:
    """Return whether the model has added a key to a dictionary, which is then no allow-list."""
    keys = (option.keys for option in options_of(table) if type(option) is Container)
    return any(key is not None and key.tainted for key in keys)


def holds_any(text: Value, banned: list[str]) -> Value:
    """Return the outcome of `".." in text`, or of such a test of several strings in turn."""
    sinks = safe_without(*banned)
    # The parts of a path speak for the whole. A piece with no slash or quote in it does not.
    speaks_for_whole = sinks & (ABSOLUTE_PATH | SQL | OPTION) == 0
    return condition(NO_FACTS, facts_about(text, sinks, of_sources=speaks_for_whole))


def all_within(members: Value, allowed: Value) -> Value:
    """Return the outcome of a test that a text, or each of several, is on an allow-list."""
    characters = constant_of(allowed)
    if type(allowed) is Container and not allowed.keys:
        texts = [constant_of(option) for entry in contents(allowed) for option in options_of(entry)]
        if len(texts) >= _MIN_ALPHABET and all(text and len(text) == 1 for text in texts):
            characters = "".join(map(str, texts))
    tested = element_of(members) if type(members) is Container else members
    if characters is not None:
        return condition(facts_about(tested, safe_with(characters)), NO_FACTS)
    # A command whose first word is on a list is no longer the model's free choice.
    chosen = facts_about(tested, PROGRAM | LISTED, of_sources=True)
    return condition(combined_facts(facts_about(tested, ALL_SINKS), chosen), NO_FACTS)


def confined(path: Value, folder: Value = UNKNOWN) -> Facts:
    """Return what follows from a path being in a folder. Unless resolved, `..` still leads out."""
    if unsafe_arguments(folder, PATH):
        return NO_FACTS
    return facts_about(path, PATH if is_resolved(path) else ABSOLUTE_PATH, of_sources=True)


def starts_with(text: Text, prefix: Value) -> Value:
    """Return the outcome of `text.startswith(prefix)`."""
    starts = texts_of(element_of(prefix) if type(prefix) is Container else prefix)
    known = [start.constant for start in starts]
    # Without a separator, `/srv/shed` is also the start of `/srv/shed-next-door`.
    is_folder = any(str(start.parts[-1]).endswith(("/", "\\")) for start in starts)
    if text.resolved and is_folder:
        return condition(confined(text, prefix), NO_FACTS)
    if_false = NO_FACTS
    if "-" in known:
        if_false = facts_about(text, OPTION)
    if "/" in known:
        if_false = combined_facts(if_false, facts_about(text, ABSOLUTE_PATH))
    if any(start.prefix.startswith("..") for start in starts):
        # What `relpath` returns starts that way for any path outside its folder.
        is_relative = all(taint.safe & ABSOLUTE_PATH for taint in taints_of(text))
        sinks = PATH if is_relative else safe_without("..")
        if_false = combined_facts(if_false, facts_about(text, sinks, of_sources=True))
    if text.resolved:
        return condition(NO_FACTS, if_false)
    sinks = _safe_after(starts, is_folder)
    if_true = facts_about(text, sinks)
    if sinks & URL and len(text.parts) > 1:
        if_true = facts_about(text, URL, of_sources=True)
    return condition(if_true, if_false)


def _safe_after(starts: list[Text], is_folder: bool) -> int:
    """Return the kinds of sink that text is safe for if it has one of these starts."""
    sinks = 0
    if all(start.prefix and not start.prefix.startswith("-") for start in starts):
        sinks |= OPTION
    if all(re.fullmatch(r"[a-z][\w-]{2,} ?", start.constant or "") for start in starts):
        sinks |= PROGRAM
    if all(start.prefix.startswith("http") for start in starts):
        sinks |= PATH
    elif is_folder and not any(start.constant == "/" for start in starts):
        sinks |= ABSOLUTE_PATH
    if all(map(_fixes_host, starts)):
        sinks |= URL
    return sinks


def _fixes_host(start: Text) -> bool:
    # After a host, text that starts with a slash is only that host's path.
    if start.constant is None or start.constant == "/":
        return True
    return "://" in start.constant and ends_host(start.constant)


def ends_with(text: Text, suffix: Value) -> Value:
    """Return the outcome of `text.endswith(suffix)`, a guard only of a host and from a dot on."""
    ends = texts_of(element_of(suffix) if type(suffix) is Container else suffix)
    if not all(end.prefix[:1] in "." for end in ends):
        return UNDECIDED
    facts = _of_form(text, HOST, URL)
    if not facts and all(end.prefix.startswith(".") and end.constant is None for end in ends):
        facts = _of_form(text, WHOLE, URL)  # As in `host.endswith("." + domain)`.
    return condition(facts, NO_FACTS)


def is_address(value: Value) -> bool:
    """Return whether a value is an IP address, which unlike a name is harmless but as a host."""
    return value.tainted and all(
        taint.form == HOST and (taint.safe | URL) & ALL_SINKS == ALL_SINKS
        for taint in taints_of(value)
    )


def address_property(text: Text, name: str) -> Value | None:
    """Return the outcome of asking whether an IP address is public."""
    if name not in ("is_global", "is_private"):
        return None
    facts = facts_about(text, URL, of_sources=True)
    return condition(facts, NO_FACTS) if name == "is_global" else condition(NO_FACTS, facts)


def is_instance(value: Value, classes: Value) -> Value:
    """Return the outcome of `isinstance`, which clears a number, or code of listed nodes only."""
    if not value.tainted:
        return UNDECIDED
    listed = contents(classes) if type(classes) is Container else [classes]
    if all(type(cls) is Library and cls.name in ("int", "float", "bool") for cls in listed):
        return condition(facts_about(value, ALL_SINKS), NO_FACTS)
    if all(type(cls) is Library and cls.name.endswith(".sql.Composable") for cls in listed):
        return condition(facts_about(value, SQL), NO_FACTS)  # psycopg's, which no model can send.
    # What is no string is either `None` or refused, in a test such as `isinstance(x, str) and`.
    is_string = all(type(cls) is Library and cls.name == "str" for cls in listed)
    if_false = facts_about(value, OPTION) if is_string and type(value) is Text else NO_FACTS
    if is_string and type(value) is Union and any(text.resolved for text in texts_of(value)):
        # A helper returns a `Path`, or else the text of an error.
        messages = (text for text in texts_of(value) if " " in text.spelled and not text.resolved)
        if_false = facts_about(Union(tuple(messages)), PATH)
    return condition(_of_form(value, SYNTAX, EVAL), if_false)


def _of_form(value: Value, form: int, sinks: int) -> Facts:
    return {taint.source: sinks for taint in taints_of(value) if taint.form == form}
