"""Grants of methods and paths, sealed secrets, and the hints of the flow rule."""

import tomllib

import pytest

from tests.lint.flow.programs import findings_of, source_of, tools_of
from tests.lint.linting import fix_files, lint_files
from toolpen_lint.analysis.footprint import footprint_of

HOST = {"host": "api.example.com"}
KEY = 'key = os.environ["SHOP_KEY"]\n'
BEARER = 'httpx.get(BASE, headers={"Authorization": f"Bearer {key}"})'


def declared(options, body):
    return f"---\n@tool({options})\ndef act(x: str, n: int):\n    " + body.replace("\n", "\n    ")


def footprint(folder, program):
    return footprint_of(tools_of(folder, {"tools.py": source_of(program)})[0])


@pytest.mark.parametrize(
    ("body", "place"),
    [
        (BEARER, HOST),
        ('requests.get(BASE, auth=("me", key))', HOST),
        ('httpx.Client(headers={"X-Key": key}).get(BASE)', HOST | {"header": "X-Key"}),
        ('httpx.get(BASE, params={"appid": key, "q": x})', HOST | {"query": "appid"}),
        ('urllib.request.urlopen(f"{BASE}/?q={x}&key={key}")', HOST | {"query": "key"}),
        ("import openai\nopenai.OpenAI(api_key=key)", {"host": "api.openai.com"}),
        (f"def get(key):\n    if key:\n        {BEARER}\nget(key)", HOST),
        (f"{BEARER}\nimport hmac\nhmac.new(key.encode(), b'')", None),
        (f"{BEARER}\nassert key.startswith('sk-')", None),
        (f"{BEARER}\nhttpx.post(BASE, json={{'key': key}})", None),
        (f"{BEARER}\nhttpx.get(f'{{BASE}}/bot{{key}}/send')", None),
        (BEARER.replace("BASE", "x"), None),
        (BEARER.replace("BASE", '"http://api.example.com"'), None),
    ],
)
def test_a_key_can_be_sealed_if_it_only_goes_into_requests_to_a_fixed_host(tmp_path, body, place):
    assert footprint(tmp_path, KEY + body).sealable.get("SHOP_KEY") == place


def test_sealing_is_advice_and_leaves_the_other_secrets_held(tmp_path):
    program = declared('secrets=["OTHER_KEY", "SHOP_KEY"]', KEY + BEARER)
    files = {"tools.py": source_of(program, "toolpen")}
    report = lint_files(tmp_path, files)
    advice = [finding for finding in report.findings if finding.rule == "unsealed-secret"]
    assert advice and not report._replace(findings=tuple(advice)).fails(strict=True)

    fixed = fix_files(tmp_path, files, unsafe=True, select=("unsealed-secret",))["tools.py"]

    assert 'secrets={"OTHER_KEY": {}, "SHOP_KEY": {"host": "api.example.com"}}' in fixed


def test_a_secret_in_the_settings_is_sealed_there_and_another_can_join_it(tmp_path):
    settings = '[project]\nname = "a"\nversion = "1"\n[tool.toolpen.pack]\n'
    files = {
        "pyproject.toml": settings + '[tool.toolpen.tools.act]\nsecrets = ["SHOP_KEY"]\n',
        "tools.py": source_of(f"{KEY}{BEARER}\nlen(os.environ['OTHER_KEY'])"),
    }
    files = fix_files(tmp_path, files, unsafe=True, select=("unsealed-secret",))
    files = fix_files(tmp_path, files, unsafe=True, select=("undeclared-secret",))
    table = tomllib.loads(files["pyproject.toml"])["tool"]["toolpen"]["tools"]["act"]
    assert table["secrets"] == {"SHOP_KEY": HOST, "OTHER_KEY": {}}


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ('httpx.get(f"{BASE}/v1/orders/{n}?page=1")', None),
        ('httpx.get(f"{BASE}/v1/{os.getcwd() * n}")', None),
        ('httpx.request(x, f"{BASE}/v1/orders/1")', None),
        ('httpx.delete(f"{BASE}/v1/orders/{n}")', "DELETE api.example.com/v1/orders/*"),
        ('httpx.get(f"{BASE}/v2/orders/{n}/lines")', "GET api.example.com/v2/orders/*/lines"),
        (
            "def api(verb, path):\n    httpx.request(verb, BASE + path)\n"
            'api("PUT", "/v1/orders/1")',
            "PUT api.example.com/v1/orders/1",
        ),
    ],
)
def test_methods_and_paths_are_compared_with_the_grant(tmp_path, body, wanted):
    program = declared('network=["GET api.example.com/v1/orders/*"]', body)
    findings = findings_of(tmp_path, program, "undeclared-network", "toolpen")
    assert [finding.message.split("`")[3] for finding in findings] == ([wanted] if wanted else [])


def test_a_method_that_no_request_has_is_unused(tmp_path):
    grants = 'network=["GET api.example.com/*", "POST api.example.com/*"]'
    [finding] = findings_of(tmp_path, declared(grants, "httpx.get(BASE)"), "unused-g", "toolpen")
    assert "POST" in finding.message


@pytest.mark.parametrize(
    ("body", "writes"),
    [
        ('httpx.post(f"{BASE}/orders")', True),
        ('db.execute("DELETE FROM orders")', True),
        ('open("/data/log.txt", "a")', True),
        ('httpx.post(f"{BASE}/orders/search")', False),
        ('open("/tmp/cache.json", "w")', False),
    ],
)
def test_a_read_only_tool_must_not_write(tmp_path, body, writes):
    program = declared("read_only=True", body)
    assert bool(findings_of(tmp_path, program, "read-only-writes", "toolpen")) == writes


@pytest.mark.parametrize(
    ("header", "body", "expected"),
    [
        ("web_search(q: str)", KEY + BEARER, {"open_world"}),
        ("inbox(q: str)", KEY + BEARER, {"open_world", "private"}),
        ("mail(to: str)", 'httpx.post(f"{BASE}/mail", json=to)', {"open_world", "sends"}),
        ("page(url: str)", "httpx.get(url)", {"open_world", "sends"}),
        ("tidy(name: str)", "os.remove(name)", {"private", "destructive"}),
    ],
)
def test_hints_are_suggested_from_the_code(tmp_path, header, body, expected):
    program = f"---\n@tool\ndef {header}:\n    " + body.replace("\n", "\n    ")
    assert {name for name, is_on in footprint(tmp_path, program).hints.items() if is_on} == expected


@pytest.mark.parametrize(
    ("source", "is_reported"),
    [
        ("def hook():\n    '''It answers {\"secret\": \"%s\"}.'''", False),
        ("Field(description='As in api_key=\"%s\"')", False),
        ("inputs = {'description': 'As in api_key=\"%s\"'}", False),
        ("connect(description='Ours', api_key=\"%s\")", True),
    ],
)
def test_a_sample_key_in_a_description_is_no_secret(tmp_path, source, is_reported):
    report = lint_files(tmp_path, {"tools.py": source % ("9c41d7e0" + "b35a48f2a6d01e7c")})
    assert any(finding.rule == "hardcoded-secret" for finding in report.findings) == is_reported
