"""Programs in which an argument can do harm. Each name starts with the rule that must report it."""

import pytest

from tests.lint.flow.programs import cases, findings_of

PROGRAMS = cases(r"""
== shell: an aliased import inside the tool
from os import system as run
run("ls " + x)
== shell: text that ends in digits
os.system("head -n " + x + "0" + str(100))
== shell: the input of a shell
subprocess.run(["bash"], input=x, text=True)
== shell: a pipe to a shell
subprocess.Popen(["/bin/sh"], stdin=subprocess.PIPE).communicate(x.encode())
== shell: an allowed first word
if x.split()[0] in ALLOWED:
    subprocess.run(x, shell=True)
== shell: an object that is made text
class Line:
    def __init__(self, text): self.text = text
    def __str__(self): return self.text
---
os.system(f"echo {Line(x)}")
== path: a folder named in digits
(Path(x) / "2024").read_text()
== eval: a function of os by name
getattr(os, x)("a")
== eval: a global by name
globals()[x]()
== eval: a builtin by name
import builtins
vars(builtins)[x](n)
== eval: a script that was just written
Path("job.py").write_text(x)
subprocess.run(["python", "job.py"])
== sql: text in a clause
from sqlalchemy import select, text
select(n).where(text(f"name = '{x}'"))
== sql: a warehouse client
from google.cloud import bigquery
bigquery.Client().query(x)
== url: a document loader
from langchain_community.document_loaders import WebBaseLoader
WebBaseLoader([x]).load()
== shell: percent formatting
os.popen("grep %s %d" % (x, n))
== shell: format with a named field
subprocess.call("echo {word}".format(word=x), shell=True)
== shell: a list that is joined
words = ["tar", "xf"]
words.append(x)
subprocess.run(" ".join(words), shell=True)
== shell: a shell named in a list
subprocess.run(["sudo", "/bin/bash", "-lc", f"cat {x}"])
== shell: the program itself
subprocess.run(shlex.split(x))
== shell: options passed by a dictionary
options = {"shell": True}
subprocess.run(x.strip(), **options)
== shell: a thread
await asyncio.to_thread(subprocess.run, f"du {x}", shell=True)
== shell: a partial in an executor
await asyncio.get_running_loop().run_in_executor(None, functools.partial(os.system, x))
== shell: a closure that is called later
def go():
    return os.system(command)
command = f"ping {x}"
go()
== shell: a lambda in a table
ACTIONS = {"list": lambda name: os.system("ls " + name), "echo": str}
---
ACTIONS[str(n)](x)
== shell: a list of banned words
if any(word in x for word in ("rm", "sudo")):
    raise ValueError("no")
os.system(x)
== shell: quoted on one branch only
word = shlex.quote(x) if n else x
os.system(f"ls {word}")
== shell: a pattern that is not anchored
if re.match(r"\w+", x):
    os.system(f"ls {x}")
== shell: a check that only warns
if x not in ALLOWED:
    logging.warning("odd")
os.system(f"ls {x}")
== shell: a check of its first word
if x.split()[0] not in ALLOWED:
    return "no"
os.system(x)
== shell: a check of the first of its words
words = x.split()
if words[0] in ALLOWED:
    os.system(" ".join(words))
== shell: the next turn of a loop
previous = "true"
for line in x.splitlines():
    os.system(previous)
    previous = line
== shell: variadic helpers
def run(*words, **options):
    return subprocess.run(" ".join(words), **options)
def sh(*words):
    return run(*words, shell=True)
---
sh("git", "log", x)
== shell: a helper that fills a list
def add(words, word):
    words.append(word)
---
words = ["ls"]
add(words, x)
os.system(" ".join(words))
== shell: a field set by one method and read by another
class Runner(Tool):
    name = "runner"
    def forward(self, x: str):
        self._keep(x)
        return self._go()
    def _keep(self, text):
        self.command = text
    def _go(self):
        return os.system(self.command)
== shell: an object built from the argument
class Job:
    def __init__(self, line):
        self._line = line
    @property
    def line(self):
        return self._line
class Shell(Job):
    def __init__(self, name):
        super().__init__(f"cat {name}")
    def start(self):
        os.system(self.line)
---
Shell(x).start()
== shell: dispatch by name
class Git(Tool):
    name = "git"
    def forward(self, action: str, x: str):
        return getattr(self, f"do_{action}")(x)
    def do_log(self, name):
        os.system(f"git log {name}")
== shell: recursion
def walk(name, depth):
    if depth:
        return walk(name + "/a", depth - 1)
    os.system(f"ls {name}")
---
walk(x, n)
== shell: a field of a model
class Order(BaseModel):
    name: str
---
@tool
def act(order: Order):
    os.system(f"lp {order.name}")
== shell: a generator
def commands(names):
    for name in names:
        yield f"rm {name}"
---
[os.system(line) for line in commands(x.split(","))]
== eval: compile
exec(compile(x, "<tool>", "exec"), {})
== eval: a value from JSON
if (formula := json.loads(x).get("formula")):
    eval(formula)
== eval: a temporary file that is then run
with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
    script.write(x)
    subprocess.run([sys.executable, script.name])
== eval: a frame's query
import pandas
pandas.read_csv("/data/a.csv").query(x)
== eval: by way of builtins
import builtins, html
builtins.eval(html.escape(x))
== shell: harmless characters that name the program
if re.fullmatch(r"[\w ]+", x):
    os.system(x)
== sql: the cursor of an unknown connection
with open_link().cursor() as thing:
    thing.execute(x)
== path: inside a folder that the model picks
if (ROOT / "a" / x).resolve().is_relative_to(x):
    open(ROOT / "a" / x)
== url: a suffix with no dot
if urllib.parse.urlparse(x).netloc.endswith("example.com"):
    requests.get(x)
== eval: an interpreter's flag
subprocess.run([sys.executable, "-I", "-c", x])
== eval: a list of banned nodes
for node in ast.walk(ast.parse(x)):
    if isinstance(node, ast.Import):
        raise ValueError("no")
exec(x)
== eval: a module's name
importlib.import_module(x)
== sql: a statement built in steps
query = "SELECT * FROM t WHERE 1"
if n:
    query += f" AND name = '{x}'"
db.cursor().execute(query + " LIMIT ?", [n])
== sql: the keys of a dictionary
@tool
def act(filters: dict[str, int]):
    where = " AND ".join(f"{key} = ?" for key, value in filters.items())
    db.execute(f"SELECT * FROM t WHERE {where}", list(filters.values()))
== sql: SQLAlchemy's text
import sqlalchemy as sa
with sa.create_engine("sqlite://").begin() as link:
    link.execute(sa.text(x))
== sql: a connection from a context manager
from contextlib import contextmanager
@contextmanager
def opened():
    yield sqlite3.connect("a.db")
---
with opened() as thing:
    thing.executescript(x)
== sql: a connection that another function sets
link = None
def start():
    global link
    link = sqlite3.connect("a.db")
---
link.execute(x)
== sql: a value pasted in on a read-only connection
sqlite3.connect("file:a.db?mode=ro", uri=True).execute(f"SELECT * FROM t WHERE name = '{x}'")
== path: a suffix changes nothing
open(os.path.join("/data", x + ".txt"), "w")
== path: a check of the extension
if Path(x).suffix not in (".txt", ".md"):
    return "no"
Path(x).read_text()
== path: a check that was not resolved
path = ROOT / x
if path.is_relative_to(ROOT):
    path.unlink()
== path: a check for dots that lets an absolute path through
if ".." in x:
    return "no"
shutil.rmtree(ROOT / x)
== path: a check after the use
path = (ROOT / x).resolve()
text = path.read_text()
path.relative_to(ROOT)
== path: a check of another argument
@tool
def act(x: str, y: str):
    source = (ROOT / x).resolve()
    source.relative_to(ROOT)
    shutil.copy(source, ROOT / y)
== path: a check whose failure is swallowed
path = (ROOT / x).resolve()
try:
    path.relative_to(ROOT)
except ValueError:
    pass
path.open("rb")
== path: a check that is off by default
class Read(Tool):
    name = "read"
    def __init__(self, root=None):
        self.root = root
    def forward(self, x: str):
        if self.root:
            Path(x).resolve().relative_to(self.root)
        return open(x)
== url: a check of the scheme
if urllib.parse.urlparse(x).scheme not in ("http", "https"):
    raise ValueError("no")
urllib.request.urlopen(urllib.request.Request(x))
== url: the host
httpx.get(f"https://{x}/status")
== url: text straight after the host
requests.get(BASE + x)
== url: a prefix that does not end the host
if x.startswith(BASE):
    requests.get(x)
== url: urljoin
requests.get(urllib.parse.urljoin(BASE, x))
== url: a client whose base can be replaced
async with httpx.AsyncClient(base_url=BASE) as client:
    await client.request("GET", x)
== url: a session made in setup
class Visit(Tool):
    name = "visit"
    def setup(self):
        self.web = requests.Session()
    def forward(self, x: str):
        return self.web.get(url=x)
== url: a queue of pages
pending = [x]
while pending:
    requests.get(pending.pop())
== url: a socket
socket.create_connection((x, 22))
== deserialize: decoded bytes
pickle.loads(base64.b64decode(x))
== deserialize: a file that the model names
with open(ROOT / Path(x).name, "rb") as file:
    pickle.load(file)
== deserialize: YAML's unsafe loader
yaml.load(io.StringIO(x), yaml.UnsafeLoader)
""")
LONG = (
    "def build(word):\n"
    + "    word = word.strip()\n" * 40
    + "    return {}\n---\nos.system(build(x))"
)


@pytest.mark.parametrize("name", PROGRAMS)
def test_an_argument_is_followed_to_its_sink(tmp_path, name):
    found = findings_of(tmp_path, PROGRAMS[name], "tainted-")
    assert {finding.rule for finding in found} == {f"tainted-{name.partition(':')[0]}"}


@pytest.mark.parametrize(
    ("result", "count"), [('f"ls {word}"', 1), ('f"ls {shlex.quote(word)}"', 0)]
)
def test_a_long_helper_that_only_computes_is_still_judged_exactly(tmp_path, result, count):
    assert len(findings_of(tmp_path, LONG.format(result), "tainted-")) == count


def test_the_way_from_parameter_to_sink_is_shown_across_modules(tmp_path):
    running = "import os\n\ndef run(command):\n    line = f'sh {command}'\n"
    files = {
        "shell/__init__.py": "from .running import run\n",
        "shell/running.py": running + "    return os.system(line)\n",
    }
    [finding] = findings_of(
        tmp_path, "import shell\n---\nname = x.strip()\nshell.run(name)", "tainted-", files=files
    )
    assert (finding.path, finding.place.excerpt.strip()) == ("tools.py", "shell.run(name)")
    assert [(place.path, place.label) for place in finding.related] == [
        ("tools.py", "the model supplies `x`"),
        ("tools.py", "assigned to `name`"),
        ("tools.py", "passed to `run` as `command`"),
        ("shell/running.py", "assigned to `line`"),
        ("shell/running.py", "used here"),
    ]


@pytest.mark.parametrize(
    "growth",
    [
        "x = [x, x]",
        "x = x + x",
        "x = {'a': x, 'b': x}",
        "x = x + 'a' if n else 'b' + x",
        "x = (lambda: x, x)",
    ],
)
def test_values_that_double_do_not_stall_the_analysis(tmp_path, growth):
    assert findings_of(tmp_path, f"{growth}\n" * 200 + "os.system(str(x))", "tainted-")


def test_mutual_recursion_gives_the_same_findings_from_either_end(tmp_path):
    program = """
        def ping(a):
            os.system(a)
            pong("fixed")
        def pong(b):
            ping(b)
        ---
        @tool
        def first(x: str):
            ping(x)
        @tool
        def second(y: str):
            pong(y)
        """
    assert {finding.tool for finding in findings_of(tmp_path, program, "tainted-")} == {
        "first",
        "second",
    }


def test_calls_that_fan_out_are_read_once(tmp_path):
    steps = "".join(
        f"def f{n}(a):\n    f{n + 1}(a + 'l')\n    f{n + 1}(a + 'r')\n" for n in range(25)
    )
    assert (
        len(
            findings_of(
                tmp_path, f"{steps}def f25(a):\n    os.system(a)\n---\nf0(x)", ("tainted-", "unfol")
            )
        )
        == 1
    )
