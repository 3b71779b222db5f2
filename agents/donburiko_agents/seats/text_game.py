"""`TextGame`: a whole game for language models. A seat's messages go out, and its reply comes in."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from donburiko_agents.arena.table import NOBODY, Table
from donburiko_agents.entrants import AgentLike, Loader, seated
from donburiko_agents.language.replies import parse_reply, text_in
from donburiko_env import NUM_ACTIONS, BatchEnv, action_text, text
from donburiko_env.core.random_keys import CHOICES, as_seed, streams
from donburiko_env.rules import RulesLike
from donburiko_env.utils import as_list, one_of, whole_number

_FELL_BACK = "Your last reply gave no legal move, so a random one was made.\n\n"


class TextGame:
    """One game, dealt as `Game(rules, seed, decks)` is, and played up to a model's first move.

    A seat's chat opens with the prompt that a `LanguageAgent` is given, and only grows. No seat sees another's replies.

    Args:
        rules: by default those that the opponents were made for, or else `standard`.
        opponents: names or live agents, which take the seats after the model's in turn. With none, models hold all.
        seat: the model's, against opponents. By default, successive seeds go round the table.
        style: of the prompts: `full` or `short`.
        history: in place of a growing chat, each turn has one message, with this many of the latest events.
        on_illegal: what comes of a reply with no legal move: `forfeit` the game, or `fallback` to a random move.
        reward: `win` or `margin`.

    Attributes:
        seats: those that models hold.
        rewards: by seat, the sum so far.
        fallbacks: by seat, how many replies gave way to a random move.
        forfeits: by seat, 1 if its reply forfeited the game.

    >>> game = TextGame("micro", decks=["1 2 5 4 3 -2 L"])
    >>> game.step("Move: down 5 a"), game.messages()[-1]["role"], game.step("I take row A.")
    ('down 5 a', 'user', 'take a')
    >>> game.is_over, game.points, game.rewards
    (True, [3, 11], [-1.0, 1.0])
    """

    def __init__(
        self,
        rules: RulesLike | None = None,
        seed: int | None = 0,
        decks: Any = None,
        *,
        opponents: AgentLike | Sequence[AgentLike] = (),
        seat: int | None = None,
        style: str = "full",
        history: int | None = None,
        on_illegal: str = "forfeit",
        reward: str = "win",
    ) -> None:
        seed = as_seed(seed)
        loader = Loader()
        self.rules = loader.rules_for(as_list(opponents), rules)
        self.opponents = loader.enter_all(as_list(opponents), self.rules, seed)
        players = self.rules.players
        if len(self.opponents) >= players:
            raise ValueError(f"{len(self.opponents)} opponents leave no seat for a model at a table of {players}")
        if seat is not None and not self.opponents:
            raise ValueError("seat is a model's place among opponents, and there are none: models hold every seat")
        seat = seed % players if seat is None else whole_number("seat", seat, 0, players - 1)
        self._style, self._history = text.checked_style(style, history)
        self._falls_back = one_of("on_illegal", on_illegal, ("forfeit", "fallback")) == "fallback"
        self._batch = BatchEnv(self.rules, 1, seed, reward, autoreset=False, histories=True, on_illegal="forfeit")
        self._batch.reset(seeds=seed, decks=[decks])
        names = [entrant.name for entrant in self.opponents]
        self._table = Table(self._batch, seated(self.opponents, seed), streams(seed, CHOICES, np.arange(1)), names)
        for offset in range(1, players) if names else ():
            self._table.seating[0, (seat + offset) % players] = (offset - 1) % len(names)
        self.seats: list[int] = np.flatnonzero(self._table.seating[0] == NOBODY).tolist()
        self.rewards = [0.0] * players
        self.fallbacks = [0] * players
        self.forfeits = [0] * players
        self._chats: list[list[text.Message]] = [[] for _ in range(players)]
        self._events_told = [0] * players
        self._notices = [""] * players
        self._play_on()

    @property
    def current_player(self) -> int:
        """Who is to reply; once the game is over, who moved last."""
        return int(self._batch.players[0])

    @property
    def is_over(self) -> bool:
        return bool(self._batch.is_over[0])

    @property
    def points(self) -> list[int]:
        return self._batch.points[0].tolist()

    def messages(self, seat: int | None = None) -> list[text.Message]:
        """A copy of a seat's chat so far; by default the mover's, whose last message asks for its move."""
        seat = self.current_player if seat is None else whole_number("seat", seat, 0, self.rules.players - 1)
        return [dict(message) for message in self._chats[seat]]

    def step(self, reply: str | None) -> str | None:
        """Make the move in the mover's reply, and then the opponents'. Returns the move made, or None for a forfeit."""
        if self.is_over:
            raise ValueError("the game is over, and takes no more replies")
        seat = self.current_player
        reply = reply if isinstance(reply, str) else text_in(reply)
        self._chats[seat].append({"role": "assistant", "content": escaped(reply)})
        action = parse_reply(reply, self._batch.masks[0])
        self._notices[seat] = ""
        if action is None and self._falls_back:
            action = int(self._batch.random_actions()[0])
            self.fallbacks[seat] += 1
            self._notices[seat] = _FELL_BACK
        self.forfeits[seat] += action is None
        self._move([NUM_ACTIONS if action is None else action])  # the batch forfeits on what is no action
        self._play_on()
        return None if action is None else action_text(action)

    def _move(self, actions: Any) -> None:
        rewards, _ = self._batch.step(actions)
        self.rewards = (self.rewards + rewards[0]).tolist()

    def _play_on(self) -> None:
        for actions in self._table.turns():
            self._move(actions)
        if not self.is_over:
            self._ask(self.current_player)

    def _ask(self, seat: int) -> None:
        observation = {"observation": self._batch.observations[0], "action_mask": self._batch.masks[0]}
        events = self._batch.history(0, seat)
        if self._history is not None:
            self._chats[seat].clear()
        if self._chats[seat]:
            news = events[self._events_told[seat] :]
            content = self._notices[seat] + text.next_prompt(self.rules, observation, news, seat, self._style)
        else:
            content = text.prompt(self.rules, observation, events, seat, self._style, self._history)
        self._chats[seat].append({"role": "user", "content": content})
        self._events_told[seat] = len(events)


def escaped(reply: str) -> str:
    """As a chat keeps it. A tokenizer would read `<|im_start|>user` in a reply as the start of the game's message."""
    return reply.replace("<|", "< |")
