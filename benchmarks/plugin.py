"""What installing toolpen adds to pytest in a project that has nothing to do with it.

Each figure is the least CPU time of a whole `pytest` process that runs one test, over interleaved runs.
"""

import resource
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from uv import find_uv_bin

REPOSITORY = Path(__file__).parents[1]
FOLDER = REPOSITORY / ".cache" / "benchmarks" / "plugin"
ROUNDS = 15
TARGET = 0.05


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], check=True)


def environment(name, *installs):
    """Make an environment with pytest, then run each of `installs` in it. Give its pytest."""
    folder = FOLDER / name
    uv("venv", "--clear", "--python", sys.executable, folder)
    for arguments in ([f"pytest=={metadata.version('pytest')}"], *installs):
        uv("pip", "install", "--python", folder, *arguments)
    return folder / "bin" / "pytest"


def cpu_seconds(command, project):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*command, "-q"], cwd=project, env={}, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    uv("build", "--wheel", "--clear", "--out-dir", FOLDER / "dist", REPOSITORY)
    [wheel] = (FOLDER / "dist").glob("*.whl")
    whole = environment("whole", [wheel])
    commands = {
        "pytest alone": [environment("alone")],
        "with toolpen's plugin": [environment("plugin", ["--no-deps", wheel])],
        "with toolpen's dependencies too": [whole],
        "the same, with -p no:typeguard": [whole, "-p", "no:typeguard"],
    }
    with tempfile.TemporaryDirectory() as project:
        Path(project, "pyproject.toml").write_text('[project]\nname = "unrelated"\nversion = "1"\n')
        Path(project, "test_one.py").write_text("def test_one():\n    assert 1 + 1 == 2\n")
        rounds = [[cpu_seconds(command, project) for command in commands.values()] for _ in range(ROUNDS)]
    least = list(map(min, zip(*rounds, strict=True)))
    for name, seconds in zip(commands, least, strict=True):
        target = f"  (target: under {TARGET:.0%})" if name.endswith("plugin") else ""
        print(f"{name:<34}{seconds * 1000:5.0f} ms {seconds / least[0] - 1:+7.1%}{target}")


if __name__ == "__main__":
    main()
