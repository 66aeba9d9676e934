"""How long does a table take from a tool to the model's code, beside pickling it through a pipe?

The table has two number columns, a date, a category and text. Both ways, it is made beforehand.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("TOOLPEN_CACHE_DIR", str(Path(__file__).parents[1] / ".cache" / "benchmarks"))

from toolpen import load_pack, open_executor

SIZES, RUNS, TARGET = (250_000, 500_000, 1_000_000), 5, 5
PYPROJECT = """
[project]
name = "sales"
version = "1"
dependencies = ["pandas", "pyarrow"]
[tool.toolpen.pack]
"""
SOURCE = '''
import functools

import numpy as np
import pandas as pd

from toolpen import tool


@functools.lru_cache(1)
def make(rows):
    numbers = np.arange(rows)
    return pd.DataFrame({
        "order": numbers,
        "price": numbers / 7,
        "day": pd.to_datetime(numbers, unit="m"),
        "shop": pd.Categorical.from_codes(numbers % 3, ["north", "south", "east"]),
        "customer": [f"customer {number}" for number in range(rows)],
    })


@tool(imports=["numpy", "pandas"])
def sales(rows: int) -> pd.DataFrame:
    """Return the sales.

    Args:
        rows: How many.
    """
    return make(rows)
'''


def send_tables(pipe) -> None:
    names = {"__name__": "sales"}
    exec(SOURCE, names)
    while rows := pipe.recv():
        pipe.send(names["make"](rows))


def best_time(fetch, rows: int) -> float:
    """Return the seconds of the quickest run, after one that makes the table."""
    times = []
    for _ in range(1 + RUNS):
        start = time.perf_counter()
        assert fetch(rows) == rows
        times.append(time.perf_counter() - start)
    return min(times[1:])


def pickled_times() -> dict[int, float]:
    near, far = multiprocessing.Pipe()
    sender = multiprocessing.Process(target=send_tables, args=(far,))
    sender.start()

    def fetch(rows: int) -> int:
        near.send(rows)
        return len(near.recv())

    times = {rows: best_time(fetch, rows) for rows in SIZES}
    near.send(0)
    sender.join()
    return times


def cell_times(executor: str) -> dict[int, tuple[float, float]]:
    """Return the seconds for each size, and the host's peak megabytes by then."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pyproject.toml").write_text(PYPROJECT)
        Path(folder, "sales.py").write_text(SOURCE)
        imports = {"additional_authorized_imports": ["pandas", "pyarrow"]}
        with (
            load_pack(folder, executor_type=executor) as pack,
            open_executor(executor, tools=pack.tools, timeout=300, **imports) as session,
        ):

            def fetch(rows: int) -> object:
                step = session.run(f"len(sales({rows}))")
                return step.error or step.output

            return {rows: (best_time(fetch, rows), peak_megabytes()) for rows in SIZES}


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    ours = cell_times(sys.argv[1] if sys.argv[1:] else "sandbox")
    assert "pandas" not in sys.modules, "the host decoded the table"
    for rows, pickled in pickled_times().items():
        seconds, peak = ours[rows]
        print(
            f"{rows:>9,} rows: {seconds * 1e3:4.0f} ms, pickled {pickled * 1e3:4.0f} ms: "
            f"{seconds / pickled:.1f} times (target: at most {TARGET}); host's peak {peak:.0f} MB"
        )
