"""Everything that is known about a tool without its code."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from toolpen_sdk.access.grants import Grants
from toolpen_sdk.errors import GrantError, PackError
from toolpen_sdk.names import name_problem
from toolpen_sdk.records import Record
from toolpen_sdk.schema.json_schema import Schema, schema_problem

MCP_HINT_NAMES = ("read_only", "destructive", "idempotent", "open_world")
HINT_NAMES = (*MCP_HINT_NAMES, "private", "sends")
MAX_DESCRIPTION = 100_000


@dataclass(frozen=True)
class Hints:
    """How a tool behaves: MCP's four hints, and two for the flow rule. None means not stated."""

    read_only: bool | None = None
    destructive: bool | None = None
    idempotent: bool | None = None
    open_world: bool | None = None
    private: bool | None = None
    sends: bool | None = None


@dataclass(frozen=True)
class ToolSpec:
    """A tool's name, description, schemas, grants and hints."""

    name: str
    description: str
    input_schema: Schema
    output_schema: Schema = field(default_factory=dict)
    grants: Grants = field(default_factory=Grants)
    timeout: float | None = None
    approval: bool = False
    hints: Hints = Hints()
    parallel: bool = False
    # Parameters with validators of the author's, which may accept more than the schema does.
    self_validated: tuple[str, ...] = ()
    optional_env: tuple[str, ...] = ()  # Those of `grants.env` that may stay unset.

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {
            "name": self.name,
            "description": self.description,
            "input_schema": self.input_schema,
            # The order of positional arguments: a JSON object's own order may not survive storage.
            "parameters": list(self.input_schema.get("properties", {})),
            "output_schema": self.output_schema,
            "grants": self.grants.to_json(),
            "timeout": self.timeout,
            "approval": self.approval,
            "hints": {
                name: value for name, value in asdict(self.hints).items() if value is not None
            },
        }
        if self.parallel:
            data["parallel"] = True
        if self.self_validated:
            data["self_validated"] = list(self.self_validated)
        if self.optional_env:
            data["optional_env"] = list(self.optional_env)
        return data

    @classmethod
    def from_json(cls, data: object) -> ToolSpec:
        """Read a spec from a manifest, trusting nothing in it."""
        name = Record(data, "a tool of the manifest").get("name", str)
        problem = name_problem(name)
        if problem:
            raise PackError(f"The tool name {name[:80]!r} {problem}. Rename the tool.")
        record = Record(data, f"the tool `{name}`")
        try:
            grants = Grants.from_json(record.get("grants", dict, {}))
        except GrantError as error:
            raise record.error(str(error)) from None
        description = record.get("description", str)
        if len(description) > MAX_DESCRIPTION:
            raise record.error(
                f"`description` is longer than the limit of {MAX_DESCRIPTION:,} characters"
            )
        return cls(
            name,
            description,
            _read_input_schema(record),
            _read_schema(record, "output_schema"),
            grants,
            read_timeout(record),
            record.get("approval", bool, False),
            read_hints(record.child("hints")),
            record.get("parallel", bool, False),
            record.texts("self_validated"),
            record.texts("optional_env"),
        )


def is_timeout(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf


def read_timeout(record: Record) -> float | None:
    timeout: float | None = record.data.get("timeout")
    if timeout is not None and not is_timeout(timeout):
        raise record.error("`timeout` must be a positive number of seconds")
    return timeout


def read_hints(record: Record) -> Hints:
    return Hints(*(record.optional(name, bool) for name in HINT_NAMES))


def _read_schema(record: Record, key: str) -> Schema:
    schema = record.get(key, dict, {})
    problem = schema_problem(schema)
    if problem:
        raise record.error(f"`{key}` {problem}")
    return schema


def _read_input_schema(record: Record) -> Schema:
    schema = _read_schema(record, "input_schema")
    if schema.get("type") != "object":
        raise record.error("`input_schema` must describe an object")
    properties = schema.get("properties", {})
    order = record.texts("parameters") or tuple(properties)
    if sorted(order) != sorted(properties) or not all(name.isidentifier() for name in order):
        raise record.error(
            "its parameters must be Python names, and the same as the properties of `input_schema`"
        )
    return {**schema, "properties": {name: properties[name] for name in order}}
