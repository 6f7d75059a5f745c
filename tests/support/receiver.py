"""A server on loopback that keeps what is posted to it, and sending the outbox in this process."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Post:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        post = Post(self.path, dict(self.headers), self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append(post)
        status, headers, body = self.server.answer(post)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.posts, self.released = f"http://127.0.0.1:{self.server_port}", [], threading.Event()
        self.answer_with(200)

    def answer_with(self, status, **headers):
        self.answer = lambda post: (status, {name.replace("_", "-"): value for name, value in headers.items()}, b"")

    def hang(self):
        """It takes each post, and answers none until `released` is set."""
        self.answer = lambda post: (self.released.wait() and 503, {}, b"")

    def handle_error(self, *_):
        """The sender may have been killed."""

    @property
    def events(self):
        return [post.json["type"] for post in self.posts]


@contextmanager
def receiving(tls=None):
    with Receiver() as receiver:
        if tls:
            receiver.socket = tls.wrap_socket(receiver.socket, server_side=True)
        threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.released.set()
            receiver.shutdown()
