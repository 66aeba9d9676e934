"""The system programs that a tool runs."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from toolpen_lint.analysis.reach import reach_of
from toolpen_lint.flow.domain.effects import Effect, Kind
from toolpen_lint.flow.domain.values import Text, texts_of
from toolpen_lint.tools.definition import ToolDefinition

# Libraries that only drive a program.
_PROGRAMS_OF_LIBRARIES = {
    "git": ("git",),
    "pytesseract": ("tesseract",),
    "pdf2image": ("pdftoppm", "pdfinfo"),
    "pydub": ("ffmpeg", "ffprobe"),
    "ffmpeg": ("ffmpeg",),
    "graphviz": ("dot",),
    "pypandoc": ("pandoc",),
    "pdfkit": ("wkhtmltopdf",),
    "tabula": ("java",),
    "nmap": ("nmap",),
    "gnupg": ("gpg",),
}
# Every image has Python. The others belong to macOS or Windows, in branches that an image skips.
_NEVER_PACKED = re.compile(
    r"python[\d.]*|open|osascript|pbcopy|pbpaste|say|afplay|start|cmd|cls|powershell|.*\.exe"
)
_SHELL_BUILTINS = frozenset(
    """
    . : [ case cd command echo esac eval exit export false fi for done printf pwd read set source
    test trap true type ulimit umask unset wait
    """.split()  # noqa: SIM905
)
_SHELL_KEYWORDS = frozenset({"if", "then", "elif", "else", "while", "until", "do", "exec", "!"})
_SEPARATORS = frozenset({";", "|", "||", "&", "&&", "("})
_NAME = re.compile(r"(?:/(?:usr/)?(?:local/)?s?bin/)?(\w[\w.+-]*)")


def needed_programs(tool: ToolDefinition) -> Iterator[tuple[str | None, Effect]]:
    """Yield each program that a tool runs. None stands for one whose name is not known."""
    reach = reach_of(tool, exact=True)
    for effect in reach.of(Kind.PROGRAM, Kind.LOCAL_SHELL):
        for text in texts_of(effect.value):
            is_shell = effect.kind == Kind.LOCAL_SHELL
            words = _commands(text) if is_shell else text.spelled.split()[:1]
            for word in words:
                match = _NAME.fullmatch(word)
                if match is None:
                    yield None, effect
                elif not _NEVER_PACKED.fullmatch(match[1]):
                    yield match[1], effect
    for effect in reach.of(Kind.IMPORT):
        for program in _PROGRAMS_OF_LIBRARIES.get(effect.name.partition(".")[0], ()):
            yield program, effect


def _commands(script: Text) -> list[str]:
    """Return the first word of each command in a shell's command line."""
    lexer = shlex.shlex(script.spelled.replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # A quote is not closed.
        return script.spelled.split()[:1]
    commands = []
    is_first = True
    for word in words:
        if word in _SEPARATORS:
            is_first = True
        elif is_first and word not in _SHELL_KEYWORDS and not re.match(r"\w+=", word):
            is_first = False
            if word not in _SHELL_BUILTINS:
                commands.append(word)
    return commands
