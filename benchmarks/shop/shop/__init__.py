"""A tiny shop. Its figures cannot be guessed, so a right answer shows that tools were called."""

from toolpen import tool

PRICES = {"bread": 2.75, "milk": 1.25, "cheese": 8.5}
STOCK = {"bread": 14, "milk": 36, "cheese": 9}


def _look_up(table: dict, item: str):
    if item not in table:
        raise ValueError(f"the shop has no {item!r}")
    return table[item]


@tool(read_only=True)
def price(item: str) -> float:
    """Give the price of one item in the shop.

    Args:
        item: The item's name, in lower case.
    """
    return _look_up(PRICES, item)


@tool(read_only=True)
def stock(item: str) -> int:
    """Count how many of an item are in stock.

    Args:
        item: The item's name, in lower case.
    """
    return _look_up(STOCK, item)


@tool(read_only=True)
def list_items() -> list[str]:
    """List the names of all items in the shop."""
    return list(PRICES)
