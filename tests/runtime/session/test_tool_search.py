from toolpen_runtime.session.tool_search import rank
from toolpen_sdk.spec import ToolSpec

SPECS = [
    ToolSpec(name, description, {"type": "object", "properties": {}})
    for name, description in {
        "list_orders": "List a customer's orders, with each invoice.",
        "getInvoice": "Fetch one by its number.",
        "exchange_rate": "Give the rate between two currencies.",
    }.items()
]


def names(query):
    return [spec.name for spec in rank(query, SPECS)]


def test_a_word_in_the_name_counts_for_more_than_one_in_the_description():
    assert names("invoices") == ["getInvoice", "list_orders"]


def test_a_words_ending_does_not_matter():
    assert names("currency") == ["exchange_rate"]


def test_filler_matches_nothing():
    assert names("the of a") == []
