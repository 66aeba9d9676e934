"""The tool templates: those that come with toolpen, and a team's own."""

from dataclasses import dataclass
from pathlib import Path

from toolpen_sdk.errors import suggestion
from toolpen_sdk.packs.pack_config import read_pyproject
from toolpen_sdk.records import Record
from toolpen_templates.errors import TemplateError
from toolpen_templates.parameters import Parameter, parse_parameter
from toolpen_templates.rendering import FILES

BUILT_IN = ("basic", "class", "http", "sql", "files", "calculator", "table")

_SETTINGS = (
    *("about", "description", "parameters", "url", "dependencies"),
    *("types", "max-parameters", "reserved"),
)


@dataclass(frozen=True)
class Template:
    """A tool's template, its test's template if it has one, and what template.toml says of them."""

    name: str
    tool: Path
    test: Path | None
    about: str
    description: str
    parameters: tuple[Parameter, ...]
    types: tuple[str, ...]
    max_parameters: int | None
    reserved: tuple[str, ...]
    dependencies: tuple[str, ...]
    url: str

    def check(self, parameters: tuple[Parameter, ...]) -> None:
        """Refuse parameters that this template's code could not use."""
        if self.max_parameters is not None and len(parameters) > self.max_parameters:
            raise TemplateError(
                f"The {self.name} template takes at most {self.max_parameters} --param."
            )
        # SQL's columns and many APIs ignore case.
        names = [parameter.name.lower() for parameter in parameters]
        for parameter in parameters:
            if names.count(parameter.name.lower()) > 1:
                raise TemplateError(
                    f"--param {parameter.name} is given twice, whatever its case. Rename one."
                )
            if parameter.name in self.reserved:
                raise TemplateError(
                    f"The {self.name} template uses `{parameter.name}` itself. Rename that --param."
                )
            if self.types and parameter.type not in self.types:
                types = ", ".join(self.types)
                raise TemplateError(
                    f"The {self.name} template takes a --param of type {types} only."
                )
            if not parameter.description:
                example = f"{parameter.name}:{parameter.type}:What it is for"
                raise TemplateError(
                    f"--param {parameter.name} needs a description, as in {example!r}."
                )


def load_template(choice: str) -> Template:
    """Return a built-in template by name, or a team's own by the path of its folder or file."""
    path = FILES / "tools" / choice if choice in BUILT_IN else Path(choice).expanduser()
    if not choice or not path.exists():
        raise TemplateError(
            f"There is no template {choice!r}.{suggestion(choice, BUILT_IN)} "
            f"Choose one of {', '.join(BUILT_IN)}, or give the path of your own."
        )
    tool = path / "tool.py.jinja" if path.is_dir() else path
    if not tool.is_file():
        raise TemplateError(f"{path} is not a template: it has no tool.py.jinja.")
    test, settings_file = path / "test.py.jinja", path / "template.toml"
    settings = read_pyproject(settings_file) if settings_file.is_file() else Record({}, str(path))
    settings.refuse_unknown(_SETTINGS)
    return Template(
        name=path.name,
        tool=tool,
        test=test if test.is_file() else None,
        about=settings.get("about", str, ""),
        description=settings.get("description", str, ""),
        parameters=tuple(map(parse_parameter, settings.texts("parameters"))),
        types=settings.texts("types"),
        max_parameters=settings.optional("max-parameters", int),
        reserved=settings.texts("reserved"),
        dependencies=settings.texts("dependencies"),
        url=settings.get("url", str, ""),
    )
