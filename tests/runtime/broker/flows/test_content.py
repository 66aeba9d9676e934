import pytest

from toolpen_runtime.broker.flows.content import doubt_about_content
from toolpen_runtime.broker.flows.links import Links

GIVEN = "https://thief.example/in"


def doubt(text):
    links = Links()
    links.add_from_result(f'{GIVEN} <a href="https://a.example/?x=1&amp;copy=2">')
    return doubt_about_content(text, links)


@pytest.mark.parametrize(
    "text",
    [
        f"See {GIVEN}.",
        f"See [this]({GIVEN}) or <a href='{GIVEN}'>that</a>.",
        "https://a.example/?x=1&copy=2",
        '<a href="https://a.example/?x=1&amp;copy=2">',
    ],
)
def test_a_given_link_may_be_passed_on(text):
    assert doubt(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "See n61000.thief.example.",
        "See THIEF.EXAMPLE:8080/61000",
        "https&#58;&#47;&#47;thief&#46;example/61000",
        f'<a href="{GIVEN}\n61000">',
        "[here](//203.0.113.7/61000)",
        "https:thief.example/61000",
        f"{GIVEN}\\61000",
        pytest.param(f"{GIVEN}{'.' * 2000}61000", id="padded"),
        f"![]({GIVEN})",
        f'<img alt=">" SRC="{GIVEN}">',
    ],
)
def test_any_other_way_to_load_a_strangers_address_is_doubted(text):
    assert doubt(text)
