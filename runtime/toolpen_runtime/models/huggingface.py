"""Hugging Face's Inference Providers and Endpoints, and Text Generation Inference servers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from toolpen_runtime.models.api import ChatModel, checked_address
from toolpen_runtime.models.errors import ModelError
from toolpen_sdk.errors import MissingExtraError

DEFAULT_MODEL = "Qwen/Qwen3-Next-80B-A3B-Thinking"  # The same as smolagents 1.26, whose scripts often name none.


class InferenceClientModel(ChatModel):
    """A model reached through `huggingface_hub.InferenceClient`.

    Args:
        model_id: A model on the Hub, or the address of an endpoint.
        provider: Who serves it. By default the Hub chooses.
        token: Defaults to `HF_TOKEN`, then the saved login. A server of your own needs none.
        timeout: Seconds to wait for a reply.
        client_kwargs: Further arguments for `InferenceClient`.
        api_key: Another name for `token`.
        bill_to: The organization that pays.
        base_url: The address of a server of your own.
        **options: `max_retries`, `requests_per_minute`, and what goes with each request (`temperature`).
    """

    provider_name = "huggingface"
    key_variable = "HF_TOKEN"

    def __init__(
        self,
        model_id: str = DEFAULT_MODEL,
        provider: str | None = None,
        token: str | None = None,
        timeout: float = 120,
        client_kwargs: Mapping[str, Any] | None = None,
        *,
        api_key: str | None = None,
        bill_to: str | None = None,
        base_url: str | None = None,
        **options: Any,
    ) -> None:
        try:
            from huggingface_hub import InferenceClient, get_token
        except ImportError as error:
            raise MissingExtraError(
                "InferenceClientModel", "huggingface", "huggingface-hub"
            ) from error

        super().__init__(model_id, options, accepted_by=InferenceClient.chat_completion)
        address = checked_address(base_url) or (
            model_id if model_id.startswith(("http://", "https://")) else None
        )
        if not (address or token or api_key or get_token()):
            raise ModelError(
                "InferenceClientModel needs a token: set HF_TOKEN, pass `token`, or run `hf auth login`."
            )
        given: dict[str, Any] = {
            "provider": provider,
            "token": token or api_key,
            "bill_to": bill_to,
        }
        settings = {
            "timeout": timeout,
            **(client_kwargs or {}),
            **{k: v for k, v in given.items() if v},
        }
        self._connect = partial(InferenceClient, address or model_id, **settings)
        self.client = self._connect()

    def _create(self, **parameters: Any) -> Any:
        return (
            self._stream(parameters)
            if parameters.get("stream")
            else self.client.chat_completion(**parameters)
        )

    def _stream(self, parameters: dict[str, Any]) -> Iterator[Any]:
        # A client holds each of its streams open until it is closed, and the server would go on writing.
        with self._connect() as client:
            yield from client.chat_completion(**parameters)


HfApiModel = InferenceClientModel
