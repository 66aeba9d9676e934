"""With the pool warm, how much slower is a run's first step than a later one?

The first step is timed from before `open_executor`, so it includes taking a cell.
"""

import os
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

os.environ.setdefault("TOOLPEN_CACHE_DIR", str(Path(__file__).parents[1] / ".cache" / "benchmarks"))

from toolpen import CellPool, ExecutorError, open_executor, tool

RUNS, COLD_RUNS, LATER_STEPS, TARGET = 25, 5, 20, 10
STEP = "total = sum(n * n for n in range(100))\ntotal"


@tool
def double(number: int) -> int:
    """Double a number.

    Args:
        number: What to double.
    """
    return 2 * number


def time_run(executor_type: str | CellPool) -> tuple[float, float]:
    """Return the seconds of a run's first step, and of a typical later one."""
    marks = [time.perf_counter()]
    with open_executor(executor_type, tools=[double]) as session:
        for _ in range(1 + LATER_STEPS):
            assert session.run(STEP).output == 328350
            marks.append(time.perf_counter())
    first, *later = (end - start for start, end in pairwise(marks))
    return first, median(later)


def compare(name: str) -> None:
    runs = []
    with CellPool(name, size=2) as pool:
        for _ in range(RUNS):
            runs.append(time_run(pool))
            pool.warm()
    first, later = (median(times) for times in zip(*runs, strict=True))
    cold = median(time_run(name)[0] for _ in range(COLD_RUNS))
    print(
        f"{name:8} first step {first * 1e3:.2f} ms, later {later * 1e3:.2f} ms: "
        f"{first / later:.1f} times "
        f"(target: at most {TARGET}); with no pool {cold * 1e3:.0f} ms, {cold / later:.0f} times"
    )


if __name__ == "__main__":
    for executor in ("sandbox", "docker"):
        try:
            compare(executor)
        except ExecutorError as error:
            print(f"{executor:8} not measured: {error}")
