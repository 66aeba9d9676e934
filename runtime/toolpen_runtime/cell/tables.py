"""pandas frames and series, and NumPy arrays, as plain buffers and a layout that describes them.

Numbers cross as their bytes, and text as Arrow lays it out, so pyarrow is used where it is
installed and needed nowhere. The reader trusts nothing: it names no dtype that holds pointers,
and uses each buffer once.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from datetime import timedelta, timezone
from importlib import import_module
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

from toolpen_sdk.tables import ARRAY, FRAME, SERIES

MAX_TEXT_ARRAY_BYTES = 1 << 30

Layout = dict[str, Any]

_PLAIN_DTYPE = re.compile(r"[<>|][biufcmMS][1-9]\d*(\[\w+\])?")


class Writer:
    """Gathers the buffers of one table. `encode` writes any other value as JSON data."""

    def __init__(self, encode: Callable[[Any], Any]) -> None:
        self.buffers: list[Any] = []
        self._encode = encode
        self._np: Any = import_module("numpy")

    def table(self, kind: str, table: Any) -> Layout:
        if kind == ARRAY:
            return self._array(table)
        self._pd: Any = import_module("pandas")
        layout = {"index": self._index(table.index)}
        if kind == SERIES:
            return {**layout, "name": self._encode(table.name), "values": self._column(table)}
        columns = [self._column(column) for _, column in table.items()]
        return {**layout, "labels": self._index(table.columns), "columns": columns}

    def _buffer(self, data: Any) -> int:
        self.buffers.append(data)
        return len(self.buffers) - 1

    def _array(self, array: Any) -> Layout:
        np, shape = self._np, list(array.shape)
        if hasattr(array, "filled") and hasattr(array, "mask"):
            mask = np.ma.getmaskarray(array)
            return {"as": "masked", "data": self._array(array.data), "mask": self._array(mask)}
        flat = np.ascontiguousarray(array).ravel()
        if _PLAIN_DTYPE.fullmatch(array.dtype.str):
            data = self._buffer(flat.view("u1"))
            return {"as": "plain", "shape": shape, "dtype": array.dtype.str, "data": data}
        if array.dtype.kind == "U":  # In UTF-8, a secret can be found and masked.
            return {"as": "unicode", "shape": shape, "data": self._text(flat.tolist())}
        if array.dtype.kind not in "OT":
            raise TypeError(f"an array of dtype {array.dtype} has no plain form; use a DataFrame")
        items = flat.tolist()
        if set(map(type, items)) == {str}:
            return {"as": "strings", "shape": shape, "data": self._text(items)}
        text = json.dumps(list(map(self._object, items)), ensure_ascii=False)
        data = self._buffer(text.encode("utf-8", "surrogatepass"))
        return {"as": "objects", "shape": shape, "data": data}

    def _object(self, item: Any) -> Any:
        if isinstance(item, self._np.ndarray):
            return {"$": "array", "v": self._array(item)}
        if type(item).__name__ in ("NAType", "NaTType"):
            return {"$": "missing", "v": type(item).__name__.removesuffix("Type")}
        return self._encode(item)

    def _text(self, strings: list[str]) -> Layout:
        encoded = [text.encode("utf-8", "surrogatepass") for text in strings]
        offsets = self._np.zeros(len(encoded) + 1, "<i8")
        self._np.cumsum(self._np.fromiter(map(len, encoded), "<i8"), out=offsets[1:])
        return {"offsets": self._array(offsets), "bytes": self._buffer(b"".join(encoded))}

    def _arrow_text(self, values: Any) -> Layout:
        pa = import_module("pyarrow")
        array = pa.array(values).cast(pa.large_string())
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        if array.null_count:  # A null may still have text behind it.
            array = array.fill_null("")
        _, offsets, data = array.buffers()
        offsets = self._np.frombuffer(offsets, "<i8")[array.offset :][: len(array) + 1]
        data = memoryview(data)[offsets[0] : offsets[-1]]  # A slice shares its parent's bytes.
        return {"offsets": self._array(offsets - offsets[0]), "bytes": self._buffer(data)}

    def _index(self, index: Any) -> Layout:
        names = self._encode(list(index.names))
        if isinstance(index, self._pd.RangeIndex):
            return {"names": names, "range": [index.start, index.stop, index.step]}
        levels = [self._column(index.get_level_values(n)) for n in range(index.nlevels)]
        is_multiple = isinstance(index, self._pd.MultiIndex)
        frequency = getattr(index, "freqstr", None) if index.dtype.kind in "mM" else None
        return {"names": names, "levels": levels, "multi": is_multiple, "freq": frequency}

    def _column(self, column: Any) -> Layout:
        """Return the layout of a series' or an index's values."""
        pd, dtype, values = self._pd, column.dtype, column.array
        if isinstance(dtype, self._np.dtype):
            return self._array(column.to_numpy())
        if isinstance(dtype, pd.CategoricalDtype):
            parts = {"codes": self._array(values.codes), "labels": self._index(dtype.categories)}
            return {"as": "category", "ordered": bool(dtype.ordered), **parts}
        if isinstance(dtype, pd.DatetimeTZDtype):
            instants = self._array(values.tz_convert(None).to_numpy())
            return {"as": "zoned", "data": instants, "zone": _zone_name(dtype.tz)}
        if isinstance(dtype, pd.IntervalDtype):
            sides = {"left": self._column(values.left), "right": self._column(values.right)}
            return {"as": "interval", "closed": values.closed, **sides}
        if isinstance(dtype, pd.SparseDtype):
            dense = self._array(values.to_dense())
            return {"as": "sparse", "data": dense, "fill": self._encode(dtype.fill_value)}
        if isinstance(dtype, pd.PeriodDtype):
            return {"as": "period", "dtype": dtype.name, "data": self._array(values.asi8)}
        mask = self._array(self._np.asarray(values.isna()))
        if isinstance(dtype, pd.StringDtype):
            if dtype.storage == "python" or not len(values):
                data = self._text(values.to_numpy(object, na_value="").tolist())
            else:
                data = self._arrow_text(values)
            return {"as": "text", "data": data, "mask": mask, "is_na": dtype.na_value is pd.NA}
        if dtype.kind in "biuf":
            data = self._array(values.to_numpy(dtype.numpy_dtype, na_value=dtype.type(0)))
        else:
            data = self._array(values.to_numpy(object, na_value=None))
        return {"as": "nullable", "dtype": dtype.name, "data": data, "mask": mask}


def _zone_name(zone: Any) -> str | float:
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if name or zone.utcoffset(None) is not None:
        return str(name) if name else float(zone.utcoffset(None).total_seconds())
    raise TypeError(f"the time zone {zone} has no name; convert it to one from `zoneinfo`")


class Reader:
    """Builds a table from its layout and buffers. `decode` reads what `encode` wrote."""

    def __init__(self, buffers: Sequence[memoryview], decode: Callable[[Any], Any]) -> None:
        self._buffers = dict(enumerate(buffers))
        self._decode = decode

    def table(self, kind: str, layout: Layout) -> Any:
        if kind in (FRAME, SERIES):
            self._pd: Any = import_module("pandas")
        self._np: Any = import_module("numpy")
        if kind == ARRAY:
            return self._values(layout)
        index = self._index(layout["index"])
        if kind == SERIES:
            series = self._series(layout["values"])
            series.index, series.name = index, self._decode(layout["name"])
            return series
        columns = dict(enumerate(map(self._series, layout["columns"])))
        frame = self._pd.DataFrame(columns, index=None if columns else index, copy=False)
        frame.index, frame.columns = index, self._index(layout["labels"])
        return frame

    def _series(self, layout: Layout) -> Any:
        values = self._values(layout)
        return self._pd.Series(values, dtype=values.dtype, copy=False)

    def _index(self, layout: Layout) -> Any:
        pd, names = self._pd, self._decode(layout["names"])
        if "range" in layout:
            return pd.RangeIndex(*layout["range"], name=names[0])
        arrays = map(self._values, layout["levels"])
        levels = [pd.Index(one, dtype=one.dtype, tupleize_cols=False) for one in arrays]
        if layout["multi"]:
            return pd.MultiIndex.from_arrays(levels, names=names)
        index = levels[0].set_names(names)
        try:
            return type(index)(index, freq=layout["freq"]) if layout["freq"] else index
        except ValueError:  # A custom calendar, which its name does not describe.
            return index

    def _values(self, layout: Layout) -> Any:
        return getattr(self, f"_read_{layout['as']}")(layout)

    def _read_plain(self, layout: Layout) -> Any:
        if not _PLAIN_DTYPE.fullmatch(layout["dtype"]):
            raise ValueError("the dtype is not a plain one")
        array = self._np.frombuffer(self._buffers.pop(layout["data"]), layout["dtype"])
        return array.reshape(layout["shape"]).copy()  # The copy is aligned, and can be written.

    def _read_masked(self, layout: Layout) -> Any:
        return self._np.ma.array(self._values(layout["data"]), mask=self._values(layout["mask"]))

    def _strings(self, layout: Layout) -> list[str]:
        offsets = self._read_plain(layout["offsets"])
        data = bytes(self._buffers.pop(layout["bytes"]))
        if (offsets[1:] < offsets[:-1]).any() or offsets[0] != 0:
            raise ValueError("the offsets are out of order")
        spans = pairwise(offsets.tolist())
        if data.isascii():
            text = data.decode()
            return [text[start:end] for start, end in spans]
        return [data[start:end].decode("utf-8", "surrogatepass") for start, end in spans]

    def _read_unicode(self, layout: Layout) -> Any:
        strings = self._strings(layout["data"])
        if 4 * len(strings) * max(map(len, strings), default=0) > MAX_TEXT_ARRAY_BYTES:
            raise ValueError("the array of text is too large")
        return self._np.array(strings, str).reshape(layout["shape"])

    def _read_strings(self, layout: Layout) -> Any:
        return self._np.array(self._strings(layout["data"]), object).reshape(layout["shape"])

    def _read_objects(self, layout: Layout) -> Any:
        items = json.loads(str(self._buffers.pop(layout["data"]), "utf-8", "surrogatepass"))
        return self._np.fromiter(map(self._object, items), object).reshape(layout["shape"])

    def _object(self, data: Any) -> Any:
        tag = data.get("$") if isinstance(data, dict) else None
        if tag == "array":
            return self._values(data["v"])
        if tag == "missing":
            pandas = import_module("pandas")
            return pandas.NA if data["v"] == "NA" else pandas.NaT
        return self._decode(data)

    def _read_category(self, layout: Layout) -> Any:
        codes, labels = self._read_plain(layout["codes"]), layout["labels"]
        if "range" in labels and len(range(*labels["range"])) > max(len(codes), 1_000_000):
            raise ValueError("there are too many categories")
        return self._pd.Categorical.from_codes(codes, self._index(labels), layout["ordered"])

    def _read_zoned(self, layout: Layout) -> Any:
        zone = layout["zone"]
        zone = ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))
        instants = self._pd.array(self._read_plain(layout["data"]))
        return instants.tz_localize("UTC").tz_convert(zone)

    def _read_interval(self, layout: Layout) -> Any:
        left, right = self._values(layout["left"]), self._values(layout["right"])
        return self._pd.arrays.IntervalArray.from_arrays(left, right, layout["closed"])

    def _read_sparse(self, layout: Layout) -> Any:
        dense = self._values(layout["data"])
        return self._pd.arrays.SparseArray(dense, fill_value=self._decode(layout["fill"]))

    def _read_period(self, layout: Layout) -> Any:
        dtype = self._pd.PeriodDtype(layout["dtype"])
        return self._pd.arrays.PeriodArray(self._read_plain(layout["data"]), dtype=dtype)

    def _read_text(self, layout: Layout) -> Any:
        pd, mask = self._pd, self._read_plain(layout["mask"]).astype(bool)
        try:
            dtype = pd.StringDtype() if layout["is_na"] else pd.StringDtype(na_value=self._np.nan)
        except TypeError:  # Before pandas 2.3, such a column holds objects.
            dtype = None
        if dtype is not None and dtype.storage != "python":
            return dtype.__from_arrow__(self._arrow_strings(layout["data"], mask))
        strings = self._np.array(self._strings(layout["data"]), object)
        strings[mask] = self._np.nan
        return strings if dtype is None else pd.array(strings, dtype=dtype)

    def _arrow_strings(self, layout: Layout, mask: Any) -> Any:
        pa = import_module("pyarrow")
        present = self._np.packbits(~mask, bitorder="little")
        parts = (
            present,
            self._read_plain(layout["offsets"]),
            bytes(self._buffers.pop(layout["bytes"])),
        )
        array = pa.Array.from_buffers(pa.large_string(), len(mask), list(map(pa.py_buffer, parts)))
        array.validate(full=True)
        return array

    def _read_nullable(self, layout: Layout) -> Any:
        pd, name = self._pd, layout["dtype"]
        data, mask = self._values(layout["data"]), self._read_plain(layout["mask"]).astype(bool)
        if name.endswith("[pyarrow]"):
            return self._arrow_values(name, data, mask)
        values = pd.array(data, dtype=name)
        values[mask] = None
        return values

    def _arrow_values(self, name: str, data: Any, mask: Any) -> Any:
        pd, pa = self._pd, import_module("pyarrow")
        try:
            # To pandas, this one name means its own string type.
            is_string = name == "string[pyarrow]"
            kind = pa.string() if is_string else pd.api.types.pandas_dtype(name).pyarrow_dtype
        except (TypeError, NotImplementedError):  # A nested type, which the values themselves tell.
            kind = None
        return pd.arrays.ArrowExtensionArray(pa.array(data, kind, mask=mask))
