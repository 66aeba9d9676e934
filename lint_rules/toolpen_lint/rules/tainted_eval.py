from toolpen_lint.files.findings import Severity
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.rules._taint import TaintRule
from toolpen_lint.rules.rule import Bad, Good


class TaintedEval(TaintRule):
    """A model's argument is run as code, or picks the file, package, module or function to run.

    An empty `__builtins__` does not contain `eval`, and neither does a list of banned words.
    `sympy.sympify`, `pandas.eval` and a Jinja template reach Python too, pytest runs the file that
    it is given, and pip runs a package's code. Safe forms: `ast.literal_eval`, walking the syntax
    tree yourself, a check that allows only digits and operators, or a file inside a fixed folder.
    """

    code = "TP402"
    severity = Severity.ERROR
    sinks = {
        Kind.EVAL: "run code through",
        Kind.DYNAMIC_IMPORT: "choose the module for",
        Kind.LOOKUP: "choose any name of",
        Kind.SCRIPT: "choose the file that is run by",
        Kind.PACKAGE: "choose the package that is run by",
    }
    advice = (
        "parse the text and interpret only what you allow; "
        "`toolpen new tool --template calculator` shows how"
    )
    examples = (
        Bad(
            """
            @tool
            def work_out(formula: str) -> float:
                return eval(formula, {"__builtins__": {}})
            """,
            line=3,
        ),
        Good(
            """
            import ast
            from toolpen import tool

            @tool
            def total(numbers: str) -> float:
                return sum(ast.literal_eval(numbers))
            """
        ),
    )
