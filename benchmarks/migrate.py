"""Port a copy of the corpus. Check that every file compiles, and a second run changes nothing."""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

from lint_corpus import CACHE, fetch

from toolpen_lint.migrate.migration import migrate

WHEELS = (
    "smolagents",
    "bpsa",
    "smolagents_colony",
    "smoltrace",
    "signnow_smolagents",
    "smolagents_nory",
)


def compiles(path: Path) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(path.read_bytes(), path, "exec")
    except SyntaxError:
        return False
    return True


def main() -> int:
    corpus = fetch()
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        copies = [str(shutil.copytree(corpus / wheel, Path(scratch, wheel))) for wheel in WHEELS]
        first = migrate(copies, scratch)
        first.outcome.write()
        files = list(Path(scratch).rglob("*.py"))
        broken = [path for path in files if not compiles(path)]
        changed_again = migrate(copies, scratch).outcome.contents
    ported = len(first.outcome.contents)
    print(f"ported {first.tools} tools in {ported} files, and listed {len(first.notes)} places")
    print(f"files that do not compile: {len(broken)} of {len(files)} (target 0)")
    print(f"files that could not be rewritten: {len(first.outcome.failures)} (target 0)")
    print(f"files changed by a second run: {len(changed_again)} (target 0)")
    return int(bool(broken or changed_again or first.outcome.failures))


if __name__ == "__main__":
    sys.exit(main())
