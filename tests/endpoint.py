"""A scripted OpenAI-compatible server on loopback, which records what it is sent.

    with Endpoint(lambda call: "SELECT 1") as endpoint:
        ...  # base_url is endpoint.url; then look at endpoint.calls

The script gets a Call. It returns a str (the model's reply), a dict (a whole 200 body), a Response,
DROP, or None for the default: `SELECT 1`, or vectors that count each text's letters.
"""

import json
import socket
import threading
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from string import ascii_lowercase

DROP = object()
"""Close the connection without a response."""


@dataclass(frozen=True)
class Call:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    attempt: int
    """1 the first time that this body is seen."""

    @property
    def prompt(self):
        return "\n".join(str(each.get("content") or "") for each in self.body.get("messages", []))


@dataclass(frozen=True)
class Response:
    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def error(status, message="failed", code=None, headers=None):
    return Response(status, {"error": {"message": message, "code": code}}, headers or {})


def completion(content, finish_reason="stop", **message):
    message = {"role": "assistant", "content": content, **message}
    return {
        "id": "chat-1",
        "object": "chat.completion",
        "created": 0,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18},
    }


def embeddings(vectors):
    return {"data": [{"index": index, "embedding": each} for index, each in enumerate(vectors)]}


def dead_url():
    """A loopback address that refuses connections."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{unused.getsockname()[1]}/v1"


class Endpoint(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script=lambda call: None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.calls = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.closed = threading.Event()
        """A script waits on this to hang."""
        self._attempts = Counter()
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def respond(self, path, headers, data):
        with self._lock:
            self._attempts[data] += 1
            call = Call(path, headers, json.loads(data), self._attempts[data])
            self.calls.append(call)
        reply = self.script(call)
        if reply is None and "/embeddings" in path:
            texts = call.body["input"]
            reply = embeddings([text.lower().count(c) for c in ascii_lowercase] for text in texts)
        if reply is None or isinstance(reply, str):
            reply = completion("SELECT 1" if reply is None else reply)
        return Response(200, reply) if isinstance(reply, dict) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        data = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.respond(self.path, headers, data)
        if response is DROP or self.server.closed.is_set():
            self.close_connection = True
            return
        text = response.body if isinstance(response.body, str) else json.dumps(response.body)
        self.send_response(response.status)
        for name, value in {"content-type": "application/json", **response.headers}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
