"""How a run can end without an answer."""

from toolpen_sdk.errors import ToolpenError


class AgentError(ToolpenError):
    """A run ended without an answer. The agent's `logs` hold the steps up to there.

    `state` says how: "max_steps_error", "refused", "context_overflow", "model_error" or
    "cancelled".
    """

    exit_code = 1

    def __init__(self, message: str, state: str = "error") -> None:
        super().__init__(message)
        self.state = state


class AgentMaxStepsError(AgentError):
    """The model used up its steps without giving an answer that passed the checks."""

    def __init__(self, message: str, state: str = "max_steps_error") -> None:
        super().__init__(message, state)


class AgentSetupError(AgentError, ValueError):
    """An agent was made or called wrongly."""

    exit_code = 2
