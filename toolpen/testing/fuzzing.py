"""Calling a tool with arguments that Hypothesis draws from its schema."""

import re
import traceback
import warnings
from typing import Any

import pytest

from toolpen.testing.observer import OBSERVER
from toolpen.testing.packs import FoundTool, PackUnderTest
from toolpen_sdk.errors import MissingExtraError, ToolArgumentError, ToolError, ToolResultError
from toolpen_sdk.schema.json_schema import Schema, resolve, rewrite

CALLS = 100
SEED = 0

_MAX_REPEATS = 2  # How deep a type that holds itself is drawn.
_RAISES = re.compile(r"(?ims)^\s*(?:raises:?$.*?(?=\n\n|\Z)|:raises? [^:\n]*:)")


class _Failure(Exception):
    """One call that went wrong, worded for the report."""


def is_wanted(pack: PackUnderTest, found: FoundTool) -> bool:
    choice = _choice(pack, found)
    return bool(found.spec.hints.read_only) if choice is None else choice


def _choice(pack: PackUnderTest, found: FoundTool) -> bool | None:
    return pack.config.settings_for(found.tool.name, found.location[0]).fuzz


def fuzz(pack: PackUnderTest, found: FoundTool, request: pytest.FixtureRequest) -> str | None:
    harness = request.getfixturevalue("_toolpen_harness")
    problems = request.config.stash[OBSERVER].problems
    if not harness.stands_in_for(found) and not _choice(pack, found):
        pytest.skip(
            "it would call a real service; stand in for that, "
            f"or set [tool.toolpen.tools.{found.name}] fuzz"
        )
    try:
        import hypothesis
        from hypothesis.errors import Flaky, HypothesisException, HypothesisWarning
        from hypothesis_jsonschema import from_schema
    except ImportError:
        raise MissingExtraError(
            "--toolpen-fuzz", "fuzz", "hypothesis", "hypothesis-jsonschema"
        ) from None

    parameters = found.spec.input_schema.get("properties", {})

    def call(arguments: dict[str, Any]) -> None:
        if problem := _outcome(pack, found, arguments, problems):
            written = ", ".join(
                f"{name}={arguments[name]!r}" for name in parameters if name in arguments
            )
            raise _Failure(f"{found.name}({written})\n{problem}")

    harness.provide_for(found)
    settings = hypothesis.settings(
        max_examples=CALLS,
        database=None,
        deadline=None,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    seed = request.config.getoption("hypothesis_seed", None) or SEED
    was_called = found.name in pack.called
    try:
        with warnings.catch_warnings(action="ignore", category=HypothesisWarning):
            arguments = from_schema(_drawable(found.spec.input_schema), custom_formats=_formats())
            given: Any = hypothesis.given(arguments)
            hypothesis.seed(seed)(settings(given(call)))()
    except _Failure as failure:
        return str(failure)
    except Flaky as error:
        cause = next(iter(getattr(error, "exceptions", ())), error)
        return f"`{found.name}` fails only at times: {cause}"
    except HypothesisException as error:
        pytest.skip(f"no arguments can be drawn from its schema: {error}")
    finally:
        # Fuzzing asserts nothing about a result, so the tool still wants a test.
        if not was_called:
            pack.called.discard(found.name)
    return None


def _outcome(
    pack: PackUnderTest, found: FoundTool, arguments: dict[str, Any], problems: list[str]
) -> str | None:
    """Make one call, and return what went wrong. A refusal that the author meant is no fault."""
    problem = None
    try:
        found.tool.invoke(arguments)
    except (Exception, SystemExit) as error:
        if not _is_meant(error, found):
            frames = [f for f in traceback.extract_tb(error.__traceback__) if pack.owns(f.filename)]
            places = [
                f"\n{pack.shown(frame.filename)}:{frame.lineno}: {frame.line}"
                for frame in frames[-3:]
            ]
            problem = f"raised {type(error).__name__}: {error}{''.join(places)}"
    noted = "\n".join(dict.fromkeys(problems))
    problems.clear()
    return noted or problem


def _is_meant(error: BaseException, found: FoundTool) -> bool:
    if isinstance(error, ToolArgumentError | ToolError):
        return not isinstance(error, ToolResultError)
    documented = set(re.findall(r"\w+", " ".join(_RAISES.findall(found.function.__doc__ or ""))))
    return any(kind.__name__ in documented for kind in type(error).__mro__[:-1])


def _drawable(root: Schema) -> Schema:
    """Respell a schema as hypothesis-jsonschema reads it: draft 7, with no reference to itself."""

    def unrolled(schema: Schema, within: tuple[str, ...]) -> Any:
        def change(part: Schema) -> Any:
            reference = part.get("$ref")
            if reference:
                target = resolve(root, reference)
                if target is None or within.count(reference) >= _MAX_REPEATS:
                    return False
                return unrolled(target, (*within, reference))
            if "prefixItems" in part:
                part["additionalItems"] = part.get("items", False)
                part["items"] = part.pop("prefixItems")
            if part.get("items") is False:
                part["maxItems"] = 0
            if part.get("properties"):
                part.setdefault("additionalProperties", False)
            return {
                key: value for key, value in part.items() if key not in ("default", "discriminator")
            }

        return rewrite({key: value for key, value in schema.items() if key != "$defs"}, change)

    return {**unrolled(root, ()), "additionalProperties": False}


def _formats() -> dict[str, Any]:
    from hypothesis import strategies

    return {
        "uuid": strategies.uuids().map(str),
        "duration": strategies.integers(0, 10**7).map("PT{}S".format),
        "path": strategies.text(min_size=1),
    }
