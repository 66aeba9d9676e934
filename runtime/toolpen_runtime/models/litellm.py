"""Any provider that LiteLLM knows."""

from __future__ import annotations

from typing import Any

from toolpen_runtime.models import ollama
from toolpen_runtime.models.api import import_sdk
from toolpen_runtime.models.chat_model import ChatModel
from toolpen_runtime.models.messages import Json, Request


class LiteLLMModel(ChatModel):
    """A model reached through `litellm.completion`.

    Args:
        model_id: LiteLLM's name for it, such as `gemini/gemini-2.5-flash` or `ollama_chat/qwen3`.
        api_base: The server's address, when it is not the provider's own.
        api_key: By default, the provider's usual environment variable.
        **options: `timeout`, `max_retries`, `requests_per_minute`, and what goes with each
            request, such as `temperature`. Ollama's `num_ctx` by default grows with the prompt.
    """

    key_variable = "the provider's usual variable"

    def __init__(
        self, model_id: str, api_base: str | None = None, api_key: str | None = None, **options: Any
    ) -> None:
        # LiteLLM hands the parameters that it does not know to the provider.
        super().__init__(model_id, options, known=None)
        litellm = import_sdk("LiteLLMModel", "litellm", "litellm")
        litellm.suppress_debug_info = True  # It would print a banner to stdout with each error.
        self.client = litellm
        self.provider_name = model_id.partition("/")[0] if "/" in model_id else "litellm"
        is_openai = self.provider_name in ("openai", "azure") or model_id.startswith("gpt-")
        self.has_strict_schemas = is_openai
        self.is_ollama = self.provider_name in ("ollama", "ollama_chat")
        self._context = 0
        self._connection = {"api_base": api_base, "api_key": api_key, "max_retries": 0}

    def _create(self, request: Request, parameters: Json) -> Any:
        if self.is_ollama and "num_ctx" not in self.kwargs:
            self._context = max(self._context, ollama.context_for(request))
            parameters["num_ctx"] = self._context
        return self.client.completion(model=self.model_id, **self._connection, **parameters)
