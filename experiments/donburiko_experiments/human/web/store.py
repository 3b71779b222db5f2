"""The game store: the games on a server, and all that a browser may ask of them."""

import contextlib
import hashlib
import logging
import secrets
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from donburiko_agents import AgentError
from donburiko_agents.entrants import Loader, without_suffixes
from donburiko_env import GameRecord
from donburiko_env.core.random_keys import DEALS, as_seed, streams
from donburiko_env.records import parse_records
from donburiko_env.utils import decoded, one_of, whole_number
from donburiko_experiments.human.game import FORFEIT, HumanGame, tidy_person
from donburiko_experiments.human.opponents import Opponent, for_review
from donburiko_experiments.human.web.folder import GameFolder
from donburiko_experiments.human.web.menu import Offer
from donburiko_experiments.replays.review import plain_frame, review
from donburiko_experiments.runs.recorded import citations

MAX_OPEN_GAMES = 200
IDLE_SECONDS = 3600  # after which a game stops counting as open. It can still be picked up.
MAX_REVIEWS = 2  # uploads being read at once
KEPT_UPLOADS = 4

_NO_SUCH_GAME = "there is no such game on this server"
_log = logging.getLogger(__name__)


class RefusedError(Exception):
    """A request that is turned down, with its HTTP status. The message goes to the browser."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class GameStore:
    """Safe to call from many threads. A ValueError is about the request, and says nothing secret."""

    def __init__(self, offers: Sequence[Offer], folder: GameFolder, seed: int | None = None) -> None:
        self.offers = {offer.key: offer for offer in offers}
        self._folder, self._seed, self._dealt = folder, None if seed is None else as_seed(seed), folder.count()
        self._open: dict[str, tuple[HumanGame, float]] = {}  # kept in memory for the sake of agents that remember
        self._seated_in: dict[str, dict[str, Opponent]] = {}  # by game and label
        self._lock, self._filing = threading.Lock(), threading.Lock()
        self._game_locks: weakref.WeakValueDictionary[tuple[str, str], threading.Lock] = weakref.WeakValueDictionary()
        self._reviews = threading.BoundedSemaphore(MAX_REVIEWS)
        self._uploads: dict[str, list[GameRecord]] = {}  # the latest, by their hashes
        for game_id in folder.unfiled():  # the last server may have been killed as a game ended
            with contextlib.suppress(RefusedError):
                self._file(game_id, self._load(game_id), again=True)

    def begin(self, rules: str, seat: int | None, opponents: Sequence[str] | None, name: str) -> str:
        """Deal a new game, and return its id."""
        offer = self.offers[one_of("rules", rules, self.offers)]
        if opponents is None:
            opponents = list(offer.opponents)[:1] * (offer.rules.players - 1)
        chosen = [offer.opponents[one_of("opponent", label, offer.opponents)] for label in opponents]
        name = tidy_person(name, offer.opponents)
        for opponent in chosen:
            opponent.entrant.cited()  # the first time may compile, which must not hold up other games
        game_id = secrets.token_hex(16)
        with self._lock:
            self._open = {key: held for key, held in self._open.items() if time.monotonic() - held[1] < IDLE_SECONDS}
            if len(self._open) >= MAX_OPEN_GAMES:
                raise RefusedError(429, f"the limit of {MAX_OPEN_GAMES} open games is reached: finish one, or wait")
            seed = as_seed(None if self._seed is None else int(streams(self._seed, DEALS, self._dealt)[0]))
            if seat is None:
                seat = (
                    secrets.randbelow(offer.rules.players) if self._seed is None else self._dealt % offer.rules.players
                )
            human = HumanGame.begin(offer.rules, seat, chosen, name, seed)
            self._folder.save(game_id, human)
            self._open[game_id] = human, time.monotonic()
            self._seated_in[game_id] = {opponent.label: opponent for opponent in chosen}
            self._dealt += 1
        return game_id

    def summaries(self) -> list[dict[str, Any]]:
        with self._filing:  # so that no file is moved while it is read
            return self._folder.summaries()

    def remove(self, game_id: str) -> None:
        with self._lock_of(game_id, "table"), self._filing:
            if not self._folder.remove(game_id):
                raise RefusedError(404, _NO_SUCH_GAME)
            with self._lock:
                self._open.pop(game_id, None)

    def state(self, game_id: str, wait: bool, after: int = -1) -> dict[str, Any]:
        """What the person has seen since `after` moves. With `wait`, the agents first move until it is their turn."""
        stalled = self._let_agents_move(game_id) if wait else None
        with self._seated(game_id) as human:
            self._file(game_id, human, again=True)
            return {
                "id": game_id,
                "rules": human.game.rules.to_dict(),
                "names": human.names,
                "you": human.seat,
                "move": human.moves,
                "your_moves": human.own_moves(),
                "is_over": human.is_over,
                "stalled": stalled,
                "legal": human.legal_moves(),
                "wild_choices": human.wild_choices(),
                "frames": [plain_frame(frame) for frame in human.seen(after)],
            }

    def move(self, game_id: str, number: int, action: Any) -> None:
        """Make the person's move, which must be move `number` of the game. They may give up on any turn."""
        with self._seated(game_id) as human:
            if action == FORFEIT and not human.is_over and max(human.own_moves(), default=-1) < number <= human.moves:
                human.give_up()
            else:
                self._check_turn(human, number)
                self._opponents(game_id, human)
                human.move(action)
            self._save(game_id, human)

    def hint(self, game_id: str, number: int) -> dict[str, Any]:
        with self._seated(game_id) as human:
            self._check_turn(human, number)
            adviser, game = self._offer(human).adviser, human.game.clone()
        probs = adviser.advise(game)
        with self._seated(game_id) as human:
            self._check_turn(human, number)
            human.hints.add(number)
            self._save(game_id, human)
        return {"adviser": adviser.label, "odds": probs}

    def review(self, game_id: str) -> dict[str, Any]:
        human = self._finished(game_id)
        with contextlib.suppress(RefusedError):  # it can be reviewed without its agents
            self._opponents(game_id, human)
        return human.review(self._seated_in.get(game_id, {}))

    def record(self, game_id: str) -> GameRecord:
        return self._finished(game_id).record()

    def review_upload(self, content: bytes, game: int, you: int | None = None) -> dict[str, Any]:
        """One game of a file of records, with the id `upload` by which `review_kept` gives its others.

        `you` is the seat to address, or -1 for none. By default it is the person's, if the record says so.
        """
        if not self._reviews.acquire(blocking=False):
            raise RefusedError(429, f"the server reads {MAX_REVIEWS} uploads at a time: try again in a moment")
        try:
            records = parse_records(decoded(content, "the file"), "the file")
            upload = hashlib.sha256(content).hexdigest()
            with self._lock:
                self._uploads.pop(upload, None)
                self._uploads = dict([*self._uploads.items(), (upload, records)][-KEPT_UPLOADS:])
            return self.review_kept(upload, game, you)
        finally:
            self._reviews.release()

    def review_kept(self, upload: str, game: int, you: int | None = None) -> dict[str, Any]:
        records = self._uploads.get(upload)
        if records is None:
            raise RefusedError(404, "the server no longer has this file: upload it again")
        record = records[whole_number("game", game, 0, len(records) - 1)]
        cited = dict(citations(record))
        if you is None:
            people = [seat for seat, label in enumerate(record.labels) if cited[label] is None]
            you = people[0] if len(people) == 1 else None
        elif whole_number("you", you, -1, record.rules.players - 1) < 0:
            you = None
        offered = {
            label: opponent
            for offer in self.offers.values()
            if offer.rules == record.rules
            for label, opponent in offer.opponents.items()
            if cited.get(label) and cited[label] == opponent.entrant.cited() and opponent.entrant.digest
        }
        with for_review(offered) as entrants:
            return review(record, None, you, agents=entrants) | {"game": game, "games": len(records), "upload": upload}

    def _lock_of(self, game_id: str, part: str) -> threading.Lock:
        """A game's `table` is held only briefly. Its `agents` are held while they think."""
        with self._lock:
            return self._game_locks.setdefault((game_id, part), threading.Lock())

    @contextlib.contextmanager
    def _seated(self, game_id: str) -> Iterator[HumanGame]:
        with self._lock_of(game_id, "table"):
            human = self._open.get(game_id, (None,))[0] or self._load(game_id)
            keep = True
            try:
                yield human
            except OSError:
                keep = False  # a move that wasn't saved wasn't made
                raise
            finally:
                with self._lock:
                    held = self._open.pop(game_id, None)
                    if keep and not human.finished and (held or len(self._open) < MAX_OPEN_GAMES):
                        self._open[game_id] = human, time.monotonic()

    def _load(self, game_id: str) -> HumanGame:
        try:
            human = self._folder.load(game_id)
        except ValueError as error:
            _log.error("%s", error)  # it may name cards
            raise RefusedError(500, "this game's file is damaged; the server's terminal says how") from None
        if human is None:
            raise RefusedError(404, _NO_SUCH_GAME)
        return human

    def _finished(self, game_id: str) -> HumanGame:
        with self._seated(game_id) as human:
            if not human.is_over:
                raise RefusedError(409, "the game is still going, so its cards stay hidden")
            return human

    def _save(self, game_id: str, human: HumanGame) -> None:
        self._folder.save(game_id, human)
        self._file(game_id, human, again=False)

    def _file(self, game_id: str, human: HumanGame, again: bool) -> None:
        if human.is_over:
            with self._filing:
                self._folder.file(game_id, human, again)

    def _offer(self, human: HumanGame) -> Offer:
        for offer in self.offers.values():
            if offer.rules == human.game.rules and set(human.opponents) <= offer.opponents.keys():
                return offer
        raise RefusedError(
            409, f"to go on with this game, start the server with its rules and with {', '.join(human.opponents)}"
        )

    def _opponents(self, game_id: str, human: HumanGame) -> dict[str, Opponent]:
        """The very agents that the game began with. The name `champion` may since have come to mean a newer one."""
        if game_id not in self._seated_in:
            offer = self._offer(human)
            opponents = {label: offer.opponents[label] for label in human.opponents}
            try:
                for label, offered in opponents.items():
                    was, now = human.generation(label), offered.entrant.generation
                    if without_suffixes(label) == "champion" and was and now and was != now:
                        opponents[label] = Opponent(label, offer.rules, self._seed, Loader(was))
                    human.check_opponent(label, opponents[label])
            except ValueError as error:
                raise RefusedError(409, f"this game can't go on: {error}") from None
            self._seated_in[game_id] = opponents
        return self._seated_in[game_id]

    @staticmethod
    def _check_turn(human: HumanGame, number: int) -> None:
        if human.is_over:
            raise RefusedError(409, "the game is over")
        if number != human.moves:
            raise RefusedError(409, f"this is for move {number}, but the game is at move {human.moves}")
        if human.waits_for_agent:
            raise RefusedError(409, "it is not your turn")

    def _let_agents_move(self, game_id: str) -> str | None:
        """Until the person's turn or the end. If one fails, this says so."""
        with self._seated(game_id) as human:
            if human.gave_up and self._lock_of(game_id, "agents").locked():
                return None  # nobody waits for the agent that is still thinking
        with self._lock_of(game_id, "agents"):
            with self._seated(game_id) as human:
                waits = human.waits_for_agent
            try:
                while waits:
                    choice = human.ask_agent(self._opponents(game_id, human))
                    with self._seated(game_id) as human:
                        if not human.gave_up:
                            human.step(*choice)
                            self._save(game_id, human)
                        waits = human.waits_for_agent
                with contextlib.suppress(RefusedError):  # a game can be forfeited or shown without its agents
                    human.finish(self._opponents(game_id, human))
            except AgentError as error:
                _log.error("%s", error)  # it may name the agent's cards
        if waits and not human.gave_up:
            return f"{human.names[human.game.current_player]} failed to move, and the server's terminal says why"
        return None
