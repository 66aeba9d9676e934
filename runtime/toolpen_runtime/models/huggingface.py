"""Hugging Face's Inference Providers and Endpoints, and Text Generation Inference servers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from toolpen_runtime.models.api import checked_address, client_settings, import_sdk, parameters_of
from toolpen_runtime.models.chat_model import ChatModel
from toolpen_runtime.models.errors import ModelError
from toolpen_runtime.models.messages import Json, Request

# The same as in smolagents 1.26, whose scripts often name none.
DEFAULT_MODEL = "Qwen/Qwen3-Next-80B-A3B-Thinking"


class InferenceClientModel(ChatModel):
    """A model reached through `huggingface_hub.InferenceClient`.

    Args:
        model_id: A model on the Hub, or the address of an endpoint.
        provider: Who serves it. By default the Hub chooses.
        token: By default `HF_TOKEN`, then the saved login. A server of your own needs none.
        timeout: Seconds for a whole reply.
        client_kwargs: Further arguments for `InferenceClient`.
        api_key: Another name for `token`.
        bill_to: The organization that pays.
        base_url: The address of a server of your own.
        **options: `max_retries`, `requests_per_minute`, and what goes with each request, such as
            `temperature`.
    """

    provider_name = "huggingface"
    key_variable = "HF_TOKEN"

    def __init__(
        self,
        model_id: str = DEFAULT_MODEL,
        provider: str | None = None,
        token: str | None = None,
        timeout: float = 300,
        client_kwargs: Mapping[str, Any] | None = None,
        *,
        api_key: str | None = None,
        bill_to: str | None = None,
        base_url: str | None = None,
        **options: Any,
    ) -> None:
        hub = import_sdk("InferenceClientModel", "huggingface", "huggingface-hub")
        token = token or api_key
        settings = client_settings(client_kwargs, provider=provider, token=token, bill_to=bill_to)
        timeout = settings.setdefault("timeout", timeout)
        known = parameters_of(hub.InferenceClient.chat_completion)
        super().__init__(model_id, options, known=known, timeout=timeout)
        target = checked_address(base_url) or model_id
        if not (target.startswith(("http://", "https://")) or token or hub.get_token()):
            raise ModelError("Hugging Face needs a token: set HF_TOKEN, or run `hf auth login`.")
        self._connect = partial(hub.InferenceClient, target, **settings)
        self.client = self._connect()

    def _create(self, request: Request, parameters: Json) -> Any:
        if parameters.get("stream"):
            return self._stream(parameters)
        return self.client.chat_completion(model=self.model_id, **parameters)

    def _stream(self, parameters: Json) -> Iterator[Any]:
        # A client holds its streams open until it is closed, and the server would go on writing.
        with self._connect() as client:
            yield from client.chat_completion(model=self.model_id, **parameters)


HfApiModel = InferenceClientModel
