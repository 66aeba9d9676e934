"""Functions that build paths, and those that open them."""

from __future__ import annotations

import ast

from toolpen_lint.flow.domain.containers import element_of, list_of, sequence
from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.facts import NO_FACTS, condition, facts_about
from toolpen_lint.flow.domain.operations import derived, join_path, resolve, sanitized, union
from toolpen_lint.flow.domain.taint import (
    ABSOLUTE_PATH,
    ALL_SINKS,
    DESERIALIZE,
    EVAL,
    LEAK,
    PATH,
    SHELL,
    SQL,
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
from toolpen_lint.flow.state.guards import COMMON_PATH
from toolpen_lint.flow.state.names import SCRATCH, SHARED_SCRATCH, own_path

_PATH_KEYWORDS = expand(
    "file path file_path filename name src top pathname fp filepath_or_buffer io fname docx path_or_buf"
)
SAVING = frozenset(
    {"save", "savefig", "to_csv", "to_excel", "to_parquet", "to_json", "to_pickle", "extractall"}
)
SAVING |= {"to_html", "save_screenshot", "write_image", "write_html"}
METHODS = SAVING
_SAVERS = ("docx", "PIL", "openpyxl", "pptx", "fitz", "pymupdf", "gtts", "qrcode")


def content_of(place: Value) -> Value:
    """Return what is read from a file or an address. If the model chose where, it chose what is loaded or run."""
    return derived(place, LEAK | ALL_SINKS & ~(DESERIALIZE | EVAL)) if place.tainted else UNKNOWN


def access(call: Call, kind: Kind, path: Value) -> Value:
    """Record that a path is used, and give its content."""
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
    return access(call, mode_kind(call.find(1, "mode")), call.get(0, *_PATH_KEYWORDS))


def _open_descriptor(call: Call) -> Value:
    flags = ast.unparse(call.written[1]) if 1 in call.written else ""
    access(call, Kind.WRITE if "O_WRONLY" in flags or "O_RDWR" in flags else Kind.READ, call.first)
    return Library("os.open()")


def _using(*kinds: Kind) -> FunctionModel:
    """Make the model of a function whose first arguments are paths, used in these ways."""

    def model(call: Call) -> Value:
        for position, kind in enumerate(kinds):
            if path := call.find(position, *(("dst",) if position else _PATH_KEYWORDS)):
                access(call, kind, path)
        return UNKNOWN

    return model


def _load(call: Call) -> Value:
    if path := call.find(0, *_PATH_KEYWORDS):
        if "://" in getattr(path, "prefix", ""):
            call.emit(Kind.CONNECT, path)
        else:
            access(call, Kind.READ, path)
    return Library(f"{call.name}()")


def listing(call: Call, folder: Value) -> Value:
    """Record that a folder is listed, and give the paths in it. Only the listing is blamed on the model."""
    call.emit(Kind.READ, folder)
    return list_of(join_path((sanitized(folder, PATH), UNKNOWN)))


def _walk(call: Call) -> Value:
    return list_of(sequence([element_of(listing(call, call.first)), UNKNOWN, UNKNOWN]))


def _path(call: Call) -> Value:
    pieces = [*call.positional, *([call.unplaced["*"]] if "*" in call.unplaced else [])]
    return join_path([union(list[Value](texts_of(piece))) for piece in pieces] or [literal(".")])


def _folder(call: Call) -> Value:
    known = constant_of(call.first)
    return call.first if known is None else literal(known.rpartition("/")[0] or ".")


def _common(call: Call) -> Value:
    paths = call.first
    chosen = (
        [path for path in paths.entries.values() if path.tainted]
        if type(paths) is Container
        else []
    )
    return (
        Library(COMMON_PATH, max(chosen, key=lambda path: len(getattr(path, "parts", ()))))
        if chosen
        else UNKNOWN
    )


def is_absolute(path: Value) -> Value:
    return condition(NO_FACTS, facts_about(path, ABSOLUTE_PATH))


def _temporary(call: Call) -> Value:
    is_shared = call.name.endswith("gettempdir") or call.frame.scope is call.frame.module
    path = Text((Taint(SHARED_SCRATCH if is_shared else SCRATCH),), resolved=True)
    return sequence([Library("os.open()"), path]) if call.name.endswith("mkstemp") else path


def by_method(call: Call, method: str) -> Value | None:
    """Recognise the saving of a document, an image or a table."""
    if method not in SAVING or (method == "save" and not call.name.startswith(_SAVERS)):
        return None
    if path := call.find(0, *_PATH_KEYWORDS):
        call.name = method
        access(call, Kind.WRITE, path)
    return UNKNOWN


MODELS: dict[str, FunctionModel] = table(
    (
        "open {io,codecs,gzip,bz2,lzma,tarfile,aiofiles,wave}.open anyio.open_file zipfile.ZipFile pathlib.Path.open",
        _open,
    ),
    ("os.open", _open_descriptor),
    (
        "os.{remove,unlink,rmdir,removedirs,mkdir,makedirs,chmod,chown,truncate,utime} shutil.rmtree",
        _using(Kind.WRITE),
    ),
    (
        "numpy.{save,savez,savetxt} cv2.imwrite matplotlib.pyplot.savefig logging.FileHandler",
        _using(Kind.WRITE),
    ),
    ("os.{rename,renames,replace} shutil.move", _using(Kind.WRITE, Kind.WRITE)),
    (
        "shutil.{copy,copy2,copyfile,copytree,unpack_archive} os.{link,symlink}",
        _using(Kind.READ, Kind.WRITE),
    ),
    ("shutil.make_archive aiofiles.os.{remove,unlink,rmdir,mkdir,makedirs}", _using(Kind.WRITE)),
    ("os.{listdir,chdir,readlink} linecache.getline fileinput.input", _using(Kind.READ)),
    ("configparser.ConfigParser", lambda call: Library(f"{call.name}()")),
    ("configparser.ConfigParser().read pathlib.Path.{read_text,read_bytes}", _using(Kind.READ)),
    (
        "langchain_community.document_loaders.{PyPDF,PyMuPDF,Text,CSV,JSON,Docx2txt,Directory}Loader",
        _load,
    ),
    ("os.path.{exists,isfile,isdir,islink,getsize,getmtime} os.{stat,access}", _using(Kind.STAT)),
    ("os.scandir glob.{glob,iglob}", lambda call: listing(call, call.first)),
    ("os.walk", _walk),
    (
        "{pandas,polars}.read_{csv,excel,json,parquet,table,feather,xml,html} pandas.ExcelFile numpy.loadtxt",
        _load,
    ),
    ("PIL.Image.open cv2.imread docx.Document pptx.Presentation openpyxl.load_workbook", _load),
    ("{pypdf,PyPDF2}.PdfReader {fitz,pymupdf,pdfplumber}.open xml.etree.ElementTree.parse", _load),
    (
        "pathlib.{Path,PurePath,PosixPath,PurePosixPath} anyio.Path os.path.join posixpath.join",
        _path,
    ),
    ("os.path.{realpath,abspath,normpath} posixpath.normpath", lambda call: resolve(call.first)),
    ("os.path.{expanduser,expandvars,normcase}", lambda call: call.first),
    ("os.path.dirname", _folder),
    ("os.path.basename posixpath.basename", lambda call: derived(call.first, PATH)),
    ("os.path.split", lambda call: sequence([_folder(call), derived(call.first, PATH)])),
    ("os.path.splitext", lambda call: sequence([derived(call.first), derived(call.first, PATH)])),
    ("os.path.relpath", lambda call: derived(call.first, ABSOLUTE_PATH)),
    ("os.path.{commonpath,commonprefix}", _common),
    ("os.path.isabs", lambda call: is_absolute(call.first)),
    (
        "werkzeug.utils.secure_filename slugify.slugify",
        lambda call: derived(call.first, PATH | SHELL | SQL),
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
