"""What went wrong at the bottom of a chain of exceptions."""

from toolpen_sdk.text import printable, shorten


def root_cause(error: BaseException) -> str:
    """Return the innermost error's message, without the wrappers that HTTP libraries add."""
    while True:
        context = None if error.__suppress_context__ else error.__context__
        inner = error.__cause__ or context
        if inner is None:
            break
        error = inner
    message = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return printable(shorten(message, 400)).rstrip(".")
