"""What well-known programs do with their arguments and their input."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from toolpen_lint.flow.domain.containers import contents, extended, sequence
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.operations import sanitized, text_of, union, unsafe_arguments
from toolpen_lint.flow.domain.taint import OPTION, SHELL
from toolpen_lint.flow.domain.values import (
    NONE,
    Container,
    Library,
    Part,
    Text,
    Value,
    constant_of,
    options_of,
    taints_of,
    texts_of,
)
from toolpen_lint.flow.library.interpreters import LANGUAGES, Language
from toolpen_lint.flow.library.tables import expand, table

_PYTHON = re.compile(r"python[\d.]*")
# Programs that run the command which follows their own options.
_WRAPPERS = frozenset(expand("sudo env nice nohup timeout time stdbuf xvfb-run uv poetry pipenv"))
_WRAPPER_OPTIONS_WITH_VALUE = frozenset(expand("-u -g --{user,with,python,project,directory}"))
# Programs with an option that runs a command, writes a file, or sends credentials elsewhere.
_WITH_DANGEROUS_OPTIONS = frozenset(
    expand(
        """
        git gh hg svn tar zip unzip 7z rsync scp sftp ssh ssh-keygen curl wget yt-dlp youtube-dl
        kubectl oc helm istioctl argocd docker podman terraform ansible{,-playbook} aws az gcloud
        find fd rg sed awk sort man make cmake gcc go cargo npm npx pip{,3} py{,.}test dbt semgrep
        psql pg_dump mysql mysqldump sqlite3 redis-cli nmap tcpdump tshark sqlmap nikto openssl gpg
        ffmpeg convert magick exiftool pandoc wkhtmltopdf {,lua,pdf,xe}latex chromium google-chrome
        adb mariadb systemctl apt{,-get}
        """
    )
)
# Options that take no value, so that the word after one is free. Any other is taken to have one.
_USUAL_SWITCHES = (
    "--(oneline|stat|cached|staged|hard|soft|all|force|quiet|verbose|graph|bare|porcelain|short"
    "|numstat|follow|prune|heads|rebase|verify|name-only|name-status|recursive)"
)
_SWITCHES: dict[str, str] = table(
    ("git", r"-[pqvrRfaAsuwdDil]+|-U?\d+|--(patch|tags)"),
    (
        "curl",
        "-[sSLkfIivOgGN]+|--(silent|show-error|location|insecure|fail|head|include|remote-name"
        "|globoff|get|compressed)",
    ),
    (
        "rg",
        "-[nilwFHSvco]+|--(json|line-number|ignore-case|hidden|files|count|files-with-matches"
        "|word-regexp|fixed-strings|with-filename|smart-case|invert-match|only-matching)",
    ),
    ("grep", "-[nirRlwFHEvco]+|--(line-number|ignore-case|count)"),
    ("ssh", "-[tTqvnNA]+"),
    ("rsync", "-[avzrqhP]+|--(archive|compress|delete|progress)"),
    ("scp", "-[vrqpC]+"),
    ("wget", "-[qvrxc]+|-n[vcdpH]|--continue"),
    ("zip", "-[qvrj]+"),
    ("unzip", "-[qvlojp]+"),
    ("pytest py.test", "-[qvxs]+|--exitfirst"),
    ("ansible-playbook", "-[bCDKkv]+|--(become|check|diff|step|syntax-check|list-[a-z]+)"),
    ("nmap", r"-s[A-HJ-Z]|-sn|-T\d|-Pn|-[AFOvn]"),
    ("kubectl helm", "-[Ait]+|--(rm|wait|all-namespaces|stdin|tty)"),
    # A lone `-t` is mostly `build -t TAG`.
    ("docker", "-[di]|-[dit]{2,3}|--(rm|wait|detach|interactive|tty)"),
)
# Programs that go on reading options after `--`.
_WITHOUT_END_OF_OPTIONS = frozenset({"find", "pytest", "py.test", "unzip"})


class _Operands(NamedTuple):
    """What a program does with the words that are no options."""

    kind: Kind
    subcommands: str = ""
    is_first_only: bool = False
    options_with_value: str = ""
    """For a program that has no row of switches."""


_OPERANDS: dict[str, _Operands] = table(
    ("cat less", _Operands(Kind.READ)),
    ("base64", _Operands(Kind.READ, options_with_value="-w --wrap")),
    ("head tail", _Operands(Kind.READ, options_with_value="-n -c --lines --bytes")),
    ("strings", _Operands(Kind.READ, options_with_value="-e -n -t --bytes")),
    ("xxd", _Operands(Kind.READ, options_with_value="-c -g -l -n -o -s")),
    (
        "pdftotext",
        _Operands(Kind.READ, options_with_value="-f -l -r -x -y -W -H -enc -eol -fixed -opw -upw"),
    ),
    ("rm rmdir mv cp tee", _Operands(Kind.WRITE)),
    ("touch", _Operands(Kind.WRITE, options_with_value="-d -t --date")),
    ("mkdir", _Operands(Kind.WRITE, options_with_value="-m --mode")),
    ("curl wget", _Operands(Kind.CONNECT)),
    ("pytest py.test ansible-playbook", _Operands(Kind.SCRIPT)),
    ("unittest", _Operands(Kind.SCRIPT, options_with_value="-k")),
    (
        "python node tsx ts-node ruby perl php Rscript bash sh zsh",
        _Operands(Kind.SCRIPT, is_first_only=True, options_with_value="-m"),
    ),
    ("awk gawk", _Operands(Kind.EVAL, is_first_only=True, options_with_value="-F -v")),
    ("sed", _Operands(Kind.EVAL, is_first_only=True)),  # Its `e` command runs a shell.
    (
        "pip pip3",
        _Operands(Kind.PACKAGE, "install", options_with_value="-c -f -t --index-url --target"),
    ),
    ("npm", _Operands(Kind.PACKAGE, "install i add")),
    ("npx", _Operands(Kind.PACKAGE, is_first_only=True)),
    (
        "uvx",
        _Operands(
            Kind.PACKAGE, is_first_only=True, options_with_value="-f -i -p --index-url --python"
        ),
    ),
)
_SCRIPT_OPTION = re.compile("-[nEr]*[ef]|--expression|--file")  # Those of sed and awk.
# Options whose value is a statement.
_SQL_OPTIONS: dict[str, str] = table(("psql", "-c --command"), ("mysql mariadb", "-e --execute"))
# tmux's commands that type or run a command line, and their options that take other text.
_TMUX_COMMANDS = expand("send{,-keys} run{,-shell} new{,-session,w,-window} split{w,-window}")
_TMUX_OPTIONS_WITH_VALUE = expand("-c -e -F -N -n -s -t -x -y")
# Programs whose options at worst quote a file in an error, as `wc --files0-from` does.
_INERT = frozenset(expand("echo printf ls wc which ping nslookup whois du df ps stat"))


def program_name(word: Value) -> str:
    """Return a word of a command without its folder, or "" if it is not known."""
    if type(word) is Library and word.name == "sys.executable":
        return "python"
    text = constant_of(word) or ""
    name = text if len(text) < 3 else text.rpartition("/")[2].removesuffix(".exe")
    return "python" if _PYTHON.fullmatch(name) else name


def language_of(word: Value) -> Language | None:
    """Return the language of a word that may name a shell or an interpreter."""
    names = map(program_name, options_of(word))
    languages = [LANGUAGES[name] for name in names if name in LANGUAGES]
    return min(languages, key=lambda each: each.kind is not Kind.SHELL, default=None)


def is_option_value(program: str, previous: Value) -> bool:
    """Return whether the word after this one is an option's value, or comes after all options."""
    flag = constant_of(previous) or ""
    if flag == "--":
        return program not in _WITHOUT_END_OF_OPTIONS
    is_negation = flag.startswith("--no-") and flag not in ("--no-contains", "--no-merged")
    if not flag.startswith("-") or "=" in flag or is_negation:
        return False
    return not re.fullmatch(f"{_SWITCHES.get(program, '')}|{_USUAL_SWITCHES}", flag)


def as_arguments(earlier: list[Value], added: list[Value]) -> list[Value]:
    """Return the words that are added to a command, sanitized where no option can stand."""
    if not any(word.tainted for word in added):
        return added
    words = [*earlier, *added]
    program = program_name(words[0])
    is_past_options = False
    for index, word in enumerate(words):
        if index >= len(earlier) and word.tainted and type(word) is not Container:
            if is_past_options or (index and is_option_value(program, words[index - 1])):
                words[index] = sanitized(word, OPTION)
        elif ends_options(word):
            is_past_options = program not in _WITHOUT_END_OF_OPTIONS
    return words[len(earlier) :]


def extended_command(command: Container, more: Value, previous: Value) -> Value:
    """Return a list extended by another, as the arguments that they would be after `previous`."""
    if more.tainted and not command.keys:
        is_past_options = any(map(ends_options, (*contents(command), previous)))
        program = program_name(command.entries.get(0, NONE))
        if is_past_options and program not in _WITHOUT_END_OF_OPTIONS:
            more = sanitized(more, OPTION)
        elif type(more) is Container and more.entries and not more.keys:
            words = as_arguments([command.entries.get(0, NONE), previous], [*more.entries.values()])
            more = Container(dict(enumerate(words)), more.rest)
    return extended(command, more)


def last_entry(container: Container) -> Value:
    if container.rest or not container.entries:
        return NONE
    return next(reversed(container.entries.values()))


def ends_options(word: Value) -> bool:
    return any(constant_of(option) in ("--", "--end-of-options") for option in options_of(word))


def split_words(line: Text) -> list[Value]:
    """Return the words of a command line, with each unknown stretch taken for part of one."""
    words: list[list[Part]] = [[]]
    for part in line.parts:
        if type(part) is not str:
            words[-1].append(part)
            continue
        first, *others = re.split(r"\s+", part.replace('"', "").replace("'", ""))
        words[-1] += filter(None, [first])
        words += ([piece] if piece else [] for piece in others)
    return [text_of(parts) for parts in words if parts]


def split_command(line: Value) -> Value:
    """Return `line.split()`. A text whose start is not known stands for the list of its words."""
    if type(line) is not Text or not line.prefix or line.constant is not None:
        return line
    words = split_words(line)
    known = list(takewhile(lambda word: not word.tainted, words))
    # An argument with a space in it becomes several words, wherever it stands.
    others = [Text((taint,)) for word in words[len(known) :] for taint in taints_of(word)]
    return sequence(known, union(list[Value](others)))


def sinks_within(effect: Effect) -> Iterator[Effect]:
    """Yield the sinks in a command or its input. This waits until all callers have been seen."""
    if effect.kind == Kind.INPUT:
        assert type(effect.value) is Container
        command, text = contents(effect.value)
        for option in options_of(command):
            language = _language_of_input(_words(option))
            if not language and effect.name.endswith("sendline") and constant_of(option) is None:
                language = Kind.SHELL  # What pexpect drives nearly always takes commands.
            if language:
                yield effect._replace(kind=language, value=text)
        return
    for command in options_of(effect.value):
        # An argument that a shell can read is a graver finding already.
        if effect.kind == Kind.COMMAND or not unsafe_arguments(command, SHELL):
            if effect.kind == Kind.COMMAND:
                command = split_command(command)
            rest = command.rest if type(command) is Container else None
            for kind, name, value in _sinks_of_command(_words(command), rest):
                yield effect._replace(kind=kind, name=name or effect.name, value=value)


def _words(command: Value) -> list[Value]:
    if type(command) is Container:
        return list(command.entries.values())
    words = split_words(command) if type(command) is Text else [command]
    return as_arguments([], words) if words else []


def _language_of_input(words: list[Value]) -> Kind | None:
    """Return the language of a shell or an interpreter with no script, which runs its input."""
    if not words:
        return None
    if program_name(words[0]) == "ssh" and len(words) == 2:
        return Kind.SHELL
    language = language_of(words[0])
    if language is None:
        return None
    options = ["", *map(program_name, words[1:])]
    for previous, option in pairwise(options):
        is_script = not option.startswith("-") and not language.takes_value(previous)
        if is_script or option == "-m":
            return None
    return language.kind


def _sinks_of_command(words: list[Value], rest: Value | None) -> Iterator[tuple[Kind, str, Value]]:
    program, words = _program_and_arguments(words)
    if program in _INERT:
        return
    yield from _code_within(program, words, rest)
    if not words and rest is not None and program not in _OPERANDS:
        return  # The model writes the whole command line, so its options are meant to be free.
    if program in _WITH_DANGEROUS_OPTIONS:
        yield from ((Kind.OPTION, program, word) for word in words if word.tainted)
    # With several free words a model can pass any option and its value, to any program.
    if rest is not None and (program in _WITH_DANGEROUS_OPTIONS or program not in _OPERANDS):
        yield Kind.OPTION, program, rest
    meaning = _OPERANDS.get(program)
    if meaning is None:
        return
    operands = [
        word
        for previous, word in zip([None, *words], words, strict=False)
        if not any(text.prefix.startswith("-") for text in texts_of(word))
        if previous is None or ends_options(previous) or not _takes_value(program, previous)
    ]
    subcommand = constant_of(operands[0]) if operands else None
    if meaning.subcommands and subcommand not in meaning.subcommands.split():
        return
    if meaning.is_first_only and _has_script_option(program, words):
        return
    operands += [rest] if rest else []
    for operand in operands[: 1 if meaning.is_first_only else None]:
        if operand.tainted:
            yield meaning.kind, program, operand


def _has_script_option(program: str, words: list[Value]) -> bool:
    """Return whether an option gives a program its script, so that its operands are only data."""
    if program not in LANGUAGES:
        is_filter = _OPERANDS[program].kind is Kind.EVAL
        return is_filter and any(_SCRIPT_OPTION.match(program_name(word)) for word in words)
    for previous, word in pairwise([NONE, *words]):
        option = program_name(word)
        if LANGUAGES[program].takes_code(option):
            return True
        if not option.startswith("-") and not _takes_value(program, previous):
            return False  # This is the script, and the other options are its own.
    return False


def _code_within(
    program: str, words: list[Value], rest: Value | None
) -> Iterator[tuple[Kind, str, Value]]:
    """Yield the words that a program hands to a database, or to a shell of its own."""
    for index, word in enumerate(map(constant_of, words), 1):
        if word in _SQL_OPTIONS.get(program, "").split():
            yield from ((Kind.SQL, program, statement) for statement in words[index:][:1])
        elif program == "adb" and word == "shell":
            yield from ((Kind.SHELL, "adb shell", each) for each in (*words[index:], rest or NONE))
        elif program == "tmux" and word in _TMUX_COMMANDS:
            for line in _tmux_lines(word, words[index:]):
                yield Kind.SHELL, f"tmux {word}", line


def _tmux_lines(command: str, words: list[Value]) -> list[Value]:
    """Return the arguments of a tmux command that a shell reads."""
    operands = [
        word
        for previous, word in pairwise([NONE, *words])
        if constant_of(previous) not in _TMUX_OPTIONS_WITH_VALUE
        and not program_name(word).startswith("-")
    ]
    # A new pane runs a command of several words with no shell.
    return operands if command.startswith("send") or len(operands) == 1 else []


def _takes_value(program: str, flag: Value) -> bool:
    if program in _SWITCHES:
        return is_option_value(program, flag)
    option = constant_of(flag) or ""
    if program in LANGUAGES and LANGUAGES[program].takes_value(option):
        return True
    return option in _OPERANDS[program].options_with_value.split()


def _program_and_arguments(words: list[Value]) -> tuple[str, list[Value]]:
    """Return the program that does the work, past `sudo` and `python -m`, and its arguments."""
    program = ""
    while words and (not program or program in _WRAPPERS):
        names = [program_name(option) for option in options_of(words[0])]
        program, words = next(filter(None, names), ""), words[1:]
        if not program:
            break
        while program in _WRAPPERS and words and _belongs_to_wrapper(words[0]):
            has_value = constant_of(words[0]) in _WRAPPER_OPTIONS_WITH_VALUE
            words = words[2 if has_value else 1 :]
        if program == "python" and words and constant_of(words[0]) == "-m":
            program, words = "", words[1:]
    return program, words


def _belongs_to_wrapper(word: Value) -> bool:
    return re.fullmatch(r"-.*|\w+=.*|\d+s?|run", constant_of(word) or "") is not None
