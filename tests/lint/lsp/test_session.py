import random

import pytest

from tests.support.files import write_files
from toolpen_lint.engine.linting import lint
from toolpen_lint.engine.plugins import load_plugins
from toolpen_lint.engine.visiting import HeaderVisitor
from toolpen_lint.lsp.session import Session

TIDE = 'def tide(harbour: str) -> str:\n    """Run `harbour`."""\n    return work(harbour)\n'
SERVER = "from fastmcp import FastMCP\nserver = FastMCP()\n"
VERSIONS = {
    "tools.py": [
        f"from first import work\n{TIDE}",
        f"from first import work\nfrom app import server\n@server.tool\n{TIDE}",
        f"from second import work\n{TIDE}",
    ],
    "first.py": ["from second import work", "work = repr", "def ("],
    "second.py": ["def work(text):\n    return eval(text)", "def work(text):\n    return text"],
    "app.py": [SERVER, f"{SERVER}import tools\nserver.tool(tools.tide)", ""],
    "other.py": ["", f"from app import server\n@server.tool\n{TIDE}"],
}


@pytest.mark.slow
def test_after_any_edits_the_findings_are_those_of_a_fresh_run(tmp_path):
    texts = {name: versions[0] for name, versions in VERSIONS.items()}
    write_files(tmp_path, {**texts, "pyproject.toml": ""})
    session, choose, seen = Session(str(tmp_path), load_plugins()), random.Random(1).choice, set()

    for _ in range(60):
        name = choose(list(VERSIONS))
        texts[name] = choose(VERSIONS[name])
        session.edit(str(tmp_path / name), texts[name])
        findings = session.findings(str(tmp_path / "tools.py"), is_typing=True)
        found = [(f.rule, f.line) for f in findings if f.path.endswith("tools.py")]

        fresh = lint(["tools.py"], cwd=tmp_path, sources=texts, cache=False).findings
        assert found == [(finding.rule, finding.line) for finding in fresh]
        seen.update(rule for rule, _ in found)
    assert seen == {"tainted-eval", "duplicate-tool"}


def test_typing_checks_only_the_tools_that_an_edit_can_touch(tmp_path, monkeypatch):
    def source(first="", work="repr(text)"):
        helper = f"def work(text):\n    return {work}\n"
        moon = (
            "@server.tool\ndef moon(text: str) -> str:\n"
            '    """Run `text`."""\n    return eval(text)'
        )
        return "\n\n".join([SERVER + first, helper, f"@server.tool\n{TIDE}", moon])

    path, checked, visit = str(tmp_path / "tools.py"), [], HeaderVisitor.findings
    monkeypatch.setattr(
        HeaderVisitor, "findings", lambda self, tool: checked.append(tool.name) or visit(self, tool)
    )
    session = Session(str(tmp_path), load_plugins())
    session.edit(path, source())
    session.findings(path)

    for text, expected in [
        (source(work="(\n        eval(text)\n    )"), {"tide"}),
        (source(), {"tide"}),
        (source(first="eval = repr"), {"tide", "moon"}),
    ]:
        checked.clear()
        session.edit(path, text)
        found = [(finding.tool, finding.line) for finding in session.findings(path, is_typing=True)]

        assert set(checked) == expected
        assert found == [(finding.tool, finding.line) for finding in session.findings(path)]
