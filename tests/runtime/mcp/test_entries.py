import pytest

from toolpen import ToolpenError
from toolpen_runtime.mcp.entries import read_entries

URL = "https://mcp.example/mcp"
STDIO = ("stdio", {"command": "uvx", "args": ["clock"]})


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"type": "stdio", "command": "uvx", "args": ["clock"], "autoApprove": ["now"]}, STDIO),
        ({"type": "local", "command": ["uvx", "clock"], "enabled": True}, STDIO),
        (
            {"mcpServers": {"a": {"command": "uvx", "args": ["clock"]}, "b": {"disabled": True}}},
            STDIO,
        ),
        ({"servers": {"a": {"type": "http", "url": URL}}, "inputs": []}, ("http", {"url": URL})),
        ({"type": "streamableHttp", "url": URL, "timeout": 60, "env": {}}, ("http", {"url": URL})),
        ({"serverUrl": URL, "transport": "streamable-http"}, ("http", {"url": URL})),
        ({"type": "sse", "url": URL}, ("sse", {"url": URL})),
        (
            {"url": URL, "headers": {"A": "Bearer ${env:MCP_KEY}", "B": "${MCP_UNSET:-none}"}},
            ("http", {"url": URL, "headers": {"A": "Bearer hunter22", "B": "none"}}),
        ),
    ],
)
def test_entries_are_read_as_clients_write_them(monkeypatch, entry, expected):
    monkeypatch.setenv("MCP_KEY", "hunter22")

    assert [(each.transport, each.settings) for each in read_entries(entry)] == [expected]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"type": "ws", "url": URL}, "must be stdio, http or sse"),
        ({"type": "stdio", "args": ["clock"]}, "no `command`"),
        ({"url": URL, "header": {"A": "b"}}, "Did you mean `headers`"),
        ({"url": URL, "headers": {"A": "${input:key}"}}, r"\{input:key\}`, which is not set"),
    ],
)
def test_an_entry_that_cannot_be_followed_says_why(entry, message):
    with pytest.raises(ToolpenError, match=message):
        read_entries(entry)


def test_an_entry_can_pick_tools():
    [entry] = read_entries({"url": URL, "includeTools": ["a", "b"], "disabledTools": ["b"]})

    assert [entry.offers(name) for name in "abc"] == [True, False, False]
