import time
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.command import REPOSITORY
from toolpen import ToolCallingAgent
from toolpen_runtime.agents.replies import find_calls, find_code, find_structured_code
from toolpen_runtime.models.scripted import ScriptedModel

CASES = tomllib.loads((REPOSITORY / "tests/cases/replies.toml").read_text(encoding="utf-8"))["case"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_replies_as_they_really_arrive_give_the_answer(case, code_agent):
    replies = case["replies"]
    agent = code_agent(replies) if case["agent"] == "code" else ToolCallingAgent([], ScriptedModel(replies))

    assert agent.run("Do it.") == case["answer"]
    assert agent.model.remaining == 0


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("```Python\r\nx = 1\r\n```\r\n", "x = 1"),
        ("```\nx = 1\n```", "x = 1"),
        ("~~~python\nx = 1\n~~~", "x = 1"),
        ("````python\nx = '```'\n````", "x = '```'"),
        ("```python\nf(1)```", "f(1)"),
        ("```python f(1)```", "f(1)"),
        ("```python\nf(1)\n``", "f(1)"),
        ("Here: ```py\nf(1)\n```<end_code>", "f(1)"),
        ('```python title="a.py"\nf(1)\n```', "f(1)"),
        ("Thought: go. <code>f(1)</code>", "f(1)"),
        ("<code>\nf(1)\n</co", "f(1)"),
        ("<code>\nf(1)  # done</code>", "f(1)  # done"),
        ("<code>\nf('<code>a</code>')\n</code>", "f('<code>a</code>')"),
        ("<code>\n```python\nf(1)\n```\n</code>", "f(1)"),
        ("I will use <code>price</code> now.\n```python\nf(1)\n```", "f(1)"),
        ("<code>price</code> is the one.\n```python\nf(1)\n```", "f(1)"),
        ("```python\n# it's in ``` fences\nf(1)\n```", "# it's in ``` fences\nf(1)"),
        ("1. Run:\n   ```python\n   if x:\n       f(1)\n   ```", "if x:\n    f(1)"),
        ("```python\n    x = 1\n    f(x)\n```", "x = 1\nf(x)"),
        ("```sh\nit's make\n```\nThen:\n```python\nf(1)\n```\n```text\n1\n```", "f(1)"),
        ("```python\nf(1)\n```\nIt prints:\n```\n1\n```", "f(1)"),
        ("```python\nx = 1\n```\nand\n```python\nf(x)\n```", "x = 1\nf(x)"),
        ("```python\nf(1)\n```\nObservation: 7\n```python\nfinal_answer(7)\n```", "f(1)"),
        ("f(1)\n<observation>\n7\n</observation>", "f(1)"),
        ("Try\n```python\nf(0)\n```\nno.</think>\n```python\nf(1)\n```", "f(1)"),
        ("```python\nf(0)\n```\nOutput: 0, no.</think>\n```python\nf(1)\n```", "f(1)"),
        ("<thinking>f(0)</thinking>\nf(1)", "f(1)"),
        ("```python\nf('<think>a</think>')\n```", "f('<think>a</think>')"),
        ("f(1)\n\nOutput: 10.99", "f(1)"),
        ("f(1)\nResult: it is ten, so that is that.", "f(1)"),
        ("Result: int = 1\nf(Result)", "Result: int = 1\nf(Result)"),
        ("```python\nf(1)\n```\nOutput:\n```python\n[7]\n```", "f(1)"),
        ("Thought: add them.\nf(1)", "f(1)"),
        ('f("""\n```python\nx\n```\n""")', 'f("""\n```python\nx\n```\n""")'),
        ("```python\nfinal_answer = 3\n```", "final_answer = 3"),
        ("```python\nf(1\n```", "f(1"),
        ('```python\nf("""a\n```', 'f("""a'),
    ],
)
def test_code_is_cut_out_of_a_reply_as_it_was_written(reply, code):
    assert find_code(reply).source == code


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Done",
        "42",
        "Answer: 42",
        "It is 42, I think.",
        "```python\n```",
        "```json\n{}\n```",
        "The answer is <code>42</code>.",
        "<think>\n```python\nf(1)\n```",
    ],
)
def test_prose_and_unfinished_reasoning_hold_no_code(reply):
    assert find_code(reply) is None


MARKS = st.sampled_from(
    ["```", "```python", "</code>", "<code>", "<think>", "</think>", "Observation:", "\n", "  ", "#"]
)


@given(st.lists(MARKS).map("".join), st.sampled_from(["{}", "```python\n{}\n```", "Thought: so.\n<code>\n{}\n</code>"]))
def test_no_mark_inside_a_string_changes_the_code(text, frame):
    code = f'final_answer("""{text}""")'

    assert find_code(frame.format(code)).source == code


@pytest.mark.parametrize(
    "piece", ["(", "`", "<code>```x``` ", "<code>", "'", '"""\\', '{"a":', "<think>", " ", "#", "```\n", "-", "\n"]
)
def test_a_degenerate_reply_is_read_without_a_crash_or_a_stall(piece):
    began = time.process_time()
    for reply in (piece * 40_000, "```python\n" + piece * 40_000):
        find_code(reply), find_calls(reply), find_structured_code(reply)

    assert time.process_time() - began < 20  # Quadratic work on this much would take minutes.


@pytest.mark.parametrize(
    "reply",
    [
        '<tool_call>\n{"name": "f", "arguments": {"x": "}"}}\n</tool_call>',
        'Use {braces}:\n```json\n{"name": "f", "parameters": {"x": "}"}}\n```',
        '[{"type": "function", "function": {"name": "f", "arguments": "{\\"x\\": \\"}\\"}"}}]',
        '{"tool_calls": [{"tool": "f", "args": {"x": "}"}}]}',
        '{"action": {"name": "f", "arguments": {"x": "}"}}}',
        '<think>{"name": "g", "arguments": {}}</think>{"name": "f", "arguments": {"x": "}"}}',
        'I found {"name": "Ada", "age": 36}. {"name": "f", "arguments": {"x": "}"}}',
        '{"name": "f", "arguments": {"x": "}"}}\nObservation: 1\n{"name": "final_answer", "arguments": {"answer": 1}}',
    ],
)
def test_a_call_written_as_text_is_found(reply):
    assert [(call.name, call.arguments) for call in find_calls(reply)] == [("f", {"x": "}"})]


@pytest.mark.parametrize(
    "reply",
    [
        '{"thought": "t", "code": "f(\'</think>\')"}',
        '```json\n{"thought": "t", "code": "f(\'</think>\')"}\n```',
        '<think>{"code": "g()"}</think>{"thought": "t", "code": "```python\nf(\'</think>\')\n```"}',
    ],
)
def test_structured_code_is_found_whatever_wraps_it(reply):
    code = find_structured_code(reply)

    assert (code.thought, code.source) == ("t", "f('</think>')")
