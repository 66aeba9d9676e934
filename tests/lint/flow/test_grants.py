import tomllib

import pytest

from tests.lint.flow.programs import cases, findings_of, source_of
from tests.lint.linting import fix_files, lint_files, rules_found
from toolpen_sdk.access.grants import Grants

PACK = """\
[project]
name = "kit"
dependencies = ["smolagents", "requests", "httpx", "pyyaml"]

[tool.toolpen.pack]
"""
RULES = ("undeclared-import", "undeclared-network", "undeclared-secret", "undeclared-files")

# Each name is the grants that the fixes must write, as keywords.
NEEDS = cases(r"""
== imports=["yaml"]
def unused():
    return requests.get(BASE)
def keys(text):
    return yaml.safe_load(text)
---
return keys(json.dumps(x))
== imports=["os"], secrets=["SHOP_TOKEN"], env=["SHOP_REGION", "MAX_TOKENS"]
PREFIX = "SHOP"
def setting(name):
    return os.environ.get(f"{PREFIX}_{name}")
LIMIT = int(os.getenv("MAX_TOKENS", "5"))
OTHER = os.getenv("NOT_READ")
---
return len([setting("TOKEN"), setting("REGION"), LIMIT, os.getenv("HOME")])
== imports=["os", "requests"], network=["api.example.com"], secrets=["API_KEY"]
web = requests.Session()
web.headers["Authorization"] = os.environ["API_KEY"]
---
web.get(f"{BASE}/{x}")
== imports=["httpx", "os"], network=["eu.example.com:8443", "us.example.com"], env=["US"]
PORT = 8443
HOSTS = {"eu": f"https://eu.example.com:{PORT}", "us": os.getenv("US", "https://us.example.com")}
---
httpx.Client(base_url=HOSTS[x]).get("/status")
== imports=["requests"], network=["*.wikipedia.org"]
requests.get(f"https://{x}.wikipedia.org/w/api.php")
== imports=["urllib"], network=["*"]
urllib.request.urlopen(x)
== imports=["psycopg", "smtplib"], network=["db.example:5432", "mail.example:587"]
import psycopg, smtplib
psycopg.connect("postgresql://reader@db.example/shop")
smtplib.SMTP("mail.example", 587)
== imports=["pathlib", "shutil"], files={"/data": "ro", "/out/reports": "rw"}
shutil.copy(ROOT / "a.csv", Path("/out") / "reports" / f"{n}.csv")
== imports=["os"], files={"/logs": "rw"}
os.listdir("/logs")
open("/logs/today", "a")
== imports=["pathlib", "tempfile"]
(Path(__file__).parent / "words.txt").read_text()
open(Path(tempfile.mkdtemp()) / "a", "w"), open("/tmp/a", "w")
== imports=["logging", "yaml"]
def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        logging.info("called")
        return function(*args)
    return wrapper
@logged
def load(text):
    return parse(text)
parse = lambda text: yaml.safe_load(text)
---
return sorted(x, key=load)
== imports=["markdownify", "tenacity"]
from markdownify import MarkdownConverter
from tenacity import retry
class Plain(MarkdownConverter): ...
class Terse(Plain): ...
@retry
def convert(text):
    return Terse().convert(text)
---
return convert(x)
== imports=["os", "requests", "yaml"], env=["REGION"]
class Refused(requests.HTTPError): ...
---
@tool
def act(x: str = os.getenv("REGION", "eu")):
    match x:
        case yaml.Node():
            raise Refused(x)
== imports=["httpx", "yaml"], network=["pages.example"]
TABLE = {}
for key in "ab":
    TABLE[key] = yaml.safe_load(key)
class Pages(httpx.Client):
    def __init__(self):
        super().__init__(base_url="https://pages.example")
    def __iter__(self):
        yield self.get("/next")
---
return list(Pages()), TABLE[x]
== imports=["pydantic_settings"], secrets=["SHOP_API_KEY"]
from pydantic_settings import BaseSettings
class Settings(BaseSettings):
    model_config = {"env_prefix": "shop_"}
    api_key: str
    retries: int = 3
---
return len(Settings().api_key)
== imports=["html5lib"]
from html.parser import HTMLParser
class Reader(HTMLParser):
    def handle_data(self, data):
        import html5lib
---
Reader().feed(x)
""")


def written(text):
    """Give the grants on the last decorator of a module."""
    call = text.rpartition("@tool")[2].partition("\n")[0]
    return eval(f"Grants{call or '()'}")


@pytest.mark.parametrize("grants", NEEDS)
def test_the_fixes_write_exactly_what_the_code_needs(tmp_path, grants):
    files = {"tools.py": source_of(NEEDS[grants], "toolpen")}
    fixed = fix_files(tmp_path, files, unsafe=True, select=RULES)
    assert written(fixed["tools.py"]) == eval(f"Grants({grants})")
    assert not rules_found(lint_files(tmp_path, {})) & {*RULES, "unused-grant"}


def test_only_imports_are_written_without_unsafe_fixes(tmp_path):
    files = {"tools.py": source_of('requests.get(BASE, auth=os.environ["API_KEY"])', "toolpen")}
    assert written(fix_files(tmp_path, files, select=RULES)["tools.py"]) == Grants(
        imports=["os", "requests"]
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("@tool()", '@tool(imports=["yaml"])'),
        ("@tool(imports=('re',))  # why", "@tool(imports=('re', \"yaml\"))  # why"),
        ("@tool(imports=SHARED)", '@tool(imports=[*SHARED, "yaml"])'),
        (
            "@tool(\n    timeout=5,  # slow\n)",
            '@tool(\n    timeout=5,  # slow\n    imports=["yaml"],\n)',
        ),
        ("@tool(\n    timeout=5\n)", '@tool(\n    timeout=5, imports=["yaml"]\n)'),
        (
            '@tool(imports=[\n    "re",  # words\n])',
            '@tool(imports=[\n    "re",  # words\n    "yaml",\n])',
        ),
    ],
)
def test_a_grant_is_added_in_the_layout_that_is_there(tmp_path, before, after):
    text = (
        'import yaml\nfrom toolpen import tool\nSHARED = ["re"]\n'
        "{}\ndef act(x: str):\n    yaml.safe_load(x)\n"
    )
    assert fix_files(tmp_path, {"tools.py": text.format(before)}, select=RULES) == {
        "tools.py": text.format(after)
    }


def test_a_class_gets_attributes_that_keep_what_it_inherits(tmp_path):
    program = '''
        class Base(Tool):
            imports = ["os"]
            def setup(self):
                self.files = os.cpu_count()
        class Load(Base):
            """Load."""

            name = "load"

            def forward(self, x: str):
                return yaml.safe_load(x)
        '''
    fixed = fix_files(tmp_path, {"tools.py": source_of(program, "toolpen")}, select=RULES)[
        "tools.py"
    ]
    assert '    name = "load"\n    imports = ["os", "yaml"]\n\n    def forward' in fixed


@pytest.mark.parametrize(
    "tail",
    [
        "",
        "\n[tool.ruff]\nline-length = 99\n\n[tool.toolpen.lint]\nignore = []  # none\n",
        '\n[tool.toolpen.tools.act]\nimports = [\n    "os",\n]\n\n[build-system]\nrequires = []\n',
        "\n[tool.toolpen.tools]\nact = { timeout = 5 }\n",
    ],
)
def test_another_frameworks_tool_in_a_pack_gets_its_grants_in_pyproject(tmp_path, tail):
    source = source_of('requests.get(BASE, auth=os.environ["API_KEY"]), open("/data/a.txt")')
    fixed = fix_files(
        tmp_path, {"tools.py": source, "pyproject.toml": PACK + tail}, unsafe=True, select=RULES
    )
    table = tomllib.loads(fixed["pyproject.toml"])["tool"]["toolpen"]["tools"]["act"]
    table.pop("timeout", None)
    assert Grants(**table) == Grants(
        ["os", "requests"], ["api.example.com"], ["API_KEY"], files={"/data": "ro"}
    )
    assert fixed["tools.py"] == source
    assert all(line.strip(" }") in fixed["pyproject.toml"] for line in tail.splitlines())


def test_grants_do_not_bind_another_frameworks_tool_outside_a_pack(tmp_path):
    assert findings_of(tmp_path, "requests.get(BASE)", "undeclared-") == []


@pytest.mark.parametrize(
    ("grants", "body", "rule", "in_pack", "is_found"),
    [
        ('network=["*"]', "requests.get(x)", "tainted-url", True, False),
        ('network=["*"]', "requests.get(x)", "tainted-url", False, True),
        ('network=["a.example"]', "requests.get(x)", "tainted-url", True, True),
        (
            'network=["*.a.example"]',
            'requests.get(f"https://{x}.a.example/")',
            "tainted-url",
            True,
            False,
        ),
        ('network=["*.a.example"]', "requests.get(x)", "tainted-url", True, True),
        ('files={"/data": "ro"}', "open(x)", "tainted-path", True, False),
        ('files={"/data": "ro"}', "open(x)", "tainted-path", False, True),
        ("timeout=5", "requests.get(BASE)", "missing-timeout", True, False),
        ('files={"/data": "ro"}', '(ROOT / "a").write_text(x)', "undeclared-files", True, True),
        ("", 'open("notes.txt")', "undeclared-files", True, True),
        (
            'network=["api.example.com"]',
            'requests.get("https://api.example.com:81")',
            "undeclared-network",
            True,
            True,
        ),
        ("", 'requests.get(os.environ["URL"])', "undeclared-network", True, True),
        ('network=["a.example"]', 'requests.get(os.environ["URL"])', "unused-grant", True, False),
        (
            'network=["api.example.com", "b.example"]',
            "requests.get(BASE)",
            "unused-grant",
            True,
            True,
        ),
        ('secrets=["API_KEY"]', "return x", "unused-grant", True, True),
        ('secrets=["API_KEY"]', 'subprocess.run(["deploy"])', "unused-grant", True, False),
        ('files={"/other": "ro"}', 'open("/data/a")', "unused-grant", True, True),
        ('imports=["yaml"]', "return x", "unused-grant", True, True),
        ("imports=load_list()", "yaml.safe_load(x)", "undeclared-import", True, False),
        ('secrets=["SHOP"]', 'return os.environ["SHOP"]', "secret-in-output", True, True),
    ],
)
def test_what_a_grant_answers(tmp_path, grants, body, rule, in_pack, is_found):
    program = f"@tool({grants})\ndef act(x: str):\n    {body}"
    assert (
        bool(
            findings_of(
                tmp_path, program, rule, "toolpen", {"pyproject.toml": PACK} if in_pack else {}
            )
        )
        == is_found
    )


def test_a_packs_constructor_arguments_are_followed(tmp_path):
    program = """
        class Ask(Tool):
            name = "ask"
            def __init__(self, base="https://unused.example"):
                self.base = base
            def forward(self, x: str):
                return requests.get(f"{self.base}/{x}")
        """
    arguments = '[tool.toolpen.pack.arguments.ask]\nbase = "https://given.example"\n'
    settings = {"pyproject.toml": PACK + arguments}
    [finding] = findings_of(tmp_path, program, "undeclared-network", files=settings)
    assert "`given.example`" in finding.message


def test_a_variable_that_its_module_needs_is_reported_for_a_packed_tool_that_does_not(tmp_path):
    program = 'TOKEN = os.environ["SHOP_TOKEN"]\nREGION = os.getenv("REGION")\n---\nreturn x'
    assert findings_of(tmp_path, program, "undeclared-secret", "toolpen") == []
    [finding] = findings_of(
        tmp_path, program, "undeclared-secret", "toolpen", {"pyproject.toml": PACK}
    )
    assert "`SHOP_TOKEN`" in finding.message and finding.fix is None


def test_a_module_that_a_helper_only_names_is_not_an_unused_grant(tmp_path):
    program = """
        class Box:
            kind = sqlite3.Row
        def unpack(node: yaml.Node, opener=requests.Session):
            return Box()
        ---
        @tool(imports=["sqlite3", "yaml", "requests", "shutil"])
        def act(x: str):
            return unpack(x, None)
        """
    [finding] = findings_of(tmp_path, program, "unused-grant", "toolpen")
    assert "`shutil`" in finding.message


def test_a_grant_for_another_frameworks_tool_goes_into_the_settings(tmp_path):
    files = {"pyproject.toml": PACK}
    [finding] = findings_of(
        tmp_path, "yaml.safe_load(x)", "undeclared-import", "langchain_core.tools", files
    )
    assert "under [tool.toolpen.tools.act]" in finding.help and finding.fix


def test_a_secret_default_is_reported_where_the_schema_shows_it(tmp_path):
    program = '@tool\ndef act(token: str = os.getenv("SHOP_TOKEN")): ...'
    assert len(findings_of(tmp_path, program, "secret-in-output", "toolpen")) == 1
    assert findings_of(tmp_path, program, "secret-in-output") == []


def test_a_folder_that_only_the_import_uses_is_not_unused(tmp_path):
    program = 'LOG = open("/logs/a.txt", "a")\n---\n@tool(files={"/logs": "rw"})\ndef act(): ...'
    assert findings_of(tmp_path, program, "unused-grant", "toolpen") == []
