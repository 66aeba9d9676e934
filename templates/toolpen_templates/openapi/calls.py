"""What a tool's code needs to know of its operation."""

import re
from dataclasses import dataclass, field

from toolpen_templates.openapi.annotations import ANY, NONE, Annotation
from toolpen_templates.openapi.credentials import Credential
from toolpen_templates.openapi.naming import ParameterNames, is_respelled
from toolpen_templates.parameters import Parameter

SEPARATORS = {
    "form": ",",
    "simple": ",",
    "spaceDelimited": " ",
    "pipeDelimited": "|",
    "tabDelimited": "\t",
}
KEYWORDS = {"path": "path", "query": "query", "header": "headers", "cookie": "cookies"}

_ANY_ADDRESS = "0.0.0.0"
_LIKE_A_PASSWORD = re.compile(r"(^|_)(pas+wo?r?d|pass(phrase)?|pwd|token|secrete?)($|_)")


@dataclass
class Call:
    """A tool's parameters, and the source of each argument with which it calls the API's client."""

    description: str
    path: str
    credentials: list[Credential]
    names: ParameterNames
    parameters: list[Parameter] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    """What the API calls each parameter."""
    entries: dict[str, list[str]] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    result: Annotation = ANY
    returns: str = ""
    left_out: list[str] = field(default_factory=list)

    @property
    def keywords(self) -> str:
        tables = {name: "{" + ", ".join(entries) + "}" for name, entries in self.entries.items()}
        return ", ".join(f"{name}={source}" for name, source in (tables | self.options).items())

    def add_entry(self, location: str, source: str) -> None:
        self.entries.setdefault(KEYWORDS[location], []).append(source)

    def add_parameter(
        self, key: str, location: str, annotation: Annotation, description: str, is_required: bool
    ) -> str:
        """Add a parameter to the tool, and return its name."""
        name = self.names.take(key, location)
        value = annotation.default
        if value == _ANY_ADDRESS or (isinstance(value, str) and _LIKE_A_PASSWORD.search(name)):
            value = None  # The gate would refuse it, and the API applies it all the same.
        default = None if is_required else repr(value)
        source = (annotation | NONE if default == "None" else annotation).source
        if not description:
            description = f"The value to send as `{key}`."
        elif is_respelled(key, name):
            description = f"Sent as `{key}`. {description}"
        self.parameters.append(Parameter(name, source, description, default, annotation.sample))
        self.keys.append(key)
        return name
