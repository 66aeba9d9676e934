"""Linting and fixing small projects, in this process."""

from tests.support.files import write_files
from toolpen_lint.engine.fixer import fix
from toolpen_lint.engine.linting import Request, lint


def lint_files(root, files, paths=(".",)):
    return lint(paths, cwd=write_files(root, files), cache=False)


def rules_found(report):
    return {finding.rule for finding in report.findings}


def fix_files(root, files, unsafe=False, select=None):
    """Return each file's text after `--fix`."""
    write_files(root, files)
    outcome = fix(Request((str(root),), str(root), select), {}, unsafe=unsafe)
    assert not outcome.failures
    outcome.write()
    return {name: (root / name).read_bytes().decode() for name in files}
