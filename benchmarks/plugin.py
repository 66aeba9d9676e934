"""What installing toolpen adds to pytest in a project that has nothing to do with it.

Each round takes the CPU time of a whole `pytest` process that runs one test, in every environment,
in a shuffled order. What an environment adds is the median, over the rounds, of its ratio to pytest
alone in the same round. A second environment with pytest alone shows how much of a figure can be
noise.
"""

import random
import resource
import statistics
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from uv import find_uv_bin

REPOSITORY = Path(__file__).parents[1]
FOLDER = REPOSITORY / ".cache" / "benchmarks" / "plugin"
ROUNDS = 80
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


def measure(commands, project):
    """Give each command's times, by round."""
    times = {name: [] for name in commands}
    order = random.Random(0)
    for _ in range(ROUNDS):
        for name in order.sample(list(commands), len(commands)):
            times[name].append(cpu_seconds(commands[name], project))
    return times


def main():
    uv("build", "--wheel", "--clear", "--out-dir", FOLDER / "dist", REPOSITORY)
    [wheel] = (FOLDER / "dist").glob("*.whl")
    whole = environment("whole", [wheel])
    commands = {
        "pytest alone": [environment("alone")],
        "pytest alone, again": [environment("again")],
        "with toolpen's plugin": [environment("plugin", ["--no-deps", wheel])],
        "with toolpen's dependencies too": [whole],
        "the same, with -p no:typeguard": [whole, "-p", "no:typeguard"],
    }
    with tempfile.TemporaryDirectory() as project:
        Path(project, "pyproject.toml").write_text('[project]\nname = "unrelated"\nversion = "1"\n')
        Path(project, "test_one.py").write_text("def test_one():\n    assert 1 + 1 == 2\n")
        times = measure(commands, project)
    for name, seconds in times.items():
        added = (
            statistics.median(
                ours / alone for ours, alone in zip(seconds, times["pytest alone"], strict=True)
            )
            - 1
        )
        target = f"  (target: under {TARGET:.0%})" if name.endswith("plugin") else ""
        print(f"{name:<34}{statistics.median(seconds) * 1000:5.0f} ms {added:+7.1%}{target}")


if __name__ == "__main__":
    main()
