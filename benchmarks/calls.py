"""Steps, calls and 32 agents beside an earlier commit, and 10,000 calls under stress.

    python benchmarks/calls.py [compare|stress] [--against COMMIT] [--executor NAME]

Needs bubblewrap and Docker. Each release runs in a process of its own, and they take turns.
"""

import argparse
import inspect
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
CACHE = REPOSITORY / ".cache" / "benchmarks" / "calls"
PACKAGES = (".", "sdk", "runtime", "lint_rules", "templates")
TARGET = 1.1
TOOL = '''
from toolpen import tool

@tool({options})
def double(number: int) -> int:
    """Double a number.

    Args:
        number: Any whole number.
    """
    return number * 2
'''
# What is timed, how many of it one round has, and the rounds.
MEASURES = {"step": (200, 21), "call": (200, 21), "32 agents": (1, 7)}


def measure_on_request(executor):
    """Print the seconds that each measure named on stdin takes, with this process's toolpen."""
    from toolpen import CodeAgent, Tool, load_pack, open_executor
    from toolpen.testing import ScriptedModel

    folder = Path(os.environ["TOOLPEN_CACHE_DIR"], "doubler")
    folder.mkdir(parents=True, exist_ok=True)
    options = "parallel=True" if "parallel" in inspect.get_annotations(Tool) else ""
    (folder / "doubler.py").write_text(TOOL.format(options=options))
    project = '[project]\nname = "doubler"\nversion = "1"\n[tool.toolpen.pack]\n'
    (folder / "pyproject.toml").write_text(project)

    def run_agent(number):
        model = ScriptedModel(
            [f"x = double({number})", "final_answer([double(x) for _ in range(10)])"]
        )
        with CodeAgent(pack.tools, model, executor_type=executor, verbosity_level=0) as agent:
            assert agent.run("Quadruple it.") == [4 * number] * 10

    with (
        load_pack(folder, executor_type=executor) as pack,
        open_executor(executor, pack.tools) as session,
    ):
        assert session.run("double(1)").output == 2
        for name in map(str.strip, sys.stdin):
            count, started = MEASURES[name][0], time.perf_counter()
            if name == "step":
                assert all(session.run("1 + 1").output == 2 for _ in range(count))
            elif name == "call":
                assert not session.run(f"for n in range({count}): double(n)").error
            else:
                with ThreadPoolExecutor(32) as threads:
                    list(threads.map(run_agent, range(32)))
            print((time.perf_counter() - started) / count, flush=True)


def start_release(source, name, executor):
    path = os.pathsep.join(str(source / package) for package in PACKAGES)
    return subprocess.Popen(
        [sys.executable, "-P", __file__, "worker", "--executor", executor],
        env=os.environ | {"PYTHONPATH": path, "TOOLPEN_CACHE_DIR": str(CACHE / f"cache-{name}")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def check_out(commit):
    folder = CACHE / commit
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=REPOSITORY)
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def take(release, name):
    print(name, file=release.stdin, flush=True)
    return float(release.stdout.readline())


def compare(executor, commit):
    holds = True
    with (
        start_release(REPOSITORY, "now", executor) as ours,
        start_release(check_out(commit), commit, executor) as theirs,
    ):
        for name, (_, rounds) in MEASURES.items():
            pairs = [(take(ours, name), take(theirs, name)) for _ in range(rounds)]
            seconds = statistics.median(now for now, _ in pairs)
            ratio = statistics.median(now / then for now, then in pairs)
            verdict = "ok" if ratio <= TARGET else "MISS"
            print(f"{executor}: {name}: {seconds * 1000:.2f} ms, {ratio:.2f}x {commit}, {verdict}")
            holds &= ratio <= TARGET
    return holds


def run_stress(executor):
    sys.path.insert(0, str(REPOSITORY))
    from tests.support.stress import stress

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        started = time.perf_counter()
        faults, outcomes = stress(executor, Path(folder), calls=10_000, callers=4, rare_rounds=10)
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    print(f"{executor}: {len(faults)} faults in {time.perf_counter() - started:.0f} s: {counts}")
    for fault in faults[:10]:
        print(f"  {fault}")
    return not faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["compare", "stress", "worker"])
    parser.add_argument("--against", default="aba7dff", metavar="COMMIT")
    parser.add_argument("--executor", action="append")
    arguments = parser.parse_args()
    os.environ.setdefault("TOOLPEN_CACHE_DIR", str(CACHE / "cache-now"))
    results = []
    for executor in arguments.executor or ("sandbox", "docker"):
        if arguments.part == "worker":
            measure_on_request(executor)
        if arguments.part in (None, "compare"):
            results.append(compare(executor, arguments.against))
        if arguments.part in (None, "stress"):
            results.append(run_stress(executor))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
