import json

import pytest

from tests.templates.generated import complaints, contents
from tests.testing.inner import run_pytest

DOCUMENT = '''
openapi: 3.0.3
info: {title: Pet Store, version: 1}
servers:
  - url: https://{region}.pets.example/v1/
    variables: {region: {default: eu}}
security: [{key: []}]
paths:
  /pets:
    get:
      operationId: listPets
      summary: 'List """pets""" {{ now }}'
      parameters:
        - {name: page-size, in: query, schema: {type: integer, minimum: 0, exclusiveMinimum: true,
            default: 20}}
        - {name: tags, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - {name: filter, in: query, style: deepObject, schema: {type: object,
            additionalProperties: {type: string}}}
        - {name: from, in: query, schema: {type: string, format: date}}
        - {name: light, in: query, schema: {type: string, enum: [on, off, no]}}
        - {name: X-Trace, in: header, schema: {type: string, pattern: '^(?!x)'}}
        - {name: session, in: cookie, schema: {type: string}}
        - {name: odd, in: query, content: {application/json: {schema: {type: object}}}}
      responses:
        200:
          description: The pets.
          content:
            application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Pet'}}}
    post:
      operationId: addPet
      security: [{digest: []}, {password: []}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}
      responses:
        201: {description: Made.,
            content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}
  /pets/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    delete: {responses: {204: {description: Gone.}}, security: []}
    put:
      operationId: import
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {code: {type: string, pattern: '^Z{9}$'}}, required: [code]}
      responses: {200: {description: Done., content: {text/plain: {}}}}
  /photo:
    get: {operationId: getPhoto, responses: {200: {description: It., content: {image/png: {}}}}}
    post: {operationId: upload, requestBody: {content: {multipart/mixed: {}}}}
    put: {operationId: far, requestBody: {$ref: '../other.yaml#/Body'}}
    patch: {operationId: guarded, security: [{digest: []}]}
components:
  securitySchemes:
    key: {type: apiKey, in: query, name: key}
    password: {type: http, scheme: basic}
    digest: {type: http, scheme: digest}
  schemas:
    Named: &named
      type: object
      required: [name]
      properties: {name: {type: string, description: "Its name.\\nShort."}}
    Pet:
      allOf:
        - <<: *named
        - required: [id, owner]
          properties:
            id: {type: integer, readOnly: true}
            owner: {type: string, nullable: true}
            legs: {type: integer, default: 4}
            young: {type: array, items: {$ref: '#/components/schemas/Pet'}}
            first-toy: {oneOf: [{$ref: '#/components/schemas/Named'},
                {$ref: '#/components/schemas/Json'}]}
    Json: {oneOf: [{type: string}, {type: array, items: {$ref: '#/components/schemas/Json'}}]}
'''
WIRE = """
import pytest
from toolpen import ToolArgumentError, ToolError

PET = {"id": 1, "name": "Rex", "owner": None, "legs": None, "young": [{"id": 2, "name": "Pup",
    "owner": "A", "new": 1}]}


@pytest.fixture(autouse=True)
def sent(toolpen_host, toolpen_secret):
    toolpen_secret("PET_STORE_KEY", "the-key")
    toolpen_secret("PET_STORE_PASSWORD", "me:pw")
    return toolpen_host("eu.pets.example", lambda r: {"GET": [PET], "POST": PET, "DELETE": (204,
        b"")}[r.method])


def test_parameters(toolpen_call, sent):
    given = {"tags": ["a", "b"], "filter": {"x": "1&y"}, "from_": "2030-01-31", "light": "no"}
    assert toolpen_call("list_pets", **given, x_trace="t", session="s; admin=1") == [PET]
    assert sent[0].path == "/v1/pets"
    assert sent[0].query == {
        "page-size": "20", "tags": "a,b", "filter[x]": "1&y", "from": "2030-01-31", "light": "no",
            "key": "the-key"
    }
    assert sent[0].headers["X-Trace"] == "t"
    assert sent[0].headers["Cookie"] == "session=s%3B%20admin=1"
    with pytest.raises(ToolArgumentError, match="page_size"):
        toolpen_call("list_pets", page_size=0)


def test_body(toolpen_call, sent):
    pet = {"name": "Rex", "owner": None, "young": [{"name": "Pup", "owner": "A",
        "first-toy": "ball"}]}
    toolpen_call("add_pet", **pet)
    assert sent[0].json() == pet
    assert sent[0].headers["Authorization"] == "Basic bWU6cHc="


def test_path(toolpen_call, sent):
    toolpen_call("delete_pets_id", id="x/a?b#c")
    assert sent[0].url == "/v1/pets/x%2Fa%3Fb%23c"
    for value in ("..", "../a", ""):
        with pytest.raises(ToolError, match="path"):
            toolpen_call("delete_pets_id", id=value)
"""
MINIMAL = {
    "openapi": "3.1.0",
    "servers": [{"url": "https://api.example"}],
    "paths": {"/a": {"get": {}}},
}


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "spec.yaml").write_text(DOCUMENT, encoding="utf-8-sig", newline="\r\n")
    return tmp_path / "spec.yaml"


@pytest.mark.slow
def test_a_document_gives_clean_tools_that_send_what_it_describes(pack, new, spec):
    code, output = new("tool", "--from-openapi", spec)

    assert code == 0, output
    assert complaints(pack) == []
    (pack / "tests" / "test_wire.py").write_text(WIRE)
    run = run_pytest(pack)
    assert run.code == 0, run.output
    assert "5 tools; no test calls add\n" in run.output
    assert [line for line in output.splitlines() if line.startswith("skipped")] == [
        "skipped a part of listPets: the query parameter 'odd' is written as a media type, "
        "which is not supported for its type",
        "skipped getPhoto: it answers in image/png, not JSON or text",
        "skipped far: the reference '../other.yaml#/Body' cannot be followed: "
        "it is outside the document's folder, so bundle the document",
        "skipped upload: its request body is multipart/mixed, not JSON, a form, text or a file",
        "skipped guarded: its security scheme 'digest' (http digest) "
        "is no API key, bearer token or basic password",
    ]


@pytest.mark.slow
def test_operations_can_be_added_one_by_one(pack, new, spec):
    assert new("tool", "pets", "--from-openapi", spec, "--operation", "addPet")[0] == 0
    assert new("tool", "pets", "--from-openapi", spec, "--operation", "DELETE /pets/{id}")[0] == 0

    modules = sorted(path.stem for path in (pack / "demo" / "pets_api").iterdir())
    assert modules == ["__init__", "add_pet", "client", "delete_pets_id"]


@pytest.mark.slow
def test_a_name_that_the_pack_has_gets_the_apis_name_before_it(pack, new, spec):
    for arguments in (["pets"], ["zoo"], ["zoo", "--force"]):
        assert new("tool", *arguments, "--from-openapi", spec, "--operation", "addPet")[0] == 0

    assert sorted(path.stem for path in pack.glob("demo/*/*add_pet*.py")) == [
        "add_pet",
        "zoo_add_pet",
    ]


def test_tools_that_no_image_could_hold_are_written_with_advice(pack, new, spec, monkeypatch):
    monkeypatch.setattr("toolpen_runtime.image.store.layout.MAX_DOCUMENT_BYTES", 1000)
    code, output = new("tool", "--from-openapi", spec, "--operation", "addPet")

    assert code == 0
    assert "choose fewer with --operation" in output


@pytest.mark.parametrize(
    ("operation", "message"),
    [("addPets", "Did you mean `addPet`?"), ("upload", "upload cannot be a tool")],
)
def test_a_chosen_operation_that_cannot_be_had_writes_nothing(pack, new, spec, operation, message):
    before = contents(pack)
    code, output = new(
        "tool", "--from-openapi", spec, "--operation", "listPets", "--operation", operation
    )

    assert (code, contents(pack)) == (2, before)
    assert message in output


ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20)
)
MERGES = "a0: &a0 {x: y}\n" + "".join(
    f"a{n}: &a{n} {{<<: [{f'*a{n - 1}, ' * 9}]}}\n" for n in range(1, 20)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("", "has no `openapi` field", id="empty"),
        pytest.param('{"swagger": "1.2"}', "is OpenAPI 1.2", id="too old"),
        pytest.param('{"openapi": "3.1.0",', "line 1 column 21", id="cut off"),
        pytest.param("a: [b\nc: d", "']' at line 2", id="bad yaml"),
        pytest.param("[" * 100_000, "nested deeper than the limit", id="deep json"),
        pytest.param("a: " + "[" * 500 + "]" * 500, "nested deeper than the limit", id="deep yaml"),
        pytest.param(ALIASES, "more than the limit", id="aliases"),
        pytest.param(MERGES, "more than the limit", id="merges"),
        pytest.param(ALIASES + "? *a19\n: x", "more than the limit", id="alias as a key"),
        pytest.param("a: &a [*a]", "holds itself", id="circle"),
        pytest.param(
            json.dumps(MINIMAL | {"servers": [{"url": "/v2"}]}),
            "--url https://HOST/v2",
            id="no host",
        ),
        pytest.param(json.dumps(MINIMAL | {"paths": []}), "has no operation", id="no paths"),
    ],
)
def test_a_bad_document_is_explained(pack, new, tmp_path, text, message):
    (tmp_path / "spec").write_text(text)
    code, output = new("tool", "--from-openapi", tmp_path / "spec")

    assert code == 2
    assert message in output
