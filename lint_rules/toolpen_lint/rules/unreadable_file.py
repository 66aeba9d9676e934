from toolpen_lint.files.findings import Severity
from toolpen_lint.rules.rule import Bad, Good, Rule


class UnreadableFile(Rule):
    """A file or a folder cannot be opened, is a broken notebook, or is past a limit.

    The limits are 2 MB of code (50 MB for a notebook with its outputs), and nesting of 200
    brackets, 100 indented blocks, or about 2,500 chained operations (100 levels in a tool's
    header). No setting or comment turns this rule off: `exclude` the file instead.
    """

    code = "TP002"
    severity = Severity.ERROR
    examples = (Bad(f"depth = {'[' * 201}{']' * 201}", line=1), Good("depth = [[[]]]"))
