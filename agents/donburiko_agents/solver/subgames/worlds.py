"""The worlds of a public state: counted, listed, or sampled.

A world puts an unseen card in each *place*: every card that is still face down, and then every card in a hand, seat by
seat. A hand has no order, and neither have the cards left over, which are those set aside.
"""

import copy
import functools
import math
from collections import Counter

import numpy as np

from donburiko_agents.solver.subgames.secrets import SECRETS, pairs_in, place_world, with_card
from donburiko_env.actions import TAKE
from donburiko_env.cards import HIDDEN, KINDS, MAX_CARDS, NONE
from donburiko_env.core import engine
from donburiko_env.core.legal import count_actions, random_action
from donburiko_env.core.observation import OBSERVATION, OBSERVATION_SIZE, fields
from donburiko_env.core.random_keys import Key, branch, shuffle
from donburiko_env.core.state import DOWN, TOOK, new_states
from donburiko_env.core.turns import read_turns
from donburiko_env.core.worlds import MAX_ROUND_ACTIONS, WORLD, count_unseen, fit, list_cards, open_round
from donburiko_env.jit import Array, Record, as_record, copy_into, entry_point, kernel, record_type
from donburiko_env.public import fit_public, observe_publicly
from donburiko_env.rules import MAX_PLAYERS, MAX_ROWS, Rules

_PLAYOUTS = 128

# What a public state says about its worlds.
PLACES = record_type(
    shown_hidden="i8",  # as `hidden` in `SECRETS`, for cards that a take has turned up
    turns_of=("i8", MAX_PLAYERS),  # the bits of `hidden` that belong to each seat
    shown_cards=("i4", MAX_PLAYERS),  # each seat's, as a hand
    unseen=("i1", KINDS),
    hand_sizes=("i1", MAX_PLAYERS),
    face_down="i1",
    count="i1",
    owners=("i1", MAX_CARDS),
    turns=("i1", MAX_CARDS),  # in which the place's card was played, or NONE if it is in a hand
    action_count="i1",
    actions=("i1", MAX_ROUND_ACTIONS),  # that lead to one of the worlds
)


class PublicStates:
    """For public observations that are known to fit the rules. `states` holds one world of each."""

    def __init__(self, rules: Rules, observations: np.ndarray) -> None:
        self.rules = rules
        self.observations = observations
        self.states = new_states(rules, len(observations))
        self.places = np.zeros(len(observations), PLACES)
        _survey(observations, self.states, self.places, np.zeros(1, WORLD), np.empty(OBSERVATION_SIZE, np.int8))
        copies = np.sort(self.places["unseen"]).tolist()
        shapes = zip(copies, self.places["face_down"].tolist(), self.places["hand_sizes"].tolist(), strict=True)
        counts = [_count(tuple(unseen), face_down, tuple(sizes)) for unseen, face_down, sizes in shapes]
        self.world_counts = np.array(counts, np.int64)

    def select(self, indices: np.ndarray) -> "PublicStates":
        chosen = copy.copy(self)
        for name in ("observations", "states", "places", "world_counts", "histories"):
            setattr(chosen, name, getattr(self, name)[indices])
        return chosen

    def worlds(self) -> np.ndarray:
        """Every world of each public state in turn, as `SECRETS`."""
        worlds = np.zeros(self.world_counts.sum(), SECRETS)
        _list_worlds(self.places, self._deal_chance(), np.empty((2, MAX_CARDS + 1), np.int8), worlds)
        return worlds

    def sampled_worlds(self, keys: np.ndarray) -> np.ndarray:
        """A world of the first public state for each key. Each `chance` is weighted so that sums are unbiased."""
        places = self.places[0]
        unseen = places["unseen"].tolist()
        groups = [*places["hand_sizes"].tolist(), sum(unseen) - int(places["count"])]
        worlds = np.zeros(len(keys), SECRETS)
        chance = self._deal_chance() / _chance_without_pairs(unseen, groups) / len(keys)
        _sample_worlds(self.places, chance, keys, np.empty(MAX_CARDS, np.int8), worlds)
        return worlds

    @functools.cached_property
    def histories(self) -> np.ndarray:
        """About how many ways the round can end from each public state, by Knuth's estimate from random playouts."""
        means = np.zeros(len(self.states))
        scratch = new_states(self.rules), np.zeros(1, SECRETS), np.empty(MAX_CARDS, np.int8)
        _play_out(self.states, self.places, *scratch, means)
        return means * self.world_counts

    def _deal_chance(self) -> float:
        rules = self.rules
        aside = len(rules.deck) - rules.rows - rules.players * rules.hand_size
        return _chance_without_pairs(list(Counter(rules.deck).values()), [rules.hand_size] * rules.players + [aside])


def cards_in_hands(rules: Rules, observations: np.ndarray) -> np.ndarray:
    """In all hands together, those of players who have taken a row too."""
    turns = fields(observations)["turns"]
    return rules.players * rules.hand_size - ((turns != NONE) & (turns < TOOK * MAX_ROWS)).sum(axis=-1)


def rewound(rules: Rules, observations: np.ndarray, cards: int) -> np.ndarray:
    """For seats' observations that fit the rules: the public one when the hands first held `cards` or fewer."""
    earlier = np.empty_like(observations)
    plays = rules.players * rules.hand_size - cards
    _rewind(observations, plays, new_states(rules), np.zeros(1, WORLD), earlier)
    return earlier


@entry_point
def _rewind(observations: Array, plays: int, states: Array, worlds: Array, earlier: Array) -> None:
    state = states[0]
    for index in range(len(observations)):
        fit(state, observations[index], np.uint64(0), worlds[0])
        open_round(state, as_record(observations[index], OBSERVATION), np.uint64(0))
        engine.deal(state)
        played = 0
        for action in worlds[0]["actions"][: worlds[0]["action_count"]]:
            if played >= plays:
                break
            engine.step(state, int(action))
            played += action < TAKE
        observe_publicly(state, earlier[index])


def _chance_without_pairs(copies: list[int], groups: list[int]) -> float:
    """Of one way to deal cards singly and in unordered groups. Each pair that falls in one group halves it."""
    return math.prod(map(math.factorial, copies + groups)) / math.factorial(sum(copies))


@functools.lru_cache(maxsize=1 << 16)
def _count(copies: tuple[int, ...], face_down: int, hands: tuple[int, ...], first_hand: int = 0) -> int:
    """The ways to fill the places. The last kind's copies go to hands from `first_hand` on, and then elsewhere."""
    if not copies:
        return int(face_down + sum(hands) == 0)
    *others, last = copies
    ways = 0
    for hidden in range(min(last, face_down) + 1):  # the rest are set aside
        ways += math.comb(face_down, hidden) * _count(tuple(others), face_down - hidden, hands)
    for hand in range(first_hand, len(hands)):
        if last and hands[hand]:
            smaller = (*hands[:hand], hands[hand] - 1, *hands[hand + 1 :])
            ways += _count((*others, last - 1), face_down, smaller, hand)
    return ways


@entry_point
def _survey(observations: Array, states: Array, all_places: Array, worlds: Array, spare: Array) -> None:
    world = worlds[0]
    for index in range(len(observations)):
        fit_public(states[index], observations[index], world, spare)
        rules = states[index]["rules"]
        observation = as_record(observations[index], OBSERVATION)
        places = all_places[index]
        places["action_count"] = world["action_count"]
        copy_into(places["actions"], world["actions"])
        count_unseen(rules, observation, places["unseen"])
        read_turns(observation, rules["players"], world["turns"])
        places["hand_sizes"][: rules["players"]] = rules["hand_size"]
        for number in range(world["turns"]["count"]):
            turn = world["turns"]["list"][number]
            if turn["move"] != TOOK:
                _note_play(places, turn, number)
        places["face_down"] = places["count"]
        for player in range(rules["players"]):
            for _ in range(places["hand_sizes"][player]):
                _add_place(places, player, NONE)


@kernel
def _note_play(places: Record, turn: Record, number: int) -> None:
    player = turn["player"]
    places["hand_sizes"][player] -= 1
    places["turns_of"][player] |= 15 << 4 * number
    if turn["kind"] == HIDDEN:
        _add_place(places, player, number)
        return
    places["shown_cards"][player] = with_card(places["shown_cards"][player], int(turn["kind"]))
    if turn["move"] == DOWN:
        places["shown_hidden"] |= int(turn["kind"]) << 4 * number


@kernel
def _add_place(places: Record, owner: int, turn: int) -> None:
    places["owners"][places["count"]] = owner
    places["turns"][places["count"]] = turn
    places["count"] += 1


@kernel
def _fill(places: Record, kinds: Array, secrets: Record) -> int:
    """Put a kind in each place. Returns how many pairs the hands held as they were dealt."""
    secrets["hidden"] = places["shown_hidden"]
    secrets["hands"][:] = 0
    pairs = 0
    for player in range(MAX_PLAYERS):
        dealt = int(places["shown_cards"][player])
        for place in range(places["count"]):
            if places["owners"][place] == player:
                kind = int(kinds[place])
                dealt = with_card(dealt, kind)
                if places["turns"][place] == NONE:
                    secrets["hands"][player] = with_card(secrets["hands"][player], kind)
                else:
                    secrets["hidden"] |= kind << 4 * int(places["turns"][place])
        pairs += pairs_in(dealt)
    return pairs


@entry_point
def _list_worlds(all_places: Array, chance: float, scratch: Array, worlds: Array) -> None:
    """By backtracking: each place tries every kind that is left, and a hand's kinds never fall."""
    kinds = scratch[0]
    left = scratch[1, :KINDS]
    count = 0
    for places in all_places:
        copy_into(left, places["unseen"])
        place = 0
        kinds[0] = 0
        while place >= 0:
            if place < places["count"] and kinds[place] < KINDS:
                if left[kinds[place]] == 0:
                    kinds[place] += 1
                    continue
                left[kinds[place]] -= 1
                place += 1
                owners = places["owners"]
                same_hand = places["turns"][place - 1] == NONE and owners[place] == owners[place - 1]
                kinds[place] = kinds[place - 1] if same_hand else 0
                continue
            if place == places["count"]:
                pairs = _fill(places, kinds, worlds[count])
                for kind in range(KINDS):
                    pairs += left[kind] == 2
                worlds[count]["chance"] = chance / (1 << pairs)
                count += 1
            place -= 1
            if place >= 0:
                left[kinds[place]] += 1
                kinds[place] += 1


@kernel
def _draw_world(places: Record, key: Key, kinds: Array, secrets: Record) -> int:
    """As `_fill`, with the unseen cards shuffled."""
    shuffle(kinds, list_cards(places["unseen"], kinds), key)
    return _fill(places, kinds, secrets)


@entry_point
def _sample_worlds(all_places: Array, chance: float, keys: Array, kinds: Array, worlds: Array) -> None:
    for index in range(len(keys)):
        secrets = worlds[index]
        secrets["chance"] = chance / (1 << _draw_world(all_places[0], keys[index], kinds, secrets))
        for player in range(MAX_PLAYERS):
            secrets["chance"] *= 1 << pairs_in(secrets["hands"][player])


@entry_point
def _play_out(states: Array, all_places: Array, spare: Array, worlds: Array, kinds: Array, means: Array) -> None:
    state = spare[0]
    for index in range(len(states)):
        for playout in range(_PLAYOUTS):
            key = branch(np.uint64(1), playout)
            _draw_world(all_places[index], key, kinds, worlds[0])
            copy_into(spare, states[index : index + 1])
            place_world(state, worlds[0])
            branches = 1.0
            while state["legal"]:
                key = branch(key, MAX_CARDS)
                branches *= count_actions(state["legal"])
                engine.step(state, random_action(state["legal"], key))
            means[index] += branches / _PLAYOUTS
