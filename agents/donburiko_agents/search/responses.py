"""One chunk of the responder's games against a target, with what each move of its first rounds gained."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from donburiko_agents.arena.play import play_games
from donburiko_agents.search.fitted_values import play_on
from donburiko_agents.search.responder import Responder
from donburiko_agents.search.switch import Switch
from donburiko_env import fields
from donburiko_env.actions import WAIT
from donburiko_env.batch import BatchEnv
from donburiko_env.cards import NONE
from donburiko_env.core.random_keys import MEASURING, RESPONSES, streams
from donburiko_env.core.rewards import final_values

CONTINUATIONS = 64  # games played on from the end of each first round

Responses = dict[str, np.ndarray]


class Task(NamedTuple):
    """Each deal is played with the responder in each seat. Unless `whole`, it responds in the first round alone."""

    honest: bool
    whole: bool
    first_deal: int
    deals: int


def gains_by_deal(played: Responses, players: int, moves: np.ndarray | None = None) -> np.ndarray:
    """Each deal's first-round gain in all, or from some moves."""
    gains = np.bincount(played["games"], played["gains"] * (1 if moves is None else moves), len(played["later"]))
    return (gains + played["later"] * (moves is None)).reshape(-1, players).mean(axis=1)


def play_task(responders: dict[bool, Responder], task: Task) -> Responses:
    """By game: its final `points`, and `later`. By first-round move: its game, observation, action, `probs` and gain.

    By the performance difference lemma (Kakade and Langford, 2002), the moves' gains add up to the round's, as far as
    the fitted values of rounds are right. `later` is what real games from the round's end add to those values.
    """
    responder = responders[task.honest]
    if not task.whole:  # it will play no later round, and so has no edge in them
        responder = responder.playing(edge=0.0)
    rules = responder.rules
    policy = responder.base_policy()
    count = task.deals * responder.rules.players
    games = np.arange(count) + task.first_deal * rules.players
    deals, seats = np.divmod(games, rules.players)
    moves = []
    ends = np.full((count, rules.players), NONE)

    def watch(batch: BatchEnv, actions: np.ndarray) -> None:
        rounds = fields(batch.observations)["round"]
        moving = actions != WAIT
        own = np.flatnonzero(moving & (rounds == 1) & (batch.players == seats) & (batch.masks.sum(axis=1) > 1))
        moves.append((own, batch.observations[own], batch.masks[own], actions[own]))
        begun = moving & (rounds == 2) & (ends[:, 0] == NONE)
        ends[begun] = batch.points[begun]

    seed, later_seed, gains_seed = streams(streams(responder.seed, MEASURING, task.first_deal), 0, range(3)).tolist()
    policies = {True: responder.probabilities, False: policy}
    responding = Switch(policies, lambda seen: task.whole | (seen["round"] == 1))
    target = SimpleNamespace(policy=policy)  # what it states, even if it would draw anew in play
    agents: list[Any] = [responding, target]
    seating = (np.arange(rules.players) != seats[:, None]).astype(int)
    names = [responder.name, responder.base_name]
    dealt = streams(responder.seed, RESPONSES, deals)
    played = play_games(agents, rules, count, seed, seating=seating, deals=dealt, names=names, watch=watch, threads=1)
    movers, observations, masks, actions = map(np.concatenate, zip(*moves, strict=True))
    probs = policy(observations, masks) if len(movers) else np.empty(masks.shape)
    gains = responder.advantages(observations, actions, streams(gains_seed, 0, np.arange(len(actions))))
    later = np.zeros(count)
    unfinished = np.flatnonzero(ends[:, 0] != NONE)
    if len(unfinished):
        starts = ends[unfinished].repeat(CONTINUATIONS, axis=0)
        finals = play_on(rules, policy, starts, np.ones(len(starts)), later_seed)[0]
        errors = final_values(finals, responder.reward) - responder.values(starts, np.ones(len(starts)))
        means = errors.reshape(len(unfinished), CONTINUATIONS, -1).mean(axis=1)
        later[unfinished] = means[np.arange(len(unfinished)), seats[unfinished]]
    by_move = {"games": games[movers], "observations": observations, "actions": actions, "probs": probs, "gains": gains}
    return {"points": played.points[: count * task.whole], "later": later, **by_move}
