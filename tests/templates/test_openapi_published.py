"""Documents as they are published: in many files, in Swagger 2, and with awkward names."""

import json
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.files import write_files
from tests.support.websites import website
from tests.templates.generated import complaints
from tests.testing.inner import run_pytest, write_pack
from toolpen.cli import main
from toolpen_templates.openapi.bounds import bounds_of
from toolpen_templates.openapi.document import Document, Inexpressible
from toolpen_templates.openapi.endpoints import Endpoint
from toolpen_templates.openapi.hints import hints_of
from toolpen_templates.openapi.naming import ParameterNames
from toolpen_templates.openapi.samples import NO_SAMPLE, sample_of

SAMPLE_KEY = "9c41d7e0b35a48f2" + "a6d01e7c5b3928f4"
DOCUMENTS = {
    "desk/api.yaml": """
openapi: 3.0.3
info: {title: Desk}
security: [{key: []}]
components: {securitySchemes: {key: {$ref: 'parts/shared.yaml#/key'}}}
paths:
  /tickets/{sid}:
    servers: [{url: 'https://desk.example/v2'}]
    post: {$ref: parts/update.yaml}
  /logs?format=json:
    get: {operationId: logs, servers: [{url: 'https://logs.example'}]}
  /lost: {get: {$ref: parts/missing.yaml}}
thing: {properties: {id: {type: string, readOnly: true}, made: {type: string, readOnly: true}}}
""",
    "desk/parts/shared.yaml": """
key: {type: apiKey, in: header, name: X-Key}
owner: {allOf: [{$ref: '../api.yaml#/thing'}, {required: [id]}]}
""",
    "desk/parts/update.yaml": f"""
operationId: update
description: 'It answers with "X-Hook-Secret": "{SAMPLE_KEY}".'
parameters:
  - {{name: sid, in: path, schema: {{type: string, pattern: '^(SM|MM)[0-9a-f]{{32}}$'}}}}
  - {{name: Sent<, in: query, description: A date., schema: {{type: string}}}}
  - {{name: 名前, in: query, description: A name., schema: {{type: string}}}}
  - {{name: size, in: query, schema: {{type: number, maximum: '100'}}}}
requestBody:
  content:
    application/json:
      schema:
        properties:
          _id: {{type: string}}
          id: {{type: number}}
          at: {{type: string, format: date-time}}
          owner: {{$ref: 'shared.yaml#/owner'}}
""",
    "chat.yaml": """
swagger: '2.0'
info: {title: Chat}
host: chat.example
basePath: /api
securityDefinitions: {login: {type: oauth2}}
security: [{login: []}]
parameters: {ids: {name: ids, in: query, type: array, items: {type: integer}}}
definitions: {Ok: {required: [ok], properties: {ok: {type: boolean, x-nullable: true}}}}
paths:
  /say:
    post:
      operationId: say
      parameters:
        - {name: token, in: formData, required: true, description: Authentication token.}
        - {name: to, in: formData, type: array, items: {type: string}, collectionFormat: pipes}
        - {$ref: '#/parameters/ids'}
      responses: {200: {description: OK, schema: {$ref: '#/definitions/Ok'}}}
    put:
      operationId: keep
      parameters: [{name: it, in: body, required: true, schema: {$ref: '#/definitions/Ok'}}]
""",
    "login.yaml": f"""
openapi: 3.1.0
info: {{title: Login}}
servers: [{{url: 'https://login.example'}}]
paths:
  /users:
    post:
      operationId: register
      description: 'Such as `"password": "nickname"`.'
      parameters: [{{name: accessKey, in: query, schema: {{type: string, default: {SAMPLE_KEY}}}}}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [code]
              properties:
                code: {{required: [password],
                    properties: {{password: {{type: string, minLength: 8}}}}}}
                nickname: {{type: string}}
                hook: {{properties: {{id: {{description: 'With secret="{SAMPLE_KEY}".'}}}}}}
""",
}
WIRE = """
import pytest
from toolpen import ToolArgumentError

SID = "SM" + "0" * 32


def test_desk(toolpen_call, toolpen_host, toolpen_secret):
    key, sent = toolpen_secret("DESK_TOKEN"), toolpen_host("desk.example", lambda request: {})
    rest = {"at": "2030-01-31T12:00:00.5+01:00", "owner": {"id": "P1", "made": "today"}}
    names = {"sent_lt": "x", "value": "y", "underscore_id": "z"}
    toolpen_call("update", sid=SID, size=7, id=2**60 + 1, **names, **rest)
    assert sent[0].query == {"Sent<": "x", "名前": "y", "size": "7"}
    assert sent[0].json() == {"_id": "z", "id": 2**60 + 1, **rest}
    assert sent[0].headers["X-Key"] == key
    with pytest.raises(ToolArgumentError, match="size"):
        toolpen_call("update", sid=SID, size=101)


def test_another_server(toolpen_call, toolpen_host, toolpen_secret):
    toolpen_secret("DESK_TOKEN")
    sent = toolpen_host("logs.example", lambda request: {})
    toolpen_call("logs")
    assert sent[0].url == "/logs?format=json"


def test_chat(toolpen_call, toolpen_host, toolpen_secret):
    key, sent = toolpen_secret("CHAT_TOKEN"), toolpen_host("chat.example", lambda _: {"ok": None})
    assert toolpen_call("say", to=["a", "b"], ids=[1, 2]) == {"ok": None}
    assert (sent[0].url, sent[0].body) == ("/api/say?ids=1%2C2", b"to=a%7Cb")
    assert sent[0].headers["Authorization"] == f"Bearer {key}"
    toolpen_call("keep", ok=True)
    assert sent[1].json() == {"ok": True}


def test_leaving_out_sample_keys_changes_no_request(toolpen_call, toolpen_host):
    sent = toolpen_host("login.example", lambda request: {})
    user = {"code": {"password": "x" * 8}, "nickname": "Al"}
    toolpen_call("register", **user)
    assert (sent[0].url, sent[0].json()) == ("/users", user)
"""


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    root = write_files(tmp_path_factory.mktemp("published"), DOCUMENTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(write_pack(root / "pack", {"tests/test_wire.py": WIRE}))
        for document in ("desk/api.yaml", "chat.yaml", "login.yaml"):
            assert main(["new", "tool", "--from-openapi", str(root / document)]) == 0
    return root / "pack"


@pytest.mark.slow
def test_every_generated_test_runs_and_the_tools_send_what_the_documents_say(pack):
    run = run_pytest(pack, "tests")

    assert "= 9 passed in" in run.output
    [note] = [complaint for complaint in complaints(pack) if "test_wire" not in complaint]
    assert "leak-path" in note and "`say` sends" in note


@pytest.mark.slow
def test_a_tool_is_granted_its_operation_alone_and_never_holds_the_key(pack):
    source = (pack / "demo" / "desk_api" / "update.py").read_text(encoding="utf-8")

    assert 'network=["POST desk.example/v2/tickets/{sid}"]' in source
    assert 'secrets={"DESK_TOKEN": {"host": "desk.example", "header": "X-Key"}}' in source
    assert "value: Sent as `名前`. A name." in source
    assert not any(SAMPLE_KEY.encode() in path.read_bytes() for path in pack.rglob("*.py"))
    assert not list(pack.rglob("*lost*"))


@pytest.mark.parametrize(
    "reference", ["../private.json", "link.json", "{folder}/private.json", "http://127.0.0.1:1/a"]
)
def test_no_reference_leads_out_of_the_documents_folder(tmp_path, reference):
    root = {"openapi": "3.1.0", "it": {"$ref": reference.format(folder=tmp_path)}}
    write_files(tmp_path, {"private.json": "{}", "api/api.json": json.dumps(root)})
    (tmp_path / "api" / "link.json").symlink_to(tmp_path / "private.json")
    document = Document(str(tmp_path / "api" / "api.json"))

    with pytest.raises(Inexpressible, match="outside the document's folder"):
        document.follow(document.root["it"])


def test_a_document_that_is_fetched_has_its_other_files_fetched_from_beside_it():
    root = yaml.dump({"openapi": "3.1.0", "it": {"$ref": "parts/a.yaml#/b"}})
    with website({"/v1/api.yaml": ({}, root), "/v1/parts/a.yaml": ({}, "b: {c: 1}")}) as site:
        document = Document(f"http://{site.address}/v1/api.yaml")
        assert document.follow(document.root["it"]) == {"c": 1}


def test_names_stay_distinct_and_a_good_one_is_kept():
    keys = ["_id", "id", "Sent", "Sent<", "Sent>=", "имя", "名前", "from", "id"]
    names = ParameterNames(keys)
    assert [names.take(key, "query") for key in keys] == [
        *("underscore_id", "id", "sent", "sent_lt", "sent_gte"),
        *("value", "value_2", "from_", "id_in_query"),
    ]


@pytest.mark.parametrize(
    ("method", "name", "fields", "expected"),
    [
        ("get", "listDeletedUsers", ["email"], {"read_only"}),
        ("get", "scrapePage", ["page_url"], {"read_only", "sends"}),
        ("get", "auth.revoke", [], {"destructive"}),
        ("post", "createTask", ["title"], set()),
        ("post", "createCall", ["To"], {"sends"}),
        ("post", "chat.postMessage", ["text"], {"sends"}),
        ("post", "chat.delete", [], {"destructive"}),
        ("delete", "forgetComment", [], {"destructive", "idempotent"}),
    ],
)
def test_hints_follow_the_method_and_the_words(method, name, fields, expected):
    hints = hints_of(Endpoint(method, "/", {"operationId": name}), fields, has_key=False)
    assert {hint for hint, is_set in hints.items() if is_set} == {"open_world", *expected}


def sample_for(**schema):
    return sample_of(schema, "str", bounds_of(schema, "str"))


@pytest.mark.parametrize(
    "pattern",
    [r"^AC[0-9a-fA-F]{32}$", r"^\d{10}\.\d{6}$", r"^(?:|[UW][A-Z0-9]{8,})$", r"^[^a1]+@(x|y)\.io"],
)
def test_a_sample_is_made_for_a_pattern(pattern):
    assert re.search(pattern, sample_for(pattern=pattern, minLength=9))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"a.()|*+?^$[]-", r"\d", "{2}", "{3,}", "(?:", "{999}"])))
def test_any_pattern_gives_a_short_sample_or_none(pieces):
    sample = sample_for(pattern="".join(pieces))
    assert sample is NO_SAMPLE or 0 < len(sample) <= 1000
