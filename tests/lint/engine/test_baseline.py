import json

import pytest

from toolpen_lint.files.baseline import FILE_NAME, without_baselined, write_baseline
from toolpen_lint.files.findings import Finding, Place, Severity

FLOW = "the model's `a` and `b` can read any path through `open`"
MISSING = "`yaml` is not a declared dependency"


def finding(rule, message):
    return Finding(rule, "TP1", Severity.ERROR, message, Place("a.py", 1, 1, 1, 2), tool="tide")


@pytest.mark.parametrize(
    ("rule", "stored", "now", "is_excused"),
    [
        ("missing-dependency", MISSING, f"{MISSING}, and only some releases of `x` have it", True),
        ("missing-dependency", MISSING, MISSING.replace("yaml", "toml"), False),
        ("tainted-path", FLOW, FLOW.replace("`open`", "`os.listdir`"), True),
        ("tainted-path", FLOW, FLOW.replace("`a` and `b`", "`b` and `a`"), True),
        ("tainted-path", FLOW, FLOW.replace("`b`", "`c`"), False),
        ("hidden-instructions", "it hides text", "it gives orders", False),
        ("ruff-F401", "`os` is unused", "`os` is imported twice", False),
    ],
)
def test_an_entry_is_matched_by_the_names_in_its_message(tmp_path, rule, stored, now, is_excused):
    path = tmp_path / FILE_NAME
    write_baseline(str(path), [finding(rule, stored)], (), str(tmp_path))

    left = without_baselined([finding(rule, now)] * 2, str(tmp_path))

    assert len(left) == (1 if is_excused else 2)
    assert json.loads(path.read_text())["findings"][0]["message"] == stored
