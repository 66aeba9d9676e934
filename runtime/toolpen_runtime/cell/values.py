"""Python values as JSON data, and back. What JSON lacks is written `{"$": kind, "v": data}`.

`decode` takes its input from a cell, so it builds only the types listed here and raises only
BoundaryError. An image holds its own copy of this module, which ignores keys that it does not
know: a new detail of an old kind goes in a key of its own.
"""

import sys

from toolpen_runtime.cell.frames import Blob

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

MAX_DEPTH = 100
MAX_PIXELS = 50_000_000
MAX_HASH_COLLISIONS = 1000

# Python refuses to print much longer numbers in decimal, as that takes quadratic time.
_HUGE = 1 << 4096
_AS_IS = frozenset({str, float, bool, type(None)})
_SCALARS = _AS_IS | {int}
_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_TABLE_TYPES = ("pandas.DataFrame", "pandas.Series", "numpy.ndarray")
_IMAGE_TYPES = ("image/jpeg", "image/gif", "image/webp")
_PYDANTIC_TEXT_MODULES = ("pydantic.networks", "pydantic.types")  # URLs, and masked secrets.
_CANNOT_CROSS = "cannot leave or enter a cell"


class BoundaryError(TypeError):
    """A value cannot cross between a cell and its host."""


class MissingLibraryError(BoundaryError):
    """A table cannot be read on this side."""


class PngImage(bytes):
    """The bytes of an image file: a PNG where Pillow is not installed, or another format."""

    mime_type = "image/png"

    def __repr__(self) -> str:
        return f"<{self.mime_type.partition('/')[2].upper()} image of {len(self):,} bytes>"

    __str__ = __repr__


class Packed:
    """A table or an array on its way through the host, which need not be able to read it.

    `summary` is its shape and first rows as JSON data, which is what a model is shown.
    """

    __slots__ = ("buffers", "layout", "packed_type", "summary")

    def __init__(
        self, packed_type: str, layout: "Any", summary: "Any", buffers: "Iterable[Any]"
    ) -> None:
        self.packed_type, self.layout, self.summary = packed_type, layout, summary
        self.buffers = [Blob(buffer).data for buffer in buffers]

    def unpack(self) -> "Any":
        from toolpen_runtime.cell.tables import Reader

        try:
            return Reader(self.buffers, decode).table(self.packed_type, self.layout)
        except ImportError as error:
            library = (error.name or self.packed_type).partition(".")[0]
            raise MissingLibraryError(
                f"a {self.packed_type} cannot be read without `{library}`, which is missing on "
                "the side that receives it. Add it to the pack's dependencies for a tool, to the "
                "authorized imports for an agent's code, or to your own environment"
            ) from None
        except BoundaryError:
            raise
        except Exception as error:
            raise BoundaryError(
                f"a {self.packed_type} that cannot be read ({type(error).__name__}: {error!s:.200})"
            ) from None

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name.startswith("_") or name in self.__slots__:
                raise AttributeError(name)
            library = self.packed_type.partition(".")[0]
            raise AttributeError(f"`{name}` needs a real {self.packed_type}: install `{library}`")

    def __repr__(self) -> str:
        return f"<{self.packed_type} {self.summary!r:.2000}>"


def encode(value: "Any", depth: int = 0) -> "Any":
    kind = type(value)
    if kind in _AS_IS:
        return value
    if kind is int:
        return value if -_HUGE < value < _HUGE else _tagged("int", hex(value))
    if depth >= MAX_DEPTH:
        raise BoundaryError(
            f"a value nested over {MAX_DEPTH} deep, or holding itself, {_CANNOT_CROSS}"
        )
    inner = depth + 1
    if kind is list:
        return [encode(item, inner) for item in value]
    if kind is dict:
        if "$" not in value and all(type(key) is str for key in value):
            return {key: encode(item, inner) for key, item in value.items()}
        pairs = [[_encode_key(key, inner), encode(item, inner)] for key, item in value.items()]
        return _tagged("dict", pairs)
    if kind is tuple:
        return _tagged("tuple", [encode(item, inner) for item in value])
    if kind is set or kind is frozenset:
        return _tagged(kind.__name__, [_encode_key(item, inner) for item in value])
    return _encode_other(value, depth)


def _encode_other(value: "Any", depth: int) -> "Any":
    kind = type(value)
    # A value can be of a module's class only once that module is loaded, so nothing is imported.
    for module, name, convert in _ENCODERS:
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            try:
                return convert(value, depth)
            except BoundaryError:
                raise
            except Exception as error:
                raise BoundaryError(
                    f"a value of type `{kind.__name__}` could not be converted ({error})"
                ) from error
    if hasattr(kind, "__dataclass_fields__"):
        fields = sys.modules["dataclasses"].fields(value)
        return {field.name: encode(getattr(value, field.name), depth + 1) for field in fields}
    if any(base.__module__ in _PYDANTIC_TEXT_MODULES for base in kind.__mro__):
        return str(value)
    prefix = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    raise BoundaryError(
        f"a value of type `{prefix}{kind.__qualname__}` {_CANNOT_CROSS}: convert it to text, "
        "numbers, lists or dicts"
    )


def _tagged(kind: str, data: object, **details: object) -> dict[str, object]:
    return {"$": kind, "v": data, **details}


def _encode_key(key: object, depth: int) -> object:
    data = encode(key, depth)
    if type(data) is list or (type(data) is dict and "$" not in data):
        raise BoundaryError(
            f"a `{type(key).__name__}` {_CANNOT_CROSS} as a key or in a set: use a list"
        )
    if type(key) is tuple:
        for item in key:
            _encode_key(item, depth)
    return data


def _base64(data: bytes) -> str:
    import binascii

    return binascii.b2a_base64(data, newline=False).decode()


def _encode_bytes(data: "Any", _depth: int) -> object:
    media_type = getattr(data, "mime_type", None)
    if media_type == "image/png" and data.startswith(_PNG_START):
        return _tagged("image", _base64(data))
    if media_type in _IMAGE_TYPES:
        return _tagged("bytes", _base64(data), media_type=media_type)
    return _tagged("bytes", _base64(data))


def _encode_image(image: "Any", _depth: int) -> object:
    import io

    image = image.to_raw() if hasattr(image, "to_raw") else image  # smolagents wraps its images.
    if image.width * image.height > MAX_PIXELS:
        raise BoundaryError(f"an image of more than {MAX_PIXELS:,} pixels {_CANNOT_CROSS}")
    if image.mode not in _PNG_MODES:
        image = image.convert("RGB")
    stream = io.BytesIO()
    image.save(stream, "PNG", compress_level=1)
    return _tagged("image", _base64(stream.getvalue()))


def _encode_figure(figure: "Any", _depth: int) -> object:
    import io

    stream = io.BytesIO()
    figure.savefig(stream, format="png")
    return _tagged("image", _base64(stream.getvalue()))


def _encode_mapping(mapping: "Any", depth: int) -> object:
    return encode(dict(mapping), depth)


def _encode_model(model: "Any", depth: int) -> object:
    try:
        return encode(model.model_dump(by_alias=True), depth)
    except BoundaryError:  # It holds something that only pydantic knows how to write.
        return encode(model.model_dump(mode="json", by_alias=True), depth)


def _encode_moment(kind: str, moment: "Any") -> object:
    zone = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
    details = {"zone": zone} if isinstance(zone, str) else {}
    return _tagged(kind, moment.isoformat(), **details)


def _encode_span(span: "Any", _depth: int) -> object:
    return _tagged("timedelta", [span.days, span.seconds, span.microseconds])


def _encode_numpy_scalar(value: "Any", depth: int) -> object:
    if value.dtype.kind in "mM" and isinstance(value.item(), int):  # Finer than Python's own.
        value = value.astype(f"{value.dtype.kind}8[us]")
    return encode(value.item(), depth + 1)


def _encode_table(table: "Any", depth: int) -> object:
    from toolpen_runtime.cell.tables import Writer
    from toolpen_sdk.tables import summary, table_type

    kind = str(table_type(table))
    writer = Writer(lambda item: encode(item, depth + 1))
    layout = writer.table(kind, table)
    return _encode_packed(Packed(kind, layout, summary(table), writer.buffers), depth)


def _encode_packed(table: Packed, depth: int) -> object:
    parts = {"layout": table.layout, "summary": encode(table.summary, depth + 1)}
    return _tagged("table", table.packed_type, buffers=list(map(Blob, table.buffers)), **parts)


def _as_text(value: object, _depth: int) -> str:
    return str(value)


_ENCODERS: "tuple[tuple[str, str, Callable[[Any, int], object]], ...]" = (
    ("enum", "Enum", lambda value, depth: encode(value.value, depth + 1)),
    ("builtins", "bytes", _encode_bytes),
    ("builtins", "bytearray", _encode_bytes),
    ("builtins", "str", lambda value, _: str.__str__(value)),
    ("builtins", "int", lambda value, _: encode(int.__int__(value))),
    ("builtins", "float", lambda value, _: float.__float__(value)),
    ("builtins", "complex", lambda value, _: _tagged("complex", [value.real, value.imag])),
    ("builtins", "list", lambda value, depth: encode(list(value), depth)),
    ("builtins", "tuple", lambda value, depth: encode(tuple(value), depth)),
    ("builtins", "set", lambda value, depth: encode(set(value), depth)),
    ("builtins", "frozenset", lambda value, depth: encode(frozenset(value), depth)),
    ("builtins", "dict", _encode_mapping),
    ("builtins", "frozendict", _encode_mapping),
    ("collections.abc", "Mapping", _encode_mapping),
    ("collections", "ChainMap", _encode_mapping),
    ("collections", "UserDict", _encode_mapping),
    ("types", "MappingProxyType", _encode_mapping),
    ("collections", "deque", lambda value, depth: encode(list(value), depth)),
    ("pandas.api.typing", "NaTType", lambda value, _: None),  # It is a datetime too.
    ("pandas.api.typing", "NAType", lambda value, _: None),
    ("datetime", "datetime", lambda value, _: _encode_moment("datetime", value)),
    ("datetime", "date", lambda value, _: _tagged("date", value.isoformat())),
    ("datetime", "time", lambda value, _: _encode_moment("time", value)),
    ("datetime", "timedelta", _encode_span),
    ("zoneinfo", "ZoneInfo", lambda value, _: _tagged("zone", value.key)),
    ("decimal", "Decimal", lambda value, _: _tagged("decimal", str(value))),
    ("uuid", "UUID", lambda value, _: _tagged("uuid", str(value))),
    ("pathlib", "PurePath", _as_text),
    ("pydantic.main", "BaseModel", _encode_model),
    ("PIL.Image", "Image", _encode_image),
    ("numpy", "generic", _encode_numpy_scalar),
    (__name__, "Packed", _encode_packed),
    ("numpy", "ndarray", _encode_table),
    ("pandas", "DataFrame", _encode_table),
    ("pandas", "Series", _encode_table),
    ("pandas", "Index", lambda value, depth: encode(value.tolist(), depth)),
    ("pandas", "Period", _as_text),
    ("pandas", "Interval", _as_text),
    ("matplotlib.figure", "Figure", _encode_figure),
    ("matplotlib.axes", "Axes", lambda value, depth: encode(value.figure, depth + 1)),
    # These are written as pydantic writes them in JSON.
    ("re", "Pattern", lambda value, depth: encode(value.pattern, depth)),
    ("pydantic_core", "Url", _as_text),
    ("pydantic_core", "MultiHostUrl", _as_text),
    *(("ipaddress", f"IPv{n}{name}", _as_text) for n in "46" for name in ("Address", "Network")),
)


def decode(data: "Any", *, unpack: bool = True) -> "Any":
    """Return the value that `encode` wrote. Without `unpack`, a table stays `Packed`."""
    if type(data) in _SCALARS:
        return data
    try:
        return _Decoder(unpack).decode(data, 0)
    except BoundaryError:
        raise
    except Exception as error:
        raise BoundaryError(f"a malformed value ({type(error).__name__})") from None


def unpacked(value: "Any") -> "Any":
    """Return a decoded value with its tables read, for the host's own code.

    A table whose library the host lacks stays `Packed`, as it can still be shown and passed on.
    """
    kind = type(value)
    if kind is Packed:
        try:
            return value.unpack()
        except MissingLibraryError:
            return value
    if kind is list or kind is tuple:
        return kind([item if type(item) in _SCALARS else unpacked(item) for item in value])
    if kind is dict:
        return {key: unpacked(item) for key, item in value.items()}
    return value


class _Decoder:
    def __init__(self, unpack: bool) -> None:
        self._unpack = unpack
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
            return self._from_text(kind, content, data, depth)
        if type(content) is not list:
            raise BoundaryError("a malformed value")
        if kind == "dict":
            pairs = [self._items(pair, depth) for pair in content]
            keys = _without_collisions([key for key, _ in pairs])
            return dict(zip(keys, (item for _, item in pairs), strict=True))
        return _FROM_ITEMS[kind](self._items(content, depth))

    def _items(self, items: "Any", depth: int) -> "list[Any]":
        return [item if type(item) in _SCALARS else self.decode(item, depth + 1) for item in items]

    def _from_text(self, kind: str, text: str, data: "Any", depth: int) -> object:
        if kind == "image":
            return self._image(text)
        if kind == "table":
            return self._table(data, depth)
        value = _FROM_TEXT[kind](text)
        if "zone" in data:
            return _in_zone(value, data["zone"])
        if kind == "bytes" and data.get("media_type") in _IMAGE_TYPES:
            value = PngImage(value)
            value.mime_type = data["media_type"]
        return value

    def _table(self, data: "Any", depth: int) -> object:
        summary = self.decode(data["summary"], depth + 1)
        if data["v"] not in _TABLE_TYPES or type(summary) is not dict:
            raise BoundaryError("a malformed table")
        table = Packed(data["v"], data["layout"], summary, [blob.data for blob in data["buffers"]])
        return table.unpack() if self._unpack else table

    def _image(self, text: str) -> object:
        import io

        png = _from_base64(text)
        # The size is read here, as a few bytes of PNG can ask for gigabytes.
        size = int.from_bytes(png[16:20]), int.from_bytes(png[20:24])
        self._pixels += size[0] * size[1]
        if not png.startswith(_PNG_START) or self._pixels > MAX_PIXELS:
            raise BoundaryError(
                f"an image that is not a PNG, or images of more than {MAX_PIXELS:,} pixels in all"
            )
        try:
            from PIL import Image
        except ImportError:
            return PngImage(png)
        image = Image.open(io.BytesIO(png), formats=["PNG"])
        if image.size != size:
            raise BoundaryError("an image that gives two sizes")
        image.load()
        return image


def _zone(name: str) -> "Any":
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except zoneinfo.ZoneInfoNotFoundError:
        raise BoundaryError(
            f"the time zone {name!r:.80} is unknown to the side that receives it: install `tzdata`"
        ) from None


def _in_zone(moment: "Any", name: str) -> object:
    """Return a time in a named zone. Its offset tells apart an hour that the clocks repeat."""
    zone = _zone(name)
    for fold in (0, 1):
        placed = moment.replace(tzinfo=zone, fold=fold)
        if placed.utcoffset() == moment.utcoffset():
            return placed
    return moment.astimezone(zone)  # The two sides' rules differ, and the instant is what counts.


def _without_collisions(keys: "list[Any]") -> "list[Any]":
    """Refuse keys made to share a hash, which would take quadratic time to put in a set or dict."""
    is_long = len(keys) > MAX_HASH_COLLISIONS
    if is_long and len(keys) - len({hash(key) for key in keys}) > MAX_HASH_COLLISIONS:
        raise BoundaryError(
            f"a set or dict in which more than {MAX_HASH_COLLISIONS} keys repeat a hash"
        )
    return keys


def _from_base64(text: str) -> bytes:
    import binascii

    return binascii.a2b_base64(text, strict_mode=True)


_FROM_TEXT: "dict[str, Callable[[str], Any]]" = {
    "int": lambda text: int(text, 16),
    "bytes": _from_base64,
    "datetime": lambda text: __import__("datetime").datetime.fromisoformat(text),
    "date": lambda text: __import__("datetime").date.fromisoformat(text),
    "time": lambda text: __import__("datetime").time.fromisoformat(text),
    "zone": _zone,
    "decimal": lambda text: __import__("decimal").Decimal(text),
    "uuid": lambda text: __import__("uuid").UUID(text),
}
_FROM_ITEMS: "dict[str, Callable[[list[Any]], object]]" = {
    "tuple": tuple,
    "set": lambda items: set(_without_collisions(items)),
    "frozenset": lambda items: frozenset(_without_collisions(items)),
    "timedelta": lambda items: __import__("datetime").timedelta(*items),
    "complex": lambda items: complex(*items),
}
