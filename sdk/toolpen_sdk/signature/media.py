"""Images as arguments and results. Pillow and matplotlib are imported only for their own values."""

from __future__ import annotations

import base64
import io
from typing import Any, Self

IMAGE_SCHEMA = {"type": "string", "contentEncoding": "base64", "contentMediaType": "image/png"}


class EncodedImage(bytes):
    """The bytes of an image file."""

    mime_type = "image/png"

    @classmethod
    def of(cls, data: bytes, mime_type: str) -> Self:
        image = cls(data)
        image.mime_type = mime_type
        return image

    def __repr__(self) -> str:
        return f"<{self.mime_type} of {len(self):,} bytes>"

    __str__ = __repr__


def is_image_type(annotation: object) -> bool:
    return _descends_from(annotation, "PIL.Image")


def is_figure_type(annotation: object) -> bool:
    return _descends_from(annotation, "matplotlib.figure")


def _descends_from(annotation: object, module: str) -> bool:
    bases = annotation.__mro__ if isinstance(annotation, type) else ()
    return any(base.__module__ == module for base in bases)


def is_image(value: object) -> bool:
    """Tell whether a value is a Pillow image, a matplotlib figure or an encoded image."""
    if hasattr(value, "__bytes__") and hasattr(value, "mime_type"):
        return True
    return is_image_type(type(value)) or is_figure_type(type(value))


def media_type(image: object) -> str:
    """Return the type of the file that `image_to_base64` gives."""
    return str(getattr(image, "mime_type", "image/png"))


def image_to_base64(image: Any) -> str:
    stream = io.BytesIO()
    if is_figure_type(type(image)):
        image.savefig(stream, format="png")
    elif is_image_type(type(image)):
        try:
            image.save(stream, format="PNG")
        except OSError:  # PNG lacks some modes, such as CMYK.
            image.convert("RGB").save(stream, format="PNG")
    else:
        stream.write(bytes(image))
    return base64.b64encode(stream.getvalue()).decode()


def open_image(value: Any) -> Any:
    """Return a Pillow image for base64 text or bytes. Text is never taken for a path or a URL."""
    from PIL import Image

    if isinstance(value, Image.Image):
        return value
    try:
        data = base64.b64decode(value) if isinstance(value, str) else bytes(value)
        return Image.open(io.BytesIO(data))
    except (OSError, TypeError, ValueError, Image.DecompressionBombError):
        raise ValueError("it must be an image, or an image file in base64") from None
