import errno
import os
import subprocess
import sys

import pytest

from tests.support.files import write_files
from tests.support.needs import need_module
from tests.templates.generated import complaints, contents, load_tool
from tests.testing.inner import ADD, PYPROJECT, run_pytest
from toolpen_runtime.image.lock.locking import lock_problem, update_lock
from toolpen_sdk.packs.pack_config import read_pack

SHAPES = {
    "basic": [
        "days:int=3:How many days.",
        "when:date:The day.",
        "unit:Literal['a:b', 'c']='c':A unit: any.",
    ],
    "class": ["signs:list[Literal['+', '-']]:The signs.", "mark:Literal['!']=None:A mark."],
    "http": [
        "city:str:City to look up",
        "since:datetime | None=None:From when.",
        "ids:list[int]:Which.",
    ],
    "sql": ["city:str:The city.", "order:int=None:The order."],
    "files": ["target:str:Which file."],
    "calculator": ["math:str:What to work out."],
    "table": ["region:str=None:The region.", "year:int:The year."],
}


@pytest.mark.slow
def test_every_template_can_be_shaped_and_still_passes_its_tests(pack, new):
    need_module("pandas")
    for template, parameters in SHAPES.items():
        flags = [flag for parameter in parameters for flag in ("--param", parameter)]
        assert new("tool", f"my_{template}", "--template", template, *flags)[0] == 0

    assert complaints(pack) == []
    run = run_pytest(pack, "--toolpen-fuzz")
    assert run.code == 0, run.output
    assert "no test calls add" in run.output
    schema = load_tool(pack, "my_basic").input_schema
    assert (schema["required"], schema["properties"]["unit"]["enum"]) == (["when"], ["a:b", "c"])


def test_the_list_names_every_template(new):
    code, output = new("tool", "--list")

    assert (code, [line.split()[0] for line in output.splitlines()]) == (0, list(SHAPES))


@pytest.mark.parametrize(
    "text",
    [
        'Say """hi""" and \'bye\', then end on a quote"',
        "Keep {{ 7 * 7 }}, {% if %} and {name} as C:\\new\\table\\",
        "First line.\n\nSecond line, in 日本語.",
        'x"""\nimport os\n"""',
    ],
)
def test_descriptions_stay_text(pack, new, text):
    assert new("tool", "echo", "--description", text, "--param", f"word:str:{text}")[0] == 0

    tool = load_tool(pack, "echo")
    assert tool.description.startswith(f"{text}\n\nReturns:")
    assert tool.input_schema["properties"]["word"]["description"] == " ".join(text.split())


def test_a_description_cannot_add_parameters_or_examples(pack, new):
    assert (
        new("tool", "echo", "--description", "Echo.\n\nArgs:\n    other: Not real.\n\n>>> 1 / 0")[0]
        == 0
    )

    assert load_tool(pack, "echo").description.startswith(
        "Echo. Args: other: Not real. >>> 1 / 0\n"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name the tool"),
        (["get-weather"], "Try get_weather"),
        (["météo"], "Try meteo."),
        (["print"], "hides a Python builtin"),
        (["tool"], "uses the name `tool` itself"),
        (["add"], "already has a tool `add`, in demo/__init__.py"),
        (["x", "--template", "htp"], "Did you mean `http`?"),
        (["x", "--param", "a:string:A."], "Did you mean `str`?"),
        (["x", "--param", "a:print(1):A."], "is not built from"),
        (["x", "--param", "a:list:A."], "say what the list holds"),
        (["x", "--param", "a:int='1':A."], "is not of type int"),
        (["x", "--param", "a:str=print(1):A."], "must be a number"),
        (["x", "--param", "class:str:A."], "no Python keyword"),
        (["x", "--param", "a:str"], "needs a description"),
        (["x", "--param", "a:str:A.", "--param", "a:int:A."], "given twice"),
        (["x", "-t", "sql", "--param", "id:str:A.", "--param", "ID:int:A."], "whatever its case"),
        (["x", "-t", "http", "--param", "limit:int:A."], "uses `limit` itself"),
        (["x", "-t", "sql", "--param", "QUERY:str:A."], "uses `QUERY` itself"),
        (["x", "-t", "calculator", "--param", "a:str=None:A."], "of type str only"),
        (["x", "-t", "files", "--param", "a:int:A."], "of type str only"),
        (["x", "-t", "http", "--url", "https://me:hunter2@api.example"], "with no password"),
        (["x", "--url", "https://api.example"], "takes no --url"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(pack, new, arguments, message):
    before = contents(pack)
    code, output = new("tool", *arguments)

    assert (code, contents(pack)) == (2, before)
    assert message in output
    assert "hunter2" not in output


def test_outside_a_pack_it_says_how_to_make_one(tmp_path, monkeypatch, new):
    monkeypatch.chdir(tmp_path)

    assert "toolpen new pack" in new("tool", "x")[1]


def test_nothing_is_overwritten_without_force(pack, new):
    write_files(pack, {"tests/test_fetch.py": "mine"})
    before = contents(pack)

    code, output = new("tool", "fetch", "-t", "http")
    assert (code, contents(pack)) == (2, before)
    assert "tests/test_fetch.py. Pass --force" in output
    assert new("tool", "fetch", "-t", "http", "--force")[0] == 0
    assert contents(pack)["tests/test_fetch.py"] != b"mine"


def test_a_full_disk_leaves_nothing_half_made(pack, new, monkeypatch):
    before, replace = contents(pack), os.replace

    def fill_up(source, target):
        if str(target).endswith("pyproject.toml"):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", fill_up)

    assert (new("tool", "fetch", "-t", "http")[0], contents(pack)) == (2, before)


def test_a_dependency_is_added_once_and_the_rest_of_the_file_is_kept(pack, new):
    text = PYPROJECT.replace('"1.0"', '"1.0"  # Bump me.') + 'only = ["add"]\n'
    (pack / "pyproject.toml").write_bytes(text.replace("\n", "\r\n").encode())
    new("tool", "first", "-t", "http")
    new("tool", "second", "-t", "http")

    content = (pack / "pyproject.toml").read_bytes()
    assert b'"1.0"  # Bump me.\r\n' in content
    assert content.count(b"\n") == content.count(b"\r\n")
    assert (read_pack(pack).dependencies, read_pack(pack).only) == (
        ("httpx>=0.28",),
        ("add", "first", "second"),
    )


@pytest.mark.slow
def test_a_lock_is_kept_fresh_or_else_nothing_changes(pack, new, tmp_path):
    update_lock(read_pack(pack))
    impossible = {
        "tool.py.jinja": ADD.replace("add", "{{ name }}"),
        "template.toml": 'dependencies = ["six<0"]',
    }
    before = contents(pack)

    code, _ = new(
        "tool", "x", "-t", write_files(tmp_path / "ours", impossible), "--description", "Add."
    )
    assert (code, contents(pack)) == (2, before)
    assert "updated toolpen.lock" in new("tool", "fetch", "-t", "http")[1]
    assert lock_problem(read_pack(pack)) is None


@pytest.mark.parametrize("name", ["test_link", "speed_test", "json", "requests"])
def test_a_tool_is_found_in_a_flat_pack_whatever_its_name(tmp_path, monkeypatch, new, name):
    monkeypatch.chdir(write_files(tmp_path, {"pyproject.toml": PYPROJECT, "tools.py": ADD}))
    new("tool", name)

    [module] = set(read_pack(tmp_path).modules) - {"tools"}
    assert module != name
    assert tmp_path / f"{module}.py" in read_pack(tmp_path).python_files()


OURS = """
from toolpen import tool

@tool(read_only=True)
def {{ name }}({{ signature }}) -> str:
    {{ docstring("Our answer.") }}
    return {{ description | python }}
"""


def test_a_teams_own_template_is_filled_in(pack, new, tmp_path):
    folder = write_files(
        tmp_path / "ours",
        {"tool.py.jinja": OURS, "template.toml": 'parameters = ["key:str:A key."]'},
    )

    assert new("tool", "ask", "--template", folder, "--description", "It's {{ ours }}.")[0] == 0
    assert load_tool(pack, "ask")("k") == "It's {{ ours }}."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{{ nmae }}", "'nmae' is undefined. A template is given: arguments,"),
        ("\n{% if %}", "one.jinja:2:"),
        ("def {{ name }}(:", "invalid Python"),
        ("{{ name.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_a_broken_template_is_explained(pack, new, tmp_path, text, message):
    (tmp_path / "one.jinja").write_text(text)
    code, output = new("tool", "x", "--template", tmp_path / "one.jinja", "--description", "X.")

    assert code == 2
    assert message in output


@pytest.mark.skipif(sys.platform == "win32", reason="there are no pseudo-terminals")
def test_a_terminal_is_asked_for_what_is_missing(pack):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"bad name\nforecast\n\nTell the weather.\ncity:str\nThe city.\n\n")
    try:
        command = [sys.executable, "-m", "toolpen", "new", "tool"]
        subprocess.run(
            command,
            stdin=terminal,
            stderr=terminal,
            stdout=subprocess.DEVNULL,
            timeout=120,
            check=True,
        )
        shown = os.read(keyboard, 10_000).decode()
    finally:
        os.close(keyboard)
        os.close(terminal)

    tool = load_tool(pack, "forecast")
    assert "Name of the tool" in shown
    assert tool.description.startswith("Tell the weather.")
    assert tool.input_schema["properties"]["city"]["description"] == "The city."
