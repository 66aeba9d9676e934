"""Running the `toolpen` command as a user would."""

import os
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def toolpen(*arguments, cwd=None, env=None, input=None):
    return subprocess.run(
        [sys.executable, "-P", "-m", "toolpen", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        input=input or "",
        capture_output=True,
        text=True,
    )
