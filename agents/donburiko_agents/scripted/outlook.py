"""How `honest` and `bluffer` score a move: by the table that it leaves for the others, and for their own next turn."""

from donburiko_agents.scripted.card_counting import FINISHERS, appraise, appraise_shown
from donburiko_agents.scripted.choice import NEVER
from donburiko_agents.scripted.solo import SOLO, list_plans, starts_plan
from donburiko_env.actions import TAKE, play_action
from donburiko_env.cards import KINDS, NONE
from donburiko_env.core.scoring import TALLY
from donburiko_env.core.state import hide_cost_of
from donburiko_env.jit import Array, Record, kernel, record_type
from donburiko_env.rules import MAX_ROWS

_WINS = 100.0  # the score of reaching the goal

OUTLOOK = record_type(
    value=("f8", MAX_ROWS),  # points for taking each row, stakes included
    six=("f8", MAX_ROWS),  # the probability that it is a Donburiko
    looks=("f8", MAX_ROWS),  # its value to one who can't see our hidden cards
    finishers=("i8", MAX_ROWS),  # bit kind: that card would make its known cards a Donburiko
    rivals="i8",  # others still in the round
    rival_cards="i8",
    next="i8",  # the rival who moves next
    held="i8",  # bit kind
    solo=SOLO,
)


@kernel
def survey(rules: Record, observation: Record, reading: Record, weights: Record, outlook: Record) -> None:
    outlook["rivals"] = outlook["rival_cards"] = outlook["held"] = 0
    for player in range(rules["players"] - 1, 0, -1):
        if observation["took"][player] == NONE:
            outlook["rivals"] += 1
            outlook["rival_cards"] += reading["cards_left"][player]
            outlook["next"] = player
    for kind in range(KINDS):
        outlook["held"] |= int(observation["hand"][kind] > 0) << kind
    for row in range(MAX_ROWS):
        if reading["size"][row]:
            _judge_row(rules, observation, reading, weights, outlook, row, NONE, 0)


@kernel
def _judge_row(
    rules: Record,
    observation: Record,
    reading: Record,
    weights: Record,
    outlook: Record,
    row: int,
    kind: int,
    face_down: int,
) -> None:
    """Set the outlook for `row` as it would be with one more card of ours, or as it is if `kind` is NONE."""
    tally, hidden = reading["tally"][row] + TALLY[kind], reading["hidden"][row]
    stakes = observation["stakes"][row] + face_down * hide_cost_of(rules, observation["seat"])
    ours = reading["hidden_by"][row, 0] + face_down
    paid, outlook["six"][row] = appraise(reading["own"], tally, hidden, weights["suspicion"], reading["hidden_at"][row])
    outlook["value"][row] = stakes + paid
    if ours:
        showing = kind != NONE and not face_down
        shown = reading["open_tally"][row] + showing * TALLY[kind]
        if showing:
            paid = appraise_shown(reading["onlooker"], shown, hidden + ours, kind)[0]
        else:
            paid = appraise(reading["onlooker"], shown, hidden + ours, 1.0, shown)[0]
    outlook["looks"][row] = stakes + paid
    outlook["finishers"][row] = 0 if hidden else FINISHERS[rules["target"], tally]


@kernel
def score_takes(
    rules: Record, observation: Record, reading: Record, weights: Record, outlook: Record, scores: Array
) -> None:
    rival = outlook["next"]
    for row in range(MAX_ROWS):
        if reading["size"][row] < 2:
            continue
        runner_up = 0.0
        for other in range(MAX_ROWS):
            if other != row and reading["size"][other] >= 2:
                runner_up = max(runner_up, outlook["value"][other])
        # Unless it is a Donburiko, the others play on without us.
        cost = weights["rival_card"] * outlook["rival_cards"] + weights["runner_up"] * runner_up
        if outlook["rivals"] == 1:
            cards = reading["cards_left"][rival]
            cost += weights["left_alone"] * min(cards, 2)
            reach = (
                observation["points"][rival] + cards * rules["show_reward"] + (rules["target"] if cards else runner_up)
            )
            cost += weights["left_to_win"] * (reach >= rules["goal"])
        value, six = outlook["value"][row], outlook["six"][row]
        scores[TAKE + row] = value + weights["donburiko"] * six - (1 - six) * cost
        if observation["points"][0] + value >= rules["goal"]:
            scores[TAKE + row] += weights["near_win"] if reading["hidden"][row] else _WINS


@kernel
def score_plays(
    rules: Record, observation: Record, reading: Record, weights: Record, outlook: Record, face_down: int, scores: Array
) -> None:
    """Score each card on each row, face up or else face down. Hiding scores only as a stash or a bait."""
    # The weights were fitted where a card earns or costs one point.
    surplus = 1 - hide_cost_of(rules, observation["seat"]) if face_down else rules["show_reward"] - 1
    earned = min(rules["show_reward"], observation["bank"])
    for row in range(MAX_ROWS):
        if not 0 < reading["size"][row] < rules["row_limit"]:
            continue
        kept = outlook["value"][row], outlook["six"][row], outlook["looks"][row], outlook["finishers"][row]
        reading["size"][row] += 1
        for kind in range(KINDS):
            if not observation["hand"][kind]:
                continue
            _judge_row(rules, observation, reading, weights, outlook, row, kind, face_down)
            held = outlook["held"] ^ int(observation["hand"][kind] == 1) << kind
            score = surplus + _score_table(rules, observation, reading, weights, outlook, held)
            if face_down:
                score += _score_hiding(rules, reading, weights, outlook, row)
            elif earned and observation["points"][0] + earned >= rules["goal"]:
                score += _WINS
            scores[play_action(kind, row, face_down)] = max(score, NEVER)
        reading["size"][row] -= 1
        outlook["value"][row], outlook["six"][row], outlook["looks"][row], outlook["finishers"][row] = kept


@kernel
def score_alone(
    rules: Record, observation: Record, reading: Record, weights: Record, outlook: Record, scores: Array
) -> None:
    """Score the moves that start the last player's best plan."""
    solo, best, chosen = outlook["solo"], NEVER, 0
    for index in range(list_plans(rules, observation["hand"], reading["size"], observation["stakes"], solo)):
        plan, row = solo["plans"][index], solo["plans"][index]["row"]
        tally, hidden = reading["tally"][row] + plan["tally"], reading["hidden"][row]
        paid, _ = appraise(reading["own"], tally, hidden, weights["suspicion"], reading["hidden_at"][row])
        if plan["points"] + paid > best:
            best, chosen = plan["points"] + paid, index
    plan = solo["plans"][chosen]
    if plan["subset"] == 0 and plan["spare"] == 0:
        scores[TAKE + plan["row"]] = best
    for card in range(solo["cards"]):
        for row in range(MAX_ROWS):
            if starts_plan(plan, card, row):
                scores[play_action(solo["hand"][card], row, 0)] = best


@kernel
def _score_hiding(rules: Record, reading: Record, weights: Record, outlook: Record, row: int) -> float:
    value, looks, six = outlook["value"][row], outlook["looks"][row], outlook["six"][row]
    edge, tempting = value - looks, _rank(reading, outlook, row) < outlook["rivals"]
    score = weights["hide_card"] * reading["cards_left"][0] + weights["hide_rival"] * outlook["rivals"]
    if edge >= 1 and value > 0:
        safe = reading["size"][row] == rules["row_limit"] or outlook["rival_cards"] == 0  # nobody can add to it
        score += weights["stash"] + weights["stash_six"] * six + weights["stash_edge"] * edge
        return score + weights["stash_safe"] * safe * value + weights["stash_tempting"] * tempting
    if edge <= -1 and looks > 0:
        score += weights["bait"] + weights["bait_looks"] * looks - weights["bait_edge"] * edge
        return score + weights["bait_tempting"] * tempting
    return NEVER


@kernel
def _score_table(
    rules: Record, observation: Record, reading: Record, weights: Record, outlook: Record, held: int
) -> float:
    """Score the table after our card, supposing that the rivals take rows in the order of their looks."""
    rival, cards = outlook["next"], reading["cards_left"][0] - 1
    offered = offered_six = leftover = secret = lurking = 0.0
    finishers, any_left = 0, False
    for row in range(MAX_ROWS):
        size, value = reading["size"][row], outlook["value"][row]
        if size == 0:
            continue
        rank = _rank(reading, outlook, row) if size >= 2 else MAX_ROWS
        if rank == 0:
            offered, offered_six = value, outlook["six"][row] * min(max(outlook["looks"][row], 0) / rules["target"], 1)
        elif size < rules["row_limit"]:
            finishers += outlook["finishers"][row] & held != 0
        if size >= 2:
            lurking += outlook["six"][row] if reading["hidden"][row] else 0.0
            secret = max(secret, value - outlook["looks"][row])
            if rank >= outlook["rivals"] and (not any_left or value > leftover):
                leftover, any_left = value, True
    score = weights["play"] + weights["card"] * cards + weights["secret"] * secret - weights["lurking_six"] * lurking
    score -= weights["offered_six"] * offered_six + weights["offered_good"] * max(offered - rules["target"] / 2, 0)
    score -= weights["offered"] * offered
    if reading["cards_left"][rival] == 0:
        score -= weights["offered_forced"] * offered
    if observation["points"][rival] + max(offered, 0) >= rules["goal"]:
        score -= weights["offered_win"]
    score += (weights["leftover"] if cards else weights["leftover_forced"]) * leftover
    score += weights["finisher"] * min(finishers, 1) + weights["finishers"] * finishers
    if outlook["rivals"] == 1:
        score += weights["last_two"] * min(cards, 2) - weights["offered_last_two"] * offered
    return score


@kernel
def _rank(reading: Record, outlook: Record, row: int) -> int:
    """How many rows that can be taken look better than this one."""
    rank = 0
    for other in range(MAX_ROWS):
        looks, ours = outlook["looks"][other], outlook["looks"][row]
        rank += (reading["size"][other] >= 2) & ((looks > ours) | ((looks == ours) & (other < row)))
    return rank
