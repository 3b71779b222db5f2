"""Works out a `RowNetwork`'s features, each with the sums that follow from the observation and nothing more."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from donburiko_agents.networks.row_layout import COLUMNS, LOWEST_TOTAL, MOVE, NEEDS, ROW, SIZES, TABLE, TOTALS
from donburiko_agents.scripted.card_counting import READING, InfoState, appraise, appraise_as_onlooker, read
from donburiko_agents.scripted.solo import SOLO, list_plans, starts_plan
from donburiko_env.actions import FIVES, NUM_ACTIONS, TAKE, play_action
from donburiko_env.cards import KINDS, NONE
from donburiko_env.core.best_payouts import finishing_kinds
from donburiko_env.core.engine import starter
from donburiko_env.core.observation import OBSERVATION
from donburiko_env.core.scoring import TALLY, donburiko_payout, has_loach, ponds, row_payout, row_total, wild_acorns
from donburiko_env.core.state import CHOOSING_FIVES, DOWN, UP, hide_cost_of, new_states
from donburiko_env.jit import Array, Record, as_record, copy_into, entry_point, kernel, record_type
from donburiko_env.rules import MAX_HAND, MAX_PLAYERS, MAX_ROW_LIMIT, MAX_ROWS, RESEARCH_FIELDS, Rules

_SUSPICION = 6.0  # for a second opinion of a row: that a rival's hidden card is this much likelier to have made a six
_NO_ROW = -4.0  # the value of a row that isn't there
_BELOW_TARGET = RESEARCH_FIELDS["target"] - LOWEST_TOTAL  # totals that are told apart

_WORK = record_type(
    value=("f8", MAX_ROWS),
    six=("f8", MAX_ROWS),
    solo=("f8", (MAX_HAND, MAX_ROWS)),
    solo_best="f8",
    looks_if_down=("f4", (MAX_ROWS, 2)),
    needs=("i8", 2),
    plans=SOLO,
    reading=READING,
)


class RowFeatures(NamedTuple):
    table: Any  # (n, ...)
    rows: Any  # (n, the rules' rows, ...)
    moves: Any  # (moves, ...): a card on a row, a take, or a choice of fives
    move_rows: Any  # (moves,): each one's place among all n * rows
    columns: Any  # (moves, 2): where its scores go in a flat (n, COLUMNS), face up and face down


def joined(parts: Sequence[RowFeatures]) -> RowFeatures:
    """Several batches' features as one."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(len(part.table) for part in parts)])
    moved = [
        part._replace(move_rows=part.move_rows + start * part.rows.shape[1], columns=part.columns + start * COLUMNS)
        for part, start in zip(parts, starts, strict=False)
    ]
    return RowFeatures(*map(np.concatenate, zip(*moved, strict=True)))


def selected(features: RowFeatures, kept: np.ndarray) -> RowFeatures:
    """The features of those observations for which `kept` is true."""
    rows = features.rows.shape[1]
    observation_of = features.move_rows // rows
    moves = np.flatnonzero(kept[observation_of])
    dropped_before = np.cumsum(~kept)[observation_of[moves]]
    return RowFeatures(
        table=features.table[kept],
        rows=features.rows[kept],
        moves=features.moves.take(moves, axis=0),
        move_rows=features.move_rows[moves] - dropped_before * rows,
        columns=features.columns[moves] - dropped_before[:, None] * COLUMNS,
    )


def describe(rules: Rules, observations: np.ndarray) -> RowFeatures:
    """From int8 observations that are known to fit the rules, or whole states, whose hidden cards are not read."""
    count = len(observations)
    most = count * max((rules.hand_size + 1) * rules.rows, NUM_ACTIONS - FIVES)
    features = RowFeatures(
        table=np.zeros((count, SIZES["table"]), np.float32),
        rows=np.zeros((count, rules.rows, SIZES["row"]), np.float32),
        moves=np.empty((most, SIZES["move"]), np.float32),
        move_rows=np.empty(most, np.int64),
        columns=np.empty((most, 2), np.int64),
    )
    listed = _describe(new_states(rules), observations, np.empty(1, _WORK), features)
    table, rows, moves, move_rows, columns = features
    return RowFeatures(table, rows, moves[:listed], move_rows[:listed], columns[:listed])


@entry_point
def _describe(states: Array, observations: Array, works: Array, features: RowFeatures) -> int:
    table, rows, moves, move_rows, columns = features
    rules = states[0]["rules"]
    work = works[0]
    reading = work["reading"]
    count = 0
    for index in range(len(observations)):
        info = InfoState(rules, as_record(observations[index], OBSERVATION), reading)
        read(info)
        _describe_table(info, work, as_record(table[index], TABLE))
        _describe_turns(reading, as_record(table[index], TABLE), rows[index])
        for row in range(rules["rows"]):
            work["value"][row] = _NO_ROW
            work["six"][row] = 0.0
            if reading["size"][row]:
                _describe_row(info, work, row, as_record(rows[index, row], ROW))
        choosing = info.observation["phase"] == CHOOSING_FIVES
        if not reading["rivals"] and not choosing:
            _plan_alone(info, work)
        for row in range(rules["rows"]):
            for choice in range(KINDS + 1):
                action = _action(info, row, choice)
                if action == NONE:
                    continue
                moves[count] = 0
                move = as_record(moves[count], MOVE)
                if choosing:
                    _describe_fives(info, work, row, choice, move)
                else:
                    _describe_move(info, work, row, choice if choice < KINDS else NONE, move)
                move_rows[count] = index * rules["rows"] + row
                columns[count, 0] = index * COLUMNS + action
                columns[count, 1] = index * COLUMNS + (action + 1 if action < TAKE else NUM_ACTIONS)
                count += 1
    return count


@kernel
def _action(info: InfoState, row: int, choice: int) -> int:
    """A row's moves are to play each kind on it and then to take it, or else its fives. NONE for one not open."""
    rules, observation, reading = info
    if observation["phase"] == CHOOSING_FIVES:
        is_open = row == observation["took"][0] and choice <= wild_acorns(reading["tally"][row])
        return FIVES + choice if is_open else NONE
    if choice == KINDS:
        return TAKE + row if reading["size"][row] >= 2 else NONE
    is_open = observation["hand"][choice] > 0 and 0 < reading["size"][row] < rules["row_limit"]
    return play_action(choice, row, 0) if is_open else NONE


@kernel
def _describe_table(info: InfoState, work: Record, table: Record) -> None:
    rules, observation, reading = info
    players = rules["players"]
    for kind in range(KINDS):
        held = observation["hand"][kind]
        unseen = reading["own"]["unseen"][kind]
        table["hand"][kind] = held
        table["unseen"][kind] = unseen
        table["own_hidden"][kind] = reading["onlooker"]["unseen"][kind] - held - unseen
    most = 0  # of the others' points
    for player in range(players):
        points = observation["points"][player]
        in_round = observation["took"][player] == NONE
        needs = rules["goal"] - points
        cards = in_round * reading["cards_left"][player]
        table["points"][player] = points / 10
        table["near_goal"][player, 0] = max(0, 1 - needs / 4)
        table["near_goal"][player, 1] = max(0, 1 - needs / 10)
        table["within_reach"][player] = in_round and needs <= cards * rules["show_reward"] + donburiko_payout(rules)
        table["broke"][player] = points < hide_cost_of(rules, (observation["seat"] + player) % players)
        table["in_round"][player] = in_round
        table["cards_left"][player] = cards / 3
        if player:
            most = max(most, points)
    for side in range(2):
        player = side * reading["next_rival"]
        work["needs"][side] = rules["goal"] - (observation["points"][player] if player or not side else most)
        for step in range(NEEDS):
            table["needs"][side, step] = work["needs"][side] <= step + 1
        if player or not side:
            table["hand_size"][side, reading["cards_left"][player]] = 1
    table["starts_next"][(starter(observation["round"] + 1, players) - observation["seat"]) % players] = 1
    table["rivals"][reading["rivals"]] = 1
    table["lead"] = (observation["points"][0] - most) / 5
    table["bank"][0] = min(observation["bank"], 20) / 20
    table["bank"][1] = max(0, 1 - observation["bank"] / 8)
    table["last_round"] = observation["last_round"] or observation["round"] == rules["rounds"]
    table["choosing_fives"] = observation["phase"] == CHOOSING_FIVES


@kernel
def _describe_turns(reading: Record, table: Record, rows: Array) -> None:
    """Who played what, and what came last: all that a rival's hand can be read from."""
    count = reading["turns"]["count"]
    table["turns"] = count / 8
    for index in range(count):
        turn = reading["turns"]["list"][index]
        if turn["move"] == UP and turn["player"]:
            table["rivals_shown"][turn["kind"]] += 1
        if reading["size"][turn["row"]]:
            features = as_record(rows[turn["row"]], ROW)
            features["last_player"][:] = 0
            features["last_player"][turn["player"]] = 1
            if count - index <= 2:
                features["latest"][count - index - 1, int(turn["move"] == DOWN)] = 1


@kernel
def _describe_row(info: InfoState, work: Record, row: int, features: Record) -> None:
    rules, observation, reading = info
    tally = reading["tally"][row]
    hidden = reading["hidden"][row]
    features["size"][reading["size"][row] - 1] = 1
    features["stakes"] = observation["stakes"][row] / 2
    features["hidden"][0] = hidden > 0
    features["hidden"][1] = hidden > 1
    for player in range(MAX_PLAYERS):
        features["hidden_by"][player] = reading["hidden_by"][row, player]
    features["loach"] = has_loach(tally)
    features["wilds"] = wild_acorns(tally)
    features["ponds"] = ponds(tally) / 2
    features["open_total"] = row_total(reading["open_tally"][row], 0) / rules["target"]
    features["hidden_at"] = row_total(reading["hidden_at"][row], 0) / rules["target"]
    value, six = _judge(info, work, row, NONE, features)
    if reading["cards_left"][0] and reading["size"][row] < MAX_ROW_LIMIT:
        looks = appraise_as_onlooker(info, row, NONE, 1)
        work["looks_if_down"][row, 0] = looks[0] / 3
        work["looks_if_down"][row, 1] = 2 * looks[1]
    if reading["size"][row] >= 2:
        work["value"][row] = value
        work["six"][row] = six


@kernel
def _judge(info: InfoState, work: Record, row: int, kind: int, features: Record) -> tuple[float, float]:
    """Describe a row with one more card face up, or as it is for NONE. Returns its value and probability of a six."""
    rules, observation, reading = info
    tally = reading["tally"][row] + TALLY[kind]
    own = reading["own"]
    features["total"][_place_of(rules, row_total(tally, 0))] = 1
    paid, six = appraise(info, row, TALLY[kind], 1.0)
    suspected = appraise(info, row, TALLY[kind], _SUSPICION)
    looks = appraise_as_onlooker(info, row, kind, 0)
    judged = features["judged"]
    judged[0] = paid / 3
    judged[1] = 2 * six
    judged[2] = suspected[0] / 3
    judged[3] = 2 * suspected[1]
    judged[4] = looks[0] / 3
    judged[5] = 2 * looks[1]
    held = unseen = pool = 0
    finishers = finishing_kinds(rules, tally)
    for other in range(KINDS):
        held += (finishers >> other & 1) * (observation["hand"][other] - (other == kind))
        unseen += (finishers >> other & 1) * own["unseen"][other]
        pool += own["unseen"][other]
    features["finishers"][0] = min(held, 1)
    features["finishers"][1] = 3 * unseen / max(pool, 1)
    value = paid + observation["stakes"][row]
    features["wins"][0] = value + (kind != NONE) * rules["show_reward"] >= work["needs"][0]
    features["wins"][1] = value >= work["needs"][1]
    return value, six


@kernel
def _place_of(rules: Record, total: int) -> int:
    """Among the totals that are told apart, where a Donburiko has the same place under all rules."""
    return min(max(total - rules["target"] + _BELOW_TARGET, 0), TOTALS - 1)


@kernel
def _describe_move(info: InfoState, work: Record, row: int, kind: int, move: Record) -> None:
    """Playing a card of `kind` on the row, or for NONE taking it."""
    rules, observation, reading = info
    value, six = _judge(info, work, row, kind, move)
    first = _NO_ROW
    second = _NO_ROW
    solo = value
    if kind == NONE:
        move["take"] = 1
        six = 0.0
    else:
        move["kind"][kind] = 1
        move["pair"] = observation["hand"][kind] > 1
        first = value
        move["fills"] = reading["size"][row] + 1 == rules["row_limit"]
        copy_into(move["looks_if_down"], work["looks_if_down"][row])
        card = 0
        for lower in range(kind):
            card += observation["hand"][lower]
        solo = work["solo"][card, row]
    for other in range(rules["rows"]):
        if other != row:
            second = max(second, min(first, work["value"][other]))
            first = max(first, work["value"][other])
            six = max(six, work["six"][other])
    move["offered"][0] = first / 3
    move["offered"][1] = second / 3
    move["offered_six"] = 2 * six
    if not reading["rivals"]:
        move["solo_gap"] = np.sqrt(min(max(work["solo_best"] - solo, 0.0), 9.0))


@kernel
def _describe_fives(info: InfoState, work: Record, row: int, fives: int, move: Record) -> None:
    tally = info.reading["tally"][row]
    paid = row_payout(info.rules, tally, fives)
    move["fives"] = 1
    move["total"][_place_of(info.rules, row_total(tally, fives))] = 1
    move["judged"][0] = paid / 3
    move["judged"][1] = 2 * (paid == donburiko_payout(info.rules))
    move["wins"][0] = paid >= work["needs"][0]


@kernel
def _plan_alone(info: InfoState, work: Record) -> None:
    """The most points that the last player left can make, in all and after starting with each card on each row."""
    rules, observation, reading = info
    solo = work["plans"]
    work["solo"][:] = work["solo_best"] = 3 * _NO_ROW
    for index in range(list_plans(rules, observation["hand"], reading["size"], observation["stakes"], solo)):
        plan = solo["plans"][index]
        points = appraise(info, plan["row"], plan["tally"], 1.0)[0] + plan["points"]
        work["solo_best"] = max(work["solo_best"], points)
        for card in range(solo["cards"]):
            for row in range(MAX_ROWS):  # no branch, which would be mispredicted
                best = work["solo"][card, row]
                work["solo"][card, row] = max(best, points if starts_plan(plan, card, row) else best)
