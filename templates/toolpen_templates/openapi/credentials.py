"""An operation's security requirement, as sealed secrets and where they go in a request."""

import re
from dataclasses import dataclass

from toolpen_templates.layout import python_name
from toolpen_templates.openapi import swagger
from toolpen_templates.openapi.document import Document, Inexpressible, Table, items, table, text

# Many documents list a key as a plain parameter. A model must never be the one to supply it.
_KEY_PARAMETERS = {
    "header": re.compile(
        r"(?i)authorization|.*(api[-_]?key|(auth|access|api|private|\bx)[-_]token|secret)"
    ),
    "query": re.compile(r"(?i)api[-_]?(key|token)|access[-_]?token|client[-_]?secret"),
}
_AUTHENTICATION_TOKEN = re.compile(r"(?i)\bauth(entication|orization)? token")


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

    def seal(self, host: str) -> dict[str, str]:
        """Return its entry in `secrets`."""
        if self.location == "query":
            return {"host": host, "query": self.key}
        return {"host": host, "header": "Cookie" if self.location == "cookie" else self.key}


def credentials(document: Document, operation: Table, api: str) -> list[Credential]:
    """Return the first of an operation's alternatives that can be met. An empty one comes last."""
    root = document.root
    listed = document.follow(root.get("components")).get("securitySchemes")
    schemes = document.follow(root.get("securityDefinitions") if document.is_swagger else listed)
    alternatives = [table(one) for one in items(operation.get("security", root.get("security")))]

    def credential(name: str) -> Credential:
        scheme = swagger.security_scheme(document.follow(schemes.get(name)))
        return _credential(scheme, name, _secret(api, name if len(schemes) > 1 else "token"))

    problem = None
    for requirement in sorted(alternatives, key=lambda requirement: not requirement):
        try:
            # Documents list a basic and a bearer scheme together, though one header holds either.
            places = {(one.location, one.key.lower()): one for one in map(credential, requirement)}
            return list(places.values())
        except Inexpressible as error:
            problem = error
    if problem:
        raise problem
    return []


def key_parameter(parameter: Table, api: str) -> Credential | None:
    """Return the credential that a parameter really is, if it is one."""
    location, name = text(parameter.get("in")), text(parameter.get("name"))
    if location not in _KEY_PARAMETERS:
        return None
    if _KEY_PARAMETERS[location].fullmatch(name) or is_login_token(name, parameter):
        return Credential(_secret(api, re.sub(r"(?i)^x-", "", name)), location, name)
    return None


def is_login_token(name: str, described: Table) -> bool:
    """Tell whether a bare `token` is the API's key, and not a cursor or a card."""
    description = text(described.get("description"))
    return name.lower() == "token" and bool(_AUTHENTICATION_TOKEN.search(description))


def _secret(api: str, name: str) -> str:
    return f"{api}_{python_name(name) or 'token'}".upper()


def _credential(scheme: Table, name: str, secret: str) -> Credential:
    location, key = text(scheme.get("in")), text(scheme.get("name"))
    match text(scheme.get("type")), text(scheme.get("scheme")).lower():
        case "apiKey", _ if key and location in ("header", "query", "cookie"):
            return Credential(secret, location, key)
        case ("http", "bearer") | ("oauth2" | "openIdConnect", _):
            return Credential(secret, "header", "Authorization", "'Bearer ' + {}")
        case "http", "basic":
            return Credential(secret, "header", "Authorization", "client.basic({})")
    kind = f"{text(scheme.get('type'))} {text(scheme.get('scheme'))}".strip() or "not defined"
    raise Inexpressible(
        f"its security scheme {name!r} ({kind}) is no API key, bearer token or basic password"
    )
