"""A model from its name on a command line."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from toolpen_runtime.models.base import Model
from toolpen_runtime.models.errors import ModelError
from toolpen_sdk.errors import ToolpenError, suggestion

PROVIDERS = {
    "openai": "OpenAIModel",
    "anthropic": "AnthropicModel",
    "huggingface": "InferenceClientModel",
    "litellm": "LiteLLMModel",
}


def choose_model(name: str, /, *, api_base: str | None = None, **options: Any) -> Model:
    """Return the model that `provider/name` stands for."""
    provider, _, model_id = name.partition("/")
    if provider not in PROVIDERS or not model_id:
        hint = "" if provider in PROVIDERS else suggestion(provider, list(PROVIDERS))
        raise ModelError(
            f"`{name}` names no model. Write provider/name, where the provider is one of "
            f"{', '.join(PROVIDERS)}.{hint} Others go through LiteLLM, as in "
            "litellm/ollama_chat/qwen3."
        )
    if api_base:
        options["base_url" if provider == "huggingface" else "api_base"] = api_base
    kind = getattr(import_module(f"toolpen_runtime.models.{provider}"), PROVIDERS[provider])
    try:
        model: Model = kind(model_id, **options)
    except ToolpenError:
        raise
    except (TypeError, ValueError, AttributeError) as error:  # An SDK's, over a flag's value.
        raise ModelError(f"--model {name} cannot be made with these options: {error}") from error
    return model
