"""Generating a lint rule."""

import keyword
import re
from pathlib import Path

from toolpen_templates.changes import Changes
from toolpen_templates.errors import TemplateError
from toolpen_templates.rendering import FILES, render

_CODE_LETTERS = "OWN"


def new_rule(folder: Path, name: str) -> Changes:
    """Return the file of a working rule, named as in `float-money` or `FloatMoney`."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        advice = "Use letters, digits and hyphens, as in float-money."
        raise TemplateError(f"{name!r} cannot be the name of a rule. {advice}")
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", name).lower())
    class_name = "".join(word.capitalize() for word in words)
    if keyword.iskeyword(class_name) or class_name in ("Bad", "Good", "Rule"):
        raise TemplateError(f"{name!r} is taken. Name the rule after what it finds.")
    file = f"{'_'.join(words)}.py"
    values = {"name": "-".join(words), "class_name": class_name, "code": _free_code(folder, file)}
    return Changes(folder, {file: render(FILES / "rule" / "rule.py.jinja", values)})


def _free_code(folder: Path, file: str) -> str:
    """Return a code that no rule generated in this folder has."""
    pattern = re.compile(rf'code = "{_CODE_LETTERS}(\d{{1,9}})"'.encode())
    others = (path for path in folder.glob("*.py") if path.name != file and path.is_file())
    taken = [int(number) for path in others for number in pattern.findall(path.read_bytes())]
    return f"{_CODE_LETTERS}{max(taken, default=0) + 1}"
