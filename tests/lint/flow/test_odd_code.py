"""The analysis must survive any code, however wrongly it calls a library."""

import random

import pytest

from tests.lint.linting import lint_files
from toolpen_lint.flow.library.dispatch import MODELS
from toolpen_lint.flow.library.methods import TEXT_METHODS

VALUES = """
    x n None True 8080 "" "/" "%(a)s%" "{0.a}{" "[(" "https://[" "file:" [] [x] ["sh","-c"] {}
    {"a":x} {x:n} (x,x) Box Box(x) helper lambda:x os os.environ Path(x) re.compile(x) f"{x}/{n}"
    x.split() (x,n)[n] (x)or[] x=="a" *x *[x,x] ...
    """.split()  # noqa: SIM905
KEYWORDS = [
    "shell",
    "timeout",
    "url",
    "base_url",
    "host",
    "mode",
    "key",
    "default",
    "args",
    "target",
]
GROUP_METHODS = [
    "append",
    "extend",
    "update",
    "insert",
    "setdefault",
    "get",
    "pop",
    "items",
    "union",
    "issubset",
]
HEADER = """\
from pathlib import Path
from toolpen import tool
class Box:
    def __init__(self, a=None): self.a = a
def helper(*a, **b): return a, b
"""


@pytest.mark.slow
def test_no_call_crashes_the_analysis(tmp_path):
    choose = random.Random(5)

    def value():
        return f"({choose.choice([value for value in VALUES if value[0] != '*'])})"

    def call(callee):
        arguments = choose.sample(VALUES, choose.randrange(4))
        arguments += [f"{name}={value()}" for name in choose.sample(KEYWORDS, choose.randrange(2))]
        return f"{callee}({', '.join(arguments + [f'**{value()}'] * (choose.random() < 0.1))})"

    callees = [*MODELS, *(f"{value()}.{name}" for name in [*TEXT_METHODS, *GROUP_METHODS] * 8)]
    operators = ["+", "%", "/", "|", "-", "*", "in", "==", "<=", "or", "and"]
    sinks = ["open", "os.system", "requests.get", "y"]
    tools = [
        f"@tool\ndef t{number}(x: str, n: int):\n"
        f"    y = {call(callee)} {choose.choice(operators)} {value()}\n"
        f"    if y: y[{value()}] = y\n"
        f"    return {call(choose.choice(sinks))}, open(y)\n"
        for number, callee in enumerate(callees)
    ]
    packages = {name.partition(".")[0] for name in MODELS if "." in name} - {
        "dict",
        "bytes",
        "globals()",
    }
    source = f"import {', '.join(sorted(packages))}\n{HEADER}{''.join(tools)}"
    assert len(lint_files(tmp_path, {"tools.py": source}).tools) == len(tools)
