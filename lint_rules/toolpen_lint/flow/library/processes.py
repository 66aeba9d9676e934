"""Functions that start a program."""

from __future__ import annotations

import re

from toolpen_lint.flow.domain.containers import contents, element_of, sequence
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.values import (
    FALSE,
    NONE,
    TRUE,
    UNKNOWN,
    Container,
    Library,
    Value,
    constant_of,
    literal,
    options_of,
)
from toolpen_lint.flow.library.network import check_timeout
from toolpen_lint.flow.library.tables import FunctionModel, table
from toolpen_lint.flow.state.frame import Call
from toolpen_lint.flow.state.names import holds_scratch_path

_SHELLS = r"(ba|z|da|k|fi)?sh|cmd(\.exe)?|powershell(\.exe)?|pwsh"
_INTERPRETERS = r"python[\d.]*|node|ruby|perl|php|Rscript|osascript"
_CODE_FLAGS = r"-[a-z]*c|-e|-r|--eval|/[cC]|-[cC]ommand"


def _shell(call: Call) -> Value:
    command = call.get(0, "cmd", "command")
    if not call.name.startswith(("paramiko", "fabric")):
        call.emit(Kind.PROGRAM, literal("sh"))
        call.emit(Kind.LOCAL_SHELL, command)
    call.emit(Kind.SHELL, command)
    return UNKNOWN


def _subprocess(call: Call) -> Value:
    command, shell = call.get(0, "args"), options_of(call.find("shell") or FALSE)
    if TRUE in shell or not (FALSE in shell or NONE in shell):
        call.emit(Kind.PROGRAM, literal("sh"))
        for option in options_of(command):
            if type(option) is Container:  # Of a list, a shell reads only the first item.
                option = option.entries.get(0, element_of(option))
            call.emit(Kind.LOCAL_SHELL, option)
            call.emit(Kind.SHELL, option)
    else:
        for option in options_of(command):
            _run_program(call, option)
    reader = next(filter(None, map(_reader_of_input, options_of(command))), None)
    if reader and (given := call.find("input")):
        call.emit(reader, given)
    if not call.name.endswith("Popen"):
        check_timeout(call)
    return Library("subprocess.Popen()", None, frozenset({reader})) if reader else UNKNOWN


def _reader_of_input(command: Value) -> Kind | None:
    """Return whether a command is a shell or an interpreter with no script, which runs its standard input."""
    words = contents(command) if type(command) is Container else [command]
    if not words or not all(_spelling(word) in ("-", "-s", "-i", "-u", "-I") for word in words[1:]):
        return None
    return _language([_spelling(words[0])])


def _language(spellings: list[str]) -> Kind | None:
    if any(re.fullmatch(_SHELLS, text) for text in spellings):
        return Kind.SHELL
    return Kind.EVAL if any(re.fullmatch(_INTERPRETERS, text) for text in spellings) else None


def _feed(call: Call) -> Value:
    for kind in call.receiver.traits:
        call.emit(Kind(kind), call.first)
    return UNKNOWN


def _run_program(call: Call, command: Value) -> None:
    if type(command) is not Container or not command.entries:
        call.emit(Kind.PROGRAM, element_of(command) if type(command) is Container else command)
        return
    words = list(command.entries.values())
    call.emit(Kind.PROGRAM, literal("python") if _spelling(words[0]) == "python" else words[0])
    # `sh -c TEXT` is a shell all the same, wherever it stands: after `sudo`, `env` or `docker exec` too.
    kind = None
    for word, following in zip(words, [*words[1:], command.rest or NONE], strict=True):
        spelled = [_spelling(option) for option in options_of(word)]
        if language := _language(spelled):
            kind = language
        elif kind and any(re.fullmatch(_CODE_FLAGS, text) for text in spelled):
            call.emit(kind, following)
            return
        elif kind and _was_written(call, word):
            call.emit(kind, call.frame.written)
            return
        elif not all(text.startswith("-") for text in spelled) or "-m" in spelled:
            kind = None
    if (
        constant_of(words[0]) == "ssh" and len(words) > 2
    ):  # The far end gives the last word to its shell.
        call.emit(Kind.SHELL, words[-1])


def _was_written(call: Call, path: Value) -> bool:
    is_last = constant_of(path) is not None and constant_of(path) == constant_of(
        call.frame.written_path
    )
    return is_last or holds_scratch_path(path)


def _spelling(word: Value) -> str:
    if type(word) is Library and word.name == "sys.executable":
        return "python"
    text = constant_of(word) or ""
    return text if len(text) < 3 else text.rpartition("/")[2]


def _execute(call: Call) -> Value:
    _run_program(call, sequence(call.positional, call.unplaced.get("*")))
    return UNKNOWN


def _spawn(call: Call) -> Value:
    _run_program(call, call.get(int(call.name.startswith("os."))))
    return UNKNOWN


MODELS: dict[str, FunctionModel] = table(
    ("os.spawn{l,le,lp,lpe,v,ve,vp,vpe} pty.spawn", _spawn),
    ("subprocess.Popen().{communicate,stdin.write}", _feed),
    (
        "os.{system,popen} subprocess.{getoutput,getstatusoutput} asyncio.create_subprocess_shell",
        _shell,
    ),
    ("paramiko.SSHClient().exec_command pexpect.{run,spawn} fabric.Connection().run", _shell),
    ("subprocess.{run,call,check_call,check_output,Popen}", _subprocess),
    (
        "asyncio.create_subprocess_exec os.exec{l,le,lp,lpe,v,ve,vp,vpe} os.startfile os.posix_spawn{,p}",
        _execute,
    ),
)
