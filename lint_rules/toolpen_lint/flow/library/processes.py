"""Functions that start a program, here or on another machine, or write to one that runs."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, pairwise

from toolpen_lint.flow.domain.containers import element_of, extended, sequence
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.values import (
    FALSE,
    NONE,
    TRUE,
    UNKNOWN,
    Container,
    Library,
    Text,
    Value,
    constant_of,
    literal,
    options_of,
)
from toolpen_lint.flow.library.command_lines import language_of, program_name
from toolpen_lint.flow.library.interpreters import Language
from toolpen_lint.flow.library.network import check_timeout
from toolpen_lint.flow.library.tables import FunctionModel, expand, table
from toolpen_lint.flow.state.frame import Call
from toolpen_lint.flow.state.names import holds_scratch_path

# Methods that hand their text to a shell, whichever object has them.
METHODS = frozenset(expand("exec_command exec_run invoke_shell run_ps send_command send_keys"))
_PROJECT_RUNNERS = frozenset(
    expand("pytest unittest tox nox make npm pnpm yarn cargo mvn gradle terraform terragrunt tofu")
)
_PROCESS = "subprocess.Popen()"
_COMMAND_KEYWORDS = ("cmd", "command", "command_string", "script", "args")


def _process(command: Value) -> Value:
    """Return a running program. What its input means is decided once its command is known."""
    return Library(_PROCESS, command)


def _run_in_shell(call: Call, command: Value) -> None:
    call.emit(Kind.PROGRAM, literal("sh"))
    for option in options_of(command):
        if type(option) is Container:  # Of a list, a shell reads only the first item.
            option = option.entries.get(0, element_of(option))
        call.emit(Kind.LOCAL_SHELL, option)
        call.emit(Kind.SHELL, option)


def _shell(call: Call) -> Value:
    command = call.get(0, *_COMMAND_KEYWORDS)
    _run_in_shell(call, command)
    return _process(command) if "subprocess_shell" in call.name else UNKNOWN


def _remote_shell(call: Call) -> Value:
    command = call.get(0, *_COMMAND_KEYWORDS)
    for option in options_of(command):
        if type(option) is Container:
            _find_code(call, option)
        else:
            call.emit(Kind.SHELL, option)
    return UNKNOWN


def _subprocess(call: Call) -> Value:
    command, shell = call.get(0, "args", "command"), options_of(call.find("shell") or FALSE)
    is_anyio_line = call.name.startswith("anyio.") and type(command) is Text and command.prefix
    if is_anyio_line or TRUE in shell or not (FALSE in shell or NONE in shell):
        _run_in_shell(call, command)
    else:
        _run_program(call, command)
    if call.arguments.get("executable", NONE).tainted:
        call.emit(Kind.PROGRAM, call.arguments["executable"])
    folder = call.find("cwd") or NONE
    if folder.tainted and _runs_its_folder(command):
        call.emit(Kind.SCRIPT, folder)
    if "input" in call.arguments:
        _write(call, command, call.arguments["input"])
    if call.name.endswith(("Popen", "open_process")):
        return _process(command)
    if call.name.startswith("subprocess."):
        check_timeout(call)
    return UNKNOWN


def _runs_its_folder(command: Value) -> bool:
    """Return whether a command runs the code that it finds in its working directory."""
    words = command.entries.values() if type(command) is Container else [command]
    names = [(program_name(word).split() or [""])[0] for word in words][:3]
    return not _PROJECT_RUNNERS.isdisjoint(names)


def _write(call: Call, command: Value, text: Value) -> None:
    if text.tainted:
        call.emit(Kind.INPUT, Container({0: command, 1: text}))


def _feed(call: Call) -> Value:
    _write(call, call.receiver.address or UNKNOWN, call.first)
    return UNKNOWN


def _run_program(call: Call, command: Value) -> None:
    for option in options_of(command):
        first = option
        if type(option) is Container:
            first = option.entries.get(0) or element_of(option)
            _find_code(call, option)
        is_this_python = type(first) is Library and program_name(first) == "python"
        call.emit(Kind.PROGRAM, literal("python") if is_this_python else first)
        if option.tainted:
            call.emit(Kind.COMMAND, option)


def _find_code(call: Call, command: Container) -> None:
    """Find the code in `sh -c TEXT`, even after `sudo`, or in a script that was just written."""
    words = list(command.entries.values())
    for index, (previous, word) in enumerate(pairwise([NONE, *words]), 1):
        language = language_of(word)
        if language and constant_of(previous) != "--name":
            for code in _code_given(call, language, words[index:], command.rest or NONE):
                call.emit(language.kind, code)
    if len(words) > 2 and constant_of(words[0]) == "ssh":
        call.emit(Kind.SHELL, words[-1])  # The far end gives the last word to its shell.


def _code_given(call: Call, language: Language, words: list[Value], rest: Value) -> Iterator[Value]:
    """Yield the code among an interpreter's options, which end at its script."""
    remaining = iter([*words, rest])
    for word in remaining:
        names = [program_name(option) for option in options_of(word)]
        if any(map(language.takes_code, names)):
            yield from islice(remaining, None if language.joins_words else 1)
        elif any(map(language.takes_value, names)):
            next(remaining, None)
        elif _was_written(call, word):
            yield call.frame.written
            return
        elif "-m" in names or not all(name.startswith(("-", "/")) for name in names):
            return


def _was_written(call: Call, path: Value) -> bool:
    known = constant_of(path)
    is_last = known is not None and known == constant_of(call.frame.written_path)
    return is_last or holds_scratch_path(path)


def _execute(call: Call) -> Value:
    command = sequence(call.positional, call.unplaced.get("*"))
    _run_program(call, command)
    return _process(command)


def _start_program(path_at: int, *, is_listed: bool) -> FunctionModel:
    """Make the model of `os.exec*` or `os.spawn*`: a program, then its words or a list of them."""

    def model(call: Call) -> Value:
        call.emit(Kind.PROGRAM, call.get(path_at, "path", "file"))
        listed = sequence(call.positional[path_at + 1 :], call.unplaced.get("*"))
        _run_program(call, listed if is_listed else call.get(path_at + 1, "args", "argv"))
        return UNKNOWN

    return model


def _spawn(call: Call) -> Value:
    """Model a function that takes a command as a list, as text to split, or in two parts."""
    command = call.get(0, "command", "cmd", "argv")
    arguments = call.find(1, "args")
    if arguments is not None and call.name.startswith(("pexpect.spawn", "mcp.")):
        command = extended(Container({0: command}), arguments)
    _run_program(call, command)
    return _process(command)


def _open_remote_process(call: Call) -> Value:
    command = call.find(0, "command")
    if command is None:
        return _process(literal("sh"))
    _remote_shell(call)
    return _process(command)


def _send_lines(call: Call) -> Value:
    lines = call.get(0, "config_commands")
    call.emit(Kind.SHELL, element_of(lines) if type(lines) is Container else lines)
    return UNKNOWN


def _run_tests(call: Call) -> Value:
    arguments = call.get(0, "args")
    rest = arguments.rest if type(arguments) is Container else element_of(arguments)
    listed = arguments.entries.values() if type(arguments) is Container else ()
    call.emit(Kind.COMMAND, sequence([literal("pytest"), *listed], rest))
    return UNKNOWN


def by_method(call: Call, method: str) -> Value | None:
    """Recognise a session on another machine or in a container by its method."""
    if method not in METHODS:
        return None
    if method == "send_command" and not call.name.startswith(("netmiko", "scrapli")):
        return None
    is_tmux = call.name.startswith("libtmux") or call.owner_name.endswith("pane")
    if method == "send_keys" and not is_tmux:  # A browser's elements have it too.
        return None
    call.name = method
    return _process(literal("sh")) if method == "invoke_shell" else _remote_shell(call)


MODELS: dict[str, FunctionModel] = table(
    ("subprocess.{run,call,check_call,check_output,Popen}", _subprocess),
    ("anyio.{run_process,open_process} trio.run_process", _subprocess),
    ("os.{system,popen} subprocess.{getoutput,getstatusoutput} invoke.{run,sudo}", _shell),
    ("asyncio.{,subprocess.}create_subprocess_shell", _shell),
    ("asyncio.{,subprocess.}create_subprocess_exec", _execute),
    ("os.startfile", _execute),
    ("os.execl{,e,p,pe}", _start_program(0, is_listed=True)),
    ("os.execv{,e,p,pe} os.posix_spawn{,p}", _start_program(0, is_listed=False)),
    ("os.spawnl{,e,p,pe}", _start_program(1, is_listed=True)),
    ("os.spawnv{,e,p,pe}", _start_program(1, is_listed=False)),
    ("pty.spawn pexpect.{run,runu,spawn,spawnu,popen_spawn.PopenSpawn}", _spawn),
    ("ptyprocess.PtyProcess{,Unicode}.spawn mcp.{,client.stdio.}StdioServerParameters", _spawn),
    ("pytest.main", _run_tests),
    ("shutil.which", lambda call: call.first),
    ("pexpect.pxssh.pxssh", lambda call: _process(literal("sh"))),
    ("asyncssh.{connect(),SSHClientConnection()}.run", _remote_shell),
    ("asyncssh.{connect(),SSHClientConnection()}.create_process", _open_remote_process),
    ("fabric.Connection().{run,sudo,local} winrm.Session().run_cmd", _remote_shell),
    ("paramiko.Channel().{send,sendall}", _remote_shell),
    ("netmiko.ConnectHandler().send_config_set", _send_lines),
    (_PROCESS + ".{communicate,send,sendall,sendline,write,stdin.write,stdin.send}", _feed),
)
