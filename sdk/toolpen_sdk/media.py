"""Images as arguments and results. Pillow is the tool's own dependency, and is imported only for its values."""

from __future__ import annotations

import base64
import io
from typing import Any

IMAGE_SCHEMA = {"type": "string", "contentEncoding": "base64", "contentMediaType": "image/png"}


def is_image_type(annotation: object) -> bool:
    return isinstance(annotation, type) and any(
        base.__module__ == "PIL.Image" for base in annotation.__mro__
    )


def is_image(value: object) -> bool:
    """Tell a Pillow image, or the encoded one that comes out of a cell."""
    return is_image_type(type(value)) or (
        hasattr(value, "__bytes__") and hasattr(value, "mime_type")
    )


def image_to_base64(image: Any) -> str:
    if not is_image_type(type(image)):
        return base64.b64encode(bytes(image)).decode()
    stream = io.BytesIO()
    image.save(stream, format="PNG")
    return base64.b64encode(stream.getvalue()).decode()


def open_image(value: Any) -> Any:
    """Give a Pillow image for base64 text or bytes. Text is never taken for a path or an address."""
    from PIL import Image

    if isinstance(value, Image.Image):
        return value
    try:
        return Image.open(
            io.BytesIO(base64.b64decode(value) if isinstance(value, str) else bytes(value))
        )
    except (OSError, TypeError, ValueError, Image.DecompressionBombError):
        raise ValueError("it must be an image, or an image file in base64") from None
