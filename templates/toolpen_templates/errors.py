"""What generating raises."""

from toolpen_sdk.errors import ToolpenError


class TemplateError(ToolpenError):
    """Something cannot be generated as it was asked for. Nothing was written."""
