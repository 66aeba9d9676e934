"""Any provider that LiteLLM knows."""

from __future__ import annotations

from typing import Any

from toolpen_runtime.models.api import ChatModel
from toolpen_sdk.errors import MissingExtraError


class LiteLLMModel(ChatModel):
    """A model reached through `litellm.completion`.

    Args:
        model_id: LiteLLM's name for it, such as `gemini/gemini-2.5-flash` or `ollama_chat/qwen3`.
        api_base: The server's address, when it is not the provider's own.
        api_key: Defaults to the provider's usual environment variable.
        **options: `max_retries`, `requests_per_minute`, and what goes with each request (`temperature`, `timeout`).
    """

    key_variable = "the provider's usual variable"

    def __init__(
        self, model_id: str, api_base: str | None = None, api_key: str | None = None, **options: Any
    ) -> None:
        # LiteLLM hands parameters that it does not know to the provider, so there is no list to check them against.
        super().__init__(model_id, options, accepted_by=None)
        try:
            import litellm
        except ImportError as error:
            raise MissingExtraError("LiteLLMModel", "litellm", "litellm") from error

        litellm.suppress_debug_info = True  # It would print a banner to stdout with each error.
        self.client = litellm
        self.provider_name = model_id.partition("/")[0] if "/" in model_id else "litellm"
        self._connection = {"api_base": api_base, "api_key": api_key, "max_retries": 0}

    def _has_strict_schemas(self) -> bool:
        return self.provider_name in ("openai", "azure") or self.model_id.startswith("gpt-")

    def _create(self, **parameters: Any) -> Any:
        return self.client.completion(**self._connection, **parameters)
