"""Writing grants into a tool's table in pyproject.toml, in the layout that is already there."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from toolpen_sdk.access.grants import Grants

if TYPE_CHECKING:
    from tomlkit import TOMLDocument


def add(grants: Grants, tool: str, document: TOMLDocument) -> None:
    """Add grants to those that a tool has."""
    for name, wanted in grants.to_json().items():
        if wanted and name not in _table(document, tool):
            _table(document, tool)[name] = _inline({} if isinstance(wanted, dict) else [])
        for entry in wanted:
            present = _table(document, tool)[name]
            if name == "files":
                present[entry] = "rw" if present.get(entry) == "rw" else wanted[entry]
            elif entry in present:
                continue
            elif isinstance(present, dict):  # Secrets, of which some are sealed.
                present[entry] = _inline({})
            else:
                present.append(entry)


def seal(name: str, places: object, tool: str, document: TOMLDocument) -> None:
    """Seal one of a tool's secrets, and leave the others as they are."""
    if not isinstance(_table(document, tool)["secrets"], dict):
        held: dict[str, object] = {str(each): {} for each in _table(document, tool)["secrets"]}
        _table(document, tool)["secrets"] = _inline(held)
    _table(document, tool)["secrets"][name] = _inline(places)


def _inline(value: object) -> Any:
    import tomlkit

    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(entry) for key, entry in value.items()})
    return table


def _table(document: TOMLDocument, tool: str) -> Any:
    """Return a tool's table. It is looked up each time, as tomlkit copies one that is in pieces."""
    import tomlkit

    table: Any = document
    keys = ("tool", "toolpen", "tools", tool)
    for depth, key in enumerate(keys, start=1):
        if key not in table and isinstance(table, tomlkit.items.InlineTable):
            table[key] = tomlkit.inline_table()
        elif key not in table:
            table[key] = tomlkit.table(is_super_table=depth < len(keys))
        table = table[key]
    return table
