"""Rules of one's own: their API, and how they are loaded."""

import json
import sys
import textwrap

import pytest

from tests.support.command import toolpen
from tests.support.files import write_files
from toolpen.cli import main
from toolpen_lint.engine.linting import lint

HEAD = "import libcst as cst\nfrom toolpen.lint import Bad, Good, Rule\n"
MONEY = '''
    class FloatMoney(Rule):
        """A price is a float.

        Floats round.
        """

        code = "ACME1"
        examples = (
            Bad(
                "@tool\\ndef pay(price: float) -> str: ...",
                line=2,
                fixed="@tool\\ndef pay(price: int) -> str: ...",
            ),
            Good("@tool\\ndef pay(price: int) -> str: ..."),
        )

        def visit_Annotation(self, node):
            if node.annotation.deep_equals(cst.Name("float")):
                self.report(node, "use cents", replacement=cst.Annotation(cst.Name("int")))
    '''
TOOL = '''\
from toolpen import tool

def no_tool(price: float): ...

# Kept.
@tool
def pay(price: float) -> str:
    """Pay.

    Args:
        price: How much.
    """
    total: float = price  # Kept too.
    return str(total)
'''
CLASS = '''\
from toolpen import Tool

if True:
    class Pay(Tool):
        name = "pay"

        def helper(self, rate: float):
            return rate

        fee: float = 0.5

        def forward(self, price: float) -> str:
            """Pay.

            Args:
                price: How much.
            """
            return "paid"
'''


def rule_with(body):
    head = 'class Own(Rule):\n    """Own."""\n    code = "OWN1"\n'
    return head + textwrap.indent(textwrap.dedent(body), "    ")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(*arguments, rules=MONEY, source=None, settings=""):
        files = {"rules.py": HEAD + textwrap.dedent(rules), "pyproject.toml": settings}
        write_files(tmp_path, files | ({"tools.py": source} if source else {}))
        code = main(["lint", "tools.py", "--plugin=rules.py", "--format=concise", *arguments])
        return code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("source", "places"), [(TOOL, ["7:16"]), (CLASS, ["10:14", "12:34"])], ids=["function", "class"]
)
def test_a_rule_visits_only_headers_and_its_fix_changes_nothing_else(run, tmp_path, source, places):
    code, output = run(source=source)

    assert code == 1
    assert output.splitlines()[: len(places) + 1] == [
        *(f"tools.py:{place}: ACME1 error[float-money]: use cents" for place in places),
        f"Checked 1 tool in 1 file: {len(places)} error{'s' * (len(places) - 1)}.",
    ]
    assert run("--fix")[0] == 1
    assert run("--fix", "--unsafe-fixes")[0] == 0
    expected = source.replace("price: float) ->", "price: int) ->").replace(
        "e: float = 0", "e: int = 0"
    )
    assert (tmp_path / "tools.py").read_text() == expected


def test_a_rule_can_ask_for_the_body(run):
    rules = MONEY.replace('code = "ACME1"', 'code = "ACME1"; needs_body = True')

    assert [line[:14] for line in run(rules=rules, source=TOOL)[1].splitlines()[:2]] == [
        "tools.py:7:16:",
        "tools.py:13:12",
    ]


@pytest.mark.parametrize(
    ("hook", "before", "after"),
    [
        (
            """
            def visit_FunctionDef(self, node):
                if node.name.value == "pay":
                    self.report(node, "x", replacement=node.with_changes(name=cst.Name("buy")))
            """,
            "def pay",
            "def buy",
        ),
        (
            """
            def visit_FunctionDef(self, node):
                if not node.get_docstring():
                    body = [cst.parse_statement('"Pay."'), *node.body.body]
                    self.report(node, "x", replacement=node.with_deep_changes(node.body, body=body))
            """,
            "    total",
            '    "Pay."\n    total',
        ),
        (
            """
            def visit_Param(self, node):
                self.report(node, "x", replacement=cst.RemoveFromParent())
            """,
            "pay(price: float)",
            "pay()",
        ),
    ],
    ids=["the function", "its body", "a removal"],
)
def test_a_replacement_keeps_the_body_that_the_rule_never_saw(run, tmp_path, hook, before, after):
    source = TOOL[: TOOL.index('    """')] + TOOL[TOOL.index("    total") :]

    run("--fix", "--unsafe-fixes", "--select=OWN1", rules=rule_with(hook), source=source)

    assert (tmp_path / "tools.py").read_text() == source.replace(before, after)


def test_a_plug_in_works_with_select_ignores_the_baseline_and_sarif(run):
    commented = TOOL.replace("-> str:", "-> str:  # toolpen: ignore[ACME1]")
    assert run("--strict", source=commented)[0] == 0
    assert run("--select=TP", source=TOOL)[0] == 0
    assert run("--select=ACME")[0] == 1
    assert run(settings='[tool.toolpen.lint]\nignore = ["float-money"]')[0] == 0

    (rule,) = json.loads(run("--format=sarif")[1])["runs"][0]["tool"]["driver"]["rules"]
    assert (rule["id"], rule["shortDescription"]["text"]) == ("float-money", "A price is a float.")

    run("--update-baseline")
    assert run() == (0, "Checked 1 tool in 1 file: no findings (1 more in the baseline).\n")


def test_an_edited_plug_in_is_not_answered_from_the_cache(run):
    assert "use cents" in run(source=TOOL)[1]
    assert "use pence" in run(rules=MONEY.replace("cents", "pence"))[1]


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("import nothing_of_that_name", "`rules.py` cannot be loaded: ModuleNotFoundError"),
        ("def (", "cannot be loaded: SyntaxError"),
        ("raise SystemExit(0)", "cannot be loaded: SystemExit"),
        ("", "has no rules"),
        (MONEY.replace('code = "ACME1"', ""), "`float-money` of `rules.py` has no `code`"),
        (MONEY.replace("ACME1", "TP101"), "reserved"),
        (MONEY.replace("FloatMoney", "MissingType"), "same name or code as `missing-type`"),
        (MONEY.replace("visit_Annotation", "visit_Anotation"), "Did you mean `visit_Annotation`?"),
        (rule_with("severity = 'fatal'"), "has the severity 'fatal'"),
        (rule_with("def visit_Param(self, node):\n    1 / 0"), "by zero (/"),
        (rule_with("def visit_Param(self, node):\n    self.report(cst.Name('a'), '')"), "visited"),
        (rule_with("def __init__(self, size): ..."), "the rule `own` of the plug-in"),
    ],
    ids=range(12),
)
def test_a_broken_plug_in_is_named(run, rules, words):
    code, output = run(rules=rules, source=TOOL)

    assert (code, output.count("\n")) == (2, 1)
    assert words in output
    assert "toolpen_lint" not in output


def installed(folder):
    files = {
        "house.py": HEAD + textwrap.dedent(MONEY),
        "house-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: house\nVersion: 1\n",
        "house-1.dist-info/entry_points.txt": "[toolpen.rules]\nmoney = house:FloatMoney\n",
    }
    return write_files(folder, files)


def test_an_installed_plug_in_is_noticed_at_once(tmp_path, monkeypatch):
    project = write_files(tmp_path / "project", {"tools.py": TOOL})
    monkeypatch.syspath_prepend(write_files(tmp_path / "site", {"other.py": ""}))
    assert not lint(["."], cwd=project).findings

    installed(tmp_path / "site")

    assert [finding.code for finding in lint(["."], cwd=project).findings] == ["ACME1"]
    del sys.modules["house"]


def test_nothing_in_the_checked_project_loads_a_plug_in(tmp_path, monkeypatch, capsys):
    write_files(installed(tmp_path), {"tools.py": TOOL})
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # As `python -m toolpen` does.
    assert main(["lint"]) == 0

    write_files(tmp_path, {"pyproject.toml": '[tool.toolpen.lint]\nplugins = ["house"]'})
    assert main(["lint"]) == 2
    assert "house" not in sys.modules


@pytest.mark.slow
def test_pytest_runs_the_examples_of_a_new_rule_and_says_how_one_fails(pytester):
    assert toolpen("new", "rule", "vague-name", cwd=pytester.path).returncode == 0
    pytester.makepyfile(money=HEAD + textwrap.dedent(MONEY).replace("line=2", "line=1"))

    result = pytester.runpytest_subprocess()

    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["*should report at line 1, but reports at line 2*"])
