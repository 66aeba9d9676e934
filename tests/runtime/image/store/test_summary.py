import json

from tests.runtime.image.samples import FORMAT_1, small_pack
from toolpen_runtime.image.store import summary


def pack(**grants):
    """Return a pack with a tool of each name, which has those grants."""
    [tool, *_] = json.loads((FORMAT_1 / "manifest.json").read_text())["tools"]
    tools = [{**tool, "name": name, "hints": {}, "grants": one} for name, one in grants.items()]
    return small_pack(format=2, tools=tools)


def test_held_and_sealed_secrets_are_told_apart():
    secrets = {"SIGNING_KEY": {}, "API_KEY": {"host": "api.example", "header": "X-Key"}}
    text = summary.as_text(pack(pay={"network": ["api.example"], "secrets": secrets}))
    assert "SIGNING_KEY is held by the tool; API_KEY is sealed to api.example" in text
    assert "x-key" in text.lower()
    assert "Caution" not in text


def test_a_set_of_tools_with_all_three_powers_is_pointed_out():
    image = pack(visit={"network": ["*"]}, read={"files": {"/notes": "ro"}})
    assert "`visit` brings outside text, `read` brings private data" in summary.as_text(image)
    expected = {"outside": "visit", "private": "read", "sends": "visit"}
    assert summary.as_json(image)["leak_path"] == expected
