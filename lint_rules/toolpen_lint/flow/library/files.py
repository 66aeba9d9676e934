"""Functions that build paths, and those that open them."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.containers import element_of, list_of, sequence
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.facts import NO_FACTS, condition, facts_about
from toolpen_lint.flow.domain.joins import join_path, resolve
from toolpen_lint.flow.domain.operations import derived, sanitized, union
from toolpen_lint.flow.domain.sanitizers import safe_without
from toolpen_lint.flow.domain.taint import (
    ABSOLUTE_PATH,
    ALL_SINKS,
    DESERIALIZE,
    EVAL,
    LEAK,
    OPTION,
    PATH,
    SHELL,
    SQL,
    URL_PATH,
    Taint,
)
from toolpen_lint.flow.domain.values import (
    UNKNOWN,
    Container,
    Library,
    Text,
    Value,
    constant_of,
    literal,
    texts_of,
)
from toolpen_lint.flow.library.tables import FunctionModel, expand, table
from toolpen_lint.flow.state.frame import Call
from toolpen_lint.flow.state.guards import COMMON_PATH, is_resolved
from toolpen_lint.flow.state.names import SCRATCH, SHARED_SCRATCH, own_path

PATH_KEYWORDS = expand(
    "file path file_path filename name src top pathname fp filepath_or_buffer io fname docx "
    "path_or_buf excel_writer source filenames"
)


def content_of(place: Value) -> Value:
    """Return what is read from a file or a URL. Whoever chose the place chose the content."""
    return derived(place, LEAK | ALL_SINKS & ~(DESERIALIZE | EVAL)) if place.tainted else UNKNOWN


def access(call: Call, kind: Kind, path: Value) -> Value:
    """Record that a path is used, and return its content."""
    if type(path) is not Library:  # That would be an open stream.
        call.emit(kind, path)
    if kind == Kind.WRITE:
        call.frame.written_path = path
    return content_of(path)


def mode_kind(mode: Value | None) -> Kind:
    """Return whether a mode such as "rb" reads or writes."""
    modes = "".join(text.prefix.partition(":")[0] for text in texts_of(mode)) if mode else ""
    return Kind.WRITE if set(modes) & set("wax+") else Kind.READ


def _open(call: Call) -> Value:
    return access(call, mode_kind(call.find(1, "mode")), call.get(0, *PATH_KEYWORDS))


def _open_archive(call: Call) -> Value:
    content = _open(call)
    is_written = mode_kind(call.find(1, "mode")) == Kind.WRITE
    return Library("zipfile.ZipFile()") if is_written else content


def _open_descriptor(call: Call) -> Value:
    flags = ast.unparse(call.written[1]) if 1 in call.written else ""
    access(call, Kind.WRITE if "O_WRONLY" in flags or "O_RDWR" in flags else Kind.READ, call.first)
    return Library("os.open()")


def _using(*kinds: Kind) -> FunctionModel:
    """Make the model of a function whose first arguments are paths, used in these ways."""

    def model(call: Call) -> Value:
        for position, kind in enumerate(kinds):
            path = call.find(position, *(("dst", "extract_dir") if position else PATH_KEYWORDS))
            if path is not None:
                access(call, kind, path)
        return UNKNOWN

    return model


def listing(call: Call, folder: Value) -> Value:
    """Record that a folder is listed, and return the paths in it, which add no finding."""
    call.emit(Kind.READ, folder)
    return list_of(join_path((sanitized(folder, PATH), UNKNOWN)))


def _walk(call: Call) -> Value:
    return list_of(sequence([element_of(listing(call, call.first)), UNKNOWN, UNKNOWN]))


def _path(call: Call) -> Value:
    if getattr(call.first, "name", "") == COMMON_PATH:
        return call.first
    pieces = [*call.positional, *([call.unplaced["*"]] if "*" in call.unplaced else [])]
    return join_path([union(list[Value](texts_of(piece))) for piece in pieces] or [literal(".")])


def _folder(call: Call) -> Value:
    known = constant_of(call.first)
    return call.first if known is None else literal(known.rpartition("/")[0] or ".")


def _common(call: Call) -> Value:
    paths = call.first
    listed = paths.entries.values() if type(paths) is Container else ()
    chosen = [path for path in listed if path.tainted]
    if not chosen:
        return UNKNOWN
    # In a helper the folder is a placeholder too, so the test speaks of both.
    return Library(COMMON_PATH, union([path for path in chosen if is_resolved(path)] or chosen))


def is_absolute(path: Value) -> Value:
    return condition(NO_FACTS, facts_about(path, ABSOLUTE_PATH))


def _temporary(call: Call) -> Value:
    for keyword in ("dir", "prefix"):
        if call.arguments.get(keyword, UNKNOWN).tainted:
            call.emit(Kind.WRITE, call.arguments[keyword])
    is_shared = call.name.endswith("gettempdir") or call.frame.scope is call.frame.module
    path = Text((Taint(SHARED_SCRATCH if is_shared else SCRATCH),), resolved=True)
    return sequence([Library("os.open()"), path]) if call.name.endswith("mkstemp") else path


def _name_in(path: Value) -> Value:
    return derived(path, safe_without("/"))


MODELS: dict[str, FunctionModel] = table(
    (
        "open {io,codecs,gzip,bz2,lzma,aiofiles,wave,tokenize}.open anyio.open_file "
        "pathlib.Path.open",
        _open,
    ),
    ("os.open", _open_descriptor),
    ("zipfile.ZipFile tarfile.open", _open_archive),
    (
        "os.{remove,unlink,rmdir,removedirs,mkdir,makedirs,chmod,chown,truncate,utime} "
        "shutil.rmtree send2trash.send2trash",
        _using(Kind.WRITE),
    ),
    ("{,aiofiles.}os.{rename,renames,replace} shutil.move", _using(Kind.WRITE, Kind.WRITE)),
    (
        "shutil.{copy,copy2,copyfile,copytree,unpack_archive} os.{link,symlink}",
        _using(Kind.READ, Kind.WRITE),
    ),
    ("aiofiles.os.{remove,unlink,rmdir,mkdir,makedirs}", _using(Kind.WRITE)),
    ("os.{listdir,chdir,readlink} linecache.getline fileinput.input", _using(Kind.READ)),
    ("zipfile.ZipFile().{write,add}", _using(Kind.READ)),
    ("configparser.ConfigParser", lambda call: Library(f"{call.name}()")),
    ("configparser.ConfigParser().read pathlib.Path.{read_text,read_bytes}", _using(Kind.READ)),
    ("os.path.{exists,isfile,isdir,islink,getsize,getmtime} os.{stat,access}", _using(Kind.STAT)),
    ("os.scandir glob.{glob,iglob}", lambda call: listing(call, call.first)),
    ("os.walk", _walk),
    (
        "pathlib.{Path,PurePath,PosixPath,PurePosixPath} anyio.Path os.path.join posixpath.join",
        _path,
    ),
    ("os.path.{realpath,abspath}", lambda call: resolve(sanitized(call.first, OPTION))),
    ("os.path.normpath posixpath.normpath", lambda call: resolve(call.first)),
    ("os.path.{expanduser,expandvars,normcase}", lambda call: call.first),
    ("os.path.dirname", _folder),
    ("os.path.basename posixpath.basename", lambda call: _name_in(call.first)),
    ("os.path.split", lambda call: sequence([_folder(call), _name_in(call.first)])),
    ("os.path.splitext", lambda call: sequence([derived(call.first), derived(call.first, PATH)])),
    ("os.path.relpath", lambda call: derived(call.first, ABSOLUTE_PATH)),
    ("os.path.commonpath", _common),
    ("os.path.isabs", lambda call: is_absolute(call.first)),
    (
        "werkzeug.utils.secure_filename slugify.slugify",
        lambda call: derived(call.first, PATH | SHELL | SQL | URL_PATH),
    ),
    ("pathvalidate.sanitize_filename", lambda call: derived(call.first, PATH)),
    (
        "werkzeug.{security,utils}.safe_join",
        lambda call: join_path((call.first, derived(call.get(1), PATH))),
    ),
    (
        "tempfile.{mkdtemp,mkstemp,mktemp,gettempdir,TemporaryDirectory,NamedTemporaryFile}",
        _temporary,
    ),
    (
        "importlib.resources.{files,path} importlib_resources.files",
        lambda call: own_path(call.frame.module),
    ),
    ("importlib.resources.as_file", lambda call: call.first),
    ("os.getcwd pathlib.Path.cwd", lambda call: literal(".")),
    ("pathlib.Path.home", lambda call: literal("~")),
)
