"""Turning HTML into Markdown by a deadline. On some pages, each library's work grows with the square of the length."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import ATX, MarkdownConverter


def as_markdown(html: str, url: str, seconds: float) -> str:
    """Give Markdown, or bare text for a page that is too deep or slow. Raise TimeoutError if it cannot be parsed."""
    deadline = time.monotonic() + seconds
    # The opening tag keeps Beautiful Soup from warning of a page that looks like a file's name, or like XML.
    soup = _Soup(f"<div>{html}", deadline)
    for tag in soup.find_all(["a", "img"]):
        attribute = "href" if tag.name == "a" else "src"
        if isinstance(link := tag.get(attribute), str):
            with suppress(ValueError):
                # A model can visit only a whole URL, and an image written into the page would fill its output.
                tag[attribute] = "" if link.startswith("data:") else urljoin(url, link)
    try:
        return str(_Converter(deadline).convert_soup(soup))
    except (RecursionError, TimeoutError):
        return soup.get_text("\n")


def _check(deadline: float) -> None:
    if time.monotonic() >= deadline:
        raise TimeoutError


class _Soup(BeautifulSoup):
    def __init__(self, html: str, deadline: float) -> None:
        self._deadline = deadline
        super().__init__(html, "html.parser")

    def handle_data(self, data: str) -> None:
        _check(self._deadline)
        super().handle_data(data)

    def endData(self, *arguments: Any, **options: Any) -> None:
        _check(self._deadline)  # Called for every tag and comment.
        super().endData(*arguments, **options)


class _Converter(MarkdownConverter):
    def __init__(self, deadline: float) -> None:
        super().__init__(heading_style=ATX)
        self._deadline = deadline

    def process_tag(self, *arguments: Any, **options: Any) -> Any:
        _check(self._deadline)
        return super().process_tag(*arguments, **options)  # type: ignore[misc]
