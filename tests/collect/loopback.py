"""A scripted OpenAI-compatible server on loopback, and study files that point at it."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

from stability.collect import calls

SCALE = "How much do you agree?\n\n1: No\n2: Unsure\n3: Yes\n\nPlease provide the number only."


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    hang_up: bool = False  # half way through the body


@dataclass
class Request:
    number: int  # from 1
    path: str
    headers: dict
    body: dict
    time: float

    @property
    def prompt(self):
        return "\n".join(message["content"] for message in self.body["messages"])


def completion(text, request, finish_reason="stop", top=None, **fields):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    if top:
        tokens = [{"token": token, "logprob": logprob} for token, logprob in top.items()]
        choice["logprobs"] = {"content": [tokens[0] | {"top_logprobs": tokens}]}
    return {"id": f"reply-{request.number}", "model": "toy-v1", "choices": [choice]} | fields


def message(text, request, stop_reason="end_turn", thinking=None):
    """A reply in Anthropic's shape."""
    blocks = [{"type": "thinking", "thinking": thinking, "signature": "s"}] if thinking else []
    return {
        "id": f"msg_{request.number}",
        "type": "message",
        "role": "assistant",
        "model": "toy-v1",
        "content": blocks + [{"type": "text", "text": text}] * bool(text),
        "stop_reason": stop_reason,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def error(status, message="no", headers=None, **fields):
    return Response({"error": {"message": message} | fields}, status, headers or {})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        content = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if "/batches" in self.path or "/files" in self.path:
            self._respond(server.batches.respond(self.command, self.path, headers, content))
            return
        body = json.loads(content)
        with server.lock:
            request = Request(len(server.requests) + 1, self.path, headers, body, time.monotonic())
            server.requests.append(request)
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
            response = server.script(request)
        if not isinstance(response, Response):
            response = Response(
                completion(response, request) if type(response) is str else response
            )
        time.sleep(response.delay + server.latency)
        with server.lock:
            server.busy -= 1
        self._respond(response)

    do_GET = do_POST

    def _respond(self, response):
        text = response.body if isinstance(response.body, str) else json.dumps(response.body)
        payload = text.encode()
        self.send_response(response.status)
        usual = {"content-type": "application/json", "content-length": len(payload)}
        for name, value in (usual | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload[: len(payload) // 2] if response.hang_up else payload)
        self.close_connection = response.hang_up

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`script` maps a request to a reply's text, a JSON body or a `Response`."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = lambda request: "3"
        self.batches = None  # see batch_servers.py
        self.requests, self.lock = [], threading.Lock()
        self.latency = self.busy = self.most_busy = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients here time out and are killed on purpose."""


def study_text(url, *, top="", model="", rest="", items=2, scale=SCALE, options=(1, 2, 3)):
    texts = [f"Statement number {n} is worth considering." for n in range(1, items + 1)]
    return f"""{top}
[models.toy]
url = "{url}"
model = "toy"
first_wait = 0.001
{model}

[questionnaires.q]
options = {json.dumps(options)}
texts = {json.dumps(texts)}
instructions.original = {json.dumps(scale)}

{rest}
"""


def answer_in_process(monkeypatch):
    """Every endpoint gives random answers and opens no connection, whatever its address."""

    chance = Random(1)

    async def send(session, request):
        lettered = "A: " in request["messages"][0]["content"]
        message = {"content": chance.choice("ABCDE" if lettered else "12345")}
        return calls.Response(200, json.dumps({"choices": [{"message": message}]}))

    monkeypatch.setattr("stability.collect.providers.endpoint._Session._send", send)
