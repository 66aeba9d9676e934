"""How fast cells start, step and call, beside a bare container and smolagents' DockerExecutor.

Needs Docker, bubblewrap and the `benchmarks` dependency group. smolagents' image is built from
this machine's Python, and its port is bound to loopback.
"""

import os
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

CACHE = Path(__file__).parents[1] / ".cache" / "benchmarks" / "cells"
os.environ.setdefault("TOOLPEN_CACHE_DIR", str(CACHE / "toolpen"))

import docker  # noqa: E402
from smolagents.monitoring import AgentLogger, LogLevel  # noqa: E402
from smolagents.remote_executors import DockerExecutor  # noqa: E402

from toolpen import CodeAgent, load_pack, open_executor  # noqa: E402
from toolpen.testing import ScriptedModel  # noqa: E402
from toolpen_runtime.image.build.code import code_image  # noqa: E402
from toolpen_runtime.image.store.archive import write_archive  # noqa: E402

EXECUTORS = ("docker", "sandbox")
LOOP = "total = 0\nfor n in range(1_000_000):\n    total += n * n % 7\n"
TOOL = '''
from toolpen import tool

@tool
def double(number: int) -> int:
    """Double a number.

    Args:
        number: Any whole number.
    """
    return number * 2
'''
misses = []


def report(label, figure, holds, target):
    print(f"{label:<58} {figure:>22}   {'ok  ' if holds else 'MISS'} {target}", flush=True)
    if not holds:
        misses.append(label)


def milliseconds(seconds):
    return f"{seconds * 1000:.{2 if seconds < 0.01 else 0}f} ms"


def at_most(label, ours, theirs, limit):
    report(
        label,
        f"{milliseconds(ours)}, {ours / theirs:.2f}x",
        ours <= limit * theirs,
        f"at most {limit}x",
    )


def at_least(label, ours, theirs, limit):
    report(
        label,
        f"{milliseconds(ours)}, {theirs / ours:.1f}x",
        theirs >= limit * ours,
        f"at least {limit}x",
    )


def timed(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def in_turn(rounds, *measures, pick=statistics.median):
    """Take the measures by turns, so that a busy moment costs them all alike."""
    return [
        pick(column)
        for column in zip(*([take() for take in measures] for _ in range(rounds)), strict=True)
    ]


def output(session, code):
    result = session.run(code)
    assert result.error is None, result.error
    return result.output


def first_result(executor):
    started = time.perf_counter()
    with open_executor(executor) as session:
        assert output(session, "1 + 1") == 2
        return time.perf_counter() - started


def image_id(api, image):
    for digest in (image.config_digest, image.digest):
        with suppress(docker.errors.NotFound):
            return api.inspect_image(digest)["Id"]
    with open(CACHE / "image.tar", "w+b") as archive:
        write_archive(image, archive)
        archive.seek(0)
        list(api.load_image(archive))
    (CACHE / "image.tar").unlink()
    return image_id(api, image)


def bare_container(api, image, identifier):
    """Time a container of the same image and walls, with no toolpen, up to its first output."""
    walls = api.create_host_config(
        read_only=True,
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        network_mode="none",
        mem_limit="1g",
        nano_cpus=10**9,
        pids_limit=128,
        tmpfs={"/tmp": ""},
        log_config={"type": "none"},
    )
    started = time.perf_counter()
    command = [image.python, "-I", "-S", "-u", "-c", "print(1 + 1)"]
    container = api.create_container(
        identifier, entrypoint=command, user="65532", host_config=walls
    )
    try:
        stream = api.attach(container, stream=True)
        api.start(container)
        assert next(stream).startswith(b"2")
        return time.perf_counter() - started
    finally:
        api.remove_container(container, force=True)


def jupyter_image():
    packages = CACHE / "jupyter"
    if not (packages / "installed").exists():
        install = ["uv", "pip", "install", "-q", "--python", sys.executable, "--target", packages]
        subprocess.run(
            [sys.executable, "-m", *install, "jupyter_kernel_gateway", "ipykernel"], check=True
        )
        (packages / "installed").touch()
    sys.path.insert(0, str(packages))
    try:
        return code_image(["kernel_gateway", "ipykernel"])
    finally:
        sys.path.remove(str(packages))


class PatientDockerExecutor(DockerExecutor):
    def _wait_for_server(self, token):
        """Wait longer than ten seconds, for a busy machine."""
        for _ in range(4):
            super()._wait_for_server(token)


@contextmanager
def smolagents_executor(image, identifier):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    gateway = [
        image.python,
        "-m",
        "kernel_gateway",
        "--KernelGatewayApp.ip=0.0.0.0",
        "--KernelGatewayApp.port=8888",
    ]
    settings = {
        "entrypoint": gateway,
        "environment": {"HOME": "/tmp"},
        "user": "0",
        "stop_signal": "SIGKILL",
    }
    quiet = AgentLogger(LogLevel.OFF)
    executor = PatientDockerExecutor(
        [],
        quiet,
        port=port,
        image_name=identifier,
        build_new_image=False,
        container_run_kwargs=settings,
    )
    try:
        yield executor
    finally:
        executor.cleanup()


def measure_smolagents(api):
    """Return its time to a first result, and for a step."""
    image = jupyter_image()
    identifier = image_id(api, image)
    starts, steps = [], []
    for _ in range(2):
        started = time.perf_counter()
        with smolagents_executor(image, identifier) as executor:
            assert executor("1 + 1").output == "2"
            starts.append(time.perf_counter() - started)
            steps += [timed(lambda: executor("1 + 1")) for _ in range(15)]
    return min(starts), statistics.median(steps)


def measure_starts(api, their_start):
    image = code_image()
    identifier = image_id(api, image)
    ours, bare = in_turn(
        9, lambda: first_result("docker"), lambda: bare_container(api, image, identifier)
    )
    at_most(f"docker: first result, to a bare container ({bare * 1000:.0f} ms)", ours, bare, 1.3)
    at_least(
        f"docker: first result, as fast as smolagents ({their_start:.1f} s)", ours, their_start, 8
    )

    first_result("sandbox")
    empty = [sys.executable, "-c", "pass"]
    ours, python = in_turn(
        25, lambda: first_result("sandbox"), lambda: timed(lambda: subprocess.run(empty))
    )
    at_most(f"sandbox: first result, to python -c pass ({python * 1000:.1f} ms)", ours, python, 4)


def measure_steps(executor, session, their_step):
    step, call = in_turn(
        15,
        lambda: timed(lambda: [output(session, "1 + 1") for _ in range(100)]) / 100,
        lambda: timed(lambda: output(session, "for n in range(100): double(n)")) / 100,
    )
    at_least(
        f"{executor}: a step, as fast as smolagents' ({their_step * 1000:.0f} ms)",
        step,
        their_step,
        100,
    )
    at_most(f"{executor}: a call to a tool cell, to a step", call, step, 6)

    ours, plain = in_turn(
        9,
        lambda: timed(lambda: output(session, LOOP)),
        lambda: timed(lambda: exec(LOOP, {})),
        pick=min,
    )
    at_most(f"{executor}: a CPU-bound loop, to plain CPython", ours, plain, 1.1)


def measure_endurance(executor, session):
    def resident(read):
        return int(read.split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def memory():
        in_cell = output(session, "open('/proc/self/statm').read()")
        return resident(in_cell), resident(Path("/proc/self/statm").read_text())

    before = memory()
    crossed = sum(
        output(session, f"x = {number}; print(x); double(x)") != 2 * number
        for number in range(10_000)
    )
    cell, host = (after - earlier for after, earlier in zip(memory(), before, strict=True))
    label = f"{executor}: 10,000 steps, {crossed} crossed; growth of cell, host"
    report(
        label, f"{cell:+.1f} MB, {host:+.1f} MB", not crossed and max(cell, host) < 1, "under 1 MB"
    )

    def cross(size):
        return timed(lambda: output(session, f"'x' * {size}"))

    large, small = in_turn(7, lambda: cross(50_000_000), lambda: cross(10_000_000), pick=min)
    at_most(f"{executor}: a 50 MB result, to five of 10 MB", large, 5 * small, 1.5)

    # glibc reuses no block over 32 MiB, so each copy of either result pays for new pages.
    large, small = in_turn(7, lambda: cross(66_000_000), lambda: cross(34_000_000), pick=min)
    at_most(f"{executor}: a 66 MB result, to one of 34 MB, per byte", large, small * 66 / 34, 1.25)


def measure_stop(executor):
    name = f"spin-{os.getpid()}"
    with open_executor(executor, additional_authorized_imports=["ctypes"], timeout=0.5) as session:
        output(session, f"import ctypes; ctypes.CDLL(None).prctl(15, b'{name}', 0, 0, 0)")
        worker = Path("/proc", subprocess.check_output(["pgrep", "-x", name], text=True).strip())
        deadline = time.perf_counter() + 0.5
        session.run("sum(range(10**18))")
        while worker.exists():
            time.sleep(0.005)
        late = time.perf_counter() - deadline
    report(
        f"{executor}: a loop in C is gone after its time limit",
        f"{late:.2f} s",
        late < 1,
        "within 1 s",
    )


def measure_crowd(executor, pack):
    def run_agent(number):
        replies = [f"x = double({number})", "final_answer([double(x) for _ in range(10)])"]
        with CodeAgent(
            pack.tools, ScriptedModel(replies), executor_type=executor, verbosity_level=0
        ) as agent:
            return agent.run("Quadruple it.") == [4 * number] * 10

    started = time.perf_counter()
    with ThreadPoolExecutor(32) as threads:
        right = sum(threads.map(run_agent, range(32)))
    figure = f"{right} right in {time.perf_counter() - started:.1f} s"
    report(f"{executor}: 32 agents at once, sharing a pack", figure, right == 32, "all right")


def write_pack():
    folder = CACHE / "pack"
    files = {
        "pyproject.toml": '[project]\nname = "doubler"\nversion = "1"\n[tool.toolpen.pack]\n',
        "doubler.py": TOOL,
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def main():
    folder = write_pack()
    api = docker.from_env().api
    their_start, their_step = measure_smolagents(api)
    measure_starts(api, their_start)
    for executor in EXECUTORS:
        with ExitStack() as stack:
            pack = stack.enter_context(load_pack(folder, executor_type=executor))
            session = stack.enter_context(open_executor(executor, pack.tools))
            output(session, "double(1)")
            measure_steps(executor, session, their_step)
            measure_endurance(executor, session)
            measure_stop(executor)
            measure_crowd(executor, pack)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
