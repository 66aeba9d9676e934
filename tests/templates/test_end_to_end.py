"""From a template, a document or a library's tool to an answer from a cell, with no edit."""

import json
import os
import socket
import sqlite3
import subprocess
import threading
from contextlib import closing, contextmanager
from datetime import date
from enum import Enum
from typing import Annotated

import pytest
import trustme

from tests.support.files import write_files
from tests.support.needs import need_docker
from tests.support.websites import website
from tests.support.wheel import installed_wheel
from tests.templates.generated import complaints
from toolpen import ToolArgumentError, ToolError, load_pack
from toolpen.cli import main
from toolpen_templates.catalog import BUILT_IN

pytestmark = pytest.mark.slow

SMOLAGENTS = ["markdownify", "requests", "smolagents==1.26.0"]


@pytest.mark.docker
def test_from_the_wheel_a_pack_of_templates_passes_builds_and_answers_in_docker(tmp_path):
    need_docker()
    program, pack = installed_wheel() / "toolpen", tmp_path / "kit"

    def toolpen(*arguments, cwd=pack):
        environment = {**os.environ, "MY_HTTP_TOKEN": "a-made-up-token"}
        done = subprocess.run(
            [program, *map(str, arguments)],
            cwd=cwd,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def call(name, arguments, *flags):
        return json.loads(
            toolpen(
                "call", "kit.oci.tar", name, json.dumps(arguments), "--executor", "docker", *flags
            )
        )

    toolpen("new", "pack", "kit", cwd=tmp_path)
    # The sales example carries tables through an image, so pandas is installed only there.
    for template in sorted(set(BUILT_IN) - {"table"}):
        toolpen("new", "tool", f"my_{template}", "--template", template)
    toolpen("check")
    toolpen("build", "--output", "kit.oci.tar")

    data = write_files(tmp_path / "data", {"note.txt": "hello"})
    with closing(sqlite3.connect(data / "my_sql.sqlite")) as database:
        database.execute("CREATE TABLE one AS SELECT 7 AS n")
    assert call("word_count", {"text": "a b"}) == call("my_basic", {"text": "a b"}) == 2
    assert call("my_class", {"text": "a b a"}) == {"a": 2, "b": 1}
    assert call("my_calculator", {"expression": "6 * 7"}) == 42
    assert call("my_files", {"path": "note.txt"}, "--mount", f"/documents={data}") == "hello"
    assert call("my_sql", {"query": "SELECT n FROM one"}, "--mount", f"/data={data}")["rows"] == [
        [7]
    ]
    authority, host = trustme.CA(), "api.example.com"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with website(
        {"/v1/items": ({}, '{"items": [{"id": 1}]}')}, authority=authority, names=[host]
    ) as site:
        flags = [
            "--allow-network",
            host,
            "--host",
            f"{host}={site.address}",
            "--ca-file",
            tmp_path / "ca.pem",
        ]
        assert call("my_http", {"query": "x"}, "--secret", "MY_HTTP_TOKEN", *flags) == [{"id": 1}]


def shop():
    from fastapi import Depends, FastAPI, HTTPException, Query
    from fastapi.security import APIKeyHeader
    from pydantic import BaseModel, Field

    class Colour(str, Enum):  # noqa: UP042
        RED = "red"
        BLUE = "blue"

    class Part(BaseModel):
        name: str
        parts: list["Part"] = []

    class Item(BaseModel):
        name: str = Field(min_length=1, description="What it is called.")
        price: float = Field(gt=0)
        colour: Colour = Colour.RED
        since: date | None = None
        parts: list[Part] = []

    def check_key(key: Annotated[str, Depends(APIKeyHeader(name="X-Key"))]):
        if key != "the-shops-key":
            raise HTTPException(401)

    app, items = FastAPI(title="Shop", dependencies=[Depends(check_key)]), {}

    @app.put("/items/{item_id}")
    def put_item(item_id: int, item: Item) -> Item:
        """Store an item."""
        items[item_id] = item
        return item

    @app.get("/items")
    def list_items(
        colour: Annotated[list[Colour] | None, Query()] = None,
        limit: Annotated[int, Query(le=50)] = 10,
    ):
        return [item.name for item in items.values() if not colour or item.colour in colour][:limit]

    @app.delete("/items/{item_id}", status_code=204)
    def delete_item(item_id: int) -> None:
        if not items.pop(item_id, None):
            raise HTTPException(404, "There is no such item.")

    return app


@contextmanager
def serving(app):
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.mark.docker
def test_tools_from_a_fastapi_apps_document_call_it_through_the_broker(pack, new, tmp_path):
    need_docker()
    with serving(shop()) as address:
        code, output = new("tool", "--from-openapi", f"http://{address}/openapi.json")
        assert (code, complaints(pack)) == (0, []), output
        assert main(["check"]) == 0

        log = tmp_path / "audit.jsonl"
        with load_pack(
            pack, None, "docker", [address], {"SHOP_TOKEN": "the-shops-key"}, audit_log=log
        ) as tools:
            parts = [{"name": "leg", "parts": [{"name": "foot", "parts": []}]}]
            stored = tools["put_item"](
                item_id=1, name="desk", price=9.5, since="2030-01-31", parts=parts
            )
            assert stored == {
                "name": "desk",
                "price": 9.5,
                "colour": "red",
                "since": "2030-01-31",
                "parts": parts,
            }
            assert (tools["list_items"](), tools["list_items"](colour=["blue"])) == (["desk"], [])
            assert tools["delete_item"](1) is None
            with pytest.raises(ToolError, match=r"404.*There is no such item"):
                tools["delete_item"](1)
            with pytest.raises(ToolArgumentError, match="limit"):
                tools["list_items"](limit=51)

    assert address.partition(":")[2] in log.read_text()


@pytest.mark.docker
def test_smolagents_own_tool_is_packed_unchanged_and_reads_a_page(tmp_path):
    need_docker()
    pyproject = f"""
        [project]
        name = "web"
        version = "1.0"
        dependencies = {SMOLAGENTS}

        [tool.toolpen.pack]
        include = ["smolagents:VisitWebpageTool"]

        [tool.toolpen.tools.visit_webpage]
        network = ["*"]
    """
    image = tmp_path / "web.oci.tar"
    assert (
        main(
            [
                "build",
                str(write_files(tmp_path / "web", {"pyproject.toml": pyproject})),
                "-o",
                str(image),
            ]
        )
        == 0
    )

    with website({"/page": ({"Content-Type": "text/html"}, "<p>Hello, <b>pen</b></p>")}) as site:
        grants = {"allow_network": ["*"], "hosts": {"docs.example": site.address}}
        with load_pack(image, executor_type="docker", **grants) as tools:
            assert tools["visit_webpage"]("http://docs.example/page") == "Hello, **pen**"
