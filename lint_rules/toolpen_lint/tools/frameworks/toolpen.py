"""toolpen's own tools. The SDK shares the linter's docstring reader, so it reads any layout."""

from __future__ import annotations

from toolpen_lint.tools.frameworks.dialect import Dialect
from toolpen_lint.tools.frameworks.pydantic_types import pydantic_problem

# These cross to the model as images, records or nested lists.
_SPECIAL_TYPES = ("PIL.Image.Image", "numpy.ndarray", "pandas.DataFrame", "pandas.Series")
_REFUSED = (
    "missing-type",
    "missing-return-type",
    "variadic-parameter",
    "missing-docstring",
    "missing-summary",
    "undocumented-argument",
)

DIALECT = Dialect(
    name="toolpen",
    title="toolpen",
    packages=("toolpen", "toolpen_sdk"),
    makers=("tool",),
    bases=("Tool",),
    run_methods=("forward",),
    reads_annotated_text=True,
    type_problem=lambda tool, type_: pydantic_problem(type_, _SPECIAL_TYPES),
    return_problem=lambda tool, type_: (
        None if "inputs" in tool.options else pydantic_problem(type_, _SPECIAL_TYPES)
    ),
    uses_return_type=True,
    refuses=lambda tool: _REFUSED,
)
