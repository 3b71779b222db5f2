"""Stand-ins for language models: functions, and a server on 127.0.0.1 that speaks OpenAI's chat API."""

import contextlib
import json
import random
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def legal_moves(prompt):
    return prompt.rpartition("Legal moves: ")[2].partition(".\n")[0].split(", ")


def fixed(prompt):
    """The same reply to the same prompt. One in five has no move."""
    number, moves = zlib.crc32(prompt.encode()), legal_moves(prompt)
    return f"Move: {moves[number // 5 % len(moves)]}" if number % 5 else "Hmm."


def sampled(prompt):
    return f"Move: {random.choice(legal_moves(prompt))}"


class Counting:
    """Keeps the prompts that it answered, and fails while `fails(calls so far)`. Like a client, it won't pickle."""

    def __init__(self, complete=fixed, fails=lambda calls: False):
        self.complete, self.fails = complete, fails
        self.prompts, self.calls, self.lock = [], 0, threading.Lock()

    def __call__(self, prompt):
        with self.lock:
            self.calls += 1
            if self.fails(self.calls):
                raise ConnectionError("the line is down")
            self.prompts.append(prompt)
        return self.complete(prompt)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # which keeps connections open, as real servers do
    disable_nagle_algorithm = True

    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        prompt, key = body["messages"][-1]["content"], self.headers["Authorization"]
        with server.lock:
            status = server.status(len(server.requests))
            server.requests.append(body | {"status": status, "key": key})
            server.ports.append(self.client_address[1])
        message = {"role": "assistant", "content": server.aside + server.complete(prompt)}
        answer = {"id": "1", "object": "chat.completion", "created": 0, "model": body["model"]}
        answer["choices"] = [{"index": 0, "message": message, "finish_reason": server.finish_reason}]
        content = json.dumps(server.answer or (answer if status == 200 else {"error": {"message": f"Bad: {key}"}}))
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Content-Type", "application/json")
        for name, value in server.extra_headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content.encode())

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextlib.contextmanager
def chat_server():
    """Set `status` to a function of the request's number, `aside` to start each reply, or `answer` to replace it."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.ports, server.lock = [], [], threading.Lock()
        server.status, server.aside, server.answer = lambda number: 200, "", None
        server.complete, server.finish_reason = fixed, None
        server.extra_headers = {"Retry-After-Ms": "1"}
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
