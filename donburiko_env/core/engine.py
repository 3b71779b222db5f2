"""The rules of Donburiko, once. Everything that plays the game calls these functions on a `STATE` record."""

from donburiko_env.actions import FIVES, FORFEIT, TAKE, hides, kind_played, row_of
from donburiko_env.cards import HIDDEN, NONE
from donburiko_env.core.legal import pack
from donburiko_env.core.random_keys import Key, branch, shuffle
from donburiko_env.core.scoring import is_donburiko, payable, row_payout, show_earnings, tally_of, wild_acorns
from donburiko_env.core.state import CHOOSING_FIVES, DEALING, FORFEITED, OVER, TOOK, TURN, hide_cost_of
from donburiko_env.jit import Array, Record, copy_into, kernel
from donburiko_env.rules import MAX_PLAYERS, MAX_ROWS


@kernel
def begin(state: Record, key: Key) -> None:
    """Give out the start points. The first round is yet to be dealt."""
    rules = state["rules"]
    state["key"] = key
    state["round"] = 0
    state["phase"] = DEALING
    state["last_round"] = 0
    state["bank"] = rules["total_points"] - rules["players"] * rules["start_points"]
    for player in range(MAX_PLAYERS):
        state["points"][player] = rules["start_points"] if player < rules["players"] else 0


@kernel
def shuffle_deck(state: Record) -> None:
    """Put the coming round's deck in order: a function of the game's key and the round's number alone."""
    copy_into(state["deck"], state["rules"]["deck"])
    shuffle(state["deck"], state["rules"]["deck_size"], branch(state["key"], state["round"]))


@kernel
def deal(state: Record) -> None:
    """Start the next round from `state["deck"]`, whoever put it in order."""
    rules = state["rules"]
    clear_table(state)
    for row in range(rules["rows"]):
        state["cards"][row, 0] = state["deck"][row]
        state["sizes"][row] = 1
        state["open_rows"] |= 1 << 2 * row
    for player in range(MAX_PLAYERS):
        copy_into(state["seen"][player], state["cards"])
    for player in range(rules["players"]):
        for card in range(rules["hand_size"]):
            kind = int(state["deck"][rules["rows"] + player * rules["hand_size"] + card])
            state["hands"][player, kind] += 1
            state["held"][player] |= 1 << kind
    copy_into(state["opening_points"], state["points"])
    state["round"] += 1
    offer_turn(state, starter(state["round"], rules["players"]))


@kernel
def deal_from(state: Record, deck: Array) -> None:
    copy_into(state["deck"], deck)
    deal(state)


@kernel
def starter(round_number: int, players: int) -> int:
    return (round_number - 1) % players


@kernel
def clear_table(state: Record) -> None:
    state["turn_count"] = state["open_rows"] = state["takeable_rows"] = 0
    state["held"][:] = 0
    state["hands"][:] = 0
    state["sizes"][:] = 0
    state["stakes"][:] = 0
    state["took"][:] = NONE
    state["fives"][:] = NONE
    state["turns"][:] = NONE
    state["cards"][:] = NONE


@kernel
def step(state: Record, action: int) -> None:
    """Make a legal action. If it ends the round but not the game, the phase becomes DEALING."""
    donburiko = False
    if action < TAKE:
        play_card(state, kind_played(action), row_of(action), int(hides(action)))
    else:
        if action < FIVES:
            row, fives = row_of(action), 0
            take_row(state, row)
        else:
            row, fives = state["took"][state["mover"]], action - FIVES
            state["fives"][row] = fives
        tally = tally_of(state["cards"][row])
        if action < FIVES and wild_acorns(tally):
            offer_fives(state, wild_acorns(tally))
            return
        donburiko = is_donburiko(state["rules"], tally, fives)
        settle(state, row_payout(state["rules"], tally, fives))
    end_turn(state, donburiko)


@kernel
def play_card(state: Record, kind: int, row: int, face_down: int) -> None:
    mover, slot = state["mover"], state["sizes"][row]
    state["hands"][mover, kind] -= 1
    state["held"][mover] ^= int(state["hands"][mover, kind] == 0) << kind
    state["cards"][row, slot] = kind
    for player in range(MAX_PLAYERS):
        state["seen"][player, row, slot] = HIDDEN if face_down else kind
    state["seen"][mover, row, slot] = kind
    state["sizes"][row] = slot + 1
    state["takeable_rows"] |= 1 << row
    state["open_rows"] ^= int(slot + 1 == state["rules"]["row_limit"]) << 2 * row
    # Face up earns points from the bank; face down puts some on the card. No branch: it would be mispredicted.
    earned = (1 - face_down) * show_earnings(state["rules"], state["bank"])
    staked = face_down * hide_cost_of(state["rules"], mover)
    state["bank"] -= earned
    state["stakes"][row] += staked
    state["points"][mover] += earned - staked
    log_turn(state, face_down, row)


@kernel
def take_row(state: Record, row: int) -> None:
    mover = state["mover"]
    state["points"][mover] += state["stakes"][row]
    state["stakes"][row] = 0
    for player in range(MAX_PLAYERS):
        copy_into(state["seen"][player, row], state["cards"][row])
    state["took"][mover] = row
    state["open_rows"] &= ~(1 << 2 * row)
    state["takeable_rows"] &= ~(1 << row)
    log_turn(state, TOOK, row)


@kernel
def log_turn(state: Record, move: int, row: int) -> None:
    state["turns"][state["turn_count"]] = move * MAX_ROWS + row
    state["turn_count"] += 1


@kernel
def settle(state: Record, due: int) -> None:
    """The bank pays the mover `due`, or the other way round."""
    paid = payable(due, state["bank"], state["points"][state["mover"]])
    state["points"][state["mover"]] += paid
    state["bank"] -= paid


@kernel
def end_turn(state: Record, donburiko: bool) -> None:
    rules = state["rules"]
    # Only the mover's points can have changed in this turn.
    if state["points"][state["mover"]] >= rules["goal"] or state["bank"] == 0:
        if not rules["finish_round"]:
            end_round(state, OVER)
            return
        state["last_round"] = 1
    if donburiko or not pass_turn(state):
        end_round(state, OVER if state["last_round"] or state["round"] == rules["rounds"] else DEALING)


@kernel
def next_player(took: Array, player: int, players: int) -> int:
    """The first player after `player` who has taken no row, which may be `player` again; NONE if all have."""
    for _ in range(players):
        player = player + 1 if player + 1 < players else 0
        if took[player] == NONE:
            return player
    return NONE


@kernel
def pass_turn(state: Record) -> bool:
    """Give the turn to the next player still in the round. False if there is none, or they have no legal move."""
    player = next_player(state["took"], state["mover"], state["rules"]["players"])
    return player != NONE and offer_turn(state, player)


@kernel
def offer_turn(state: Record, player: int) -> bool:
    faces = 0b11 if state["points"][player] >= hide_cost_of(state["rules"], player) else 0b01  # up, and perhaps down
    legal = pack(int(state["held"][player]), int(state["open_rows"]) * faces, int(state["takeable_rows"]))
    if legal:
        state["mover"], state["phase"], state["legal"] = player, TURN, legal
    return legal != 0


@kernel
def offer_fives(state: Record, wilds: int) -> None:
    state["phase"] = CHOOSING_FIVES
    state["legal"] = pack(0, 0, ((2 << wilds) - 1) << (FIVES - TAKE))


@kernel
def end_round(state: Record, phase: int) -> None:
    """Points on rows that nobody took go to the bank. The cards stay as they lie until the next deal."""
    for row in range(MAX_ROWS):
        state["bank"] += state["stakes"][row]
        state["stakes"][row] = 0
    state["phase"] = phase
    state["legal"] = 0


@kernel
def step_or_forfeit(state: Record, action: int) -> None:
    if action == FORFEIT:
        end_round(state, FORFEITED)
    else:
        step(state, action)


@kernel
def is_over(state: Record) -> bool:
    return state["phase"] == OVER or state["phase"] == FORFEITED
