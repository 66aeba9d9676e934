"""Time whole runs of `toolpen lint` on the corpus against pydoclint, ruff and bare Python."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from lint_corpus import CACHE, environment_with, fetch
from ruff.__main__ import find_ruff_bin

TOOLPEN = [str(Path(sys.executable).with_name("toolpen")), "lint"]
# A typical file of tools. Its imports are followed, and its project is searched.
ONE_FILE = "crewai_tools/crewai_tools/tools/file_read_tool/file_read_tool.py"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def cost_of(command: list[str], folder: Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{' '.join(command)} failed with {process.returncode}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)


def least_costs(commands: dict[str, list[str]], folder: Path, rounds: int) -> dict[str, Cost]:
    """Run the commands in turn, so that a busy spell falls on all, and keep the best of each."""
    costs = [
        {name: cost_of(command, folder) for name, command in commands.items()}
        for _ in range(rounds)
    ]
    return {
        name: Cost(*map(min, zip(*(each[name] for each in costs), strict=True)))
        for name in commands
    }


def show(title: str, first: Cost, second: Cost, target: str) -> None:
    ratio, cpu_ratio = first.seconds / second.seconds, first.cpu_seconds / second.cpu_seconds
    print(
        f"{title:44} {first.seconds:6.3f} s / {second.seconds:6.3f} s = {ratio:5.2f}x "
        f"({cpu_ratio:5.2f}x in CPU time)   target: {target}",
        flush=True,
    )


def main(scratch: Path) -> None:
    corpus = fetch()
    pydoclint = [
        str(environment_with("pydoclint", "pydoclint") / "pydoclint"),
        "--quiet",
        "--style=google",
        ".",
    ]
    ruff = [find_ruff_bin(), "check", "--no-cache", "--isolated", "--no-respect-gitignore", "."]
    os.environ["TOOLPEN_CACHE_DIR"] = str(scratch / "cache")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Installed programs are compiled already.
    for warming in ([pydoclint[0], "--version"], TOOLPEN):
        cost_of(warming, corpus)

    uncached = [*TOOLPEN, "--no-cache"]
    headers = [*uncached, "--select", "TP1,TP2"]  # Signatures and docstrings, as pydoclint checks.
    slow = least_costs(
        {"pydoclint": pydoclint, "uncached": uncached, "headers": headers}, corpus, 3
    )
    show("pydoclint / corpus, uncached", slow["pydoclint"], slow["uncached"], "at least 3")
    show("pydoclint / the same, with no data flow", slow["pydoclint"], slow["headers"], "none")
    quick = least_costs({"ruff": ruff, "cached": TOOLPEN}, corpus, 5)
    show("corpus, cached / ruff check --no-cache", quick["cached"], quick["ruff"], "at most 2")

    commands = {"cached": [*TOOLPEN, ONE_FILE], "uncached": [*uncached, ONE_FILE]}
    one = least_costs({"python": [sys.executable, "-c", "pass"], **commands}, corpus, 8)
    show("one file, cached / python -c pass", one["cached"], one["python"], "at most 10")
    show("one file, uncached / python -c pass", one["uncached"], one["python"], "at most 25")

    for number in range(10):
        shutil.copytree(corpus, scratch / "tenfold" / str(number), copy_function=os.link)
    tenfold = cost_of(uncached, scratch / "tenfold")
    show("ten times the corpus / corpus, uncached", tenfold, slow["uncached"], "at most 11")
    print(
        f"{'ten times the corpus, peak memory':44} {tenfold.megabytes:6.0f} MB   target: under 500"
    )


if __name__ == "__main__":
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        main(Path(folder))
