from toolpen_lint.files.findings import Severity
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.rules._taint import TaintRule
from toolpen_lint.rules.rule import Bad, Good


class TaintedDeserialize(TaintRule):
    """A model's argument, or a file or page that it names, is loaded by a format that can run code.

    pickle, marshal, joblib, shelve and YAML's unsafe loaders call whatever the data tells them to.
    Safe forms: JSON, `yaml.safe_load`, and `torch.load` or `numpy.load` with their defaults.
    """

    code = "TP406"
    severity = Severity.ERROR
    sinks = {Kind.DESERIALIZE: "run code through"}
    advice = "use a format that holds only data, such as JSON or `yaml.safe_load`"
    examples = (
        Bad(
            """
            import yaml
            from toolpen import tool

            @tool
            def settings(text: str) -> dict:
                return yaml.load(text, Loader=yaml.Loader)
            """,
            line=6,
        ),
        Good(
            """
            import yaml
            from toolpen import tool

            @tool
            def settings(text: str) -> dict:
                return yaml.safe_load(text)
            """
        ),
    )
