"""Telling the parameters that need no description from those that a model must guess at."""

from __future__ import annotations

import re

from toolpen_lint.tools.parameters import Parameter

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# Words that leave no doubt about meaning or form. `date`, `mode`, `size` and `type` do leave it.
_PLAIN_WORDS = frozenset(
    re.findall(
        r"\w+",
        """
        query question prompt message text content body subject title name description note reason
        topic keyword term word comment summary label tag value key item password username user
        email address url link city country location file filename path dir directory folder repo
        branch
        id index number num count limit offset page row col column line start end first last max min
        source target destination input output new old from to of per search
        second minute hour percent px byte
        """,
    )
)
_SELF_DESCRIBING_KINDS = {"bool", "literal", "enum", "none"}


def is_self_evident(parameter: Parameter, prose: str) -> bool:
    """Tell whether a parameter's type lists its values, or its name is made of known words.

    A word is known if it is a common one, or if `prose`, which the model also reads, uses it.
    """
    if {member.kind for member in parameter.type.members} <= _SELF_DESCRIBING_KINDS:
        return True
    is_single_letter = len(parameter.name) == 1
    is_number = parameter.type.plain_kinds() in ({"int"}, {"float"})
    if is_number and (is_single_letter or parameter.name.endswith("s")):
        return True  # An operand, as in `add(a, b)`, or a count, such as `days`.
    words = _words(parameter.name)
    return bool(words) and not is_single_letter and words <= _PLAIN_WORDS | _words(prose)


def _words(text: str) -> set[str]:
    """Return a text's words in lower case, and in the singular as far as a rule can tell."""
    words = (word.lower() for word in _WORD.findall(text))
    return {re.sub(r"(?<=..)ies$", "y", word).removesuffix("s") for word in words}
