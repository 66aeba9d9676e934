"""toolpen as a user gets it: a wheel, installed in a new environment outside the checkout."""

import functools
import os
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from tests.support.command import REPOSITORY
from toolpen_runtime.image.store.claims import locked

# conftest.py names one folder for all the workers of a run, and removes it afterwards.
SCRATCH_VARIABLE = "TOOLPEN_TESTS_SCRATCH"


def uv(*arguments):
    done = subprocess.run([find_uv_bin(), *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@functools.cache
def installed_wheel():
    """Give the `bin` folder of that environment, which has no extras."""
    folder = Path(os.environ[SCRATCH_VARIABLE], "wheel")
    with locked(folder.with_suffix(".lock")):
        if not (folder / "venv/bin/toolpen").exists():
            uv("build", "--wheel", "--out-dir", folder, REPOSITORY)
            uv("venv", "--clear", "--python", sys.executable, folder / "venv")
            uv("pip", "install", "--python", folder / "venv", *folder.glob("*.whl"))
    return folder / "venv/bin"
