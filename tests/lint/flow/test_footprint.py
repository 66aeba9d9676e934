import os

import pytest

from tests.lint.flow.programs import cases, findings_of, source_of, tools_of
from tests.lint.linting import lint_files
from toolpen_lint.analysis.footprint import footprint_of
from toolpen_lint.analysis.sharing import sharing_groups

PROJECT = {
    "tools/tides.py": """
import os
from pathlib import Path
import requests
from smolagents import tool
import harbour

try:
    import ujson
except ImportError:
    ujson = None

REGION = os.environ["REGION"]
OTHER = os.getenv("OTHER_TOKEN")

@tool
def tide(port: str) -> str:
    import pandas
    pandas.read_excel(Path(__file__).parent.parent / "tables" / f"{port}.xlsx")
    open("notes.txt").read()
    headers = {"X-Key": os.getenv("TIDES_KEY")}
    return requests.get(f"https://tides.example/{port}", headers=headers).text

if __name__ == "__main__":
    import torch
""",
    "tools/harbour.py": "import os, yaml\nif not os.getenv('PORT_NAME'):\n    raise KeyError",
    "tools/unused.py": "import scipy",
    "tables/cork.xlsx": "",
    "tables/cork.txt": "",
    "notes.txt": "",
    "requirements.txt": "",
}


def test_a_footprint_holds_what_a_tool_reaches_and_what_its_imports_need(tmp_path):
    [tool] = tools_of(tmp_path, PROJECT, "tools/tides.py")

    footprint = footprint_of(tool)

    def relative(paths):
        return sorted(os.path.relpath(path, tmp_path) for path in paths)

    assert footprint.grants.network == ("tides.example",)
    assert footprint.grants.secrets == ("TIDES_KEY",)
    assert footprint.grants.env == ("PORT_NAME", "REGION")
    assert footprint.required_imports == {"requests", "smolagents", "pandas", "yaml"}
    assert footprint.optional_imports >= {"ujson", "openpyxl"}
    assert relative(m.path for m in footprint.modules) == ["tools/harbour.py", "tools/tides.py"]
    assert relative(footprint.import_paths) == ["tools"]
    assert relative(footprint.data_files) == ["notes.txt", "tables/cork.xlsx"]


def test_a_host_or_a_folder_that_the_code_does_not_name_is_a_guess(tmp_path):
    [tool] = tools_of(tmp_path, {"tools.py": source_of("open(x, 'w')\nhttpx.get(x)")})
    footprint = footprint_of(tool)
    assert footprint.grants.network == ("*",) and footprint.grants.files == {"/data": "rw"}
    assert len(footprint.guesses) == 2


@pytest.mark.parametrize(
    ("body", "programs"),
    [
        ('subprocess.run(["/usr/bin/git", "log"])', {"git"}),
        ('subprocess.run(shlex.split("pdftotext a.pdf -"))', {"pdftotext"}),
        ('os.system(f"cd /tmp && A=1 ls {n} | wc -l; echo a")', {"sh", "ls", "wc"}),
        ('subprocess.run([sys.executable, "-V"])', set()),
        ("import pytesseract\npytesseract.image_to_string(x)", {"tesseract"}),
    ],
)
def test_the_programs_that_a_tool_runs_must_be_declared(tmp_path, body, programs):
    findings = findings_of(tmp_path, body, "undeclared-program", "toolpen")
    assert {finding.message.split("`")[3] for finding in findings} == programs


SHARED = cases("""
== a global that is rebound
n = 0
def put(x):
    global n
    n += 1
def take(x): return n
== a container that a helper is handed
ROWS = []
def add(rows, x): rows.append(x)
def put(x): add(ROWS, x)
def take(x): return len(ROWS)
== an object that is made on first use, and then changed
class Store:
    def __init__(self): self.rows = {}
    def keep(self, x): self._set(x)
    def _set(self, x): self.rows[x] = 1
_store = None
def store():
    global _store
    if _store is None:
        _store = Store()
    return _store
def put(x): store().keep(x)
def take(x): return store().rows
== a class's attribute, under another name
class Session:
    frames = {}
def put(x):
    frames = Session.frames
    frames[x] = 1
def take(x): return Session.frames.get(x)
== a database in memory
def put(x): db.execute("insert into t values (1)")
def take(x): return db.execute("select * from t")
== a scratch file
WORK = Path(tempfile.mkdtemp())
def put(x): (WORK / f"{x}.csv").write_text("")
def take(x): return (WORK / "a.csv").read_text()
== a file in the working directory
def put(x): open("notes.json", "w")
def take(x): return open("./notes.json").read()
== a temporary file that the model hands on
def put(x): return tempfile.NamedTemporaryFile(delete=False).name
def take(x): return open(x).read()
""")
APART = cases("""
== a constant table
def put(x): return x in ALLOWED
def take(x): return sorted(ALLOWED)
== a client that is made on first use
_client = None
def client():
    global _client
    if _client is None:
        _client = httpx.Client()
    return _client
def put(x): client().post(BASE)
def take(x): client().get(BASE)
== a copy
ROWS = []
def put(x):
    rows = list(ROWS)
    rows.append(x)
def take(x): return ROWS
== a temporary folder for each call
def put(x): open(tempfile.mkdtemp() + "/a", "w")
def take(x): open(tempfile.mkdtemp() + "/a").read()
== different files
def put(x): open("/tmp/a.txt", "w")
def take(x): open("/tmp/b.txt").read()
""")
TWO_TOOLS = """---
@tool
def writer(x: str): return put(x)
@tool
def reader(x: str): return take(x)
@tool
def other(x: str): return x
"""


@pytest.mark.parametrize("name", [*SHARED, *APART])
def test_tools_are_grouped_by_the_state_that_they_share(tmp_path, name):
    program = (SHARED | APART)[name].rstrip() + "\n" + TWO_TOOLS
    groups = sharing_groups(tools_of(tmp_path, {"tools.py": source_of(program)}))
    names = [{tool.name for tool in group.tools} for group in groups]
    assert names == ([{"writer", "reader"}] if name in SHARED else [])


def test_a_grant_that_only_keeps_two_tools_together_is_not_unused(tmp_path):
    source = """
import os
from toolpen import tool
ROWS = []
@tool(imports=["os"], env=["REGION"])
def load(): ROWS.append(os.environ["REGION"])
@tool(env=["REGION"])
def count(): return len(ROWS)
@tool(env=["REGION"])
def apart(): return 1
"""
    settings = '[project]\nname = "a"\nversion = "1"\n[tool.toolpen.pack]\n'
    report = lint_files(tmp_path, {"rows.py": source, "pyproject.toml": settings})
    assert [each.tool for each in report.findings if each.rule == "unused-grant"] == ["apart"]


@pytest.mark.parametrize(
    ("body", "network", "secrets"),
    [
        ("import tavily\ntavily.TavilyClient().search(x)", "api.tavily.com", ("TAVILY_API_KEY",)),
        ("from huggingface_hub import list_models\nlist_models(author=x)", "huggingface.co", ()),
    ],
)
def test_a_well_known_library_is_given_its_hosts_and_key(tmp_path, body, network, secrets):
    grants = footprint_of(tools_of(tmp_path, {"tools.py": source_of(body)})[0]).grants
    assert network in grants.network and "*" not in grants.network
    assert grants.secrets == secrets
