"""What a tool's author wrote for the model, and what the framework makes of it."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cached_property

from toolpen_lint.files.findings import Place
from toolpen_lint.project.bindings import all_parameters
from toolpen_lint.project.constants import UNKNOWN
from toolpen_lint.tools.frameworks.dialect import Reading
from toolpen_lint.tools.frameworks.pydantic_types import reachable
from toolpen_lint.tools.losses import Loss, losses
from toolpen_lint.tools.parameters import Parameter, mentioned_names, model_fields
from toolpen_lint.tools.schema import Schema
from toolpen_lint.tools.texts import Text, docstring_of, strings_in, text_of
from toolpen_sdk.signature.docstrings import Docstring, Entry, read_docstring

MAX_DOCSTRING = 30_000


class Documentation(Schema):
    @cached_property
    def stated(self) -> Text | None:
        """The `description` keyword or attribute, if it is a constant."""
        given = self._tool.options.get("description")
        return given and text_of(given)

    @property
    def is_description_hidden(self) -> bool:
        """Whether the description is only made at run time."""
        tool, module = self._tool, self._tool.module
        if tool.option("description"):
            return tool.option("description") is UNKNOWN
        if tool.is_class:
            is_assigned = "description" in module.assigned_attributes
        else:
            target = f"{tool.definition.node.name}.__doc__"
            is_assigned = "__doc__" in module.assigned_attributes and target in module.text
        return is_assigned or tool.is_rewritten("__doc__")

    @cached_property
    def docstring(self) -> Text | None:
        """The function's docstring, if the framework looks at it."""
        tool = self._tool
        if tool.function is None or tool.dispatch or tool.option("use_docstring_info") is False:
            return None
        if tool.is_class and tool.framework != "toolpen":
            return None
        return docstring_of(tool.function)

    @property
    def are_entries_required(self) -> bool:
        """Whether the framework refuses a tool with an undescribed parameter."""
        return "undocumented-argument" in self._tool.dialect.refuses(self._tool)

    @cached_property
    def reading(self) -> Reading | None:
        """What the framework takes from the docstring, if it parses it and may get it wrong."""
        if self.docstring is None or len(self.docstring.text) > MAX_DOCSTRING:
            return None
        return self.read(self.docstring.text) if self.is_from_signature else None

    def read(self, docstring: str) -> Reading | None:
        reading = self._tool.dialect.read(self._tool, inspect.cleandoc(docstring))
        if reading is None:
            return None
        named = (each for each in self._tool.parameters if not each.is_variadic)
        missed = (p for p in named if p.name not in reading.arguments and not self.in_signature(p))
        if self.are_entries_required and any(missed):
            return reading._replace(shown="")  # A tool that is refused shows nothing.
        return reading._replace(shown=self.stated.text) if self.stated else reading

    @cached_property
    def source(self) -> Text | None:
        """The text that holds the entries. A `description` replaces a docstring shown whole."""
        framework = self._tool.framework
        is_shown_whole = framework in ("mcp", "langchain") and self.reading is None
        if self.stated and framework != "toolpen" and (is_shown_whole or self.docstring is None):
            return self.stated
        return self.docstring

    @cached_property
    def written(self) -> Docstring | None:
        """`source` as its author meant it."""
        if self.source is None or len(self.source.text) > MAX_DOCSTRING:
            return None
        return read_docstring(self.source.text)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return {entry.name: entry for entry in self.written.parameters} if self.written else {}

    def entry_place(self, entry: Entry) -> Place:
        assert self.source is not None
        return self.source.line_place(entry.lines.start)

    @cached_property
    def losses(self) -> list[Loss]:
        """What the framework loses of the docstring."""
        if not self.reading or not self.written:
            return []
        if not all(entry.description for entry in self.entries.values()):
            return []  # An empty entry is a fault of its own, and the cause of the rest.
        names = [each.name for each in self._tool.parameters if not self.in_signature(each)]
        found = losses(self.written, self.reading, names)
        if self.stated or self.is_description_hidden:
            return [loss for loss in found if loss.kind != "dropped"]
        return found

    @cached_property
    def undocumented(self) -> list[Parameter]:
        """The parameters that have no description, not even an empty one."""
        if self.source and not self.written:
            return []
        named = (each for each in self.schema_parameters if not each.is_variadic)
        return [parameter for parameter in named if not self._is_described(parameter)]

    def _is_described(self, parameter: Parameter) -> bool:
        is_read = self.reading and self.reading.arguments.get(parameter.name)
        if is_read or parameter.name in self.entries or self.in_signature(parameter):
            return True
        if self.are_entries_required:
            return False
        shows_docstring = self.docstring is not None and self._tool.option("description") is None
        is_unseen = self.is_description_hidden and not (self.reading or shows_docstring)
        if is_unseen and self.is_from_signature:
            return True
        if any(member.kind == "model" for member in parameter.type.members):
            return True  # A model's fields carry their own descriptions.
        spelled_out = parameter.name.replace("_", " ")
        is_phrase = " " in spelled_out.strip() and spelled_out in " ".join(
            self.prose.lower().split()
        )
        return is_phrase or parameter.name in self._mentioned

    @cached_property
    def _mentioned(self) -> set[str]:
        return mentioned_names(self.prose)

    @cached_property
    def prose(self) -> str:
        """What the model is told of the tool as a whole."""
        texts = [] if self.reading else [self.source]
        texts.append(docstring_of(self.schema_class) if self.schema_class else None)
        shown = [self.reading.shown] if self.reading else []
        return "\n".join([*shown, *(text.text for text in texts if text)])

    @cached_property
    def stale(self) -> list[Entry]:
        """The entries that name no parameter."""
        function = self._tool.function
        if function is None or not self.is_from_signature:
            return []
        # Entries may list what `**kwargs` takes, or the fields of a model.
        if function.node.args.kwarg or self._tool.is_rewritten("__signature__"):
            return []
        names = {parameter.arg for parameter in all_parameters(function.node.args)}
        for member in (m for each in self._tool.parameters for m in each.type.members):
            if member.kind == "model" and member.definition:
                names |= {field.name for field in model_fields(member.definition)}
        return [entry for entry in self.entries.values() if entry.name not in names]

    @cached_property
    def renames(self) -> dict[str, str]:
        """For each stale entry, the undescribed parameter with a like name or the same position."""
        if not self.stale:
            return {}
        missing = [parameter.name for parameter in self.undocumented]
        order = [parameter.name for parameter in self._tool.parameters]
        stale = [entry.name for entry in self.stale]
        listed = [name for name in self.entries if name in order or name in stale]
        found = {}
        for name in stale:
            candidates = get_close_matches(name.lower(), missing, 1, 0.75)
            if len(listed) == len(order) and not name[0].isupper():
                candidates.append(order[listed.index(name)])
            match = next((each for each in candidates if each in missing), None)
            if match:
                found[name] = match
                missing.remove(match)
        return found

    @cached_property
    def parameter_texts(self) -> list[Text]:
        """Every description of a parameter."""
        found = list(self._declared_texts())
        if self.source and self.is_from_signature:
            found += [
                self.source._replace(text=entry.description, about=name, line=entry.lines.start)
                for name, entry in self.entries.items()
            ]
        return found

    def _declared_texts(self) -> Iterator[Text]:
        for parameter in self.schema_parameters:
            texts = (text_of(given, parameter.name) for given in self.in_signature(parameter))
            yield from filter(None, texts)
        for item in self.inputs or ():
            text = item.declared.get("description") if isinstance(item.declared, dict) else None
            if isinstance(text, str):
                yield Text(text, item.node_of("description"), item.module, item.name)

    def texts(self) -> list[Text]:
        """Return the whole strings that a model may be shown."""
        tool = self._tool
        classes = [self.schema_class, tool.owner if tool.is_class and not self.stated else None]
        found = [self.stated, self.docstring, *(docstring_of(each) for each in classes if each)]
        if "description" in tool.options and not self.stated:
            found += strings_in(tool.options["description"])
        if "input_schema" in tool.options:
            found += strings_in(tool.options["input_schema"])
        found += [*self._declared_texts(), *self._texts_of_types()]
        return list(dict.fromkeys(filter(None, found)))

    def _texts_of_types(self) -> Iterator[Text | None]:
        """Yield what types bring into the schema: choices, and the descriptions in models."""
        for parameter in self.schema_parameters:
            for part in reachable(parameter.type):
                for choice in part.values:
                    if isinstance(choice, str):
                        yield Text(choice, parameter.node, parameter.scope.module)
                if part.definition and part.kind in ("model", "enum"):
                    yield docstring_of(part.definition)
                    for field in model_fields(part.definition):
                        given = field.field_option("description")
                        yield text_of(given) if given else None
