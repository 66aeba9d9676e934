"""Unzip the wheels of corpus.txt under .cache/corpus. They are never installed or run."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from uv import find_uv_bin

CACHE = Path(__file__).parents[1] / ".cache"
CORPUS = CACHE / "corpus"


def environment_with(name: str, *requirements: str) -> Path:
    """Return the `bin` of an environment of its own, for a program that toolpen's must not hold."""
    folder = CACHE / "peers" / name
    if not (folder / "bin" / name).exists():
        subprocess.run(
            [find_uv_bin(), "venv", "-q", "--clear", "-p", sys.executable, folder], check=True
        )
        subprocess.run(
            [find_uv_bin(), "pip", "install", "-q", "-p", folder, *requirements], check=True
        )
    return folder / "bin"


def fetch() -> Path:
    if not CORPUS.is_dir():
        pip = environment_with("pip", "pip") / "pip"
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            wanted = [
                "--no-deps",
                "--only-binary",
                ":all:",
                "-r",
                Path(__file__).with_name("corpus.txt"),
            ]
            subprocess.run([pip, "download", "-q", *wanted, "-d", scratch], check=True)
            for wheel in Path(scratch).glob("*.whl"):
                with zipfile.ZipFile(wheel) as archive:
                    archive.extractall(Path(scratch, "corpus", wheel.name.partition("-")[0]))
            Path(scratch, "corpus").rename(CORPUS)
    return CORPUS


if __name__ == "__main__":
    print(fetch())
