"""Skipping long code that only computes loses no finding."""

import re

import pytest

from tests.lint.flow.programs import cases, findings_of
from toolpen_lint.flow.interpreter.skipping import MIN_SKIPPED_LINES

FILES = {"shells.py": "import os\ndef run(line): os.system(line)"}
PROGRAMS = cases("""
== a method returns its object
class B:
    def __init__(self): self.parts = []
    def start(self):
        ...
        return self
    def get(self, t): return "select " + t
---
db.execute(B().start().get(x))
== a method moves an argument between fields
class B:
    def __init__(self, t): self.t = t; self.q = ""
    def prepare(self):
        ...
        self.q = "select " + self.t
---
b = B(x)
b.prepare()
db.execute(b.q)
== a lambda is returned
def make():
    ...
    return lambda t: "ls " + t
---
os.system(make()(x))
== a function is returned
def a(t): return "ls " + t
def pick(k):
    ...
    return a
---
os.system(pick(n)(x))
== an object's list is filled
class C:
    def __init__(self): self.args = ["ls"]
def add(a, t):
    ...
    a.append(t)
---
c = C()
add(c.args, x)
os.system(" ".join(c.args))
== an optional list is filled
def add(a, t):
    ...
    a.append(t)
---
c = ["ls"] if n else None
add(c, x)
os.system(" ".join(c))
== another function makes the client
api = None
def init():
    global api
    api = httpx.Client()
def go(u):
    ...
    return api.get(u)
---
go(x)
== a later statement stores a secret
CFG = {}
CFG["k"] = os.environ["API_TOKEN"]
def go():
    ...
    return CFG["k"]
---
return go()
== a later statement stores a function
H = {}
def sh(t): os.system(t)
H["a"] = sh
def go(t):
    ...
    return H["a"](t)
---
go(x)
== a class holds a secret
class C:
    KEY = os.environ["API_TOKEN"]
    def describe(self):
        ...
        return f"{self.KEY}"
---
return C().describe()
== a subclass returns a secret
class A:
    def handle(self):
        ...
        return self.run()
    def run(self): return ""
class B(A):
    def run(self): return os.environ["API_TOKEN"]
---
return B().handle()
== the environment is passed
def show(v):
    ...
    return str(v)
---
return show(os.environ)
== a client is passed through
def conf(s):
    ...
    return s
---
s = conf(requests.Session())
s.get(x)
== a method returns its object's client
class C:
    def __init__(self): self.s = requests.Session()
    def ready(self):
        ...
        return self.s
---
C().ready().get(x)
== a header is named as a key
def hdr(k):
    ...
    return {"X-API-Key": k}
---
requests.get(f"{BASE}/u/{x}", headers=hdr("k"))
== a header is passed through
def merged(headers, name):
    ...
    return headers
---
requests.get(f"{BASE}/u/{x}", headers=merged({"X-Auth-Token": "a"}, x))
== a method is handed to a thread
def go(path):
    ...
    return asyncio.to_thread(path.read_text)
---
go(Path(x))
== a scheme is returned
def scheme():
    ...
    return "https://"
---
requests.get(scheme() + x)
== the start of a command is returned
def start():
    ...
    words = ["git", "log"]
    return words
---
subprocess.run(start() + [x])
== options ask for a shell
def go():
    ...
    return {"shell": True}
---
subprocess.run("ls " + x, **go())
== a document is made
import openpyxl
def build(title):
    ...
    return openpyxl.Workbook()
---
build(x).save(x)
== a document is made of no argument
import docx
def build():
    ...
    return docx.Document()
---
build().save(x)
== a document is held by an object
import pptx
class Deck:
    def __init__(self, slides): self.slides = slides
    def add(self, title):
        ...
        self.title = title
---
deck = Deck(pptx.Presentation())
deck.add(x)
deck.slides.save(x)
== an object of an abstract class is looked up
from abc import abstractmethod
class Store:
    @abstractmethod
    def ask(self, text): pass
class Local(Store):
    def ask(self, text): db.execute(text)
def named(name, stores) -> Store:
    ...
    return stores.get(name)
---
named(x, {}).ask(x)
== a frame is queried
import pandas
def pick(rows, test):
    ...
    return pandas.DataFrame(rows).query(test)
---
pick([], x)
== eval is called by its full name
import builtins
def work_out(text):
    ...
    return builtins.eval(text)
---
work_out(x)
== a function is called through its module
import shells
def go(text):
    ...
    return shells.run(text)
---
go(x)
== a module is passed on
import shells
def go(text):
    ...
    for each in [shells]:
        each.run(text)
---
go(x)
""")


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_long_helper_gives_the_findings_of_a_short_one(tmp_path, name):
    def rules(lines):
        program = re.sub(r"( +)\.\.\.\n", r"\1pass\n" * lines, PROGRAMS[name])
        findings = findings_of(tmp_path / str(lines), program, ("tainted", "secret"), files=FILES)
        return {finding.rule for finding in findings}

    assert rules(MIN_SKIPPED_LINES) == rules(1) != set()


@pytest.mark.parametrize("argument", ["x", "1"])
def test_a_long_helper_s_undeclared_import_is_reported(tmp_path, argument):
    padding = "    pass\n" * MIN_SKIPPED_LINES
    helper = f"import numpy\ndef mean(a):\n{padding}    return numpy.mean(a)\n"
    files = {"sums.py": helper, "requirements.txt": "smolagents"}
    program = f"from sums import mean\n---\nreturn mean({argument})"

    findings = findings_of(tmp_path, program, "missing-dependency", files=files)

    assert any("`numpy`" in finding.message for finding in findings)
