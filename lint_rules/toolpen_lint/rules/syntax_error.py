from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule


class SyntaxError(Rule):
    """A file is not valid Python.

    Nothing else in it can be checked. Other files still are, and so are a notebook's other cells,
    though not fixed. Syntax up to Python 3.15 is understood, whichever Python runs toolpen. No
    setting or comment turns this rule off: `exclude` the file instead.
    """

    code = "TP001"
    severity = Severity.ERROR
    examples = (
        Bad("def tide(harbour: str) -> str\n    return harbour", line=1),
        Good("def first[T](items: list[T]) -> T:\n    return items[0]"),
    )
