"""The awkward shapes that real documents have, from generation to what is sent."""

import pytest
import yaml

from tests.support.files import write_files
from tests.templates.generated import complaints
from tests.testing.inner import run_pytest, write_pack
from toolpen.cli import main

pytestmark = pytest.mark.slow

DOCUMENT = """
openapi: 3.0.3
info: {title: Zoo}
servers: [{url: //zoo.example}]
paths:
  /animals:
    post:
      operationId: add
      requestBody:
        required: true
        content:
          application/json-patch+json: {schema: &animal {$ref: '#/components/schemas/Animal'}}
          application/json: {schema: *animal}
      responses: &animals {200: {content: {application/xml: {},
          application/json: {schema: *animal}}}}
    head: {operationId: add, responses: *animals}
  /café/{id}.json:
    get:
      parameters:
        - {name: Host, in: header, required: true, schema: {type: string}}
        - {name: token_type, in: header, schema: {type: string, default: bearer}}
        - {name: bind, in: header, schema: {type: string, default: 0.0.0.0}}
        - {name: month, in: query, schema: {type: string, enum: [01, 10]}}
        - {name: near, in: query, schema: {oneOf: [{type: string},
            {properties: {x: {type: number}}}]}}
      responses: {200: {content: {text/plain: {}}}}
  /tree:
    put:
      operationId: plant
      requestBody: {required: true,
          content: {application/json: {schema: {$ref: '#/components/schemas/Tree'}}}}
  /pay:
    post:
      operationId: pay
      security: [{password: [], login: [pay], session: []}]
      requestBody:
        content:
          application/x-www-form-urlencoded:
            encoding: {card: {style: deepObject}}
            schema: {properties: {card: {type: object}, note: {type: object},
                tags: {items: {type: boolean}}}}
    get: {operationId: web,
        responses: {200: {content: {application/json: {schema: {$ref: '#/web/0'}}}}}}
    delete: {operationId: away, responses: {302: {description: Elsewhere.}}}
  /photos:
    post:
      operationId: upload
      requestBody:
        content:
          multipart/form-data:
            schema: {properties: {photos: {type: array, items: {type: string, format: binary}},
                about: {type: object}, public: {type: boolean}}}
    put: {operationId: replace, requestBody: {content: {image/*: {}, image/png: {}}}}
    delete: {operationId: nameless,
        requestBody: {content: {multipart/form-data: {schema: {type: string, format: binary}}}}}
    patch:
      operationId: label
      requestBody:
        content:
          application/json:
            schema: {properties: {title: {type: string, nullable: true},
                place: {type: string, nullable: true}}}
            examples: {rated: {value: {title: Rex, stars: 5}}, lost: {$ref: '#/lost'}}
  /notes:
    post:
      operationId: note
      requestBody:
        required: true
        content:
          text/json: &notes {schema: {properties: {by: {type: string}},
              patternProperties: {'^x-': {type: integer}}, additionalProperties: false}}
      responses: {200: {content: {'*/*': {schema: {type: string}}, text/json: *notes}}}
    get: {operationId: notes, responses: {200: {content: {application/x-yaml: {}}}}}
components:
  securitySchemes: {login: {type: oauth2}, session: {type: apiKey, in: cookie, name: sid},
      password: {type: http, scheme: basic}}
  schemas:
    Animal:
      required: [kind]
      properties: {kind: {type: string}, age: {type: integer}, friends: {type: array,
          items: *animal}}
      oneOf: [{$ref: '#/components/schemas/Cat'}, {$ref: '#/components/schemas/Dog'}]
    Cat: {allOf: [*animal, {properties: {kind: {enum: [cat]}, age: {maximum: 30}}}]}
    Dog: {allOf: [*animal, {properties: {kind: {enum: [dog]}, tricks: {type: integer}}}]}
    Tree:
      properties:
        size: {type: integer}
        left: &branch {allOf: [{$ref: '#/components/schemas/Tree'}, {nullable: true}]}
        right: *branch
        graft: &graft {allOf: [{$ref: '#/components/schemas/Tree'},
            {properties: {year: {type: integer}}}]}
        regraft: *graft
"""
WIRE = """
import email
from urllib.parse import parse_qsl

import pytest
from toolpen import ToolArgumentError, ToolError


@pytest.fixture(autouse=True)
def sent(toolpen_host, toolpen_secret):
    toolpen_secret("ZOO_LOGIN", "t0ken")
    toolpen_secret("ZOO_SESSION", "s%3Aa.b=")
    return toolpen_host("zoo.example",
        lambda request: request.json() if request.path in ("/animals", "/notes") else "")


def test_subtypes_of_a_base_that_lists_them(toolpen_call, sent):
    dog = {"kind": "dog", "age": 31, "tricks": 2, "friends": [{"kind": "cat"}]}
    assert toolpen_call("zoo_add", body=dog) == dog
    assert sent[0].headers["Content-Type"] == "application/json"
    assert sent[0].headers["Accept"].startswith("application/json")
    for age in (31, "old"):
        with pytest.raises(ToolArgumentError):
            toolpen_call("zoo_add", body={"kind": "cat", "age": age})


def test_a_type_that_holds_itself_through_all_of(toolpen_call, sent):
    toolpen_call("plant", left={"right": {"size": 1, "left": None}}, graft={"year": 2})
    with pytest.raises(ToolArgumentError, match="size"):
        toolpen_call("plant", left={"right": {"size": "big"}})


def test_codes_stay_text_and_the_host_is_no_parameter(toolpen_call, sent):
    assert toolpen_call("get_cafe_id_json", id="1", month="01", near="gate") == ""
    toolpen_call("get_cafe_id_json", id="1", month="10", near={"x": 1.5})
    assert [request.query for request in sent] == [{"month": "01", "near": "gate"},
        {"month": "10", "x": "1.5"}]


def test_two_schemes_at_once(toolpen_call, sent):
    toolpen_call("pay")
    assert sent[0].headers["Authorization"] == "Bearer t0ken"
    assert sent[0].headers["Cookie"] == "sid=s%3Aa.b="


def test_objects_in_a_form(toolpen_call, sent):
    toolpen_call("pay", card={"to": {"lines": ["a"]}}, note={"ok": True}, tags=[True, False])
    assert parse_qsl(sent[0].body.decode()) == [
        ("card[to][lines][0]", "a"), ("note", '{"ok": true}'), ("tags", "true"), ("tags", "false")
    ]


def test_a_multipart_form(toolpen_call, sent):
    photos = [
        {"file_name": "a.png", "file_content": "/wA=", "is_base64": True},
        {"file_name": "b", "file_content": "é", "media_type": "text/x-art"},
    ]
    toolpen_call("upload", photos=photos, about={"age": 2}, public=False)
    head = f"Content-Type: {sent[0].headers['Content-Type']}\\n\\n".encode()
    assert [
        (part.get_param("name", header="Content-Disposition"), part.get_filename(),
            part["Content-Type"], part.get_payload(decode=True))
        for part in email.message_from_bytes(head + sent[0].body).get_payload()
    ] == [
        ("about", None, "application/json", b'{"age": 2}'),
        ("public", None, None, b"false"),
        ("photos", "a.png", "image/png", bytes([255, 0])),
        ("photos", "b", "text/x-art", "é".encode()),
    ]


def test_a_file_as_the_whole_body(toolpen_call, sent):
    toolpen_call("replace", body="/wA=", is_base64=True)
    assert (sent[0].headers["Content-Type"], sent[0].body) == ("image/png", bytes([255, 0]))
    with pytest.raises(ToolError, match="not valid base64"):
        toolpen_call("replace", body="a cat!", is_base64=True)


def test_a_null_and_a_field_that_only_an_example_has(toolpen_call, sent):
    toolpen_call("label", title=None, null_fields=["place"], stars=4)
    assert sent[0].json() == {"place": None, "stars": 4}


def test_json_by_another_name_and_keys_that_follow_a_pattern(toolpen_call, sent):
    assert toolpen_call("note", body={"by": "Al", "x-age": 2}) == {"by": "Al", "x-age": 2}
    assert sent[0].headers["Content-Type"] == "text/json"


def test_an_empty_answer_where_text_or_json_may_come(toolpen_call, toolpen_host):
    toolpen_host("zoo.example", lambda request: "")
    assert toolpen_call("note", body={}) is None
"""
# Every type leads to every other, as in some payment APIs.
WEB = {
    str(number): {
        "properties": {
            f"to_{step}": {"$ref": f"#/web/{(number + step) % 300}", "description": "x" * 201}
            for step in (1, 7, 31)
        }
    }
    for number in range(300)
}


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    root = write_files(
        tmp_path_factory.mktemp("shapes"), {"zoo.yaml": DOCUMENT + yaml.dump({"web": WEB})}
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(write_pack(root / "pack", {"tests/test_wire.py": WIRE}))
        assert main(["new", "tool", "--from-openapi", str(root / "zoo.yaml")]) == 0
    return root / "pack"


def test_the_tools_pass_their_own_tests_and_send_what_the_document_describes(pack):
    run = run_pytest(pack, "tests")

    assert set(run.results.values()) == {"passed"}, run.output
    assert [complaint for complaint in complaints(pack) if "test_wire" not in complaint] == []


def test_all_but_a_redirect_and_a_form_with_no_fields_become_tools(pack):
    modules = {path.stem for path in (pack / "demo" / "zoo_api").glob("*.py")} - {
        "__init__",
        "client",
    }

    assert modules == {"zoo_add", "zoo_add_2", "get_cafe_id_json", "plant", "pay", "web"} | {
        "upload",
        "replace",
        "label",
        "note",
        "notes",
    }


def test_a_vast_result_is_typed_only_so_far(pack):
    source = (pack / "demo" / "zoo_api" / "web.py").read_text()

    assert 30 < source.count("NotRequired[") <= 100
    assert f'"{"x" * 197}..."' in source
