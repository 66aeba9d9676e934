"""Python values as JSON data, and back. What JSON lacks is written `{"$": kind, "v": data}`.

`decode` takes its input from a cell, so it builds only the types listed here and raises only BoundaryError.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MAX_DEPTH = 100
MAX_PIXELS = 50_000_000
_MAX_HASH_COLLISIONS = 1000
_HUGE = (
    1 << 4096
)  # Python refuses to print much longer numbers in decimal, as that takes quadratic time.
_AS_IS = frozenset({str, float, bool, type(None)})
_SCALARS = _AS_IS | {int}
_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


class BoundaryError(TypeError):
    """A value cannot cross between a cell and its host."""


class PngImage(bytes):
    """An image where Pillow is not installed: the bytes of a PNG file. It is an image again wherever Pillow is."""

    mime_type = "image/png"

    def __repr__(self) -> str:
        return f"<PNG image of {len(self):,} bytes>"

    __str__ = __repr__


def encode(value: "Any", depth: int = 0) -> "Any":
    kind = type(value)
    if kind in _AS_IS:
        return value
    if kind is int:
        return value if -_HUGE < value < _HUGE else _tagged("int", hex(value))
    if depth >= MAX_DEPTH:
        raise BoundaryError(
            f"a value nested over {MAX_DEPTH} deep, or holding itself, cannot leave or enter a cell"
        )
    depth += 1
    if kind is list:
        return [encode(item, depth) for item in value]
    if kind is dict:
        if "$" not in value and all(type(key) is str for key in value):
            return {key: encode(item, depth) for key, item in value.items()}
        return _tagged(
            "dict", [[_encode_key(key, depth), encode(item, depth)] for key, item in value.items()]
        )
    if kind is tuple:
        return _tagged("tuple", [encode(item, depth) for item in value])
    if kind is set or kind is frozenset:
        return _tagged(kind.__name__, [_encode_key(item, depth) for item in value])
    # A value can only be of a module's class once that module is loaded, so nothing needs importing here.
    for module, name, convert in _ENCODERS:
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            try:
                return convert(value, depth - 1)
            except BoundaryError:
                raise
            except Exception as error:
                raise BoundaryError(
                    f"a value of type `{kind.__name__}` could not be converted ({error})"
                ) from error
    if hasattr(kind, "__dataclass_fields__"):
        fields = sys.modules["dataclasses"].fields(value)
        return {field.name: encode(getattr(value, field.name), depth) for field in fields}
    name = (
        kind.__qualname__
        if kind.__module__ in ("builtins", "__main__")
        else f"{kind.__module__}.{kind.__qualname__}"
    )
    raise BoundaryError(
        f"a value of type `{name}` cannot leave or enter a cell: convert it to text, numbers, lists or dicts"
    )


def _tagged(kind: str, data: object) -> dict[str, object]:
    return {"$": kind, "v": data}


def _encode_key(key: object, depth: int) -> object:
    data = encode(key, depth)
    if type(data) is list or (type(data) is dict and "$" not in data):
        raise BoundaryError(
            f"a `{type(key).__name__}` cannot leave or enter a cell as a key or in a set: use a list"
        )
    if type(key) is tuple:
        for item in key:
            _encode_key(item, depth)
    return data


def _base64(data: bytes) -> str:
    import binascii

    return binascii.b2a_base64(data, newline=False).decode()


def _encode_image(image: "Any", _depth: int) -> object:
    import io

    image = image.to_raw() if hasattr(image, "to_raw") else image  # smolagents wraps its images.
    if image.width * image.height > MAX_PIXELS:
        raise BoundaryError(
            f"an image of more than {MAX_PIXELS:,} pixels cannot leave or enter a cell"
        )
    stream = io.BytesIO()
    (image if image.mode in _PNG_MODES else image.convert("RGB")).save(
        stream, "PNG", compress_level=1
    )
    return _tagged("image", _base64(stream.getvalue()))


def _encode_model(model: "Any", depth: int) -> object:
    try:
        return encode(model.model_dump(by_alias=True), depth)
    except BoundaryError:
        # It holds something, such as a URL, that only pydantic knows how to write.
        return encode(model.model_dump(mode="json", by_alias=True), depth)


def _encode_span(span: "Any", _depth: int) -> object:
    return _tagged("timedelta", [span.days, span.seconds, span.microseconds])


_ENCODERS: "tuple[tuple[str, str, Callable[[Any, int], object]], ...]" = (
    ("enum", "Enum", lambda value, depth: encode(value.value, depth + 1)),
    (__name__, "PngImage", lambda value, _: _tagged("image", _base64(value))),
    ("builtins", "bytes", lambda value, _: _tagged("bytes", _base64(value))),
    ("builtins", "bytearray", lambda value, _: _tagged("bytes", _base64(value))),
    ("builtins", "str", lambda value, _: str.__str__(value)),
    ("builtins", "int", lambda value, _: encode(int.__int__(value))),
    ("builtins", "float", lambda value, _: float.__float__(value)),
    ("builtins", "list", lambda value, depth: encode(list(value), depth)),
    ("builtins", "tuple", lambda value, depth: encode(tuple(value), depth)),
    ("builtins", "set", lambda value, depth: encode(set(value), depth)),
    ("builtins", "frozenset", lambda value, depth: encode(frozenset(value), depth)),
    ("_collections_abc", "Mapping", lambda value, depth: encode(dict(value), depth)),
    ("collections", "deque", lambda value, depth: encode(list(value), depth)),
    ("datetime", "datetime", lambda value, _: _tagged("datetime", value.isoformat())),
    ("datetime", "date", lambda value, _: _tagged("date", value.isoformat())),
    ("datetime", "time", lambda value, _: _tagged("time", value.isoformat())),
    ("datetime", "timedelta", _encode_span),
    ("decimal", "Decimal", lambda value, _: _tagged("decimal", str(value))),
    ("uuid", "UUID", lambda value, _: _tagged("uuid", str(value))),
    ("pathlib", "PurePath", lambda value, _: str(value)),
    ("pydantic.main", "BaseModel", _encode_model),
    ("PIL.Image", "Image", _encode_image),
    ("numpy", "generic", lambda value, depth: encode(value.item(), depth + 1)),
)


def decode(data: "Any") -> "Any":
    if type(data) in _SCALARS:
        return data
    try:
        return _Decoder().decode(data, 0)
    except BoundaryError:
        raise
    except Exception as error:
        raise BoundaryError(f"a malformed value ({type(error).__name__})") from None


class _Decoder:
    def __init__(self) -> None:
        self._pixels = 0

    def decode(self, data: "Any", depth: int) -> "Any":
        if type(data) in _SCALARS:
            return data
        if depth > MAX_DEPTH:
            raise BoundaryError(f"a value nested more than {MAX_DEPTH} deep")
        if type(data) is list:
            return self._items(data, depth)
        if "$" not in data:
            return {key: self.decode(item, depth + 1) for key, item in data.items()}
        kind, content = data["$"], data["v"]
        if type(content) is str:
            return self._image(content) if kind == "image" else _FROM_TEXT[kind](content)
        if type(content) is not list:
            raise BoundaryError("a malformed value")
        if kind == "dict":
            pairs = [self._items(pair, depth) for pair in content]
            return dict(
                zip(_spread([key for key, _ in pairs]), (item for _, item in pairs), strict=True)
            )
        return _FROM_ITEMS[kind](self._items(content, depth))

    def _items(self, items: "Any", depth: int) -> "list[Any]":
        return [item if type(item) in _SCALARS else self.decode(item, depth + 1) for item in items]

    def _image(self, text: str) -> object:
        import io

        png = _from_base64(text)
        # The size is read here, as a few bytes of PNG can ask for gigabytes.
        self._pixels += int.from_bytes(png[16:20]) * int.from_bytes(png[20:24])
        if png[:16] != b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" or self._pixels > MAX_PIXELS:
            raise BoundaryError(
                f"an image that is not a PNG, or images of more than {MAX_PIXELS:,} pixels in all"
            )
        try:
            from PIL import Image
        except ImportError:
            return PngImage(png)
        image = Image.open(io.BytesIO(png), formats=["PNG"])
        if image.size != (int.from_bytes(png[16:20]), int.from_bytes(png[20:24])):
            raise BoundaryError("an image that gives two sizes")
        image.load()
        return image


def _spread(keys: "list[Any]") -> "list[Any]":
    """Refuse keys made to share a hash, which would take quadratic time to put in a set or dict."""
    if (
        len(keys) > _MAX_HASH_COLLISIONS
        and len(keys) - len({hash(key) for key in keys}) > _MAX_HASH_COLLISIONS
    ):
        raise BoundaryError(
            f"a set or dict in which more than {_MAX_HASH_COLLISIONS} keys repeat a hash"
        )
    return keys


def _from_base64(text: str) -> bytes:
    import binascii

    return binascii.a2b_base64(text, strict_mode=True)


_FROM_TEXT: "dict[str, Callable[[str], object]]" = {
    "int": lambda text: int(text, 16),
    "bytes": _from_base64,
    "datetime": lambda text: __import__("datetime").datetime.fromisoformat(text),
    "date": lambda text: __import__("datetime").date.fromisoformat(text),
    "time": lambda text: __import__("datetime").time.fromisoformat(text),
    "decimal": lambda text: __import__("decimal").Decimal(text),
    "uuid": lambda text: __import__("uuid").UUID(text),
}
_FROM_ITEMS: "dict[str, Callable[[list[Any]], object]]" = {
    "tuple": tuple,
    "set": lambda items: set(_spread(items)),
    "frozenset": lambda items: frozenset(_spread(items)),
    "timedelta": lambda items: __import__("datetime").timedelta(*items),
}
