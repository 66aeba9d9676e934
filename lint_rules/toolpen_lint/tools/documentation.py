"""What a tool's author wrote for the model, wherever it was written, and what the framework makes of it."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from toolpen_lint.files.findings import Place
from toolpen_lint.project.bindings import all_parameters
from toolpen_lint.project.constants import UNKNOWN, constant
from toolpen_lint.project.scopes import Class, Expression, last_name
from toolpen_lint.tools.frameworks.pydantic_types import reachable
from toolpen_lint.tools.losses import Loss, losses
from toolpen_lint.tools.parameters import Parameter, mentioned_names, model_fields
from toolpen_lint.tools.texts import Text, docstring_of, text_of

if TYPE_CHECKING:
    from toolpen_lint.project.module import Module
    from toolpen_lint.tools.definition import ToolDefinition
    from toolpen_lint.tools.frameworks.dialect import Reading
    from toolpen_sdk.docstrings import Docstring, Entry

MAX_DOCSTRING = 30_000


class Input(NamedTuple):
    """One item of a smolagents-style `inputs`."""

    name: str
    declared: Any
    key: ast.AST
    value: ast.expr
    module: Module

    def node_of(self, field: str) -> ast.AST:
        pairs = (
            zip(self.value.keys, self.value.values, strict=True)
            if isinstance(self.value, ast.Dict)
            else ()
        )
        return next((node for key, node in pairs if getattr(key, "value", None) == field), self.key)


class Documentation:
    def __init__(self, tool: ToolDefinition) -> None:
        self._tool = tool
        self._in_signature: dict[ast.AST, list[Expression]] = {}

    @cached_property
    def schema_class(self) -> Class | None:
        given = self._tool.options.get("args_schema")
        found = given and given.scope.resolve(given.node)
        return found if isinstance(found, Class) else None

    @cached_property
    def schema_fields(self) -> list[Parameter] | None:
        """The fields of `args_schema`, if that is a class of the project."""
        return model_fields(self.schema_class) if self.schema_class else None

    @cached_property
    def inputs(self) -> list[Input] | None:
        """The items of `inputs`, if it is a dict whose keys can be known."""
        tool = self._tool
        if "forward" not in tool.dialect.run_methods or not isinstance(
            declared := tool.option("inputs"), dict
        ):
            return None
        node, scope = tool.options["inputs"].scope.follow(tool.options["inputs"].node)
        pairs = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ()
        written = {constant(key, scope): (key, value) for key, value in pairs if key}
        return [
            Input(str(name), item, *written.get(name, (node, node)), scope.module)
            for name, item in declared.items()
        ]

    @cached_property
    def is_from_signature(self) -> bool:
        """Whether the model's schema is made from the function's signature, and not declared beside it."""
        tool = self._tool
        if "forward" in tool.dialect.run_methods:
            return not tool.is_class or (
                tool.framework == "toolpen" and "inputs" not in tool.options
            )
        if tool.option("args_schema") is not None or tool.option("infer_schema") is False:
            return False
        return (
            tool.has_known_bases and bool(tool.known_name)
            if tool.is_class
            else not self.takes_one_string
        )

    @property
    def takes_one_string(self) -> bool:
        """Whether it is LangChain's plain `Tool`, which hands its function one string, whatever that takes."""
        maker = self._tool.registration and getattr(self._tool.registration.node, "func", None)
        return (
            self._tool.framework == "langchain"
            and maker is not None
            and "Tool" in ast.unparse(maker).split(".")
        )

    @property
    def is_signature_evaluated(self) -> bool:
        """Whether the framework evaluates the annotations. smolagents does even beside `inputs`, to compare them."""
        is_compared = self._tool.framework == "smolagents" and not self._tool.option(
            "skip_forward_signature_validation"
        )
        return self.is_from_signature or is_compared

    @property
    def schema_parameters(self) -> tuple[Parameter, ...]:
        """The annotated names from which the schema is made."""
        return self._tool.parameters if self.is_from_signature else tuple(self.schema_fields or ())

    @cached_property
    def stated(self) -> Text | None:
        """The `description` keyword or attribute, if it is a constant."""
        given = self._tool.options.get("description")
        return given and text_of(given)

    @property
    def is_description_hidden(self) -> bool:
        """Whether the description is only made at run time."""
        tool = self._tool
        is_assigned = (
            "description" in tool.module.assigned_attributes
            if tool.is_class
            else _has_assigned_docstring(tool)
        )
        is_replaced = not tool.option("description") and (
            is_assigned or tool.is_rewritten("__doc__")
        )
        return is_replaced or tool.option("description") is UNKNOWN

    @cached_property
    def docstring(self) -> Text | None:
        """The function's docstring, if the framework looks at it."""
        tool = self._tool
        if tool.function is None or (tool.is_class and tool.framework != "toolpen"):
            return None
        return None if tool.option("use_docstring_info") is False else docstring_of(tool.function)

    @cached_property
    def reading(self) -> Reading | None:
        """What the framework takes from the docstring, if it takes it apart and may get it wrong."""
        if (
            self.docstring is None
            or not self.is_from_signature
            or len(self.docstring.text) > MAX_DOCSTRING
        ):
            return None
        return self.read(self.docstring.text)

    def read(self, docstring: str) -> Reading | None:
        reading = self._tool.dialect.read(self._tool, inspect.cleandoc(docstring))
        if reading and "undocumented-argument" in self._tool.dialect.refuses(self._tool):
            missed = (
                p
                for p in self._tool.parameters
                if p.name not in reading.arguments and not self.in_signature(p)
            )
            if any(not parameter.is_variadic for parameter in missed):
                return reading._replace(shown="")  # A tool that is refused shows nothing.
        return reading._replace(shown=self.stated.text) if reading and self.stated else reading

    @cached_property
    def source(self) -> Text | None:
        """The text that holds the entries. Where docstrings are shown whole, a `description` takes their place."""
        framework = self._tool.framework
        is_replaced = (
            framework in ("mcp", "langchain") and self.reading is None
        ) or self.docstring is None
        return (
            self.stated
            if self.stated and is_replaced and framework != "toolpen"
            else self.docstring
        )

    @cached_property
    def written(self) -> Docstring | None:
        """`source` as its author meant it."""
        from toolpen_sdk.docstrings import read_docstring

        return (
            read_docstring(self.source.text)
            if self.source and len(self.source.text) <= MAX_DOCSTRING
            else None
        )

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return {entry.name: entry for entry in self.written.parameters} if self.written else {}

    @cached_property
    def losses(self) -> list[Loss]:
        """What the framework loses of the docstring. An empty entry is a fault of its own, and hides the rest."""
        if (
            not self.reading
            or not self.written
            or not all(entry.description for entry in self.entries.values())
        ):
            return []
        found = losses(
            self.written,
            self.reading,
            [p.name for p in self._tool.parameters if not self.in_signature(p)],
        )
        return [
            loss
            for loss in found
            if loss.kind != "dropped" or not (self.stated or self.is_description_hidden)
        ]

    @cached_property
    def undocumented(self) -> list[Parameter]:
        """The parameters that have no description, not even an empty one."""
        if self.source and not self.written:
            return []
        taken = self.reading.arguments if self.reading else {}
        return [
            parameter
            for parameter in self.schema_parameters
            if not (
                parameter.is_variadic or parameter.name in self.entries or taken.get(parameter.name)
            )
            if not self.in_signature(parameter) and not self._is_described_elsewhere(parameter)
        ]

    @property
    def _is_docstring_shown(self) -> bool:
        return self.docstring is not None and self._tool.option("description") is None

    def _is_described_elsewhere(self, parameter: Parameter) -> bool:
        if "undocumented-argument" in self._tool.dialect.refuses(self._tool):
            return False
        if (
            self.is_description_hidden
            and self.is_from_signature
            and not (self.reading or self._is_docstring_shown)
        ):
            return True
        # A model's fields carry their own descriptions.
        return (
            any(member.kind == "model" for member in parameter.type.members)
            or parameter.name in self._mentioned
        )

    @cached_property
    def _mentioned(self) -> set[str]:
        """The names that the tool's own description explains, as far as that can be told."""
        shown = (
            [self.reading.shown] if self.reading else [text.text for text in (self.source,) if text]
        )
        shown += [
            text.text for text in [self.schema_class and docstring_of(self.schema_class)] if text
        ]
        return mentioned_names("\n".join(shown))

    @cached_property
    def stale(self) -> list[Entry]:
        """The entries that name no parameter."""
        function = self._tool.function
        if (
            function is None
            or not self.is_from_signature
            or self._tool.is_rewritten("__signature__")
        ):
            return []
        names = {parameter.arg for parameter in all_parameters(function.node.args)}
        # Entries may list what `**kwargs` takes, or the fields of a model.
        models = (
            m.definition for p in self._tool.parameters for m in p.type.members if m.kind == "model"
        )
        names |= {field.name for model in models if model for field in model_fields(model)}
        return (
            []
            if function.node.args.kwarg
            else [entry for entry in self.entries.values() if entry.name not in names]
        )

    @cached_property
    def renames(self) -> dict[str, str]:
        """For each stale entry that plainly belongs to an undocumented parameter, that parameter's name."""
        if not self.stale or not self.undocumented:
            return {}
        from difflib import get_close_matches

        missing, found = [parameter.name for parameter in self.undocumented], {}
        order = [parameter.name for parameter in self._tool.parameters]
        listed = [
            name for name, entry in self.entries.items() if name in order or entry in self.stale
        ]
        for name in (entry.name for entry in self.stale):
            same_place = (
                order[listed.index(name) :][:1]
                if len(listed) == len(order) and not name[0].isupper()
                else []
            )
            for match in [*get_close_matches(name.lower(), missing, 1, 0.75), *same_place]:
                if match in missing and name not in found:
                    found[name] = missing.pop(missing.index(match))
        return found

    def entry_place(self, entry: Entry) -> Place:
        assert self.source is not None
        return self.source.line_place(entry.lines.start)

    def in_signature(self, parameter: Parameter) -> list[Expression]:
        """Give what describes a parameter in its annotation or default, as far as the framework reads that."""
        if parameter.node not in self._in_signature:
            self._in_signature[parameter.node] = self._describing(parameter)
        return self._in_signature[parameter.node]

    def _describing(self, parameter: Parameter) -> list[Expression]:
        dialect, is_argument = self._tool.dialect, isinstance(parameter.node, ast.arg)
        found = [parameter.field_option("description")] if dialect.reads_fields else []
        for node, scope in (
            parameter.type.metadata if dialect.reads_annotated_text and is_argument else ()
        ):
            if (
                isinstance(node, ast.Call)
                and last_name(node) == "Doc"
                and node.args
                and dialect.name == "toolpen"
            ):
                found.append(Expression(node.args[0], scope))
            elif isinstance(node, ast.JoinedStr) or isinstance(constant(node, scope), str):
                found.append(Expression(node, scope))
        return list(filter(None, found))

    @cached_property
    def parameter_texts(self) -> list[Text]:
        """Every description of a parameter."""
        found = list(self._declared_texts())
        if self.source and self.is_from_signature:
            for entry in self.entries.values():
                found.append(
                    self.source._replace(
                        text=entry.description, about=entry.name, line=entry.lines.start
                    )
                )
        return found

    def _declared_texts(self) -> Iterator[Text]:
        for parameter in self.schema_parameters:
            yield from filter(
                None, (text_of(given, parameter.name) for given in self.in_signature(parameter))
            )
        for item in self.inputs or ():
            if isinstance(item.declared, dict) and isinstance(
                text := item.declared.get("description"), str
            ):
                yield Text(text, item.node_of("description"), item.module, item.name)

    def texts(self) -> list[Text]:
        """Give the whole strings that a model may be shown."""
        classes = [
            self.schema_class,
            self._tool.owner if self._tool.is_class and not self.stated else None,
        ]
        found = [self.stated, self.docstring, *(docstring_of(each) for each in classes if each)]
        given = self._tool.options.get("description")
        pieces = _strings_in(given) if given and not self.stated else ()
        return list(
            dict.fromkeys(
                [*filter(None, found), *pieces, *self._declared_texts(), *self._texts_of_types()]
            )
        )

    def _texts_of_types(self) -> Iterator[Text]:
        """Give what the parameters' types bring into the schema: choices, and the descriptions in nested models."""
        for parameter in self.schema_parameters:
            for part in reachable(parameter.type):
                choices = (value for value in part.values if isinstance(value, str))
                yield from (
                    Text(choice, parameter.node, parameter.scope.module) for choice in choices
                )
                if part.definition and part.kind in ("model", "enum"):
                    fields = (
                        field.field_option("description") for field in model_fields(part.definition)
                    )
                    yield from filter(
                        None, (docstring_of(part.definition), *map(text_of, filter(None, fields)))
                    )


def _strings_in(given: Expression) -> list[Text]:
    """Give the written parts of a text that is only finished at run time."""
    root, scope = given.scope.follow(given.node)
    constants = (node for node in ast.walk(root) if isinstance(node, ast.Constant))
    return [
        Text(node.value, root, scope.module) for node in constants if isinstance(node.value, str)
    ]


def _has_assigned_docstring(tool: ToolDefinition) -> bool:
    return (
        "__doc__" in tool.module.assigned_attributes
        and f"{tool.definition.node.name}.__doc__" in tool.module.text
    )
