"""The example in which an agent answers a question about a CSV file with a chart."""

import subprocess
import sys

import pytest

from tests.support.command import REPOSITORY
from tests.support.needs import need_any_sandbox, need_module
from toolpen_lint.engine.linting import lint

EXAMPLE = REPOSITORY / "examples/sales"


def test_the_example_has_no_findings():
    assert lint(["src"], cwd=EXAMPLE, cache=False).findings == ()


@pytest.mark.slow
def test_the_agent_answers_with_a_chart(tmp_path):
    need_any_sandbox()
    need_module("pandas")
    need_module("PIL")
    from PIL import Image

    done = subprocess.run([sys.executable, EXAMPLE / "ask.py"], cwd=tmp_path, capture_output=True)

    assert done.returncode == 0, done.stderr.decode()
    with Image.open(tmp_path / "chart.png") as chart:
        colours = {colour for _, colour in chart.convert("RGB").getcolors(1 << 20)}
    assert (31, 119, 180) in colours  # The colour of matplotlib's first bars.
