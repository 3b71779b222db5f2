"""`serve`: the table in a browser, on this machine alone."""

import contextlib
import secrets
import socket
from collections.abc import Callable, Mapping, Sequence

from donburiko_agents.entrants import AgentLike
from donburiko_env.rules import RulesLike, as_rules
from donburiko_env.utils import PathLike, require, whole_number
from donburiko_experiments.human.web.menu import menu

HOST = "127.0.0.1"


def serve(
    opponents: Sequence[AgentLike] | Mapping[str, AgentLike] = (),
    rules: RulesLike | None = None,
    players: int | None = None,
    seed: int | None = None,
    out: PathLike = "runs/serve",
    port: int = 8000,
    ready: Callable[[str], None] = print,
) -> None:
    """Serve games until interrupted.

    Args:
        opponents: those on offer, as a list or by name. The first is the default. With none, the built-in agents.
        rules: the only ones to offer. By default each opponent's own, or else all that have a champion.
        players: offer only games for this many.
        seed: deals the folder's nth game alike on every server. With None, no deal can be foreseen.
        out: a new folder, or one that a server has used, whose games then go on.
        port: 0 takes any that is free.
        ready: called with the address, once it takes connections. Every request needs the token in it.
    """
    uvicorn, *_ = (require(module, "web") for module in ("uvicorn", "fastapi"))
    from donburiko_experiments.human.web.app import make_app
    from donburiko_experiments.human.web.folder import GameFolder
    from donburiko_experiments.human.web.store import GameStore

    port = whole_number("port", port, 0, 65535)
    players = None if players is None else whole_number("players", players, 2, 4)
    offers = menu(opponents, None if rules is None else [as_rules(rules, players)], seed, players)
    with _listen(port) as listener, contextlib.closing(GameFolder(out)) as folder:
        token = secrets.token_hex(24)
        app = make_app(GameStore(offers, folder, seed), token)
        config = uvicorn.Config(
            app, log_level="warning", lifespan="off", ws="none", proxy_headers=False, timeout_graceful_shutdown=5
        )
        with contextlib.suppress(KeyboardInterrupt):
            ready(f"http://{HOST}:{listener.getsockname()[1]}/?token={token}")
            uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise ValueError(f"can't listen on port {port} ({cause}): choose another port") from None
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
