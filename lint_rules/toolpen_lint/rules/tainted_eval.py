from toolpen_lint.files.findings import Severity
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.rules._taint import SANDBOX_ADVICE, TaintRule
from toolpen_lint.rules.rule import Bad, Good

_CALCULATORS = ("eval", "sympy.", "numexpr.", "pandas.", "DataFrame.")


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
    advice = "take the name from a fixed set, such as a `Literal`"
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

    def advise(self, effect: Effect) -> str:
        if effect.kind is Kind.SCRIPT:
            return "resolve the path and check `is_relative_to` a folder of trusted files"
        if effect.kind is not Kind.EVAL:
            return self.advice
        if not self.is_unrestricted(effect):
            return "keep the code fixed, and pass the text to it as an argument or a variable"
        if effect.name.startswith(_CALCULATORS):
            return (
                "parse the text and interpret only what you allow; "
                "`toolpen new tool --template calculator` shows how"
            )
        return f"offer a fixed set of operations; {SANDBOX_ADVICE}"
