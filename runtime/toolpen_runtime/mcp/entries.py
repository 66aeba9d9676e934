"""A server's entry, as the configuration files of MCP clients write it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from toolpen_sdk.errors import ToolpenError, suggestion

_TRANSPORTS = {
    **dict.fromkeys(("stdio", "local"), "stdio"),
    **dict.fromkeys(("http", "streamablehttp", "remote"), "http"),
    "sse": "sse",
}
_ALIASES = {
    "type": "transport",
    "transportType": "transport",
    "serverUrl": "url",
    "httpUrl": "url",
    "environment": "env",
    "includeTools": "tools",
    "disabledTools": "excludeTools",
}
_STDIO_KEYS = ("command", "args", "env", "cwd", "encoding", "encoding_error_handler")
_HTTP_KEYS = ("url", "headers")
_COMMON_KEYS = ("transport", "tools", "excludeTools", "disabled", "enabled")
# These steer another client's own interface. `timeout` is in seconds for some, and not for others.
_IGNORED_KEYS = (
    *("alwaysAllow", "autoApprove", "trust", "timeout"),
    *("name", "description", "icon", "version", "gallery", "source"),
)
_VARIABLE = re.compile(r"\$\{(?:env:)?(?P<name>[\w:-]+?)(?::-(?P<default>[^}]*))?\}")


@dataclass(frozen=True)
class Entry:
    label: str
    """The server's name, without its arguments, headers, password or query: any may be a secret."""
    transport: str
    settings: dict[str, Any] = field(repr=False)
    included: tuple[str, ...] = ("*",)
    excluded: tuple[str, ...] = ()

    def offers(self, tool: str) -> bool:
        return tool not in self.excluded and ("*" in self.included or tool in self.included)


def read_entries(given: Any) -> list[Entry]:
    """Return the enabled servers in an entry, a list of entries, or a whole configuration."""
    if isinstance(given, Mapping) and given.keys() & {"mcpServers", "servers"}:
        named = given.get("mcpServers") or given.get("servers") or {}
        given = list(named.values()) if isinstance(named, Mapping) else named
    servers = given if isinstance(given, list | tuple) else [given]
    entries = []
    for server in servers:
        fields = _fields(server)
        if fields.get("disabled") or fields.get("enabled") is False:
            continue
        name = str(fields.get("command") or fields.get("url") or "that was given")
        label = re.sub(r"(?<=//)[^/]*@|\?.*| -.*", "", name)
        try:
            entries.append(_read_entry(label, fields))
        except ValueError as error:
            raise ToolpenError(f"Cannot use the MCP server {label}: {error}.") from None
    return entries


def _fields(server: Any) -> dict[str, Any]:
    if hasattr(server, "model_dump"):  # The SDK's StdioServerParameters.
        server = server.model_dump(exclude_none=True)
    if not isinstance(server, Mapping):
        return {"url": server}
    fields = {_ALIASES.get(key, str(key)): value for key, value in server.items()}
    fields = {key: value for key, value in fields.items() if value is not None}
    match fields.get("command"):
        case [command, *arguments]:
            fields |= {"command": command, "args": [*arguments, *fields.get("args", ())]}
    return fields


def _read_entry(label: str, fields: dict[str, Any]) -> Entry:
    stated = str(fields.get("transport") or ("stdio" if "command" in fields else "http"))
    transport = _TRANSPORTS.get(re.sub("[-_]", "", stated).lower())
    if transport is None:
        raise ValueError(f"its `type` must be stdio, http or sse, not {stated!r:.40}")
    keys = _STDIO_KEYS if transport == "stdio" else _HTTP_KEYS
    for key, value in fields.items():
        if key not in (*keys, *_COMMON_KEYS, *_IGNORED_KEYS) and value not in ({}, []):
            hint = suggestion(str(key), keys).rstrip("?") or f" It takes {', '.join(keys)}"
            raise ValueError(f"`{key}` is not a setting of a server over {transport}.{hint}")
    settings = {key: fields[key] for key in keys if key in fields}
    for key in settings.keys() & {"env", "headers"}:
        if not isinstance(settings[key], Mapping):
            raise ValueError(f"its `{key}` must be an object")
        settings[key] = {name: _expanded(value) for name, value in settings[key].items()}
    if transport == "stdio" and not settings.get("command"):
        raise ValueError("it has no `command`")
    if transport != "stdio":
        settings["url"] = _expanded(settings.get("url"))
        if not settings["url"].startswith(("http://", "https://")):
            raise ValueError('give a URL that begins with http:// or https://, or {"command": ...}')
    included, excluded = fields.get("tools", ["*"]), fields.get("excludeTools", [])
    return Entry(label, transport, settings, _names(included), _names(excluded))


def _names(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _expanded(value: object) -> str:
    """Fill in `${NAME}`, `${env:NAME}` and `${NAME:-default}` from the environment."""

    def look_up(variable: re.Match[str]) -> str:
        found = os.environ.get(variable["name"], variable["default"])
        if found is None:
            raise ValueError(f"it uses `{variable[0]}`, which is not set in the environment")
        return found

    return _VARIABLE.sub(look_up, str(value))
