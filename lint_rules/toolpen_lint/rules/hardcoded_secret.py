from collections.abc import Iterator

from toolpen_lint.analysis.granted import is_test_file
from toolpen_lint.analysis.secrets import secrets_in
from toolpen_lint.files.findings import Finding, Severity
from toolpen_lint.project.scopes import Module
from toolpen_lint.rules.rule import Bad, Good, Rule


class HardcodedSecret(Rule):
    """A key, token or password is written in the code.

    It goes wherever the code goes: into the repository's history, and into every image. A secret is
    known by its issuer's format, or by a name such as `api_key` with a value that is no
    placeholder; in tests, only by its format. No report shows the value.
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
            if secret.is_certain or not is_test_file(module.path):
                line += module.text.count("\n", counted, secret.start)
                counted = secret.start
                column = secret.start - module.text.rfind("\n", 0, secret.start)
                yield self.finding(
                    module.span(line, column, line, column + len(secret.value.partition("\n")[0])),
                    f"{secret.kind} is written in the code",
                    help="revoke it, then read the new one from the environment "
                    "and declare it in `secrets`",
                )
