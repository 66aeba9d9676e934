"""A stand-in for E2B's API and a sandbox's agent, on loopback, which the real SDK drives.

Commands really run, as root, each sandbox's on a machine of its own. The routes and messages are
those that the SDK's source sends and reads.
"""

import asyncio
import base64
import contextlib
import json
import os
import shutil
import struct
import subprocess
import tempfile
import threading
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web

from tests.support.machines import Machine, need_machines

API_KEY = "e2b_0123456789abcdef"
DISK = "/var/tmp"


@dataclass
class Sandbox:
    request: dict
    disk: Path
    token: str = field(default_factory=lambda: os.urandom(8).hex())
    machine: Machine | None = None
    stdin: asyncio.StreamWriter | None = None
    expiry: asyncio.TimerHandle | None = None
    ended_by: str | None = None


class Service:
    def __init__(self, folder, loop):
        self.folder, self.loop = folder, loop
        self.sandboxes = {}
        self.refusals = {}
        """`(status, message)` by the end of a route's path, to be given in place of its answer."""
        self.kill_lag = 0
        """The seconds that a request to kill a sandbox spends on its way."""
        self.environment = {}

    @property
    def running(self):
        return [name for name, sandbox in self.sandboxes.items() if not sandbox.ended_by]

    def lose(self, name):
        """From any thread, have the sandbox's time run out."""
        asyncio.run_coroutine_threadsafe(self.end(self.sandboxes[name], "time-out"), self.loop)

    def application(self):
        application = web.Application(client_max_size=4 << 20, middlewares=[self._guard])
        application.add_routes(
            [
                web.post("/v2/sandboxes", self._create),
                web.post("/sandboxes/{name}/timeout", self._set_timeout),
                web.delete("/sandboxes/{name}", self._kill),
                web.get("/health", self._health),
                web.post("/files", self._upload),
                web.post("/process.Process/Start", self._start),
                web.post("/process.Process/SendInput", self._send_input),
            ]
        )
        return application

    @web.middleware
    async def _guard(self, request, handler):
        if refusal := self.refusals.get(request.path.rpartition("/")[2]):
            return _error(*refusal)
        if "/sandboxes" in request.path:
            name, gone = request.match_info.get("name"), 404
            if request.headers.get("X-API-Key") != API_KEY:
                return _error(401, "Invalid API key")
        else:
            name, gone = request.headers["E2b-Sandbox-Id"], 502
            if request.headers.get("X-Access-Token") != self.sandboxes[name].token:
                return _error(401, "unauthorized access")
        if name and name not in self.running:
            return _error(gone, "The sandbox was not found")
        return await handler(request, self.sandboxes[name]) if name else await handler(request)

    async def _create(self, request):
        body, name = await request.json(), os.urandom(10).hex()
        if body["templateID"] != "base":
            return _error(404, f"template '{body['templateID']}' not found")
        sandbox = self.sandboxes[name] = Sandbox(body, self.folder / name)
        sandbox.disk.mkdir()
        self._expire(sandbox, body["timeout"])
        answer = {"templateID": "base", "sandboxID": name, "clientID": "0", "envdVersion": "0.6.4"}
        return web.json_response({**answer, "envdAccessToken": sandbox.token}, status=201)

    async def _set_timeout(self, request, sandbox):
        self._expire(sandbox, (await request.json())["timeout"])
        return web.Response(status=204)

    async def _kill(self, request, sandbox):
        await asyncio.sleep(self.kill_lag)
        await self.end(sandbox, "kill")
        return web.Response(status=204)

    async def _health(self, request, sandbox):
        return web.Response(status=204)

    async def _upload(self, request, sandbox):
        path = Path(request.query["path"])
        target = sandbox.disk / path.relative_to(DISK)
        target.parent.mkdir(parents=True, exist_ok=True)
        source = (
            await (await request.multipart()).next()
            if "multipart" in request.content_type
            else request.content
        )
        target.write_bytes(await source.read())
        return web.json_response([{"name": path.name, "path": str(path), "type": "file"}])

    async def _start(self, request, sandbox):
        body = json.loads((await request.read())[5:])
        assert request.headers["Authorization"] == f"Basic {base64.b64encode(b'root:').decode()}"
        assert (
            body["stdin"]
            and "Connect-Timeout-Ms" not in request.headers
            and sandbox.machine is None
        )
        # A login shell would read this machine's profile, which is no part of a sandbox.
        command = [
            body["process"]["cmd"],
            *(argument for argument in body["process"]["args"] if argument != "-l"),
        ]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        sandbox.machine = Machine(command, folders={DISK: sandbox.disk}, **pipes)
        process, loop = sandbox.machine.process, self.loop
        transport, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(None), process.stdin
        )
        sandbox.stdin = asyncio.StreamWriter(transport, protocol, None, loop)
        response = web.StreamResponse(headers={"Content-Type": "application/connect+json"})
        await response.prepare(request)

        async def send(message, flags=0):
            data = json.dumps(message).encode()
            with contextlib.suppress(
                ConnectionError
            ):  # As in a real sandbox, the command outlives its watcher.
                await response.write(struct.pack(">BI", flags, len(data)) + data)

        async def forward(name):
            reader = asyncio.StreamReader()
            await loop.connect_read_pipe(
                lambda: asyncio.StreamReaderProtocol(reader), getattr(process, name)
            )
            while data := await reader.read(32 * 1024):
                await send({"event": {"data": {name: base64.b64encode(data).decode()}}})

        await send({"event": {"start": {"pid": process.pid}}})
        await asyncio.gather(forward("stdout"), forward("stderr"))
        code = await asyncio.to_thread(process.wait)
        transport.close()
        if sandbox.ended_by:
            await send(
                {"error": {"code": "unavailable", "message": "The sandbox was not found"}}, flags=2
            )
        else:
            await send({"event": {"end": {"exitCode": code, "exited": True}}})
            await send({}, flags=2)
        return response

    async def _send_input(self, request, sandbox):
        data = base64.b64decode((await request.json())["input"]["stdin"])
        try:
            sandbox.stdin.write(data)
            await sandbox.stdin.drain()
        except ConnectionError:
            return web.json_response(
                {"code": "not_found", "message": "process not found"}, status=404
            )
        return web.json_response({})

    def _expire(self, sandbox, seconds):
        if sandbox.expiry:
            sandbox.expiry.cancel()
        sandbox.expiry = self.loop.call_later(
            seconds, lambda: self.loop.create_task(self.end(sandbox, "time-out"))
        )

    async def end(self, sandbox, cause):
        sandbox.expiry.cancel()
        sandbox.ended_by = cause
        if sandbox.machine:
            await asyncio.to_thread(sandbox.machine.stop)
        await asyncio.to_thread(shutil.rmtree, sandbox.disk)


def _error(status, message):
    return web.json_response({"code": status, "message": message}, status=status)


@contextlib.contextmanager
def e2b_service():
    need_machines()
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def wait_for(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    with tempfile.TemporaryDirectory(prefix="toolpen-e2b-") as folder:
        service = Service(Path(folder), loop)
        runner = web.AppRunner(service.application())
        wait_for(runner.setup())
        wait_for(web.TCPSite(runner, "127.0.0.1", 0).start())
        url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        service.environment = {"E2B_API_KEY": API_KEY, "E2B_API_URL": url, "E2B_SANDBOX_URL": url}
        try:
            yield service
        finally:
            for name in service.running:
                wait_for(service.end(service.sandboxes[name], "the end of the tests"))
            wait_for(runner.cleanup())
            wait_for(loop.shutdown_default_executor())
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
