from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule


class UnusedIgnore(Rule):
    """An ignore comment silences nothing, or names no rule that exists.

    A comment that has outlived its finding will hide the next one, which nobody has looked at.
    """

    code = "TP003"
    severity = Severity.WARNING
    examples = (
        Bad(
            '''
            @tool
            def tide() -> str:  # toolpen: ignore[missing-docstring] to be written
                """Give the time of the next high tide."""
            ''',
            line=2,
        ),
        Good(
            """
            @tool
            def tide() -> str:  # toolpen: ignore[missing-docstring] to be written
                return "06:12"
            """
        ),
    )
