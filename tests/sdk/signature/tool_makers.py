"""Tools made for one annotation."""

from typing import Any

from toolpen import tool


def returning(annotation, value):
    def t():
        """Answer."""
        return value

    t.__annotations__ = {"return": annotation}
    return tool(t)


def taking(annotation):
    def t(value):
        """Echo.

        Args:
            value: Anything.
        """
        return value

    t.__annotations__ = {"value": annotation, "return": Any}
    return tool(t)
