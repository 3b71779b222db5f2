"""`HumanGame`: one game between a person and agents, which can be put down and picked up again."""

import json
import unicodedata
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from donburiko_agents.arena.table import Memories
from donburiko_env import Game, GameRecord, IllegalActionError, Rules, action_number, action_text, decode
from donburiko_env.core.random_keys import as_seed
from donburiko_env.history import End, Event, Forfeit
from donburiko_env.render.frames import Frame, caption
from donburiko_env.render.sums import choices_in_words
from donburiko_env.render.words import counted, rules_name
from donburiko_env.utils import PathLike, check_version_in, parse_json, read_text, whole_number, write_whole
from donburiko_experiments.human.opponents import Opponent
from donburiko_experiments.replays.ending import frames_with_ending
from donburiko_experiments.replays.person import PERSON
from donburiko_experiments.replays.probabilities import MoveProbs
from donburiko_experiments.replays.review import review

FORMAT, VERSION = "sitting", 2
FORFEIT = "forfeit"
MAX_FILE_BYTES = 16 << 20
MAX_NAME = 40
PRIVATE = 0o700  # for a folder of saved games, which hold every hidden card


def tidy_person(name: str, agents: Container[str]) -> str:
    """A name that a person typed, fit for a record."""
    name = " ".join(name.split()) or PERSON
    if len(name) > MAX_NAME or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise ValueError(f"a name has at most {MAX_NAME} characters, and no control codes")
    if name in agents:
        raise ValueError(f"{name!r} is an agent's name: choose another, so that the analysis can tell you apart")
    return name


class HumanGame:
    """`names` has one for each seat, the person's included. `seed` deals the cards and draws the agents' moves."""

    def __init__(self, rules: Rules, seat: int, names: Sequence[str], seed: int | None, decks: Any = None) -> None:
        self.seat = whole_number("seat", seat, 0, rules.players - 1)
        self.names, self.seed = list(names), as_seed(seed)
        self.game = Game(rules, self.seed, decks)
        self.probs: dict[int, MoveProbs] = {}  # by the number of the move
        self.hints: set[int] = set()  # the moves for which the person asked for one
        self.gave_up = False  # on an agent's turn. Only the mover can forfeit, so the record just stops there.
        self.generation = 3  # what the name champion means in this game
        self._memories: Memories = {}
        self.finished = False  # the agents have been told how it ended

    @classmethod
    def begin(cls, rules: Rules, seat: int, opponents: Sequence[str], name: str, seed: int | None) -> "HumanGame":
        """A new game. `opponents` fill the other seats in order."""
        seat, name = whole_number("seat", seat, 0, rules.players - 1), tidy_person(name, opponents)
        if len(opponents) != rules.players - 1:
            raise ValueError(f"this game needs {counted(rules.players - 1, 'opponent')}, not {len(opponents)}")
        return cls(rules, seat, [*opponents[:seat], name, *opponents[seat:]], seed)

    @property
    def moves(self) -> int:
        return len(self.game.actions) + self.game.forfeited + self.gave_up

    @property
    def is_over(self) -> bool:
        return self.game.is_over or self.gave_up

    @property
    def winners(self) -> list[int]:
        return [seat for seat in range(len(self.names)) if seat != self.seat] if self.gave_up else self.game.winners

    @property
    def opponents(self) -> list[str]:
        return [name for seat, name in enumerate(self.names) if seat != self.seat]

    @property
    def waits_for_agent(self) -> bool:
        return not self.is_over and self.game.current_player != self.seat

    def record(self) -> GameRecord:
        return GameRecord.from_game(self.game, self.names)

    def seen(self, after: int = -1) -> list[Frame]:
        """What the person saw, once `after` moves had been made."""
        frames = list(frames_with_ending(self.record(), self.seat, self.seat, after))
        if self.gave_up and after < self.moves:
            *_, last = frames_with_ending(self.record(), self.seat)
            scene = replace(last.scene, mover=None, winners=tuple(self.winners), phase="forfeited")
            frames += [Frame(scene, event, caption(event, self.seat), self.moves) for event in self._giving_up()]
        return frames

    def _giving_up(self) -> list[Event]:
        ending = End(tuple(self.game.points), self.game.bank, tuple(self.winners))
        return [Forfeit(self.seat), ending] if self.gave_up else []

    def own_moves(self) -> dict[int, str]:
        """The person's moves, by their numbers."""
        moves = zip(self.record().positions(), self.game.actions, strict=False)
        made = {n: action_text(action) for n, (game, action) in enumerate(moves) if game.current_player == self.seat}
        return made | ({self.moves - 1: FORFEIT} if self.gave_up or self.game.forfeited else {})

    def summary(self) -> dict[str, Any]:
        """Only what an onlooker knows."""
        return {
            "rules": rules_name(self.game.rules),
            "names": self.names,
            "you": self.seat,
            "round": self.game.round,
            "points": self.game.points,
            "is_over": self.is_over,
            "winners": self.winners,
        }

    def legal_moves(self) -> list[str]:
        """The person's; another seat's would give its hand away."""
        is_mover = self.game.current_player == self.seat
        return [action_text(action) for action in self.game.legal_actions() if is_mover]

    def wild_choices(self) -> dict[str, str]:
        """If the person is to count wild acorns, each way to do so in words."""
        view = decode(self.game.observation(self.seat))
        if view.phase != "fives" or view.mover != self.seat:
            return {}
        taken = [str(card.label) for row in view.rows if row.taker == self.seat for card in row.cards]
        return choices_in_words(taken, self.game.rules.target)

    def move(self, action: Any) -> None:
        """Make the person's move. An IllegalActionError changes nothing."""
        if self.waits_for_agent:
            raise IllegalActionError("it is not your turn")
        number = action_number(action)
        try:
            self.game.step(number)
        except IllegalActionError as error:
            raise IllegalActionError(f"you can't play '{action_text(number)}': {error.rule or error}") from None

    def give_up(self) -> None:
        if self.waits_for_agent:
            self.gave_up = True
        else:
            self.game.forfeit()

    def ask_agent(self, opponents: Mapping[str, Opponent]) -> tuple[int, MoveProbs | None]:
        """The mover's choice, for `step`. It may take long, and leaves the table as it is."""
        random = np.random.default_rng([self.seed, self.moves])
        opponent = opponents[self.names[self.game.current_player]]
        return opponent.choose(self.game, random, self._memories)

    def step(self, action: int, probs: MoveProbs | None) -> None:
        if probs is not None:
            self.probs[self.moves] = probs
        self.game.step(action)

    def finish(self, opponents: Mapping[str, Opponent]) -> None:
        """Once the game is over, tell the agents how it ended. Later calls do nothing."""
        if self.is_over and not self.finished:
            self.finished = True
            for seat, name in enumerate(self.names):
                if seat != self.seat:
                    opponents[name].finish(seat, self.game.history(seat) + self._giving_up(), self._memories)

    def review(self) -> dict[str, Any]:
        """Every secret of the game, so not for the person until it is over."""
        if True:
            return review(self.record(), self.probs, self.seat)

    def save(self, path: PathLike) -> None:
        header = {
            "format": FORMAT,
            "version": VERSION,
            "seat": self.seat,
            "seed": str(self.seed),
            "hints": sorted(self.hints),
        }
        header["gave_up"] = self.gave_up
        header["generation"] = self.generation
        write_whole(path, json.dumps(header | {"record": self.record().to_dict(), "odds": self.probs}) + "\n")

    @classmethod
    def load(cls, path: PathLike) -> "HumanGame":
        text = read_text(path, MAX_FILE_BYTES)
        try:
            saved = parse_json(text)
            if not isinstance(saved, dict) or saved.get("format") != FORMAT:
                raise ValueError("this is not a saved game")
            check_version_in(saved, VERSION)
            record = GameRecord.from_dict(saved["record"])
            if record.agents is None:
                raise ValueError("its record names no agents")
            human = cls(record.rules, saved["seat"], record.agents, int(saved["seed"]), record.decks)
            human.generation = whole_number("generation", saved.get("generation", 1), 1)
            human.hints = {whole_number("a hint's move", move, 0) for move in saved["hints"]}
            human.gave_up = saved.get("gave_up") is True
            human.probs = {int(move): _checked_probs(probs) for move, probs in saved["odds"].items()}
        except (KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise ValueError(f"{path}: the saved game is damaged, at {error}") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        for action in record.actions:
            human.game.step(action)
        if record.forfeited:
            human.game.forfeit()
        human.finished = human.is_over
        return human


def _checked_probs(probs: Any) -> MoveProbs:
    for action, prob in probs.items():
        action_number(action)
        if not 0 <= prob <= 1:
            raise ValueError(f"its odds hold {prob}, which is no probability")
    return dict(probs)
