"""Reading environment variables."""

from __future__ import annotations

import ast
import re

from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.operations import union
from toolpen_lint.flow.domain.taint import (
    ALL_SINKS,
    ENVIRONMENT,
    EVERY_VARIABLE,
    NAMED,
    PLACEHOLDER,
    WHOLE,
    Source,
    Taint,
)
from toolpen_lint.flow.domain.values import (
    UNKNOWN,
    Library,
    Text,
    Value,
    literal,
    taints_of,
    texts_of,
)
from toolpen_lint.flow.state.frame import Arguments, Call, Frame
from toolpen_lint.project.constants import constant
from toolpen_lint.project.scopes import Class
from toolpen_lint.tools.parameters import model_fields
from toolpen_sdk.access.secret_names import is_secret_name


def is_environment(value: Value) -> bool:
    return type(value) is Library and value.name == "os.environ"


def read_variable(frame: Frame, node: ast.AST, name: Value) -> Value:
    """Record that a variable is read, and return its value."""
    frame.emit(Kind.ENVIRONMENT, node, "os.environ", name)
    return value_of_variable(name)


def may_be_secret(name: str) -> bool:
    return name == EVERY_VARIABLE or is_secret_name(name)


def holds_secret(value: Value) -> bool:
    """Return whether a value holds a variable whose name says that it is a secret."""
    if type(value) is Text and len(value.parts) == 1 and type(value.parts[0]) is not Taint:
        return False
    sources = (taint.source for taint in taints_of(value))
    return any(source.kind == ENVIRONMENT and is_secret_name(source.name) for source in sources)


def note_variable_use(call: Call, value: Value) -> None:
    """Record that a secret goes where a stand-in for it would not do."""
    if call.frame.interpreter.follows_definitions and holds_secret(value):
        for taint in taints_of(value):
            if taint.source.kind == ENVIRONMENT:
                call.emit(Kind.VARIABLE_USE, literal(taint.source.name))


def settings_of(cls: Class, call: Call) -> Arguments:
    """Read the variables that a pydantic `BaseSettings` requires, and return them by field."""
    texts = "\n".join(base.text for base in cls.project_lineage)
    prefix = re.search(r"""env_prefix["']?\s*[=:]\s*(?:["'](\w*)["'])?""", texts)
    found: Arguments = {}
    if call.unplaced or (prefix and prefix[1] is None):
        return found
    start = prefix[1] if prefix else ""
    for field in model_fields(cls):
        alias = field.field_option("validation_alias") or field.field_option("alias")
        name = constant(*alias) if alias else start + field.name
        has_default = field.default or field.field_option("default_factory")
        is_given = has_default or field.name in call.arguments
        if not isinstance(name, str) or field.type.kind == "model":
            continue
        if is_given:
            call.emit(Kind.SETTING, literal(name.upper()))
        else:
            value = read_variable(call.frame, call.node, literal(name.upper()))
            found[field.name] = value if field.type.kind == "str" else UNKNOWN
    return found


def value_of_variable(name: Value) -> Value:
    values = [variable(t.constant) if t.constant else _named_by(t) for t in texts_of(name)]
    return union(values)


def variable(name: str) -> Text:
    """Return the value of a variable."""
    return Text((Taint(Source(ENVIRONMENT, name)),))


def _named_by(name: Text) -> Value:
    """Return the value of the variable that a caller names, as in a helper `setting(name)`."""
    taint = name.parts[0]
    is_one_taint = len(name.parts) == 1 and name.tainted
    if not is_one_taint or type(taint) is not Taint or taint.safe & ALL_SINKS == ALL_SINKS:
        return UNKNOWN
    if taint.source.kind != PLACEHOLDER:
        return variable(EVERY_VARIABLE)  # The model picks.
    return Text((Taint(taint.source, form=NAMED),)) if taint.form == WHOLE else UNKNOWN
