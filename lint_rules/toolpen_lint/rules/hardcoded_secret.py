import ast
from collections.abc import Iterator

from toolpen_lint.analysis.secrets import is_public, secrets_in
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.scopes import Module, last_name
from toolpen_lint.rules.rule import Bad, Good, Rule

_DESCRIPTIONS = ("description", "example", "examples", "help", "instructions")


class HardcodedSecret(Rule):
    """A key, token or password is written in the code.

    It goes wherever the code goes: into the repository's history, and into every image. A secret is
    known by its issuer's format, or by a name such as `api_key` with a value that is no
    placeholder. In tests, docstrings and descriptions only the format counts. No report shows it.
    A key that ends in `EXAMPLE` or counts (`123456789`, `abcdef`), jwt.io's sample token and a
    blockchain address are not reported.
    """

    code = "TP407"
    severity = Severity.ERROR
    examples = (
        Bad('RATES_TOKEN = "' + "9f2c" + "71d0b6e84a53c7f1" + '"\n', line=1),
        Good(
            """
            import os

            RATES_TOKEN = os.environ["RATES_TOKEN"]
            """
        ),
    )

    def check_module(self, module: Module) -> Iterator[Finding]:
        line, counted = 1, 0
        for secret in secrets_in(module):
            line += module.text.count("\n", counted, secret.start)
            counted = secret.start
            column = secret.start - module.text.rfind("\n", 0, secret.start)
            if is_public(secret):
                continue
            if not secret.is_certain and _is_sample(module, line, secret.value):
                continue
            end = column + len(secret.value.partition("\n")[0])
            yield self.finding(
                module.span(line, column, line, end),
                f"{secret.kind} is written in the code",
                help="revoke it, then read the new one from the environment; "
                "in a pack, declare it in `secrets`",
            )


def _is_sample(module: Module, line: int, value: str) -> bool:
    """Return whether a value that only its name gives away is in a test, or in prose."""
    if module.is_test:
        return True
    for node, _ in module.nodes_on([line]):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            return True  # A docstring.
        if _label_of(node) in _DESCRIPTIONS and value in ast.unparse(node):
            return True
        if isinstance(node, ast.Dict):
            entries = zip(node.keys, node.values, strict=True)
            texts = (text for key, text in entries if getattr(key, "value", None) in _DESCRIPTIONS)
            if any(value in ast.unparse(text) for text in texts):
                return True
    return False


def _label_of(node: ast.AST) -> str | None:
    if isinstance(node, ast.Assign):
        return last_name(node.targets[0])
    if isinstance(node, ast.AnnAssign):
        return last_name(node.target)
    return node.arg if isinstance(node, ast.keyword) else None
