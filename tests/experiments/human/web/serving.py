"""Servers for tests: one on a thread of this process, and the real command."""

import contextlib
import signal
import socket
import subprocess
import threading
from urllib.parse import urlsplit

import httpx
import uvicorn

from donburiko_experiments.human.web.app import make_app
from donburiko_experiments.human.web.folder import GameFolder
from donburiko_experiments.human.web.menu import menu
from donburiko_experiments.human.web.store import GameStore
from tests.helpers import COMMAND

PATIENCE = 300  # seconds: a first move may compile, on a busy machine


def client_of(address):
    """For an address as `serve` prints it, which the client keeps as `address`."""
    parts = urlsplit(address)
    headers = {"Authorization": parts.query.replace("=", " ")}
    client = httpx.Client(
        base_url=f"http://{parts.netloc}", headers=headers, timeout=PATIENCE, trust_env=False, verify=False
    )
    client.address = address
    return client


@contextlib.contextmanager
def serving(folder, opponents, variants, seed=None):
    """Yields a client of a server on 127.0.0.1."""
    with socket.create_server(("127.0.0.1", 0)) as listener, contextlib.closing(GameFolder(folder)) as store:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = make_app(GameStore(menu(opponents, variants, seed), store, seed), "secret")
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/?token=secret"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with client_of(address) as client:
                client.get("/api/menu")
                yield client
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def command(*arguments):
    """Yields `donburiko serve` as a process, and its address."""
    with subprocess.Popen(
        [*COMMAND, "serve", "--port", "0", *map(str, arguments)],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it as ignored
    ) as process:
        try:
            yield process, process.stdout.readline().split()[1]
        finally:
            process.kill()
