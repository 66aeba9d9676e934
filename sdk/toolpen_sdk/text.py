"""Showing other people's text so that it stays text."""


def printable(text: str) -> str:
    """Spell out control and invisible characters, which could drive a terminal or hide words. Lines and tabs stay."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in text)


def shorten(text: str, limit: int) -> str:
    """Cut a text to `limit` characters, ending in an ellipsis when something was cut."""
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
