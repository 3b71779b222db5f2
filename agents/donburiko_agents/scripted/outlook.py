"""How `honest` and `bluffer` score a move: by the table that it leaves for the others, and for their own next turn."""

from donburiko_agents.scripted.card_counting import InfoState, appraise, appraise_as_onlooker
from donburiko_agents.scripted.choice import NEVER
from donburiko_agents.scripted.solo import SOLO, list_plans, starts_plan
from donburiko_env.actions import TAKE, play_action
from donburiko_env.cards import KINDS, NONE
from donburiko_env.core.best_payouts import finishing_kinds
from donburiko_env.core.scoring import TALLY, donburiko_payout, show_earnings
from donburiko_env.core.state import hide_cost_of
from donburiko_env.jit import Array, Record, kernel, record_type
from donburiko_env.rules import MAX_ROWS

_WINS = 100.0  # the score of reaching the goal

OUTLOOK = record_type(
    value=("f8", MAX_ROWS),  # points for taking each row, stakes included
    six=("f8", MAX_ROWS),  # the probability that it is a Donburiko
    looks=("f8", MAX_ROWS),  # its value to one who can't see our hidden cards
    finishers=("i8", MAX_ROWS),  # bit kind: that card would make its known cards a Donburiko
    rival_cards="i8",  # in the hands of the others who are still in the round
    held="i8",  # bit kind
    solo=SOLO,
)


@kernel
def survey(info: InfoState, weights: Record, outlook: Record) -> None:
    rules, observation, reading = info
    outlook["rival_cards"] = outlook["held"] = 0
    for player in range(1, rules["players"]):
        if observation["took"][player] == NONE:
            outlook["rival_cards"] += reading["cards_left"][player]
    for kind in range(KINDS):
        outlook["held"] |= int(observation["hand"][kind] > 0) << kind
    for row in range(MAX_ROWS):
        if reading["size"][row]:
            _judge_row(info, weights, outlook, row, NONE, 0)


@kernel
def _judge_row(info: InfoState, weights: Record, outlook: Record, row: int, kind: int, face_down: int) -> None:
    """Set the outlook for `row` as it would be with one more card of ours, or as it is if `kind` is NONE."""
    rules, observation, reading = info
    stakes = observation["stakes"][row] + face_down * hide_cost_of(rules, observation["seat"])
    paid, outlook["six"][row] = appraise(info, row, TALLY[kind], weights["suspicion"])
    outlook["value"][row] = stakes + paid
    if face_down or reading["hidden_by"][row, 0]:
        paid, _ = appraise_as_onlooker(info, row, NONE if face_down else kind, face_down)
    outlook["looks"][row] = stakes + paid
    tally = reading["tally"][row] + TALLY[kind]
    outlook["finishers"][row] = 0 if reading["hidden"][row] else finishing_kinds(rules, tally)


@kernel
def score_takes(info: InfoState, weights: Record, outlook: Record, scores: Array) -> None:
    rules, observation, reading = info
    rival = reading["next_rival"]
    for row in range(MAX_ROWS):
        if reading["size"][row] < 2:
            continue
        runner_up = 0.0
        for other in range(MAX_ROWS):
            if other != row and reading["size"][other] >= 2:
                runner_up = max(runner_up, outlook["value"][other])
        # Unless it is a Donburiko, the others play on without us.
        cost = weights["rival_card"] * outlook["rival_cards"] + weights["runner_up"] * runner_up
        if reading["rivals"] == 1:
            cards = reading["cards_left"][rival]
            cost += weights["left_alone"] * min(cards, 2)
            best_take = donburiko_payout(rules) if cards else runner_up
            reach = observation["points"][rival] + cards * rules["show_reward"] + best_take
            cost += weights["left_to_win"] * (reach >= rules["goal"])
        value, six = outlook["value"][row], outlook["six"][row]
        scores[TAKE + row] = value + weights["donburiko"] * six - (1 - six) * cost
        if observation["points"][0] + value >= rules["goal"]:
            scores[TAKE + row] += weights["near_win"] if reading["hidden"][row] else _WINS


@kernel
def score_plays(info: InfoState, weights: Record, outlook: Record, face_down: int, scores: Array) -> None:
    """Score each card on each row, face up or else face down. Hiding scores only as a stash or a bait."""
    rules, observation, reading = info
    # The weights were fitted where a card earns or costs one point.
    surplus = 1 - hide_cost_of(rules, observation["seat"]) if face_down else rules["show_reward"] - 1
    earned = show_earnings(rules, observation["bank"])
    for row in range(MAX_ROWS):
        if not 0 < reading["size"][row] < rules["row_limit"]:
            continue
        kept = outlook["value"][row], outlook["six"][row], outlook["looks"][row], outlook["finishers"][row]
        reading["size"][row] += 1
        for kind in range(KINDS):
            if not observation["hand"][kind]:
                continue
            _judge_row(info, weights, outlook, row, kind, face_down)
            held = outlook["held"] ^ int(observation["hand"][kind] == 1) << kind
            score = surplus + _score_table(info, weights, outlook, held)
            if face_down:
                score += _score_hiding(rules, reading, weights, outlook, row)
            elif earned and observation["points"][0] + earned >= rules["goal"]:
                score += _WINS
            scores[play_action(kind, row, face_down)] = max(score, NEVER)
        reading["size"][row] -= 1
        outlook["value"][row], outlook["six"][row], outlook["looks"][row], outlook["finishers"][row] = kept


@kernel
def score_alone(info: InfoState, weights: Record, outlook: Record, scores: Array) -> None:
    """Score the moves that start the last player's best plan."""
    rules, observation, reading = info
    solo, best, chosen = outlook["solo"], NEVER, 0
    for index in range(list_plans(rules, observation["hand"], reading["size"], observation["stakes"], solo)):
        plan = solo["plans"][index]
        paid, _ = appraise(info, plan["row"], plan["tally"], weights["suspicion"])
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
    edge = value - looks
    tempting = _rank(reading, outlook, row) < reading["rivals"]
    score = weights["hide_card"] * reading["cards_left"][0] + weights["hide_rival"] * reading["rivals"]
    if edge >= 1 and value > 0:
        safe = reading["size"][row] == rules["row_limit"] or outlook["rival_cards"] == 0  # nobody can add to it
        score += weights["stash"] + weights["stash_six"] * six + weights["stash_edge"] * edge
        return score + weights["stash_safe"] * safe * value + weights["stash_tempting"] * tempting
    if edge <= -1 and looks > 0:
        score += weights["bait"] + weights["bait_looks"] * looks - weights["bait_edge"] * edge
        return score + weights["bait_tempting"] * tempting
    return NEVER


@kernel
def _score_table(info: InfoState, weights: Record, outlook: Record, held: int) -> float:
    """Score the table after our card, supposing that the rivals take rows in the order of their looks."""
    rules, observation, reading = info
    rival = reading["next_rival"]
    cards = reading["cards_left"][0] - 1
    donburiko = donburiko_payout(rules)
    offered = offered_six = leftover = secret = lurking = 0.0
    finishers, any_left = 0, False
    for row in range(MAX_ROWS):
        size, value = reading["size"][row], outlook["value"][row]
        if size == 0:
            continue
        rank = _rank(reading, outlook, row) if size >= 2 else MAX_ROWS
        if rank == 0:
            offered = value
            offered_six = outlook["six"][row] * min(max(outlook["looks"][row], 0) / donburiko, 1)
        elif size < rules["row_limit"]:
            finishers += outlook["finishers"][row] & held != 0
        if size >= 2:
            lurking += outlook["six"][row] if reading["hidden"][row] else 0.0
            secret = max(secret, value - outlook["looks"][row])
            if rank >= reading["rivals"] and (not any_left or value > leftover):
                leftover, any_left = value, True
    score = weights["play"] + weights["card"] * cards + weights["secret"] * secret - weights["lurking_six"] * lurking
    score -= weights["offered_six"] * offered_six + weights["offered_good"] * max(offered - donburiko / 2, 0)
    score -= weights["offered"] * offered
    if reading["cards_left"][rival] == 0:
        score -= weights["offered_forced"] * offered
    if observation["points"][rival] + max(offered, 0) >= rules["goal"]:
        score -= weights["offered_win"]
    score += (weights["leftover"] if cards else weights["leftover_forced"]) * leftover
    score += weights["finisher"] * min(finishers, 1) + weights["finishers"] * finishers
    if reading["rivals"] == 1:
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
