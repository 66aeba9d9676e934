"""Every rule's own examples hold, and so does every shared case."""

import tomllib

import pytest

from tests.lint.linting import fix_files, lint_files, rules_found
from tests.support.command import REPOSITORY
from tests.support.files import write_files
from toolpen_lint.engine.examples import example_fault
from toolpen_lint.reports import reference
from toolpen_lint.rules import all_rules
from toolpen_lint.rules.rule import Bad, Good

EXAMPLES = [
    pytest.param(rule, example, id=f"{name}-{number}")
    for name, rule in all_rules().items()
    for number, example in enumerate(rule.examples)
]
CASES = [
    case
    for name in ("lint.toml", "lint-flaws.toml")
    for case in tomllib.loads((REPOSITORY / "tests/cases" / name).read_bytes().decode())["case"]
]


@pytest.mark.parametrize(("rule", "example"), EXAMPLES)
def test_an_example_is_reported_exactly_as_it_says(rule, example):
    assert example_fault(rule, example) is None


def test_every_rule_has_a_code_of_its_own_and_both_kinds_of_example():
    rules = all_rules().values()
    assert len({rule.code for rule in rules}) == len(rules)
    assert [
        rule.name for rule in rules if {type(example) for example in rule.examples} != {Bad, Good}
    ] == []


def test_the_rule_reference_is_current():
    written = (REPOSITORY / "docs/rules.md").read_text(encoding="utf-8")
    assert written == reference.manual(), "run: toolpen rule --all > docs/rules.md"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_shared_case_holds(tmp_path, case):
    project = f'[project]\nname = "case"\ndependencies = {case.get("dependencies", [])}\n'
    files = {**case.get("files", {}), "tools.py": case["source"]}
    write_files(tmp_path, {**files, "pyproject.toml": project + case.get("pyproject", "")})
    if "fix" in case:
        fix_files(tmp_path, {}, unsafe="--unsafe-fixes" in case["fix"])

    found = rules_found(lint_files(tmp_path, {}))

    assert found >= set(case.get("finds", ()))
    assert not found & set(case.get("spares", ()))
    assert not (case.get("clean") and found)
