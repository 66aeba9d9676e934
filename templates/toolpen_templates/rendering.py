"""Filling in templates, and formatting the Python that comes out."""

import ast
import json
import subprocess
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import jinja2
import tomlkit
from jinja2.sandbox import SandboxedEnvironment

from toolpen_templates.errors import TemplateError

FILES = Path(__file__).parent / "files"
LINE_LENGTH = 120
MAX_TEMPLATE_BYTES = 1 << 20

_RENDERING_ERRORS = (
    jinja2.TemplateError,
    ArithmeticError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


def render(template: Path, values: Mapping[str, object]) -> str:
    """Fill in one template file. Values are never read as template text themselves."""
    try:
        return _compiled(read_template_file(template)).render(values)
    except jinja2.TemplateSyntaxError as error:
        raise TemplateError(f"{template}:{error.lineno}: {error.message}") from None
    except jinja2.UndefinedError as error:
        raise TemplateError(
            f"{template}: {error}. A template is given: {', '.join(sorted(values))}."
        ) from None
    except _RENDERING_ERRORS as error:
        raise TemplateError(f"{template}: {error}") from None


def read_template_file(path: Path) -> str:
    if path.stat().st_size > MAX_TEMPLATE_BYTES:
        raise TemplateError(
            f"{path} is larger than the limit of {MAX_TEMPLATE_BYTES >> 20} MiB for a template."
        )
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise TemplateError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


@cache
def _compiled(text: str) -> jinja2.Template:
    environment = SandboxedEnvironment(
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        python=repr,
        toml=lambda value: tomlkit.item(value).as_string(),
        yaml=json.dumps,
    )
    return environment.from_string(text)


def formatted(sources: Mapping[str, str], *, packages: tuple[str, ...] = ()) -> dict[str, str]:
    """Return each source formatted, less its unused imports. `packages` are the project's own."""
    for name, source in sources.items():
        try:
            ast.parse(source)
        except (SyntaxError, ValueError) as error:
            raise TemplateError(f"The template gives invalid Python for {name}: {error}") from None
    with tempfile.TemporaryDirectory(prefix="toolpen-new-") as folder:
        drafts = {name: Path(folder, f"draft_{number}.py") for number, name in enumerate(sources)}
        for name, draft in drafts.items():
            draft.write_bytes(sources[name].encode())
        own = f"lint.isort.known-first-party={json.dumps(packages)}"
        _ruff(folder, "check", "--select=I001,F401", "--fix-only", "--config", own)
        _ruff(folder, "format")
        return {name: draft.read_text(encoding="utf-8") for name, draft in drafts.items()}


def _ruff(folder: str, *arguments: str) -> None:
    from ruff import find_ruff_bin

    command = [find_ruff_bin(), *arguments, "--isolated", "--no-cache", "--no-respect-gitignore"]
    command += [f"--line-length={LINE_LENGTH}", "--target-version=py311", "."]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise TemplateError(f"ruff could not format the generated code: {done.stderr.strip()}")
