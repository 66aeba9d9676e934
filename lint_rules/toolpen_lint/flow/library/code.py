"""Functions that run text as code, import by name, or rebuild objects from bytes."""

from __future__ import annotations

from toolpen_lint.flow.domain.effects import Kind
from toolpen_lint.flow.domain.operations import derived, union
from toolpen_lint.flow.domain.values import (
    FALSE,
    TRUE,
    UNKNOWN,
    Library,
    Namespace,
    Value,
    constant_of,
    texts_of,
)
from toolpen_lint.flow.library.files import access
from toolpen_lint.flow.library.tables import FunctionModel, table
from toolpen_lint.flow.state.frame import Call
from toolpen_lint.flow.state.names import value_of
from toolpen_lint.project.scopes import External

METHODS = frozenset({"query", "eval"})
# Among the names of each of these is one that runs a program, runs code or removes files.
POWERFUL = frozenset(
    {
        "os",
        "posix",
        "subprocess",
        "shutil",
        "sys",
        "builtins",
        "__builtins__",
        "importlib",
        "pickle",
        "ctypes",
        "runpy",
    }
)


def look_up(call: Call, owner: str, name: Value) -> Value:
    """Return a member of a module, or of `globals()`, by a name that is worked out."""
    if owner in POWERFUL or owner in ("globals()", "sys.modules"):
        for text in texts_of(name):
            if text.tainted and not text.prefix:
                call.frame.emit(Kind.LOOKUP, call.node, owner, text)
    return UNKNOWN


def _evaluate(call: Call) -> Value:
    if call.first.tainted:
        call.emit(Kind.EVAL, call.first)
    return Library(f"{call.name}()") if "." in call.name else UNKNOWN


def _import(call: Call) -> Value:
    call.emit(Kind.DYNAMIC_IMPORT, call.first)
    frame, found = call.frame, list[Value]()
    for text in texts_of(call.first):
        name = (text.constant or "").lstrip(".")
        level = len(text.constant or "") - len(name)
        if not name or not all(part.isidentifier() for part in name.split(".")):
            found.append(UNKNOWN)
        elif module := frame.module.import_module(name, level):
            found.append(Namespace(module))
        elif not level:
            found.append(value_of(frame, External(name), call.node, name))
    return union(found)


def _load_source(call: Call) -> Value:
    content = access(call, Kind.READ, call.get(1, "location"))
    if content.tainted:
        call.emit(Kind.EVAL, content)
    return UNKNOWN


def _unpickle(call: Call) -> Value:
    if call.first.tainted:
        call.emit(Kind.DESERIALIZE, call.first)
    return UNKNOWN


def _unpickle_file(call: Call) -> Value:
    content = access(call, Kind.READ, call.first)
    is_guarded = {
        "torch.load": call.find("weights_only") is not FALSE,  # The default since PyTorch 2.6.
        "numpy.load": call.find(2, "allow_pickle") is not TRUE,
    }
    if content.tainted and not is_guarded.get(call.name):
        call.emit(Kind.DESERIALIZE, content)
    return UNKNOWN


def _load_yaml(call: Call) -> Value:
    loader = getattr(call.find(1, "Loader"), "name", "").rpartition(".")[2]
    if loader in ("Loader", "CLoader", "UnsafeLoader", "CUnsafeLoader") or len(call.arguments) == 1:
        _unpickle(call)
    return derived(call.first)


def by_method(call: Call, method: str) -> Value | None:
    """Recognise the expressions of a pandas frame, which can call anything."""
    if method not in METHODS or not call.name.startswith("pandas."):
        return None
    call.name = f"DataFrame.{method}"
    return _evaluate(call)


def _compile(call: Call) -> Value:
    return call.first if constant_of(call.first) is None else UNKNOWN


MODELS: dict[str, FunctionModel] = table(
    (
        "eval exec runpy.{run_path,run_module} timeit.timeit "
        "code.Interactive{Interpreter,Console}().{runsource,push}",
        _evaluate,
    ),
    ("code.Interactive{Interpreter,Console}", lambda call: Library(f"{call.name}()")),
    # Each of these hands its text to `eval`, or can reach it.
    (
        "sympy.{sympify,parse_expr,S} sympy.parsing.sympy_parser.parse_expr "
        "pandas.eval numexpr.evaluate",
        _evaluate,
    ),
    (
        "jinja2.{Template,Environment().from_string} mako.template.Template "
        "flask.render_template_string",
        _evaluate,
    ),
    ("langchain_experimental.{utilities,utilities.python}.PythonREPL().run", _evaluate),
    ("langchain_experimental.tools.Python{,Ast}REPLTool().{,a}{run,invoke}", _evaluate),
    ("importlib.util.spec_from_file_location", _load_source),
    ("globals", lambda call: Library("globals()")),
    ("globals().get", lambda call: look_up(call, "globals()", call.first)),
    ("compile", _compile),
    ("importlib.import_module __import__", _import),
    (
        "{pickle,_pickle,dill,cloudpickle,marshal}.{load,loads} pickle.Unpickler",
        _unpickle,
    ),
    ("yaml.{unsafe_load,unsafe_load_all} jsonpickle.{decode,loads}", _unpickle),
    ("torch.load numpy.load joblib.load pandas.read_pickle shelve.open", _unpickle_file),
    ("yaml.{load,load_all}", _load_yaml),
)
