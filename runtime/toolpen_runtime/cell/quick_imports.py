"""`signal` and `json` for a cell, without the wait to import them.

The two bring in `enum`, `re` and `collections`, which makes a cell a third slower to start, and no
public module does their work. So the releases of CPython that are known here use the C halves
directly. Any other Python gets the public modules.
"""

import sys

TYPE_CHECKING = False

__all__ = ["read_json", "signal", "write_json"]

_IS_KNOWN = sys.implementation.name == "cpython" and sys.version_info < (3, 15)

if TYPE_CHECKING or not _IS_KNOWN:
    import json
    import signal

    read_json = json.JSONDecoder().raw_decode
    write_json = json.JSONEncoder(
        ensure_ascii=False, check_circular=False, separators=(",", ":")
    ).encode
else:
    import _json
    import _signal as signal

    class _Dialect:
        strict = True
        object_hook = object_pairs_hook = None
        parse_float = parse_constant = float
        parse_int = int

    read_json = _json.make_scanner(_Dialect)
    _write = _json.make_encoder(
        None, None, _json.encode_basestring, None, ":", ",", False, False, True
    )

    def write_json(value):
        return "".join(_write(value, 0))
