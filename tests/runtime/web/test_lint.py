import json
from pathlib import Path

import pytest

from toolpen.cli import main
from toolpen_runtime import web


@pytest.mark.slow
def test_the_bundled_tools_are_clean_under_our_own_linter(capsys):
    main(["lint", "--strict", "--no-cache", "--format", "json", str(Path(web.__file__).parent)])
    report = json.loads(capsys.readouterr().out)
    assert [tool["name"] for tool in report["tools"]] == [
        "web_search",
        "web_search",
        "visit_webpage",
    ]
    assert report["findings"] == []
