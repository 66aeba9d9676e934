"""From an executor's name and options to something that starts cells."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Protocol

from toolpen_runtime.broker.alarms import Alarm
from toolpen_runtime.cell import frames
from toolpen_runtime.executors.protocol import MEBIBYTE, CellPlan, CellProcess, Launcher, Limits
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
_LEAST = {"memory": 16 * MEBIBYTE, "cpus": 0.01, "processes": 8, "scratch": MEBIBYTE}
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?(?:([kmg])i?)?b?", re.IGNORECASE)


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

    def code_plan(self, imports: Iterable[str] = ()) -> CellPlan:
        if not self.launcher.isolated:
            return CellPlan("code", None, self.limits)
        from toolpen_runtime.image.build.code import code_image

        if (key := tuple(imports)) not in self._plans:
            self._plans[key] = CellPlan("code", code_image(key, base=self.base), self.limits)
        return self._plans[key]


class ExecutorSource(Protocol):
    """What may be given as `executor_type` in place of a name, such as a pool."""

    @property
    def executor(self) -> Executor: ...


def choose_executor(executor_type: str | ExecutorSource, /, **options: Any) -> Executor:
    if not isinstance(executor_type, str):
        if not hasattr(executor_type, "executor"):
            raise ExecutorError(
                f"`executor_type` takes a name or a CellPool, not {type(executor_type).__name__}."
            )
        if options:
            raise ExecutorError(
                f"A pool's cells are started ahead, so give `{next(iter(options))}` to the pool itself."
            )
        return executor_type.executor
    if executor_type != "auto" and executor_type not in EXECUTORS:
        names = ["auto", *EXECUTORS]
        raise ExecutorError(
            f"There is no executor `{executor_type}`.{suggestion(executor_type, names)} Use one of: {', '.join(names)}."
        )
    shared = {
        name: value for name in (*_LEAST, "base") if (value := options.pop(name, None)) is not None
    }
    launcher = (
        AutoLauncher(options) if executor_type == "auto" else _make_launcher(executor_type, options)
    )
    if shared and not launcher.isolated:
        raise ExecutorError(
            f"The `{launcher.name}` executor cannot enforce `{next(iter(shared))}`. Use a sandbox."
        )
    base = shared.pop("base", None)
    return Executor(
        launcher, Limits(**{name: _read_limit(name, value) for name, value in shared.items()}), base
    )


def _read_limit(name: str, value: Any) -> Any:
    is_size = name in ("memory", "scratch")
    number = value
    if is_size and isinstance(value, str) and (size := _SIZE.fullmatch(value.strip())):
        number = int(float(size[1]) * 1024 ** " kmg".index((size[2] or " ").lower()))
    if (
        type(number) not in ((int, float) if name == "cpus" else (int,))
        or not _LEAST[name] <= number < 1 << 62
    ):
        wanted = (
            f'a size such as "512m", of at least {_LEAST[name] / MEBIBYTE:g}m'
            if is_size
            else f"at least {_LEAST[name]}"
        )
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
        if option not in (known := [*_option_names(name), *_LEAST, "base"]):
            raise ExecutorError(
                f"The `{name}` executor has no option `{option}`.{suggestion(option, known)} "
                f"It takes: {', '.join(known)}."
            )
    launcher: Launcher = _launcher_class(name)(**options)
    return launcher


class AutoLauncher:
    """Takes the first executor that really starts a cell, and then keeps to it: it never falls back midway."""

    isolated = True

    def __init__(self, options: dict[str, Any]) -> None:
        self._candidates = [
            (name, options | fixed)
            for name, fixed in _AUTO_ORDER
            if all(one in _option_names(name) for one in options)
        ]
        if not self._candidates:
            raise ExecutorError(
                f"No executor that `auto` chooses from takes {' and '.join(f'`{one}`' for one in options)}. "
                "Check the spelling, or name the executor."
            )
        self._chosen: Launcher | None = None
        self._choosing = threading.Lock()

    @property
    def name(self) -> str:
        return self._chosen.name if self._chosen else "auto"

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
            else:
                self._chosen = launcher
                return process
        raise ExecutorError(
            f"No sandbox could start a cell.{''.join(problems.values())}\n"
            'Install bubblewrap or start Docker. For code that you trust, executor_type="local" '
            "(--executor local) runs without a sandbox."
        )


def wait_until_ready(process: CellProcess) -> CellProcess:
    """Wait until a fresh cell's Python answers. The cell is then still as good as new."""
    ping = frames.pack(frames.PING)
    answer = b""
    try:
        with Alarm(START_PATIENCE, threading.Thread(target=process.kill, daemon=True).start):
            process.write(ping)
            while len(answer) < len(ping) and (data := process.read()):
                answer += data
    except OSError:
        pass
    except BaseException:
        process.kill()
        raise
    if answer != ping:
        reason = process.exit_reason() or "it gave no answer"
        process.kill()
        raise ExecutorError(f"The cell did not start: {reason}")
    return process
