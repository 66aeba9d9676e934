"""What a tool cell reports of a call that failed. The host redacts it."""

from __future__ import annotations

import errno
import os
import re
import traceback
from typing import TYPE_CHECKING

import toolpen_runtime
import toolpen_sdk
from toolpen_runtime.cell import frames, summaries
from toolpen_runtime.cell.values import BoundaryError
from toolpen_sdk.access.secret_names import is_secret_name
from toolpen_sdk.errors import ToolArgumentError, ToolError, ToolpenError, ToolResultError

if TYPE_CHECKING:
    from toolpen_runtime.cell.frames import Message
    from toolpen_runtime.cell.tool.workspace import Workspace

MAX_TEXT = 1_000_000

_KINDS = ((ToolArgumentError, "arguments"), (ToolResultError, "result"), (ToolError, "tool"))
_PLUMBING = (*toolpen_runtime.__path__, *toolpen_sdk.__path__, "<frozen importlib")
_VARIABLE_IN_TEXT = re.compile(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b")
_UNSET_WORDS = re.compile(r"environment|\benv\b|not set|unset", re.IGNORECASE)
_READ_WITH_NO_DEFAULT = re.compile(r"""(?:getenv|environ\.get)\(\s*["'](\w+)["']\s*\)""")
_NOT_FOUND_BY_SHELL = re.compile(r"([\w.+-]+): (?:command )?not found")


def report(error: BaseException, name: str, workspace: Workspace) -> Message:
    if isinstance(error, BoundaryError):
        return {"kind": "result", "error": f"`{name}` ran, but its result cannot be sent: {error}."}
    if isinstance(error, frames.FrameError):
        problem = f"`{name}` ran, but its result is too large: it makes {error}."
        return {"kind": "result", "error": problem}

    kind = next((kind for known, kind in _KINDS if isinstance(error, known)), None)
    if kind:
        message = summaries.message_of(error)
    elif isinstance(error, ToolpenError):
        message = f"The tool `{name}` failed: {error}"
    else:
        place = _place_in_pack(error, workspace.pack)
        message = f"The tool `{name}` failed: {summaries.summarize(error)}{place}"
    causes = summaries.with_causes(error)
    advice = filter(None, (_missing_grant(cause, workspace) for cause in causes))
    lines = [message[:MAX_TEXT], *summaries.hidden_details(error, message), *dict.fromkeys(advice)]
    return {
        "kind": kind or "tool",
        "error": "\n".join(lines),
        "traceback": format_traceback(error) if kind in (None, "tool") else None,
        # The stderr of a program that was run without capturing it is in the cell's output.
        "see_output": any(
            summaries.is_program_failure(cause) and not getattr(cause, "stderr", None)
            for cause in causes
        ),
    }


def format_traceback(error: BaseException) -> str:
    """Return the traceback as Python prints it, less toolpen's own frames."""
    whole = traceback.TracebackException.from_exception(error)
    parts = [whole]
    for part in parts:
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(_PLUMBING)]
        parts += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return "".join(whole.format())[-MAX_TEXT:]


def debug(error: BaseException, pack: str) -> None:
    """Open the debugger on the last of the pack's own frames that the error came through."""
    import pdb

    for cause in summaries.with_causes(error):
        frames = _frames(cause)
        own = [index for index, frame in enumerate(frames) if frame.filename.startswith(pack)]
        if own and cause.__traceback__ and not isinstance(cause, BaseExceptionGroup):
            entry = cause.__traceback__
            for _ in range(own[0]):
                entry = entry.tb_next or entry
            debugger = pdb.Pdb(nosigint=True)
            debugger.reset()
            debugger.rcLines += ["up"] * (len(frames) - 1 - own[-1])
            debugger.interaction(None, entry)
            return


def _frames(error: BaseException) -> traceback.StackSummary:
    return traceback.extract_tb(error.__traceback__)


def _place_in_pack(error: BaseException, pack: str) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    own = [frame for frame in _frames(error) if frame.filename.startswith(pack)]
    return f" ({os.path.relpath(own[-1].filename, pack)}:{own[-1].lineno})" if own else ""


def _missing_grant(error: BaseException, workspace: Workspace) -> str | None:
    if program := _missing_program(error):
        return f'The tool can run only the programs that it declares. Add programs=["{program}"].'
    if isinstance(error, OSError) and isinstance(error.filename, str):
        path = os.path.normpath(os.path.join(workspace.scratch, error.filename))
        return _file_advice(error.errno, path, workspace)
    if variable := _missing_variable(error, workspace.pack):
        keyword, flag = ("secrets", "--secret") if is_secret_name(variable) else ("env", "--env")
        return (
            f'The tool sees only the variables that it declares. Add {keyword}=["{variable}"], '
            f"and grant it with {flag} {variable}."
        )
    return None


def _missing_program(error: BaseException) -> str | None:
    if isinstance(error, FileNotFoundError) and isinstance(error.filename, str):
        spawners = [
            frame
            for frame, _ in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__") == "subprocess"
        ]
        if spawners and error.filename != str(spawners[-1].f_locals.get("cwd")):
            return os.path.basename(error.filename)
    if summaries.is_program_failure(error) and getattr(error, "returncode", None) == 127:
        found = _NOT_FOUND_BY_SHELL.search(str(getattr(error, "stderr", "")))
        return found[1] if found else "NAME"
    return None


def _missing_variable(error: BaseException, pack: str) -> str | None:
    frames, message = _frames(error), summaries.message_of(error)
    names = _VARIABLE_IN_TEXT.findall(message[:2000]) if _UNSET_WORDS.search(message) else []
    is_from_os = frames and frames[-1].filename in ("<frozen os>", os.__file__)
    if is_from_os and isinstance(error, KeyError):
        names = [str(error.args[0])]
    elif isinstance(error, TypeError | AttributeError) and "NoneType" in message:
        import linecache

        for frame in reversed(frames):
            if frame.filename.startswith(pack):
                names += _READ_WITH_NO_DEFAULT.findall("".join(linecache.getlines(frame.filename)))
    return next((name for name in names if name not in os.environ), None)


def _file_advice(code: int | None, path: str, workspace: Workspace) -> str | None:
    def is_under(folder: str) -> bool:
        return f"{path}/".startswith(f"{folder}/")

    mount = next(filter(is_under, workspace.mounts), None)
    folder = os.path.dirname(path).rstrip("/") or path
    is_own = is_under(workspace.pack) or is_under(workspace.scratch)
    if code == errno.EROFS and mount:
        return (
            f'The tool declares {mount} read-only. To write there, add files={{"{mount}": "rw"}}.'
        )
    if code == errno.EROFS and is_own:
        return "The pack's own files are read-only. Write to a new file, or to a `files` grant."
    if code == errno.EROFS:
        return (
            f'The tool can write only to folders that it declares. Add files={{"{folder}": "rw"}}.'
        )
    if code != errno.ENOENT or mount:
        return None
    if is_own:
        return "If the file is the pack's own, list it in `data`. Otherwise add a `files` grant."
    return f'The tool sees only the folders that it declares. Add files={{"{folder}": "ro"}}.'
