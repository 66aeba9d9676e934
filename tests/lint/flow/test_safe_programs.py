"""Programs in which an argument comes near a sink, and can do no harm."""

import pytest

from tests.lint.flow.programs import cases, findings_of

PROGRAMS = cases(r"""
== a list with a fixed program
subprocess.run(["git", "log", "--", x])
== a command line that is split, with a fixed program
def run(line):
    subprocess.run(line.split())
---
run(f"wc -l {x}")
== a script's own argument
subprocess.run([sys.executable, "count.py", "-c", x])
== quoted for the shell
os.system("ls " + " ".join(shlex.quote(word) for word in x.split()))
== quoted by a helper
def line(*words):
    return shlex.join(words)
---
os.system(line("ls", x))
== a number
os.system(f"sleep {n}; head -{int(x)}")
== a value that is replaced
x = "fixed"
os.system(x)
== a table's value
os.system({"disk": "df -h", "memory": "free"}.get(x, "uptime"))
== an early return
if x.lower() not in ALLOWED:
    return "no"
os.system(f"report {x}")
== a helper that always raises
def refuse(reason):
    raise ValueError(reason)
---
if not x.replace("_", "").isalnum():
    refuse("not a name")
db.execute(f"SELECT * FROM {x}")
== a conversion that would have raised
int(x)
os.system(f"kill {x}")
== an address that was parsed
os.system(f"ping {ipaddress.ip_address(x)}")
== a fallback
order = x if x in ALLOWED else "day"
db.execute(f"SELECT * FROM t ORDER BY {order}")
== a fallback by assignment
if x not in ALLOWED:
    x = "day"
db.execute(f"SELECT * FROM t ORDER BY {x}")
== one of two comparisons
if x == "a" or x == "b":
    os.system(x)
== a match
match x:
    case "start" | "stop":
        os.system(f"service web {x}")
== an assertion of a pattern
assert re.fullmatch(r"[\w.-]+", x)
os.system(f"ping {x}")
== a compiled pattern
NAME = re.compile(r"^[A-Za-z_][A-Za-z0-9_]*$")
---
if NAME.match(x) is None:
    raise ValueError("no")
db.execute(f"SELECT * FROM {x}")
== a group of a match
if found := re.search(r"#(\d+)", x):
    os.system(f"show {found.group(1)}")
== a pattern in the schema
@tool
def act(x: Annotated[str, Field(pattern=r"^[a-z]+$")]):
    os.system(f"id {x}")
== types that hold no free text
import datetime, enum
class Colour(enum.Enum):
    RED = "red"
class Page(TypedDict):
    size: int
    title: str
---
@tool
def act(
    day: datetime.date, colour: Colour, ids: list[int], page: Page, kind: Literal["a", "b"] | None
):
    os.system(f"show {day} {colour.value} {','.join(map(str, ids))} {page['size']} {kind}")
== inputs that say integer
class Sleep(Tool):
    name = "sleep"
    inputs = {"x": {"type": "integer", "description": "Seconds."}}
    def forward(self, x):
        os.system(f"sleep {x}")
== each item checked in a loop
@tool
def act(columns: list[str]):
    for column in columns:
        if column not in ALLOWED:
            raise ValueError(column)
    db.execute(f"SELECT {', '.join(columns)} FROM t")
== each piece checked in a loop
columns = x.split(",")
for column in columns:
    if column.strip() not in ALLOWED:
        raise ValueError(column)
db.execute(f"SELECT {', '.join(columns)} FROM t")
== all items checked at once
@tool
def act(columns: list[str], others: list[str]):
    if not all(column in ALLOWED for column in columns) or set(others) - ALLOWED:
        return "no"
    db.execute(f"SELECT {', '.join(columns + others)} FROM t")
== items filtered
db.execute(f"SELECT {', '.join(c for c in x.split() if c in ALLOWED)} FROM t")
== bound parameters built in steps
where, values = [], []
if x:
    where.append("name = ?")
    values.append(x)
marks = ','.join('?' * len(x))
db.execute(f"SELECT * FROM t WHERE {' AND '.join(where)} AND id IN ({marks})", values)
== a placeholder for each item
db.execute("SELECT * FROM t WHERE id IN (%s)" % ",".join("?" for _ in x), x)
== a quoted identifier
db.execute('SELECT * FROM "{}"'.format(x.replace('"', '""')))
== a whole query on a read-only connection
def connect():
    link = sqlite3.connect("a.db")
    link.execute("PRAGMA query_only = ON")
    return link
---
connect().execute(x)
== another kind of execute
from sandboxes import Box
Box().execute(x)
== only digits and operators
if not set(x) <= set("0123456789+-*/(). "):
    return "no"
eval(x)
== only listed nodes
tree = ast.parse(x, mode="eval")
for node in ast.walk(tree):
    if not isinstance(node, (ast.Expression, ast.BinOp, ast.Constant, ast.Add)):
        raise ValueError("no")
eval(compile(tree, "", "eval"))
== a function of the project named eval
def eval(text):
    return len(text)
---
eval(x)
== the last part of a name
open(os.path.join("/data", os.path.basename(x)))
== a name with its other characters removed
(ROOT / f"{re.sub(r'[^a-z0-9]', '_', x)}.txt").write_text(x)
== a name that is its own last part
if Path(x).name != x:
    raise ValueError("no")
(ROOT / x).read_text()
== no separator
if "/" in x or "\\" in x:
    return "no"
open(f"/data/{x}")
== a helper that confines
def inside(name):
    path = (ROOT / name).resolve()
    if ROOT not in path.parents:
        raise ValueError("outside")
    return path
---
inside(x).read_bytes()
== a helper that only checks
def require(name):
    if os.path.commonpath([os.path.realpath(name), "/data"]) != "/data":
        raise ValueError("outside")
---
require(x)
open(x)
== a predicate
def is_safe(name):
    try:
        (ROOT / name).resolve().relative_to(ROOT)
        return True
    except ValueError:
        return False
---
if is_safe(x):
    (ROOT / x).unlink()
== a helper that gives a message
def problem(name):
    if not str(Path(name).resolve()).startswith(str(ROOT) + os.sep):
        return False, "outside"
    return True, ""
---
ok, message = problem(x)
if not ok:
    return message
open(x)
== a check that only the operator can turn off
def inside(name):
    path = os.path.realpath(name)
    if os.getenv("ALLOW_UNSAFE_PATHS", "").lower() in ("1", "true"):
        return path
    if not path.startswith("/data/"):
        raise ValueError("outside")
    return path
---
open(inside(x))
== a check under a setting that is always there
class Read(Tool):
    name = "read"
    def __init__(self, root=None):
        self.root = Path(root) if root else Path.cwd()
    def forward(self, x: str):
        path = os.path.realpath(x if os.path.isabs(x) else self.root / x)
        if self.root:
            if not path.startswith(f"{self.root}/") and path != self.root:
                raise ValueError("outside")
        return open(path)
== content, not a path
import zipfile
Path("/data/log").write_text(x)
zipfile.ZipFile(io.BytesIO(base64.b64decode(x)))
== a temporary file
with tempfile.NamedTemporaryFile("w") as file:
    file.write(x)
    open(file.name)
== the path and the query of a fixed host
url = f"{BASE}/v1/{x}"
for key in ("a", "b", "c"):
    if n:
        url += f"&{key}={x}"
requests.get(url.strip(), params={"q": x})
== a base from the environment
requests.get(f"{os.environ['BASE'].rstrip('/')}/items/{x}")
== a client with a base
class Api:
    def __init__(self, base=BASE):
        self.web = httpx.Client(base_url=base)
    def get(self, path):
        return self.web.get(path)
API = Api()
---
API.get(f"/users/{x}")
== a template of an address
URL = "https://api.example.com/{kind}/{name}"
---
requests.get(URL.format(kind="users", name=x))
== a listed host
host = urllib.parse.urlsplit(x).hostname or ""
if host != "example.com" and not host.endswith(".example.com"):
    return "no"
requests.get(x)
== a prefix that ends the host
if x.startswith(("https://a.example/", "https://b.example/")):
    requests.get(x)
== a public address
for *_, address in socket.getaddrinfo(urllib.parse.urlparse(x).hostname, 443):
    if not ipaddress.ip_address(address[0]).is_global:
        raise ValueError("private")
requests.get(x)
== a link from a fixed host's answer
requests.get(requests.get(BASE, params={"q": x}).json()["next"])
== another entry of a dictionary
request = {"url": BASE, "data": x}
requests.post(**request)
== a helper that another caller misuses
def run(line):
    os.system(line)
def by_hand():
    run(input())
---
run("uptime")
return x
== a flag that turns the shell off
def run(line, shell=False):
    if shell:
        return os.system(line)
    return subprocess.run(["echo", line])
---
run(x)
== an allowed program, and no shell
words = shlex.split(x)
if words[0] not in ALLOWED:
    raise ValueError
subprocess.run(words)
== a name from a harmless module, or with a fixed start
import math
getattr(math, x)(n), getattr(logging, x.upper()), globals()[f"handle_{x}"]()
== arithmetic on an argument
db.execute(f"SELECT * FROM t LIMIT {json.loads(x) + 100}")
== the input of a script
subprocess.run(["python", "count.py"], input=x)
== safe loaders
yaml.load(x, Loader=yaml.SafeLoader), json.loads(x), ast.literal_eval(x)
""")


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_safe_form_is_not_reported(tmp_path, name):
    assert [finding.message for finding in findings_of(tmp_path, PROGRAMS[name], "tainted-")] == []
