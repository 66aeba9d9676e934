"""OpenAI, and any server that speaks its protocol: Ollama, vLLM, llama.cpp and others."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from toolpen_runtime.models.api import ChatModel, checked_address
from toolpen_runtime.models.errors import ModelError
from toolpen_sdk.errors import MissingExtraError


class OpenAIModel(ChatModel):
    """A model reached through the `openai` SDK.

    Args:
        model_id: The server's name for the model.
        api_base: The server's address, such as `http://localhost:11434/v1`. Defaults to `OPENAI_BASE_URL`, then OpenAI.
        api_key: Defaults to `OPENAI_API_KEY`. A server of your own needs none.
        organization: OpenAI's organization header.
        project: OpenAI's project header.
        client_kwargs: Further arguments for `openai.OpenAI`.
        base_url: The SDK's name for `api_base`.
        client: A ready client, such as `openai.AzureOpenAI(...)`, in place of all the above.
        **options: `max_retries`, `requests_per_minute`, and what goes with each request (`temperature`, `timeout`).
    """

    provider_name = "openai"
    key_variable = "OPENAI_API_KEY"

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
        **options: Any,
    ) -> None:
        address = checked_address(api_base or base_url)
        given = {
            "base_url": address,
            "api_key": api_key,
            "organization": organization,
            "project": project,
        }
        self.client = client or self._connect(
            {**(client_kwargs or {}), **{k: v for k, v in given.items() if v}}
        )
        super().__init__(model_id, options, accepted_by=self.client.chat.completions.create)

    def _connect(self, settings: dict[str, Any]) -> Any:
        try:
            import openai
        except ImportError as error:
            raise MissingExtraError("OpenAIModel", "openai", "openai") from error

        if not (settings.get("api_key") or os.environ.get(self.key_variable)):
            if not (settings.get("base_url") or os.environ.get("OPENAI_BASE_URL")):
                raise ModelError(
                    "OpenAIModel needs a key: set OPENAI_API_KEY or pass `api_key`. "
                    "For a server of your own, set OPENAI_BASE_URL or pass `api_base`."
                )
            settings["api_key"] = "none"  # The SDK insists on one.
        return openai.OpenAI(**{"max_retries": 0, **settings})

    def _has_strict_schemas(self) -> bool:
        return True

    def _create(self, **parameters: Any) -> Any:
        try:
            return self.client.chat.completions.create(**parameters)
        except Exception as error:
            # Reasoning models take the limit only under its newer name, which older servers do not know.
            if "max_tokens" not in parameters or "Use 'max_completion_tokens'" not in str(
                error
            ).replace("\\'", "'"):
                raise
        parameters["max_completion_tokens"] = self.kwargs["max_completion_tokens"] = parameters.pop(
            "max_tokens"
        )
        self.kwargs.pop("max_tokens", None)
        return self.client.chat.completions.create(**parameters)


OpenAIServerModel = OpenAIModel
