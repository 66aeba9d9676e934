"""Text for messages. Other people's stays text."""


def printable(text: str) -> str:
    """Spell out control and invisible characters, which could drive a terminal or hide words. Lines and tabs stay."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or _is_harmless(text, place) else c.encode("unicode_escape").decode()
        for place, c in enumerate(text)
    )


def _is_harmless(text: str, place: int) -> bool:
    if (
        text[place] in "\u200c\u200d"
    ):  # Persian, Indic scripts and emoji are spelled with these joiners.
        neighbours = text[max(0, place - 1) : place] + text[place + 1 : place + 2]
        return (
            len(neighbours) == 2
            and neighbours.isprintable()
            and not any(map(str.isascii, neighbours))
        )
    return text[place] in "\n\t\xa0\u202f\u3000"


def shorten(text: str, limit: int) -> str:
    """Cut a text to `limit` characters, ending in an ellipsis when something was cut."""
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
