"""An operation's security requirement, as secrets and where they go in a request."""

import re
from dataclasses import dataclass

from toolpen_templates.layout import python_name
from toolpen_templates.openapi.document import Document, Inexpressible, Table, items, table, text

# Many documents list a key as a plain parameter. A model must never be the one to supply it.
_KEY_PARAMETERS = {
    "header": re.compile(
        r"(?i)authorization|.*(api[-_]?key|(auth|access|api|private|\bx)[-_]token|secret)"
    ),
    "query": re.compile(r"(?i)api[-_]?(key|token)|access[-_]?token|client[-_]?secret"),
}


@dataclass(frozen=True)
class Credential:
    """`form` is the source that makes the value to send, with `{}` for the secret."""

    secret: str
    location: str
    key: str
    form: str = "{}"

    @property
    def source(self) -> str:
        return self.form.format(f"os.environ[{self.secret!r}]")


def credentials(document: Document, operation: Table, api: str) -> list[Credential]:
    """Choose the first of an operation's alternatives that can be met. An empty one needs no secret at all."""
    schemes = table(table(document.root.get("components")).get("securitySchemes"))
    alternatives = [
        table(one) for one in items(operation.get("security", document.root.get("security")))
    ]
    problem = None
    for requirement in sorted(alternatives, key=lambda requirement: not requirement):
        try:
            return [
                _credential(
                    document.follow(schemes.get(name)),
                    name,
                    _secret(api, name if len(schemes) > 1 else "token"),
                )
                for name in requirement
            ]
        except Inexpressible as error:
            problem = error
    if problem:
        raise problem
    return []


def key_parameter(parameter: Table, api: str) -> Credential | None:
    location, name = text(parameter.get("in")), text(parameter.get("name"))
    if location in _KEY_PARAMETERS and _KEY_PARAMETERS[location].fullmatch(name):
        return Credential(_secret(api, re.sub(r"(?i)^x-", "", name)), location, name)
    return None


def _secret(api: str, name: str) -> str:
    return f"{api}_{python_name(name) or 'token'}".upper()


def _credential(scheme: Table, name: str, secret: str) -> Credential:
    match text(scheme.get("type")), text(scheme.get("scheme")).lower():
        case "apiKey", _ if scheme.get("in") in ("header", "query", "cookie") and text(
            scheme.get("name")
        ):
            return Credential(secret, scheme["in"], text(scheme["name"]))
        case ("http", "bearer") | ("oauth2" | "openIdConnect", _):
            return Credential(secret, "header", "Authorization", "'Bearer ' + {}")
        case "http", "basic":
            return Credential(secret, "header", "Authorization", "client.basic({})")
    kind = f"{text(scheme.get('type'))} {text(scheme.get('scheme'))}".strip() or "not defined"
    raise Inexpressible(
        f"its security scheme {name!r} ({kind}) is no API key, bearer token or basic password"
    )
