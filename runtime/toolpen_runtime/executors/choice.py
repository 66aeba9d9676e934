"""From an executor's name and options to something that starts cells."""

from __future__ import annotations

import shutil
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol

from toolpen_runtime.cell import frames
from toolpen_runtime.executors.protocol import MEBIBYTE, CellPlan, CellProcess, Launcher, Limits
from toolpen_runtime.image.store.platforms import host_platform
from toolpen_runtime.image.store.sizes import parse_size
from toolpen_sdk.errors import ExecutorError, suggestion

EXECUTORS = {
    "docker": "toolpen_runtime.executors.docker.launcher:DockerLauncher",
    "e2b": "toolpen_runtime.executors.e2b.launcher:E2BLauncher",
    "kubernetes": "toolpen_runtime.executors.kubernetes.launcher:KubernetesLauncher",
    "local": "toolpen_runtime.executors.local:LocalLauncher",
    "sandbox": "toolpen_runtime.executors.sandbox.launcher:SandboxLauncher",
}
START_PATIENCE = 120.0

_AUTO_ORDER: tuple[tuple[str, dict[str, object]], ...] = (
    ("sandbox", {"require_cgroup": True}),
    ("docker", {}),
    ("sandbox", {}),
)
_MIN_SIZES = {"memory": 16 * MEBIBYTE, "scratch": MEBIBYTE, "disk": MEBIBYTE}
_MIN_LIMITS = {**_MIN_SIZES, "cpus": 0.01, "processes": 8}
_SHARED_OPTIONS = (*_MIN_LIMITS, "base")


@dataclass(frozen=True)
class Executor:
    """A launcher, with the settings that all of its cells share."""

    launcher: Launcher
    limits: Limits = field(default_factory=Limits)
    base: str | None = None
    _plans: dict[tuple[str, ...], CellPlan] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @property
    def name(self) -> str:
        return self.launcher.name

    @property
    def executor(self) -> Executor:
        return self

    @property
    def platform(self) -> str:
        """What images must be built for. A launcher of remote cells has a method that says so."""
        ask = getattr(self.launcher, "platform", host_platform)
        return str(ask())

    def code_plan(self, imports: Iterable[str] = ()) -> CellPlan:
        if not self.launcher.isolated:
            return CellPlan("code", None, self.limits)
        from toolpen_runtime.image.build.code import code_image

        modules = tuple(imports)
        if modules not in self._plans:
            image = code_image(modules, self.base, self.platform)
            self._plans[modules] = CellPlan("code", image, self.limits)
        return self._plans[modules]


class ExecutorSource(Protocol):
    """What may be given as `executor_type` in place of a name, such as a pool."""

    @property
    def executor(self) -> Executor: ...


def choose_executor(executor_type: str | ExecutorSource, /, **options: Any) -> Executor:
    if not isinstance(executor_type, str):
        return _from_source(executor_type, options)
    names = ["auto", *EXECUTORS]
    if executor_type not in names:
        raise ExecutorError(
            f"There is no executor `{executor_type}`.{suggestion(executor_type, names)} "
            f"Use one of: {', '.join(names)}."
        )
    given = {name: options.pop(name, None) for name in _SHARED_OPTIONS}
    shared = {name: value for name, value in given.items() if value is not None}
    is_auto = executor_type == "auto"
    launcher = AutoLauncher(options) if is_auto else _make_launcher(executor_type, options)
    if shared and not launcher.isolated:
        raise ExecutorError(
            f"The `{launcher.name}` executor cannot enforce `{next(iter(shared))}`. Use a sandbox."
        )
    base = shared.pop("base", None)
    limits = {name: _read_limit(name, value) for name, value in shared.items()}
    return Executor(launcher, Limits(**limits), base)


def _from_source(source: ExecutorSource, options: dict[str, Any]) -> Executor:
    if not hasattr(source, "executor"):
        kind = type(source).__name__
        raise ExecutorError(f"`executor_type` takes a name or a CellPool, not {kind}.")
    for option in options:
        raise ExecutorError(
            f"A pool's cells are started ahead, so give `{option}` to the pool itself."
        )
    return source.executor


def _read_limit(name: str, value: Any) -> Any:
    number, least = value, _MIN_LIMITS[name]
    wanted = f"at least {least}"
    if name in _MIN_SIZES:
        number = parse_size(value) if isinstance(value, str) else value
        wanted = f'a size such as "512m", of at least {least / MEBIBYTE:g}m'
    kinds = (int, float) if name == "cpus" else (int,)
    if type(number) not in kinds or not least <= number < 1 << 62:
        raise ExecutorError(f"`{name}` must be {wanted}, not {value!r}.")
    return number


def _launcher_class(name: str) -> Any:
    module, _, attribute = EXECUTORS[name].partition(":")
    return getattr(import_module(module), attribute)


def _option_names(name: str) -> list[str]:
    import inspect

    return list(inspect.signature(_launcher_class(name)).parameters)


def _make_launcher(name: str, options: dict[str, Any]) -> Launcher:
    for option in options:
        known = [*_option_names(name), *_SHARED_OPTIONS]
        if option not in known:
            raise ExecutorError(
                f"The `{name}` executor has no option `{option}`.{suggestion(option, known)} "
                f"It takes: {', '.join(known)}."
            )
    launcher: Launcher = _launcher_class(name)(**options)
    return launcher


class AutoLauncher:
    """Takes the first executor that really starts a cell, and never falls back after that."""

    isolated = True

    def __init__(self, options: dict[str, Any]) -> None:
        self._candidates = [
            (name, options | fixed)
            for name, fixed in _AUTO_ORDER
            if all(option in _option_names(name) for option in options)
        ]
        if not self._candidates:
            listed = " and ".join(f"`{option}`" for option in options)
            raise ExecutorError(
                f"No executor that `auto` chooses from takes {listed}. "
                "Check the spelling, or name the executor."
            )
        self._chosen: Launcher | None = None
        self._choosing = threading.Lock()

    @property
    def name(self) -> str:
        return self._chosen.name if self._chosen else "auto"

    def platform(self) -> str:
        """Return this machine's platform, unless Docker is the only candidate."""
        names = {name for name, _ in self._candidates}
        if not ("sandbox" in names and sys.platform == "linux" and shutil.which("bwrap")):
            with suppress(ExecutorError):  # Starting a cell says what is wrong.
                return Executor(_make_launcher("docker", {})).platform
        return host_platform()

    def start(self, plan: CellPlan) -> CellProcess:
        with self._choosing:
            if not self._chosen:
                return self._choose(plan)
        return self._chosen.start(plan)

    def _choose(self, plan: CellPlan) -> CellProcess:
        problems = {}
        for name, options in self._candidates:
            try:
                launcher = _make_launcher(name, options)
                process = wait_until_ready(launcher.start(plan))
            except ExecutorError as error:
                problems[name] = f"\n- {name}: {error}"
            except (AttributeError, ImportError) as error:
                # This build of Python lacks something that the launcher uses.
                problems[name] = f"\n- {name}: {error!r}"
            else:
                self._chosen = launcher
                return process
        raise ExecutorError(
            f"No sandbox could be started.{''.join(problems.values())}\n"
            "Install bubblewrap or start Docker. Code that you trust can run without a sandbox: "
            'pass --executor local, or executor_type="local" in Python.'
        )


def wait_until_ready(process: CellProcess) -> CellProcess:
    """Wait until a fresh cell's Python answers. The cell is then still as good as new."""
    ping, answer = frames.pack(frames.PING), b""
    deadline = threading.Timer(START_PATIENCE, process.kill)
    deadline.daemon = True
    try:
        with suppress(OSError):
            process.write(ping)
            deadline.start()
            for data in iter(process.read, b""):
                answer += data
                if len(answer) >= len(ping):
                    break
    except BaseException:
        process.kill()
        raise
    finally:
        deadline.cancel()
    if answer != ping:
        reason = process.exit_reason() or "it gave no answer"
        process.kill()
        raise ExecutorError(f"The sandbox did not start: {reason}")
    return process
