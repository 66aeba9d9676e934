"""OpenAI, and any server that speaks its protocol: Ollama, vLLM, llama.cpp and others."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Literal

from toolpen_runtime.models.api import (
    as_json,
    checked_address,
    client_settings,
    import_sdk,
    parameters_of,
)
from toolpen_runtime.models.chat_model import ChatModel
from toolpen_runtime.models.deadline import note_response
from toolpen_runtime.models.errors import ModelError
from toolpen_runtime.models.failures import Failure, ReplyError
from toolpen_runtime.models.formats import responses
from toolpen_runtime.models.messages import Json, Reply, Request

OLLAMA_PORT = 11434


class OpenAIModel(ChatModel):
    """A model reached through the `openai` SDK.

    Args:
        model_id: The server's name for the model.
        api_base: The server's address, such as `http://localhost:11434/v1`. By default
            `OPENAI_BASE_URL`, then OpenAI.
        api_key: By default `OPENAI_API_KEY`. A server of your own needs none.
        organization: OpenAI's organization header.
        project: OpenAI's project header.
        client_kwargs: Further arguments for `openai.OpenAI`.
        base_url: The SDK's name for `api_base`.
        client: A ready client, such as `openai.AzureOpenAI(...)`, in place of all the above.
        api: "responses" or "chat". By default OpenAI gets the Responses API, and another server
            gets chat completions until it asks for Responses.
        **options: `timeout`, `max_retries`, `requests_per_minute`, and what goes with each
            request, such as `temperature`.
    """

    provider_name = "openai"
    key_variable = "OPENAI_API_KEY"
    optional_parameters = (*ChatModel.optional_parameters, "include")
    has_strict_schemas = True

    def __init__(
        self,
        model_id: str,
        api_base: str | None = None,
        api_key: str | None = None,
        organization: str | None = None,
        project: str | None = None,
        client_kwargs: Mapping[str, Any] | None = None,
        *,
        base_url: str | None = None,
        client: Any = None,
        api: Literal["auto", "responses", "chat"] = "auto",
        **options: Any,
    ) -> None:
        if api not in ("auto", "responses", "chat"):
            raise ModelError(f'`api` must be "auto", "responses" or "chat", not {api!r}.')
        settings = client_settings(
            client_kwargs,
            base_url=checked_address(api_base or base_url),
            api_key=api_key,
            organization=organization,
            project=project,
        )
        self.client = client or self._connect(settings)
        for_chat = parameters_of(self.client.chat.completions.create)
        self._for_responses = parameters_of(self.client.responses.create) | set(responses.RENAMED)
        timeout = client.timeout if client else settings.get("timeout")
        super().__init__(model_id, options, known=for_chat | self._for_responses, timeout=timeout)
        self.is_ollama = self.client.base_url.port == OLLAMA_PORT
        self._api = api
        is_openai = self.client.base_url.host.endswith("api.openai.com")
        needs_responses = not self.kwargs.keys() <= for_chat
        if api == "auto" and (needs_responses or (is_openai and not self._chat_only_options())):
            self._api = "responses"

    def _connect(self, settings: Json) -> Any:
        openai = import_sdk("OpenAIModel", "openai", "openai")
        if not (settings.get("api_key") or os.environ.get(self.key_variable)):
            if not (settings.get("base_url") or os.environ.get("OPENAI_BASE_URL")):
                raise ModelError(
                    "OpenAI needs a key: set OPENAI_API_KEY. For a server of your own, set "
                    "OPENAI_BASE_URL."
                )
            settings["api_key"] = "none"  # The SDK insists on one.
        if "http_client" not in settings:
            hooks = {"response": [note_response]}
            settings["http_client"] = openai.DefaultHttpxClient(event_hooks=hooks)
        return openai.OpenAI(**{"max_retries": 0, **settings})

    def _chat_only_options(self) -> list[str]:
        given = [name for name, value in self.kwargs.items() if value is not None]
        return [name for name in given if name not in self._for_responses]

    def _lessons(self, failure: Failure) -> set[str]:
        asks_for_responses = "v1/responses" in failure.message or "Responses API" in failure.message
        if self._api == "auto" and failure.status in (400, 404) and asks_for_responses:
            return {"chat", *super()._lessons(failure)} if "chat" in self._rejected else {"chat"}
        # Reasoning models take the limit only under its newer name, which older servers lack.
        if failure.rejects("max_tokens") and "max_completion_tokens" in failure.message:
            return {"max_tokens"}
        return super()._lessons(failure)

    def _send(self, request: Request) -> Reply:
        if self._api == "responses" or "chat" in self._rejected:
            return self._respond(request)
        return super()._send(request)

    def _create(self, request: Request, parameters: Json) -> Any:
        if "max_tokens" in self._rejected and "max_tokens" in parameters:
            parameters["max_completion_tokens"] = parameters.pop("max_tokens")
        return self.client.chat.completions.create(model=self.model_id, **parameters)

    def _respond(self, request: Request) -> Reply:
        if lacking := self._chat_only_options():
            raise ModelError(
                f"{self} needs the Responses API, which has no option `{lacking[0]}`. Leave it out."
            )
        strict = "strict" not in self._rejected
        body = responses.write_request(request, strict=strict)
        parameters = self._parameters(body, responses.write_options(self.kwargs))
        if request.schema:
            text_format = responses.text_format(request.schema)
            parameters["text"] = {**parameters.get("text", {}), "format": text_format}
        response = self.client.responses.create(model=self.model_id, **parameters)
        if request.on_text:
            with response:
                whole = responses.join_events(map(as_json, response), request)
        else:
            whole = as_json(response)
        if whole.get("error"):
            raise ReplyError(whole["error"])
        if not isinstance(whole.get("output"), list):
            raise ModelError(f"{self} got something other than a response. Check the address.")
        return responses.read_reply(whole, request, strict=strict)


OpenAIServerModel = OpenAIModel
