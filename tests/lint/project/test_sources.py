"""Files as people save them, and files that cannot be checked."""

import json
import os

import pytest

from tests.lint.linting import lint_files

TOOL = '''\
from toolpen import tool
@tool
def tide(größe: int, day) -> str:
    """Go.

    Args:
        größe: G.
        day: D.
    """
'''


def places(report):
    return [(finding.rule, finding.line, finding.column) for finding in report.findings]


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": kind, "source": source} for kind, source in cells]})


@pytest.mark.parametrize(
    "content",
    [
        TOOL.encode("utf-8-sig"),
        TOOL.replace("\n", "\r\n").encode(),
        TOOL.replace("\n", "\r").encode(),
        TOOL.replace("    ", "\t").encode(),
        TOOL.replace("tool\n@", "tool #\x0c\u2028\n@").encode(),
    ],
)
def test_a_column_counts_characters_however_the_file_is_saved(tmp_path, content):
    assert places(lint_files(tmp_path, {"gezeiten ü.py": content})) == [("missing-type", 3, 22)]


def test_a_coding_line_is_obeyed(tmp_path):
    content = f"#!/usr/bin/env python\n# -*- coding: cp1252 -*-\n{TOOL}".encode("cp1252")

    assert places(lint_files(tmp_path, {"tools.py": content})) == [("missing-type", 5, 22)]


@pytest.mark.parametrize(
    "newer",
    [
        "type Pair[T = int] = tuple[T, T]",
        "class Box[\n    T: (int, str),\n    *Ts,\n]:\n    def get[U](self, u: U) -> T: ...",
        """text = f"{names["a"]!r:>{widths["b"]}} {'\\n'.join(names)} {f"{f"{1}"}"}" 'more'""",
        'text = f"{\n    1 + 2  # a comment\n}", 3',
        'page = t"{name} \\N{BULLET} {{"',
        "try:\n    pass\nexcept ValueError, os.error:\n    pass",
        "lazy import json\nflat = [*row for row in rows]",
        "merged = {**row for row in rows}",
    ],
)
def test_newer_syntax_is_linted_with_its_lines_intact(tmp_path, newer):
    report = lint_files(tmp_path, {"tools.py": f"{newer}\n{TOOL}"})

    assert places(report) == [("missing-type", newer.count("\n") + 4, 22)]


def test_data_flows_through_a_newer_f_string(tmp_path):
    source = TOOL.replace("day)", "day: str)") + '    return eval(f"{day.replace("^", "**")}")\n'

    assert [finding.rule for finding in lint_files(tmp_path, {"tools.py": source}).findings] == [
        "tainted-eval"
    ]


@pytest.mark.parametrize(
    ("content", "rule", "line", "words"),
    [
        (b"type A = int\n\ndef broken(:\n", "syntax-error", 3, "invalid syntax"),
        (b"\n\nname = '\xff'", "syntax-error", 3, "not valid UTF-8"),
        (b"# coding: klingon\n", "syntax-error", 1, "unknown encoding"),
        (b"a = 1\n\0", "syntax-error", 2, "null byte"),
        (b"a = 1\n" * 400_000, "unreadable-file", 1, "limit of 2 MB"),
        (b"a = " + b"(" * 100_000, "unreadable-file", 1, "200 brackets"),
        (b"a = 1" + b" + 1" * 200_000, "unreadable-file", 1, "chained operations"),
        (b"type A = int\na = " + b'f"{' * 5000, "unreadable-file", 1, "limit"),
        (
            "".join(f"{' ' * n}if a:\n" for n in range(150)).encode(),
            "unreadable-file",
            101,
            "100 indented blocks",
        ),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_file_is_one_finding_and_the_others_go_on(tmp_path, content, rule, line, words):
    bad, other = lint_files(tmp_path, {"bad.py": content, "tools.py": TOOL}).findings

    assert (bad.rule, bad.line, other.rule) == (rule, line, "missing-type")
    assert words in bad.message


def test_a_pipe_or_a_broken_link_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    (tmp_path / "link.py").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to(".")

    assert [(finding.path, finding.rule) for finding in lint_files(tmp_path, {}).findings] == [
        ("link.py", "unreadable-file"),
        ("pipe.py", "unreadable-file"),
    ]


def test_a_notebook_is_linted_by_cell_around_its_magics(tmp_path):
    content = notebook(
        ("markdown", "# Tides"),
        (
            "code",
            "%pip install \\\n  toolpen\nif True:\n"
            "    !ls 'a\nout = !ls\nlen?\nrest = (7\n    % 2)",
        ),
        ("code", "  box.lines = !ls\n  len(box.lines)"),
        ("code", "%%bash\nfor a in b; do echo; done"),
        ("code", f"%%time\nawait ready()\n{TOOL}"),
    )

    (finding,) = lint_files(tmp_path, {"tides.ipynb": content}).findings

    assert (finding.rule, finding.place.cell, finding.line) == ("missing-type", 5, 5)


def test_a_broken_cell_is_a_finding_and_the_other_cells_are_still_checked(tmp_path):
    undescribed = (
        'from toolpen import tool\n@tool\ndef tide(port: Name) -> str:\n    """Give the tide."""'
    )
    content = notebook(
        ("code", "Name = str\nprint(Name  # toolpen: ignore[missing-type]"),
        ("code", f"{undescribed}\ntype Port = str"),
        ("markdown", "# Notes"),
        ("code", "!ls\nthis is no code at all"),
    )

    findings = lint_files(tmp_path, {"tides.ipynb": content}).findings

    assert [
        (finding.rule, finding.place.cell, finding.line, finding.fix) for finding in findings
    ] == [
        ("syntax-error", 1, 2, None),
        ("undocumented-argument", 2, 3, None),
        ("syntax-error", 4, 2, None),
    ]


@pytest.mark.parametrize("content", ["{", "[]", '{"cells": [7]}', "[" * 100_000])
def test_a_broken_notebook_is_refused(tmp_path, content):
    assert places(lint_files(tmp_path, {"tides.ipynb": content})) == [("unreadable-file", 1, 1)]


def test_a_folder_that_cannot_be_entered_is_reported(tmp_path, monkeypatch):
    scandir = os.scandir

    def refusing(path):  # Permissions would not stop root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    files = {"locked/tools.py": "", "ignored/locked/tools.py": "", ".gitignore": "ignored/"}

    (finding,) = lint_files(tmp_path, files).findings

    assert (finding.path, finding.message) == (
        "locked",
        "the folder cannot be read: Permission denied",
    )


def test_a_coding_line_is_read_as_python_reads_it(tmp_path):
    content = f"# -*- coding: latin-1-dos -*-\n{TOOL}".encode("latin-1")

    assert places(lint_files(tmp_path, {"tools.py": content})) == [("missing-type", 4, 22)]


@pytest.mark.parametrize(
    ("default", "rule"),
    [
        ("(" * 150 + "1" + ")" * 150, "missing-type"),
        (" ".join(['"a"'] * 400), "missing-type"),
        ("[" * 150 + "]" * 150, "unreadable-file"),
        (" + ".join("1" * 1500), "unreadable-file"),
    ],
    ids=range(4),
)
def test_a_deep_header_cannot_crash_the_parser(tmp_path, default, rule):
    source = TOOL.replace("day)", f"day={default})")

    assert [finding.rule for finding in lint_files(tmp_path, {"tools.py": source}).findings] == [
        rule
    ]


def test_a_type_statement_defines_its_name_on_any_python(tmp_path):
    source = "type Size = int\n" + TOOL.replace("int, day", "Size = 1.5, day: Size = 1")

    assert places(lint_files(tmp_path, {"tools.py": source})) == [("default-type-mismatch", 4, 24)]


@pytest.mark.parametrize(
    "source",
    [
        "@(\n    tool\n)\ndef tide(day): ...",
        "@tool\ndef tide(day): 'Go.'; return (\n    1)",
        "@tool\ndef tide(day):\n    'Go.'; a = (\n1)\n    return a",
        "@tool\ndef tide(day) \\\n  :\n# A comment.\n    @(\n     tool)\n    class A: ...",
        "if True:\n\t@tool\n\tdef tide(\nday):\n\n\t\tfor a in b:\n\t\t\tpass\n\t\telse: pass",
        "\x0c@tool\ndef tide[T](day, /, *a: int, b: int, **c: int): ...",
        "class Tide(Tool):\n  name = 'a'; import os\n  if a:\n    b\n  def forward(self, day): 1",
    ],
)
def test_a_header_is_read_however_it_is_laid_out(tmp_path, source):
    report = lint_files(tmp_path, {"tools.py": f"from toolpen import Tool, tool\n{source}\n"})

    assert "`day` has no type" in [finding.message for finding in report.findings]
