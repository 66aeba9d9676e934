"""`Model`: the base class of every model, one's own included."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from toolpen_runtime.models.errors import ContextOverflowError, ModelError
from toolpen_runtime.models.failures import Failure
from toolpen_runtime.models.formats import chat
from toolpen_runtime.models.messages import Json, Message, Reply, Request, TokenUsage, ToolCall

if TYPE_CHECKING:
    from toolpen_sdk.tool import Tool


class Model:
    """What an agent asks for its next step. To bring a model of your own, override `generate`.

    Args:
        model_id: The name that logs and spans show. By default, the class's.
        **kwargs: Kept in `self.kwargs`, for the subclass.
    """

    model_id = ""
    provider_name = "custom"

    def __init__(self, model_id: str | None = None, **kwargs: Any) -> None:
        self.model_id = model_id or self.model_id or type(self).__name__
        self.kwargs = kwargs

    def __init_subclass__(cls) -> None:
        if "generate" in vars(cls) and cls.complete is not Model.complete:
            raise TypeError(
                f"An agent would never call {cls.__name__}.generate. Subclass `Model` itself, "
                "and call the other model from there."
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model_id!r})"

    def __call__(self, messages: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
        """The same as `generate`."""
        return self.generate(list(messages), *args, **kwargs)

    def generate(
        self,
        messages: list[Any],
        stop_sequences: Sequence[str] | None = None,
        response_format: Json | None = None,
        tools_to_call_from: Sequence[Tool] | None = None,
    ) -> Any:
        """Return the model's next turn.

        An override returns a string, or a message in OpenAI's form as a dict or an object: its
        `content`, and any `tool_calls` and `token_usage`. It is passed only the arguments that the
        agent needs and its signature takes. toolpen's own models return an object with `content`.

        Args:
            messages: Dicts of `role` and `content`, in OpenAI's chat form.
            stop_sequences: Texts at which the reply may end.
            response_format: OpenAI's form of the schema that the reply must follow.
            tools_to_call_from: The tools on offer. `tool.export("openai")` describes one.
        """
        if type(self).complete is Model.complete:
            raise ModelError(f"{type(self).__name__} needs a `generate(self, messages)` method.")
        request = Request(
            tuple(_read_messages(messages)),
            tools=tuple(tool.spec for tool in tools_to_call_from or ()),
            stop=tuple(stop_sequences or ()),
            schema=(response_format or {}).get("json_schema", {}).get("schema"),
        )
        return self.complete(request)

    def complete(self, request: Request) -> Reply:
        """Answer an agent's request, or raise ModelError."""
        try:
            return self._generate_reply(request)
        except ModelError:
            raise
        except Exception as error:
            failure = Failure.of(error)
            if failure.is_garbled_reply:
                return Reply(failure.failed_generation)
            kind = ContextOverflowError if failure.is_overflow else ModelError
            raise kind(
                f"{self.model_id or type(self).__name__} failed: {failure.message}"
            ) from error

    def _generate_reply(self, request: Request) -> Reply:
        import inspect

        options = generate_options(request)
        parameters = inspect.signature(self.generate).parameters
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            options = {name: value for name, value in options.items() if name in parameters}
        messages = [_ChatMessage(turn) for turn in chat.write_messages(request.messages)]
        reply = read_generated(self.generate(messages, **options))
        if request.on_text and reply.text:
            request.on_text(reply.text)
        return reply


class _ChatMessage(Json):
    """A dict that also has its fields as attributes, as smolagents' messages do."""

    def __getattr__(self, name: str) -> Any:
        if name in ("role", "content", "tool_calls"):
            return self.get(name)
        raise AttributeError(name)


def generate_options(request: Request) -> Json:
    """Return the keywords of `generate` that a request needs."""
    options: Json = {"stop_sequences": list(request.stop) or None}
    if request.tools and not request.wants_text:
        from toolpen_sdk.tool import SpecTool

        # The model only reads their descriptions. Asking for approval is still up to the agent.
        specs = [replace(spec, approval=False) for spec in request.tools]
        options["tools_to_call_from"] = [SpecTool(spec, dict) for spec in specs]
    if request.schema:
        options["response_format"] = chat.response_format(request.schema)
    return options


def read_generated(message: object) -> Reply:
    """Read what a `generate` method returned."""
    if isinstance(message, str):
        return Reply(message)
    if isinstance(message, Reply):
        return message
    if not (isinstance(message, Mapping) or hasattr(message, "content")):
        raise ModelError(
            f"`generate` must return a string or a message with `content`, not {message!r:.80}."
        )
    usage = _field(message, "token_usage")
    counts = {name: _field(usage, name) for name in ("input_tokens", "output_tokens")}
    choices = _field(_field(message, "raw"), "choices") or [None]
    return Reply(
        text=chat.read_text(_field(message, "content")),
        calls=tuple(map(_read_call, _field(message, "tool_calls") or ())),
        usage=TokenUsage.read(counts, ["input_tokens"], "output_tokens"),
        finish=chat.read_finish(_field(choices[0], "finish_reason")),
    )


def _read_call(call: object) -> ToolCall:
    function = _field(call, "function") or call
    arguments = chat.read_arguments(_field(function, "arguments"))
    return ToolCall(_field(function, "name") or "", arguments, _field(call, "id") or "")


def _field(record: object, name: str) -> Any:
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)


def _read_messages(messages: Iterable[Any]) -> list[Message]:
    turns: list[Message] = []
    for given in messages:
        role, content = _field(given, "role"), _field(given, "content")
        calls = tuple(map(_read_call, _field(given, "tool_calls") or ()))
        if isinstance(content, list) and all(_field(part, "text") for part in content):
            content = "\n".join(_field(part, "text") for part in content)
        if role == "tool" and turns:
            answered = _field(given, "tool_call_id")
            results = [
                replace(call, observation=str(content)) if call.id == answered else call
                for call in turns[-1].calls
            ]
            turns[-1] = replace(turns[-1], calls=tuple(results))
        elif role in ("system", "user", "assistant") and (isinstance(content, str) or calls):
            turns.append(Message(getattr(role, "value", role), content or "", calls))
        else:
            raise ModelError(
                "A message is a dict of `role` (system, user or assistant) and text `content`, "
                f"not {given!r:.80}."
            )
    return turns
