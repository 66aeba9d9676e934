"""Each kind of flaw that has been published in agents' tools, beside its usual fixes.

In a program, `«flawed¦fixed¦fixed too»` gives the flawed text and then each fix.
"""

import re

import pytest

from tests.lint.flow.programs import cases, findings_of
from tests.lint.linting import lint_files
from toolpen_lint.files.folding import folded
from toolpen_lint.flow.interpreter.skipping import MIN_SKIPPED_LINES

PROGRAMS = cases(r"""
== option: an operand of git
subprocess.run(["git", "log", «x¦"--", x¦"--author", x¦f"--author={x}"¦os.path.abspath(x)»])
== option: after a switch, in a list that is built up
command = ["git", "diff"]
if n:
    command.append("--cached")
«pass¦command.append("--")¦command.append("-S")»
command.append(x)
subprocess.run(command)
== option: through a helper that is given the program
def run(program, *words):
    return subprocess.run([program, *words])
---
«pass¦assert not x.startswith("-")¦assert x[0] != "-"¦x = x.lstrip("-")¦assert x.isalnum()»
run("kubectl", "get", x)
== option: an argument that may be left out
if x and «len(x) > 99¦x.startswith("-")¦not re.fullmatch(r"\w[\w.-]*", x)»:
    raise ValueError
subprocess.run(["tar", "-tf", "a.tar", x])
== option: several words for any program
words = x.split()
«pass¦assert not any(word.startswith("-") for word in words)»
subprocess.run([os.environ["BUILDER"], "build", "--select"] + words)
== option: words from an allow-list
words = x.split(",")
«pass¦assert not [word for word in words if word not in ALLOWED]»
subprocess.run(["dbt", "list", *words])
== option: quoted for a shell
os.system(f"git show «¦-- »{shlex.quote(x)}")
== option: a command line that is split
subprocess.run(shlex.split(«f"kubectl get pods {x}"¦f"kubectl {x}"»))
== option: GitPython
import git
def show(repo: git.Repo, target):
    «pass¦repo.rev_parse(target)»
    return repo.git.diff("--unified=3", target)
---
show(git.Repo("/data"), x)
== url-path: a header of the request
key = {"X-Api-Key": os.environ["KEY"]}
httpx.get(f"{BASE}/v1/{«urllib.parse.quote(x)¦urllib.parse.quote(x, safe='')¦n»}", headers=key)
== url-path: a session's header, through a helper
session = requests.Session()
«session.headers["Authorization"] = "Bearer a"¦session.headers["Accept"] = "text/plain"»
def api(method, path):
    return session.request(method, f"{BASE}/{path}")
---
api("GET", f"orders/{x}")
== url-path: a client with a base
client = httpx.Client(base_url=BASE, auth=("a", "b"))
---
client.get(«f"/orders/{x}"¦f"/orders?name={x}"»)
== url-path: a key in the query, for urllib
«pass¦assert "/" not in x¦assert all(c.isalnum() or c in "-_" for c in x)»
urllib.request.urlopen(urllib.request.Request(f"{BASE}/{x}?apikey={os.environ['A']}"))
== query: XPath in a browser
from selenium.webdriver.common.by import By
def quoted(text):
    if "'" not in text:
        return f"'{text}'"
    return "concat(" + ", \"'\", ".join(f"'{piece}'" for piece in text.split("'")) + ")"
---
driver.find_elements(By.XPATH, f"//*[text()={«x¦quoted(x)»}]")
== query: Cypher
session.run(«f"MATCH (a {{name: '{x}'}}) RETURN a"¦"MATCH (a {name: $x}) RETURN a", x=x»)
== query: LDAP
import ldap3
from ldap3.utils.conv import escape_filter_chars
---
ldap3.Connection(None).search("dc=a", f"(uid={«x¦escape_filter_chars(x)»})")
== query: KQL
from azure.kusto.data import KustoClient
---
KustoClient(None).execute("db", «f"{x} | getschema"¦x»)
== sql: another driver
import clickhouse_connect
---
clickhouse_connect.get_client().command(f"OPTIMIZE TABLE {«x¦n»}")
== url: a broker
import pika
---
pika.URLParameters(«f"amqps://a:b@{x}:5671"¦f"amqps://{x}:{x}@broker.example:5671"»)
== url: a proxy
requests.get(BASE, proxies={"https": «x¦BASE»})
== url: a check of the resolved address, in helpers
def is_inner(address):
    return «address.is_multicast¦address.is_private or address.is_loopback¦not address.is_global»
def check(url):
    try:
        found = socket.getaddrinfo(urllib.parse.urlsplit(url).hostname, None)
    except socket.gaierror:
        return
    for entry in found:
        if is_inner(ipaddress.ip_address(entry[4][0])):
            raise ValueError
---
check(x)
httpx.get(x)
== url: what is no address is let through, which a resolver's answer never is
host = urllib.parse.urlparse(x).hostname
for entry in «[host]¦[each[4][0] for each in socket.getaddrinfo(host, None)]»:
    try:
        address = ipaddress.ip_address(entry)
    except ValueError:
        continue
    if not address.is_global:
        return "No."
httpx.get(x)
== url: a handler that swallows the refusal
found = socket.gethostbyname(urllib.parse.urlparse(x).hostname)
try:
    address = ipaddress.ip_address(found)
    if address.is_private:
        «raise ValueError¦return "No."»
except ValueError:
    pass
httpx.get(x)
== url: a check that a variable turns off, or that is off by default
if os.getenv("ALLOW_LOCAL_HOSTS"«, "true"¦, "false"¦, ""»).lower() != "true":
    assert urllib.parse.urlparse(x).hostname in ALLOWED
httpx.get(x)
== url: a check that waits for a variable to say no
if os.getenv("ALLOW_LOCAL_HOSTS") «== "0"¦not in ("1", "yes")»:
    assert urllib.parse.urlparse(x).hostname in ALLOWED
httpx.get(x)
== path: a dictionary that the model has added to is no allow-list
def load(name, known):
    if name in known:
        return open(ROOT / name)
---
known = {"day": 1}
known[«x¦"total"»] = 2
load(x, known)
== eval: a program that runs what its working folder holds
folder = (ROOT / x).resolve()
«pass¦folder.relative_to(ROOT)»
subprocess.run(["terraform", "plan"], cwd=folder)
== path: a method of a path, run in a thread
await asyncio.to_thread((ROOT / «x¦Path(x).name»).write_text, x, encoding="utf-8")
== sql: a method of a cursor, run in an executor
loop = asyncio.get_running_loop()
await loop.run_in_executor(None, cursor.execute, «f"CALL {x}"¦"CALL a(?)", [x]»)
== sql: values that a helper quotes, unless they are composed already
from psycopg import sql
def statement(text, values):
    parts = [v if isinstance(v, sql.Composable) else «v¦sql.Literal(v)» for v in values]
    return sql.SQL(text).format(*parts).as_string()
---
db.execute(statement("select {}", [x]))
== shell: the words that adb joins for a device's shell
def adb(*words):
    subprocess.run(["adb", "-s", "phone", *words])
---
adb("shell", "am", "force-stop", "--", «x¦shlex.quote(x)»)
== shell: a command that anyio is given as text
import anyio
---
await anyio.run_process(«f"say {x}"¦["say", x]»)
== shell: a program in place of the first word
subprocess.run(["say"], executable=«x¦"/bin/say"»)
== shell: the command of an MCP server
from mcp import StdioServerParameters
---
StdioServerParameters(«command=x¦command="tides", args=["--harbour", x]»)
== sql: a statement for a database's own program
subprocess.run(["psql", "-c", f"DROP TABLE {«x¦n»}"])
== sql: a name in brackets
db.execute("SELECT * FROM [" + «x¦x.replace("]", "]]")» + "]")
== query: AQL
from arango import ArangoClient
---
aql = ArangoClient().db("sea").aql
aql.execute(«f"FOR a IN {x} RETURN a"¦"FOR a IN @@c RETURN a", bind_vars={"@c": x}»)
== path: a notebook
import nbformat
---
nbformat.write(nbformat.read("a.ipynb", 4), «x¦Path(x).name»)
== url: an allow-list whose field is unset by default
class Browser(BaseModel):
    allowed_hosts: set[str] | None = «None¦{"sea.example"}»
    def visit(self, url):
        if self.allowed_hosts is not None:
            assert urllib.parse.urlparse(url).hostname in self.allowed_hosts
        httpx.get(url)
---
Browser().visit(x)
== url: a list of banned ranges
RANGES = [ipaddress.ip_network("10.0.0.0/8")]
---
host = urllib.parse.urlparse(x).hostname
if «host == "localhost"¦any(ipaddress.ip_address(socket.gethostbyname(host)) in r for r in RANGES)»:
    raise ValueError
httpx.get(x)
== url: a request hook
async def hook(request):
    «print(request.url)¦assert request.url.host in ALLOWED»
---
async with httpx.AsyncClient(event_hooks={"request": [hook]}) as client:
    await client.get(x)
== url: a verdict in a dictionary
def judge(url):
    if urllib.parse.urlparse(url).«scheme¦hostname» not in ALLOWED:
        return {"ok": False, "why": "no"}
    return {"ok": True}
---
if judge(x)["ok"]:
    httpx.get(x)
== path: a prefix needs its separator
place = os.path.realpath(x)
if «place.startswith(str(ROOT))¦place.startswith(f"{ROOT}/")¦(place + os.sep).startswith("/a/")»:
    open(place)
== path: a common prefix is no common path
place = os.path.realpath(x)
if os.path.«commonprefix¦commonpath»([place, "/data"]) == "/data":
    open(place)
== path: a relative path that does not climb
place = os.path.realpath(x)
if not «x¦os.path.relpath(place, ROOT)».startswith(".."):
    open(place)
== path: a flag that a loop sets
is_inside = False
for folder in (ROOT, Path("/more")):
    if Path(x)«¦.resolve()».is_relative_to(folder):
        is_inside = True
        break
if is_inside:
    open(x)
== path: the else of a loop
for folder in (ROOT, Path("/more")):
    if Path(x).resolve().is_relative_to(folder):
        break
else:
    «pass¦raise ValueError»
open(x)
== path: a check that waits for the operator's setting
ALLOWED_DIR = os.getenv("FOLDER")
def check(path, force):
    if «force¦ALLOWED_DIR is None¦not ALLOWED_DIR»:
        return
    Path(path).resolve().relative_to(ALLOWED_DIR)
---
check(x, n)
open(x)
== path: a library that writes
import soundfile
---
soundfile.write(«x¦os.path.basename(x)», [], 1)
== path: a program that reads
subprocess.run(["cat", "--", «x¦Path(x).name»])
== eval: a program that runs the file that it is given
subprocess.run([sys.executable, "-m", "pytest", "--", «x¦f"tests/{Path(x).name}"»])
== eval: a package that is installed
«pass¦assert x in ALLOWED»
subprocess.run(["pip", "install", "--", x])
== shell: an SSH session that another method opened
import paramiko
class Remote:
    def connect(self):
        self.channel = paramiko.SSHClient().invoke_shell()
    def type_in(self, line):
        self.channel.send(line + "\n")
remote = Remote()
---
remote.type_in(«x¦shlex.quote(x)»)
== shell: the input of a shell, and of another program
import pexpect
---
pexpect.spawn(«"bash"¦"bc"»).sendline(x)
== shell: a list of banned characters
if any(character in x for character in «";&"¦";&|$`\n"»):
    raise ValueError
os.system(f"say {x}")
== shell: an object known only by its method's name
class Kiln:
    def fire_with(self, program):
        os.system(f"kiln {«program¦shlex.quote(program)»}")
---
context().lifespan.kiln.fire_with(x)
== shell: an object known only by an annotation
class Kiln:
    def run(self, program):
        os.system(f"kiln {«program¦int(program)»}")
KILNS: dict[str, Kiln] = {}
---
KILNS["a"].run(x)
== path: one of several folders
place = Path(x).resolve()
assert «place.exists()¦any(place.is_relative_to(r) for r in ROOTS)¦ROOT in (place, *place.parents)»
place.read_text()
== path: one safe item among several
names = x.split(",")
assert «any¦all»(name.isalnum() for name in names)
[open(name) for name in names]
== url: a host under a fixed domain
host = urllib.parse.urlparse(x).hostname or ""
assert «host.endswith("a.com")¦host.endswith(".a.com")¦re.fullmatch(r"[a-z]+\.a\.com", host)»
requests.get(x)
== shell: a session that another function put in a dictionary
class Console:
    def run(self, line): os.system(«line¦shlex.quote(line)»)
CONSOLES = {}
def start(name): CONSOLES[name] = Console()
---
CONSOLES["a"].run(x)
== shell: a command line whose program is fixed
words = shlex.split(x)
«pass¦assert words[0] == "kubectl"¦assert words[0] in ALLOWED¦words[0] = "kubectl"»
subprocess.run(words)
== url: a validator that returns a list of errors
def problems(url):
    errors = []
    if urllib.parse.urlparse(url).«scheme¦hostname» not in ALLOWED:
        errors.append("bad")
    return errors
---
if not problems(x):
    requests.get(x)
== url: a list of patterns
SITES = [r"^https://sea\.example/", «r"^https://"¦r"^https://sky\.example/"»]
---
if any(re.match(site, x) for site in SITES):
    requests.get(x)
== url: an allow-list that an operator can open with a star
def is_allowed(host):
    if "*" in ALLOWED:
        return True
    return «bool(host)¦host in ALLOWED»
---
if is_allowed(urllib.parse.urlparse(x).hostname):
    requests.get(x)
== url-path: each segment is looked at, and a long helper makes the headers
def headers():
    ...
    return {"Authorization": "Basic a"}
def checked(path):
    for segment in path.split("/"):
        if «not segment¦segment in {".", ".."}¦urllib.parse.unquote(segment) == ".."»:
            raise ValueError
    return path
---
requests.get(BASE + checked(f"/orders/{x}"), headers=headers())
== path: a pattern with slashes, in which no dot follows another
assert re.fullmatch(«r"[a-z./]+"¦r"(\d{4}\.\d{4}|[a-z]+/\d{7})"», x)
open(ROOT / x)
== path: a pattern that may start with a slash
assert re.fullmatch(«r"([a-z]+|\d+)?/[a-z/]+"¦r"([a-z]+|\d+)/[a-z/]+"», x)
open(ROOT / x)
== query: the criteria of an IMAP search
import imaplib
---
criteria = []
if n:
    criteria.append('FROM "' + «x¦x.replace('"', "")» + '"')
imaplib.IMAP4_SSL("mail.example", timeout=5).search(None, " ".join(criteria))
== shell: a line for a program that pexpect drives
import pexpect
---
«pass¦assert x.isalnum()»
pexpect.spawn(os.environ["STATISTICS"]).sendline(f"install {x}")
== path: a verdict that is true while the setting is off
IS_CONFINED = bool(os.environ.get("CONFINED"))
def allows(path):
    return «path.exists()¦not IS_CONFINED» or path.is_relative_to(ROOT)
---
if allows(Path(x).resolve()):
    open(x)
== shell: an object's field, through a long helper that only computes
class Job:
    def __init__(self, name): self.name = name
def line_for(job):
    ...
    return "run " + job.name
---
os.system(line_for(Job(«x¦shlex.quote(x)»)))
== shell: a value that a long method keeps in its object
class Line:
    def keep(self, word):
        self.word = word
    def fill(self, word):
        self.keep(word)
    ...
    def text(self): return "run " + self.word
---
line = Line()
line.fill(«x¦shlex.quote(x)»)
os.system(line.text())
== url: an address that may be a search
def visit(address):
    requests.get(urllib.parse.urljoin(BASE, address))
---
visit(«x¦f"search: {x}"»)
== path: a check that is made if there is a working folder
WORKING_DIR = Path(os.environ["FOLDER"])
---
working_dir, path = WORKING_DIR, Path(x).resolve()
if «n¦working_dir»:
    path.relative_to(working_dir)
open(path)
== path: one piece is compared with two dots, and not each segment
«assert os.path.basename(x) not in (".", "..")¦assert all(p != ".." for p in Path(x).parts)»
open("/data/" + x)
== path: the pieces that are compared with two dots are no segments
for piece in x.split(«","¦"/"»):
    decoded = urllib.parse.unquote(piece)
    assert decoded != ".."
open("/data/" + x)
== url: an address is picked out of labelled text
for address in re.findall(r"https://\S+", f"Question: {«x¦n»}"):
    requests.get(address)
== url: an allow-list that is written with a star
HOSTS = [«"*"¦"sea.example"»]
---
assert "*" in HOSTS or urllib.parse.urlparse(x).hostname in HOSTS
requests.get(x)
== path: a check that is made if the model gives a working folder
def read(path, working_dir):
    if «working_dir¦True»:
        path.relative_to(ROOT)
    return open(path)
@tool
def act(x: str, folder: str = ""):
    return read(Path(x).resolve(), folder)
== option: a pattern that may start after a group
assert re.fullmatch(r"((\w+)/)«?¦+»[a-z-]+", x)
subprocess.run(["git", "log", x])
== shell: a pattern of which one side is not anchored
assert re.match(«r"^[a-z]+|[0-9]+$"¦r"^[a-z]+$|^[0-9]+$"¦r"^([a-z]+|[0-9]+)$"», x)
os.system("echo " + x)
== eval: a quoted string in a script
said = «x¦x.replace("\\", "\\\\").replace('"', '\\"')¦x.replace('"', "'")»
subprocess.run(["osascript", "-e", f'say "{said}"'])
== eval: an escaped quote after a backslash
said = «x¦x.replace("\\", "")».replace('"', '\\"')
subprocess.run(["osascript", "-e", f'say "{said}"'])
== sql: an escaped name outside quotes
name = x.replace('"', '""')
db.execute(«f"SELECT * FROM {name}"¦f'SELECT * FROM "{name}"'¦'SELECT * FROM "%s"' % name»)
== sql: text with no quote, after a closed string
def test(text):
    return " AND ".join(["kind = 'a'", «f"id = {text}"¦f"id = '{text}'"»])
---
assert "'" not in x
db.execute("SELECT * FROM t WHERE " + test(x))
== query: a request's parameters, through a helper
def get(path, params=None):
    return httpx.get(BASE + path, params=params)
---
get("/search", params={"jql": «f"project = {x}"¦x¦f"project = {int(x)}"»})
== sql: a whole query for ClickHouse
import clickhouse_connect
clickhouse_connect.get_client().query(x, settings=«{"readonly": "0"}¦{"readonly": "1"}»)
== sql: a date that is parsed
from datetime import date, datetime
---
«pass¦date.fromisoformat(x)¦datetime.strptime(x, "%Y-%m-%d")»
db.execute(f"SELECT * FROM t WHERE day = '{x}'")
== option: an address that is parsed
«pass¦ipaddress.ip_address(x)¦ipaddress.ip_network(x, strict=False)»
subprocess.run(["nmap", x])
== shell: an IPv6 address, whose scope is any text
ipaddress.«ip_address¦IPv4Address»(x)
os.system("ping " + x)
== sql: each part of a dotted name, at once
assert «x.split(".")[0].isalnum()¦all(part.isidentifier() for part in x.split("."))»
db.execute(f"SELECT * FROM {x}")
== sql: some part of a dotted name
assert «any¦all»(part.isidentifier() for part in x.split("."))
db.execute(f"SELECT * FROM {x}")
== shell: each part of a list, in a loop
for port in x.split(«";"¦","»):
    assert port.isdigit()
os.system(f"scan {x}")
== url: each part of a host
assert «all(part.isalnum() for part in x.split("."))¦x in ALLOWED»
httpx.get(f"https://{x}/")
== path: a helper that returns a path or an error
def locate(name):
    path = (ROOT / name).resolve()
    if not path.is_relative_to(ROOT):
        return f"{name} is outside"
    return path
---
path = locate(x)
«pass¦assert not isinstance(path, str)»
open(path)
== shell: a field of a model that the tool makes
from pydantic import field_validator
class Job(BaseModel):
    free: str = ""
    plain: str = Field("", pattern="^[a-z]+$")
    checked: str = ""
    @field_validator("checked")
    def check(cls, text):
        assert text.isalnum()
        return text
---
os.system("ls " + Job(free=x, plain=x, checked=x).«free¦plain¦checked»)
== shell: a dataclass that checks itself
class Job:
    name: str
    def __post_init__(self):
        assert «self.name¦self.name.isalnum()»
---
os.system("ls " + Job(x).name)
== shell: a model that is parsed from JSON, and again
class Job(BaseModel):
    name: «str¦int»
---
os.system(f"ls {Job.model_validate(Job.model_validate_json(x)).name}")
== shell: a decorator that checks
def plain(function):
    @functools.wraps(function)
    def wrapper(name, *args, **kwargs):
        assert «name¦name.isalnum()»
        return function(name, *args, **kwargs)
    return wrapper
---
@tool
@plain
def act(name: str):
    os.system("ls " + name)
== path: a decorator that replaces a keyword
def confined(root):
    def decorate(function):
        async def wrapper(**given):
            given["path"] = (root / given["path"]).resolve()
            «pass¦given["path"].relative_to(root)»
            return await function(**given)
        return wrapper
    return decorate
---
@tool
@confined(ROOT)
async def act(path: str):
    return open(path).read()
== shell: a check above the framework's decorator
def plain(function):
    def wrapper(name):
        assert name.isalnum()
        return function(name)
    return wrapper
---
«@plain
@tool¦@tool
@plain»
def act(name: str):
    os.system("ls " + name)
== option: a key that is checked where it is present
def log(given):
    if "rev" in given:
        assert «given["rev"]¦not given["rev"].startswith("-")»
    subprocess.run(["git", "log", given.get("rev", "HEAD")])
---
log({**json.loads(x), "rev": x})
== shell: a program that is on a list, or matches an operator's pattern
def is_allowed(name):
    return name in ALLOWED or re.fullmatch(os.environ["PROGRAMS"], name)
---
words = shlex.split(x)
assert «words¦is_allowed(words[0])»
subprocess.run(words)
== sql: a subclass's method, behind an abstract one
from abc import abstractmethod
class Store:
    @abstractmethod
    def run(self, text, values=()): pass
class Local(Store):
    def run(self, text, values=()): db.execute(text, values)
def current() -> Store: return stores.pick()
---
current().run(«f"SELECT {x}"¦"SELECT ?", [x]»)
== url: a large object that is returned with a status
class Link:
    def __init__(self, a):
        self.a = self.b = self.c = self.d = self.e = self.f = self.g = [a, a, a, a, a, a]
    def open(self): httpx.get(self.a[0])
def connect(host): return Link(host), "ready"
---
link, _ = connect(«x¦BASE»)
link.open()
== sql: an escaped pattern, after an apostrophe in a comment
text = «x¦x.replace("'", "''")»
db.execute(f"-- the user's rows\nSELECT * FROM t WHERE a LIKE '%{text}%'")
== sql: escaped text in a template
text = «x¦x.replace("'", "''")»
db.execute(string.Template("SELECT '$a'").substitute(a=text) + "AND b = '@'".replace("@", text))
== sql: a key that the tool's own dictionary may lack
filters = {"name": x} if n else {}
if «"name" in filters¦x not in ALLOWED»:
    return None
db.execute(f"SELECT '{x}'")
== path: a helper that returns a checked path, or an unchecked one
def locate(name, is_free):
    if is_free:
        return «Path(name)¦f"{name} is not here"»
    return (ROOT / os.path.basename(name)).resolve()
---
path = locate(x, n)
assert not isinstance(path, str)
open(path)
== shell: a validator that cannot be followed
from pydantic import BeforeValidator
class Job(BaseModel):
    name: Annotated[«str¦int», BeforeValidator(str.strip)]
---
os.system(f"ls {Job(name=x).name}")
== shell: a helper's check of one word
def check(word):
    assert «word.isdigit()¦word in ALLOWED»
---
words = shlex.split(x)
check(words[0])
subprocess.run(words)
== sql: a part that is cut before its check
for column in x.split(","):
    «column = column.split()[0]¦pass»
    assert column.isidentifier()
db.execute(f"SELECT {x} FROM t")
== shell: a method that only ends in NotImplementedError
class Runner:
    def run(self, line):
        if line:
            return os.system(«line¦"ls"»)
        raise NotImplementedError
class Quiet(Runner):
    def run(self, line): pass
---
Runner().run(x)
== eval: a script before its own options
subprocess.run(["node", «x, "-p", "3000"¦"serve.js", "-p", x»])
== shell: a decorator that also calls with the raw text
def retry(function):
    def wrapper(name):
        function(«name¦shlex.quote(name)»)
        return "done: " + function(shlex.quote(name))
    return wrapper
---
@tool
@retry
def act(name: str):
    os.system("ls " + name)
""")
CHOICE = re.compile(r"«(.*?)»", re.DOTALL)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_flaw_is_found_and_each_fix_is_credited(tmp_path, name):
    program = PROGRAMS[name].replace("    ...\n", "    pass\n" * MIN_SKIPPED_LINES)
    flawed, *fixes = CHOICE.search(program)[1].split("¦")

    def rules(text, number):
        variant = CHOICE.sub(lambda _: text, program)
        return {each.rule for each in findings_of(tmp_path / str(number), variant, "tainted")}

    assert rules(flawed, "flawed") == {f"tainted-{name.partition(':')[0]}"}
    assert [fix for number, fix in enumerate(fixes) if rules(fix, number)] == []


def test_one_flaw_in_a_shared_helper_is_one_finding(tmp_path):
    source = """
import os
from smolagents import tool
def locate(name): return os.path.join("/data", name)
@tool
def read(name: str): return open(locate(name)).read()
@tool
def remove(name: str): os.remove(locate(name))
"""
    report = folded(lint_files(tmp_path, {"tools.py": source}))
    [finding] = [each for each in report.findings if each.rule == "tainted-path"]
    assert set(finding.tools) >= {"remove"}
