"""An exception in the few lines that a model is shown."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

MAX_GROUP_MEMBERS = 5
MAX_STDERR = 2000
MAX_CAUSES = 100


def summarize(error: BaseException) -> str:
    """Return the error's type and message. An exception group is told by its members."""
    members = list(dict.fromkeys(map(_headline, _leaves(error))))
    if len(members) > MAX_GROUP_MEMBERS:
        members[MAX_GROUP_MEMBERS:] = [f"and {len(members) - MAX_GROUP_MEMBERS:,} more"]
    return "; ".join(members)


def hidden_details(error: BaseException, told: str) -> list[str]:
    """Return what `told` lacks of an error's causes: a group's members, a program's stderr."""
    details = []
    for cause in with_causes(error):
        if isinstance(cause, BaseExceptionGroup) and summarize(cause) not in told:
            details.append(f"It came from: {summarize(cause)}")
        stderr = getattr(cause, "stderr", None) if is_program_failure(cause) else None
        if isinstance(stderr, bytes):
            stderr = stderr.decode(errors="replace")
        if isinstance(stderr, str) and stderr.strip() not in told:
            details.append(f"Its stderr: {stderr.strip()[-MAX_STDERR:]}")
    return details[:MAX_GROUP_MEMBERS]


def is_program_failure(error: BaseException) -> bool:
    return any(kind.__name__ == "SubprocessError" for kind in type(error).__mro__)


def with_causes(error: BaseException) -> list[BaseException]:
    """Return the error, what it was raised from, and the members of groups."""
    found = [error]
    for each in found:
        related = [each.__cause__ if each.__suppress_context__ else each.__context__]
        if isinstance(each, BaseExceptionGroup):
            related += each.exceptions[:MAX_CAUSES]
        if len(found) < MAX_CAUSES:
            found += [one for one in related if one is not None and one not in found]
    return found


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _headline(error: BaseException) -> str:
    return f"{type(error).__name__}: {message_of(error)}".removesuffix(": ")


def _leaves(error: BaseException) -> "Iterator[BaseException]":
    if not isinstance(error, BaseExceptionGroup):
        yield error
        return
    for member in error.exceptions:
        yield from _leaves(member)
