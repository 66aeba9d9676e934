import json
import textwrap

import libcst
import pytest

from tests.lint.linting import fix_files, lint_files, rules_found
from tests.support.files import write_files
from toolpen_lint.engine.fixer import fix
from toolpen_lint.engine.linting import Request
from toolpen_lint.rules import implicit_optional

OPTIONAL = 'from toolpen import tool\n\n@tool\ndef greet(title: str = None) -> str:\n    "Grüße."\n'
ONLY = ("implicit-optional",)


def tool_with(docstring, framework="toolpen"):
    text = textwrap.indent(docstring, "    ").lstrip()
    return (
        f"from {framework} import tool\n\n@tool\n"
        f'def tide(port: str, day: str) -> str:\n    """{text}"""\n'
    )


def fixed_bytes(root, content, name="tools.py"):
    fix(
        Request((str(write_files(root, {name: content})),), str(root), ONLY), {}, unsafe=False
    ).write()
    return (root / name).read_bytes()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "Go.\n\nArgs:\n    city (str): A city.\n    day: D.",
            "Go.\n\nArgs:\n    port (str): A city.\n    day: D.",
        ),
        (
            "Go.\n\n:param day: D.\n:param ports: P.\n:type ports: str",
            "Go.\n\n:param day: D.\n:param port: P.\n:type port: str",
        ),
        (
            "Go.\n\nArgs:\n    port: P.\n    old: O,\n        o.\n    day: D.",
            "Go.\n\nArgs:\n    port: P.\n    day: D.",
        ),
    ],
)
def test_entries_are_renamed_and_removed_in_the_docstrings_own_style(tmp_path, before, after):
    fixed = fix_files(tmp_path, {"tools.py": tool_with(before)}, unsafe=True)

    assert fixed == {"tools.py": tool_with(after)}
    assert rules_found(lint_files(tmp_path, {})) == set()


@pytest.mark.parametrize(
    "docstring",
    [
        "Go.",
        "Go.\n\nArgs:\n    port: P.\n    dry_run: Nothing is deleted.",
        "Go.\n\nArgs:\n    port: P.\n    days: How many.",
        "Go.\n\nArgs:\n    old: Words that `day` may need.\n    port: P.",
        "Go.\n\n:param port: P.\n:param dry_run: Nothing is deleted.",
    ],
)
def test_a_safe_fix_neither_moves_nor_loses_nor_invents_a_description(tmp_path, docstring):
    files = {"tools.py": tool_with(docstring)}

    assert fix_files(tmp_path, files) == files


def test_a_safe_fix_respells_an_entry(tmp_path):
    fixed = fix_files(tmp_path, {"tools.py": tool_with("Go.\n\nArgs:\n    Port_: P.\n    day: D.")})

    assert fixed == {"tools.py": tool_with("Go.\n\nArgs:\n    port: P.\n    day: D.")}


def test_every_parameter_on_one_line_is_fixed_in_one_run(tmp_path):
    names = [f"p{number}" for number in range(15)]
    source = OPTIONAL.replace("title: str = None", ", ".join(f"{n}: str = None" for n in names))

    assert fixed_bytes(tmp_path, source.encode()).count(b"str | None = None") == len(names)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "Go.\nParameters:\n- port - P.\n- day (list(str)) : D.",
            "Go.\n\nArgs:\n    port: P.\n    day (list[str]): D.",
        ),
        (
            "Go.\n\n:param port: P.\n:param str day: D.",
            "Go.\n\nArgs:\n    port: P.\n    day (str): D.",
        ),
        (
            "Go.\n\nArgs:\n    port: P.\n    day: D.\n\nNote: \\d.",
            "Go.\n\nNote: \\d.\n\nArgs:\n    port: P.\n    day: D.",
        ),
    ],
)
def test_a_layout_that_smolagents_misreads_is_laid_out_again(tmp_path, before, after):
    fixed = fix_files(tmp_path, {"tools.py": tool_with(before, "smolagents")})

    assert fixed["tools.py"] == tool_with(after, "smolagents")


def test_words_that_belong_to_no_entry_are_never_removed(tmp_path):
    files = {
        "tools.py": tool_with(
            "Go.\n\nArguments:\n    Give both.\n    port: P.\n    day: D.", "smolagents"
        )
    }

    assert fix_files(tmp_path, files) == files


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("'list[int]'", "'list[int] | None'"),
        ("Annotated[int, 'n']", "Annotated[int | None, 'n']"),
        ("int|str", "int|str | None"),
    ],
)
def test_none_is_added_where_it_belongs(tmp_path, before, after):
    source = "from typing import Annotated\n" + OPTIONAL.replace("str =", "%s =")

    assert fixed_bytes(tmp_path, (source % before).encode()) == (source % after).encode()


@pytest.mark.parametrize(
    "content",
    [
        OPTIONAL.replace("\n", "\r\n").encode("utf-8-sig"),
        OPTIONAL.replace("\n", "\r").encode(),
        OPTIONAL.replace("\n", "\r\n", 2).encode(),
        OPTIONAL.replace("    ", "\t").rstrip().encode(),
        f"# coding: latin-1\n{OPTIONAL}".encode("latin-1"),
        f"type Name = str\n{OPTIONAL}    return f'{{title['a']}}'\n\x0c\n".encode(),
    ],
)
def test_a_fix_keeps_every_other_byte(tmp_path, content):
    assert fixed_bytes(tmp_path, content) == content.replace(b"str = None", b"str | None = None")


def test_a_notebook_is_fixed_in_its_cell_and_nowhere_else(tmp_path):
    cells = ["!pip install toolpen\n%time 1", "%%bash\necho é", f"files = !ls\n{OPTIONAL}", ""]
    notebook = {
        "cells": [
            {"cell_type": "code", "source": cell.splitlines(True), "outputs": []} for cell in cells
        ]
    }
    content = (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()

    assert fixed_bytes(tmp_path, content, "tools.ipynb") == content.replace(
        b"str = None", b"str | None = None"
    )


def test_a_fix_whose_result_does_not_parse_is_undone(tmp_path, monkeypatch):
    monkeypatch.setattr(implicit_optional, "_or_none", lambda node: libcst.Name("class"))
    write_files(tmp_path, {"tools.py": OPTIONAL})

    outcome = fix(Request((str(tmp_path),), str(tmp_path), ONLY), {}, unsafe=False)

    assert not outcome.contents
    assert "tools.py was not fixed: the result would not parse" in outcome.summary("Fixed")


def test_an_ignored_finding_is_not_fixed(tmp_path):
    content = OPTIONAL.replace("-> str:", "-> str:  # toolpen: ignore[implicit-optional]").encode()

    assert fixed_bytes(tmp_path, content) == content


def test_entries_that_are_made_by_escapes_are_left_alone(tmp_path):
    source = (
        "from toolpen import tool\n@tool\ndef add(a: int, b: int) -> int:\n"
        '    "Add.\\n\\nArgs:\\n    a: First."\n'
    )

    assert fix_files(tmp_path, {"tools.py": source}) == {"tools.py": source}
