import tomllib

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import need_module
from toolpen import ToolCallingAgent
from toolpen_runtime.agents.parsing.code_blocks import find_code
from toolpen_runtime.agents.parsing.written_calls import clean_name, find_calls
from toolpen_runtime.models.messages import ToolCall
from toolpen_runtime.models.scripted import ScriptedModel

given, st = need_module("hypothesis").given, need_module("hypothesis.strategies")

CASES = tomllib.loads((REPOSITORY / "tests/cases/replies.toml").read_text(encoding="utf-8"))["case"]
PARAMETERS = {"f": ["x"], "g": [], "final_answer": ["answer"]}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_replies_as_they_really_arrive_give_the_answer(case, code_agent):
    replies = case["replies"]
    agent = (
        code_agent(replies)
        if case["agent"] == "code"
        else ToolCallingAgent([], ScriptedModel(replies))
    )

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
        ("```python\nx = 1\n# ```\nf(x)\n```", "x = 1\n# ```\nf(x)"),
        ("```python\n  x = 1\n  f('''\n  a\n   \n''')\n```", "x = 1\nf('''\n  a\n   \n''')"),
        ("```python\nf(1)\n```\nOnce more:\n```python\nf(1)\n```", "f(1)"),
        ("The data:\n```\n1, 2 and 3\n```\n```\nx = 1\n```\n```\nf(x)\n```", "x = 1\nf(x)"),
        ("```python\nx = 1\n```python\nf(x)\n```", "x = 1\nf(x)"),
        ("x = 1\n# Result:\nResult: list[int] = [x]", "x = 1\n# Result:\nResult: list[int] = [x]"),
        ('Note("""Hello.\nerase()\nDone.\n""")', 'Note("""Hello.\nerase()\nDone.\n""")'),
        ("f(0)\nNo, like this:\n```python\nf(1)\n```", "f(1)"),
        ("  x = 1\n  f(x)", "x = 1\nf(x)"),
        ("`f(1)`", "f(1)"),
    ],
)
def test_code_is_cut_out_of_a_reply_as_it_was_written(reply, code):
    assert find_code(reply).source == code


@pytest.mark.parametrize(
    "start",
    [
        "",
        "Let me add them.\n",
        "Thought: so\nThen this.\nCode:\n",
        "```py\n",
        "<CODE>\n",
        '<code lang="py">',
    ],
)
def test_code_ends_at_any_closing_mark_or_at_what_the_model_goes_on_to_say(start):
    endings = [
        "",
        "\n```",
        "\n</code>",
        "\n<",
        "<end_code>",
        "\n</code\nObservation: 3",
        "\n**Output:** 3",
    ]
    endings += [
        "\n<observation>3",
        "\n\nThe price is 3.",
        "\n```\n```output\n3\n```\n```python\nf(3)\n```",
    ]

    assert [
        ending
        for ending in endings
        if find_code(f"{start}x = 1\nf(x){ending}").source != "x = 1\nf(x)"
    ] == []


@pytest.mark.parametrize(
    "reasoning",
    [
        "<THINK>{}</THINK>",
        "[THINK]{}[/THINK]",
        "<thought>{}</thought>",
        "<think>Hm.</think>\n<think>{}</think>",
        "{}\nOutput: 0, no.</think>\n",
        "<|channel|>analysis<|message|>{}<|end|><|channel|>final<|message|>",
    ],
)
def test_no_draft_in_reasoning_is_taken(reasoning):
    for draft in ("\n```python\ng()\n```\n", "\n```python\ng()", "g()\n"):
        assert {
            find_code(reasoning.format(draft) + code).source
            for code in ("f(1)", "```py\nf(1)\n```")
        } == {"f(1)"}
    assert find_calls(reasoning.format('{"name": "g"}') + '{"name": "f", "x": 1}', PARAMETERS) == [
        ToolCall("f", {"x": 1})
    ]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Done",
        "42",
        "Answer: 42",
        "It is 42, I think.",
        "Paris (France).",
        "I could call `final_answer(20)` later.",
        "```python\n```",
        "```json\n{}\n```",
        "The answer is <code>42</code>.",
        "<think>\n```python\nf(1)\n```",
    ],
)
def test_prose_and_unfinished_reasoning_hold_no_code(reply):
    assert find_code(reply) is None


MARKS = st.sampled_from(
    [
        "```",
        "```python",
        "</code>",
        "<code>",
        "<think>",
        "</think>",
        "Observation:",
        "\n",
        "  ",
        "#",
    ]
)


@given(
    st.lists(MARKS).map("".join),
    st.sampled_from(["{}", "```python\n{}\n```", "Thought: so.\n<code>\n{}\n</code>"]),
)
@pytest.mark.slow
def test_no_mark_inside_a_string_changes_the_code(text, frame):
    code = f'final_answer("""{text}""")'

    assert find_code(frame.format(code)).source == code


@pytest.mark.parametrize(
    "piece",
    [
        "(",
        "`",
        "<code>```x``` ",
        "<code>",
        "'",
        '"""\\',
        '{"a":',
        "<think>",
        "<function=f><parameter=x>",
        "to=functions.",
        " ",
        "#",
        "```\n",
        "A ",
        "\n",
    ],
)
def test_a_degenerate_reply_holds_no_call_and_no_code_but_its_own(piece):
    for reply in (piece * 2000, "```python\n" + piece * 2000):
        code = find_code(reply, structured=True)

        assert code is None or set(code.source) <= {*piece, "\n"}
        assert find_calls(reply, PARAMETERS) == []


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
        '{"name": "f", "arguments": {"x": "}"}}\nObservation: 1\n'
        '{"name": "final_answer", "arguments": {"answer": 1}}',
        'Observation: it was 3.\nAction:\n{"name": "f", "arguments": {"x": "}"}}',
        'Use {"name": "tool", "arguments": {}} for {"name": "Ada"}: '
        '{"name": "f", "arguments": {"x": "}"}}',
        "{'name': 'f', 'arguments': {'x': '}'},}",
        '{"action": "f", "action_input": {"x": "}"}}',
        'Action: f\nAction Input: {"x": "}"}',
        '<function=f>{"x": "}"}</function>',
        "f('}')",
        "<tool_call>\n<function=f>\n<parameter=x>\n}\n</parameter>\n</function>\n</tool_call>",
        "<function=functions.f>\n<parameter=x>\n}\n</function>",
        '<invoke name="f"><parameter name="x">}</parameter></invoke>',
        "<tool_call>f\n<arg_key>x</arg_key>\n<arg_value>}</arg_value>\n</tool_call>",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>commentary "
        'to=functions.f <|constrain|>json<|message|>{"x": "}"}<|call|>',
        '<|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>{"x": "}"}<|tool_call_end|>',
        '[TOOL_CALLS]f{"x": "}"}',
        '{"name": "functions.f", "arguments": {"x": "}"}}',
        "[f(x='}')]",
    ],
)
def test_a_call_written_as_text_is_found(reply):
    assert [(call.name, call.arguments) for call in find_calls(reply, PARAMETERS)] == [
        ("f", {"x": "}"})
    ]


@pytest.mark.parametrize(
    "reply",
    [
        '{"name": "Ada"}',
        '{"name": "f", "arguments": {"x": {"name": "g"}',
        "f(g())",
        "f(1, 2)",
        "f(**{})",
        "h()",
        "<function=f>\n<parameter=x>\nhalf of a val",
        "<think><function=f><parameter=x>1</parameter></function></think>",
    ],
)
def test_data_and_broken_calls_are_no_calls(reply):
    assert find_calls(reply, PARAMETERS) == []


def test_the_schema_says_whether_an_unquoted_value_is_text():
    schemas = {"zip": {"type": "string"}, "n": {"type": "integer"}, "tags": {"type": "array"}}
    values = {"zip": "10115", "n": "2", "tags": '["a"]', "page": "  <b></parameter></b>\n"}
    inside = "".join(f"<parameter={key}>\n{text}\n</parameter>\n" for key, text in values.items())

    [call] = find_calls(f"<function=f>\n{inside}</function>", {"f": schemas})

    assert call.arguments == {**values, "n": 2, "tags": ["a"]}


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("functions.price", "price"),
        ("price<|channel|>commentary", "price"),
        ("assistant<|channel|>commentary to=functions.price", "price"),
        ("functions.price:0", "price"),
        ("default_api:price", "price"),
        ("[TOOL_CALLS]price", "price"),
        ("price.delete", "price.delete"),
        ("prices", "prices"),
    ],
)
def test_a_leaked_token_or_prefix_is_taken_off_a_name(name, meant):
    assert clean_name(name, ["price", "commentary"]) == meant


def test_marks_inside_an_argument_are_a_part_of_it():
    [call] = find_calls(
        'So:\n{"name": "f", "arguments": {"x": "<think>\nOutput: </think>"}}', PARAMETERS
    )

    assert call.arguments == {"x": "<think>\nOutput: </think>"}


@pytest.mark.parametrize(
    "reply",
    [
        '{"thought": "t", "code": "f(\'</think>\')"}',
        '```json\n{"thought": "t", "code": "f(\'</think>\')"}\n```',
        '<think>{"code": "g()"}</think>{"thought": "t", "code": "```python\nf(\'</think>\')\n```"}',
    ],
)
@pytest.mark.parametrize("structured", [True, False])
def test_structured_code_is_found_whatever_wraps_it(reply, structured):
    code = find_code(reply, structured=structured)

    assert (code.thought, code.source) == ("t", "f('</think>')")


def test_a_structured_agent_takes_a_plain_block_but_nothing_from_broken_json():
    assert find_code("```python\nf(1)\n```", structured=True).source == "f(1)"
    assert (
        find_code('{"thought": "Not ```python\nf(0)\n``` but", "code": "f(', structured=True)
        is None
    )
