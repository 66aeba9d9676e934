"""A model provider on loopback, for the real SDKs: chat completions, Responses and Messages."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.needs import need_module
from toolpen import AnthropicModel, HfApiModel, LiteLLMModel, OpenAIModel
from toolpen_runtime.models.messages import Message, Request
from toolpen_runtime.models.scripted import as_reply

INPUT_TOKENS, OUTPUT_TOKENS = 11, 7


def _needing(module, make):
    return lambda url, **options: need_module(module) and make(url, **options)


_MAKERS = {
    "openai": lambda url, **options: OpenAIModel("m", f"{url}/v1", **options),
    "anthropic": lambda url, **options: AnthropicModel("m", url, "key", **options),
    "huggingface": lambda url, **options: HfApiModel("org/m", base_url=f"{url}/v1", **options),
    "litellm": lambda url, **options: LiteLLMModel("openai/m", f"{url}/v1", "key", **options),
}
_MODULES = {"huggingface": "huggingface_hub"}
MODELS = {name: _needing(_MODULES.get(name, name), make) for name, make in _MAKERS.items()}
HELLO = Request((Message("system", "Be brief."), Message("user", "Hello.")), stop=("\nEND",))


@dataclass
class Status:
    """A reply that is an HTTP error. `error` is the body's "error" object, or its message."""

    code: int
    error: str | dict = "refused"
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A reply with status 200 and this very body: JSON, or a list of the events of a stream."""

    body: dict | list


class Silence:
    """A reply that never comes."""


@dataclass
class Drip:
    """A reply that is only ever the blanks that keep a connection alive."""

    hung_up: threading.Event = field(default_factory=threading.Event)


def finish_at_once(body):
    """Answer "done", in whichever way the request asks for."""
    if body.get("tools"):
        return {"name": "final_answer", "arguments": {"answer": "done"}}
    if "response_format" in body or "output_config" in body or "text" in body:
        return {"thought": "Nothing is left to do.", "code": "final_answer('done')"}
    return "```python\nfinal_answer('done')\n```"


class Provider:
    """Serves a list of replies (ScriptedModel's, or those above), or a function of the request."""

    def __init__(self, replies):
        self.requests = []
        self.headers = []
        self.closing = threading.Event()
        self._replies = replies if callable(replies) else list(replies)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def next_reply(self, body):
        self.requests.append(body)
        if callable(self._replies):
            return self._replies(body)
        reply = (
            self._replies.pop(0) if self._replies else Status(400, "the stand-in has no reply left")
        )
        return reply(body) if callable(reply) else reply


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        provider = self.server.provider
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.partition("?")[0].endswith((*_FORMS, "/api/chat")):
            return self._refuse(Status(404, f"no such path: {self.path}"))
        provider.headers.append(self.headers)
        scripted = provider.next_reply(body)
        if isinstance(scripted, Silence):
            return provider.closing.wait(60)
        if isinstance(scripted, Drip):
            return self._drip(scripted)
        if isinstance(scripted, Status):
            return self._refuse(scripted)
        if isinstance(scripted, Raw) and isinstance(scripted.body, dict):
            return self._send(200, "application/json", json.dumps(scripted.body))
        if isinstance(scripted, Raw):
            return self._send(200, "text/event-stream", "".join(map(_named_event, scripted.body)))
        reply = as_reply(scripted)
        write = next(form for path, form in _FORMS.items() if path in self.path)
        whole, events = write(reply, body)
        if not body.get("stream"):
            return self._send(200, "application/json", json.dumps(whole))
        return self._send(200, "text/event-stream", "".join(events))

    def _drip(self, drip):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        try:
            while not self.server.provider.closing.wait(0.02):
                self.wfile.write(b"\n")
        except OSError:
            drip.hung_up.set()

    def _refuse(self, status):
        error = (
            status.error
            if isinstance(status.error, dict)
            else {"type": "error", "message": status.error}
        )
        self._send(
            status.code,
            "application/json",
            json.dumps({"type": "error", "error": error}),
            status.headers,
        )

    def _send(self, code, kind, text, headers=None):
        self.send_response(code)
        for name, value in {
            "Content-Type": kind,
            "Content-Length": len(text.encode()),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _arguments(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


def _openai(reply, body):
    finish = {"length": "length", "refusal": "content_filter"}.get(
        reply.finish, "tool_calls" if reply.calls else "stop"
    )
    calls = [
        {
            "id": call.id or f"call_{n}",
            "type": "function",
            "function": {"name": call.name, "arguments": _arguments(call)},
        }
        for n, call in enumerate(reply.calls)
    ]
    message = {
        "role": "assistant",
        "content": reply.text or None,
        **({"tool_calls": calls} if calls else {}),
    }
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    common = {
        "id": "chatcmpl-1",
        "created": 1,
        "model": body.get("model", "stand-in"),
        "system_fingerprint": "fp",
    }
    choice = {"index": 0, "message": message | dict(reply.carried), "finish_reason": finish}
    whole = {**common, "object": "chat.completion", "choices": [choice], "usage": usage}

    deltas = [{"role": "assistant", "content": half} for half in _halves(reply.text)]
    for index, call in enumerate(calls):
        deltas.append(
            {
                "tool_calls": [
                    {**call, "index": index, "function": {**call["function"], "arguments": ""}}
                ]
            }
        )
        for half in _halves(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    chunks = [
        {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas
    ]
    chunks += [
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {"choices": [], "usage": usage},
    ]
    events = [
        f"data: {json.dumps({**common, 'object': 'chat.completion.chunk', **chunk})}\n\n"
        for chunk in chunks
    ]
    return whole, [*events, "data: [DONE]\n\n"]


def _anthropic(reply, body):
    reasons = {"length": "max_tokens", "stop": "tool_use" if reply.calls else "end_turn"}
    stop = reasons.get(reply.finish, reply.finish)
    blocks = [
        *reply.carried.get("thinking", ()),
        *([{"type": "text", "text": reply.text}] if reply.text else []),
    ]
    for n, call in enumerate(reply.calls):
        blocks.append(
            {
                "type": "tool_use",
                "id": call.id or f"toolu_{n}",
                "name": call.name,
                "input": call.arguments,
            }
        )
    usage = {
        "input_tokens": INPUT_TOKENS - 3,
        "cache_read_input_tokens": 3,
        "output_tokens": OUTPUT_TOKENS,
    }
    whole = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "usage": usage,
    }
    whole |= {"content": blocks, "stop_reason": stop, "stop_sequence": None}

    events = [{"type": "message_start", "message": {**whole, "content": [], "stop_reason": None}}]
    for index, block in enumerate(blocks):
        start, deltas = block, []
        if block["type"] == "text":
            start, deltas = (
                {**block, "text": ""},
                [{"type": "text_delta", "text": h} for h in _halves(block["text"])],
            )
        elif block["type"] == "thinking":
            start = {**block, "thinking": "", "signature": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": half} for half in _halves(block["thinking"])
            ]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        elif block["type"] == "tool_use":
            halves = _halves(json.dumps(block["input"]))
            start, deltas = (
                {**block, "input": {}},
                [{"type": "input_json_delta", "partial_json": h} for h in halves],
            )
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [
            {"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas
        ]
        events.append({"type": "content_block_stop", "index": index})
    events.append(
        {
            "type": "message_delta",
            "delta": {"stop_reason": stop, "stop_sequence": None},
            "usage": usage,
        }
    )
    events.append({"type": "message_stop"})
    return whole, list(map(_named_event, events))


def _responses(reply, body):
    number = len(body["input"])
    output = [{"type": "reasoning", "id": f"rs_{number}", "summary": []}]
    if "reasoning.encrypted_content" in body.get("include", ()):
        output[0]["encrypted_content"] = f"sealed {number}"
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"type": "message", "id": "msg_1", "role": "assistant", "content": content})
    for n, call in enumerate(reply.calls):
        ids = {"id": f"fc_{number}_{n}", "call_id": call.id or f"call_{number}_{n}"}
        output.append(
            {"type": "function_call", **ids, "name": call.name, "arguments": _arguments(call)}
        )
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    whole = {
        "id": "resp_1",
        "object": "response",
        "status": "completed",
        "output": output,
        "usage": usage,
    }
    if reply.finish != "stop":
        reason = {"length": "max_output_tokens", "refusal": "content_filter"}[reply.finish]
        whole |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    events = [
        {"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}},
        *({"type": "response.output_text.delta", "delta": half} for half in _halves(reply.text)),
        *({"type": "response.output_item.done", "item": item} for item in output),
        {"type": f"response.{whole['status']}", "response": whole},
    ]
    return whole, list(map(_named_event, events))


_FORMS = {"/chat/completions": _openai, "/v1/messages": _anthropic, "/responses": _responses}


def _named_event(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
