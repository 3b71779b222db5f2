import csv
import dataclasses
import gzip
import json
import shutil
import tracemalloc

import numpy as np
import pytest

from donburiko_agents import LanguageAgent, PolicyAgent
from donburiko_env import Game, GameRecord, Rules, fields, records_to_arrays, write_records
from donburiko_env.actions import TAKE
from donburiko_env.cards import HIDDEN
from donburiko_env.history import Play
from donburiko_experiments import TournamentResult, belief_figure, bluffing, deception, tournament
from donburiko_experiments.bluffs import in_tournaments
from donburiko_experiments.replays.review import review
from tests.helpers import STORED, donburiko, finished, played, random_rules, some_network

DUEL = Rules.preset("duel")
ACTION_ONLY = {"belief": False, "rollouts": 0}


class Thief(PolicyAgent):
    """Takes any row with a hidden card, and otherwise plays a card if it can."""

    def probabilities(self, observations, masks):
        weights = masks.astype(float)
        weights[:, TAKE:] *= 1e-12
        weights[:, TAKE : TAKE + 4] *= 1 + 1e24 * (fields(observations)["cards"] == HIDDEN).any(axis=2)
        return weights / weights.sum(axis=1, keepdims=True)


class ActingThief:
    def __init__(self):
        self.calls = 0

    def act(self, observation):
        self.calls += 1
        return Thief(DUEL).policy(observation["observation"][None], observation["action_mask"][None]).argmax()


class Counter:
    """Takes the row of every third card that it sees played. Only its memory tells which that is."""

    def new_memory(self, seat):
        return {"seat": seat, "plays": 0}

    def finish(self, memory, events):
        memory["plays"] += sum(isinstance(event, Play) for event in events)

    def decide(self, memory, events, observation):
        self.finish(memory, events)
        legal = np.flatnonzero(observation["action_mask"])
        last = events[-1]
        if isinstance(last, Play) and last.player != memory["seat"] and memory["plays"] % 3 == 0:
            return f"take {last.row}"
        return legal[0]


def games_of(agents, rules=DUEL, games=60, **settings):
    return list(tournament(agents, rules, games, records=True, **settings).records())


def test_a_victim_that_ignores_the_table_shows_no_effect_under_any_rules():
    free = 0
    for seed in range(12):
        rules = random_rules(seed)
        records = [GameRecord.from_game(finished(rules, game), ["random"] * rules.players) for game in range(4)]
        for figures in deception(records, ["random"], **ACTION_ONLY).to_dict()["agents"]["random"].values():
            assert figures["taken_if_hidden"] == figures["taken_if_shown"]
            assert figures["effect"] == (0 if figures["free_choices"] else None)
            free += figures["free_choices"]
    assert free > 100


def test_a_victim_that_takes_any_row_with_a_hidden_card_shows_a_large_effect():
    agents = {"random": "random", "thief": Thief(DUEL)}
    found = deception(games_of(agents, games=200), agents, **ACTION_ONLY).to_dict()
    for kind in ("bait", "stash"):
        figures = found["agents"]["random"][kind]
        assert figures == found["victims"]["thief"][kind] | {"hidden": figures["hidden"]}
        assert figures["taken_if_hidden"] == pytest.approx(1)
        assert figures["effect_interval"][0] > 0.8


def test_an_agent_that_never_hides_gets_empty_figures(tmp_path):
    result = deception(games_of(["honest"], games=4), ["honest"], decisions=True, out=tmp_path)
    assert set(result.to_dict()["agents"]["honest"]["bait"].values()) == {0, None}
    assert set(result.decisions["worth"]) == {None}
    assert "nan" not in (str(result) + result.to_csv() + (tmp_path / "result.json").read_text()).lower()


@pytest.mark.parametrize(
    ("changes", "moves", "victim"),
    [
        ({"rows": 1}, ["up 5 a", "up 3 a", "up 2 a", "down L a"], 0),  # only the take is left
        ({"goal": 5}, ["down 5 a"], 1),  # shown, the card wins the game
        ({}, ["up 5 a", "take a", "down 2 b"], None),
    ],
)
def test_a_choice_that_is_not_free_is_not_counted(changes, moves, victim):
    rules = Rules.preset("mini", **changes)
    record = GameRecord.from_game(played(rules, "4 5 2 3 L" if rules.rows == 1 else "4 1 5 2 3 L", *moves))
    result = deception([record], {"player_0": "random", "player_1": "random"}, decisions=True)
    assert (result.decisions["victim"][-1], result.decisions["taken_if_hidden"][-1]) == (victim, None)
    assert sum(seat["all"]["hidden"] for seat in result.to_dict()["seats"]) == 1
    assert sum(seat["all"]["free_choices"] for seat in result.to_dict()["seats"]) == 0


def test_a_game_that_starts_in_a_later_round():
    game = Game(DUEL, 3, points=[7, 12], round=4)
    shown = game.clone()
    hiding = next(action for action in game.legal_actions() if action % 2)
    game.step(hiding)
    shown.step(hiding - 1)
    network = some_network(DUEL)
    rows = deception([GameRecord.from_game(game, ["n", "n"])], {"n": network}, decisions=True).decisions
    for key, position in (("taken_if_hidden", game), ("taken_if_shown", shown)):
        seen = position.observe(0)
        assert rows[key] == [pytest.approx(network.policy([seen["observation"]], [seen["action_mask"]])[0, TAKE])]


def test_the_rows_extend_the_table_of_decisions_and_add_up_to_the_figures(tmp_path):
    agents = ["bluffer", "random", "style:baiter"]
    records = games_of(agents, Rules(players=3, hand_size=2, rounds=2), 36)
    result = deception(records, agents, decisions=True, out=tmp_path)
    rows = result.decisions
    released = bluffing(records).decisions
    assert {key: rows[key] for key in list(rows)[: len(released)]} == released
    with open(tmp_path / "decisions.csv", newline="") as file:
        written = list(csv.DictReader(file))
    assert [row["worth"] for row in written] == ["" if worth is None else str(worth) for worth in rows["worth"]]
    arrays = result.privileged_arrays()
    assert {len(array) for array in arrays.values()} == {len(records_to_arrays(records)["actions"])}
    own = (np.array(rows["agent"]) == "random") & (arrays["privileged_bluffs"] == "stash")
    figures = result.to_dict()["agents"]["random"]["stash"]
    assert figures["hidden"] == own.sum() == bluffing(records).agents["random"]["stashes"]
    for key in ("taken_if_shown", "error_before", "worth"):
        assert figures[key] == pytest.approx(np.nanmean(arrays[f"privileged_{key}"][own]))
    known = own & (arrays["privileged_belief"] != "")
    assert figures["relabelled"] == pytest.approx(np.mean(arrays["privileged_posterior_bluff"][known] != "stash"))
    assert figures["deceived"] == pytest.approx(np.mean(arrays["privileged_belief"][known] == "deception"))
    assert figures["concealed"] == pytest.approx(np.mean(arrays["privileged_belief"][known] == "concealment"))
    assert {"action.png", "belief.png", "deception.csv"} < {path.name for path in tmp_path.iterdir()}


def test_copies_of_a_deal_narrow_no_interval():
    records = games_of(["bluffer", "random"], games=40)
    once, thrice = (deception(records * n, ["bluffer", "random"], **ACTION_ONLY).to_dict() for n in (1, 3))
    for key in ("taken_if_hidden_interval", "effect_interval"):
        assert thrice["agents"]["random"]["bait"][key] == pytest.approx(once["agents"]["random"]["bait"][key])


@pytest.mark.parametrize(
    ("agents", "cause"),
    [
        ({"bluffer": "bluffer"}, "played by 'random', which is not among"),
        ({"bluffer": "bluffer", "random": "random", "other": "random"}, "'other', which played in none"),
        ({"bluffer": "bluffer", "random": "honest"}, "given for 'random' would never play|given for 'random' gives"),
        ({"bluffer": "random", "random": "random"}, "given for 'bluffer' gives .* but it was drawn with"),
        ("random", "agents must be"),
    ],
)
def test_other_agents_than_those_that_played_are_refused_by_name(agents, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        deception(games_of(["bluffer", "random"], games=4), agents, out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_without_the_drawn_probabilities_an_impossible_move_is_refused_and_unlikely_ones_are_warned_of():
    records = [dataclasses.replace(record, probabilities=None) for record in games_of(["random"])]
    with pytest.raises(ValueError, match=r"given for 'random' would never play '.*', action \d+ of game 0"):
        deception(records, {"random": "honest"})
    with pytest.warns(UserWarning, match="the moves of 'random' don't fit"):
        deception(records, {"random": some_network(DUEL)}, **ACTION_ONLY)


def test_bad_records_and_settings_are_refused():
    record = GameRecord.from_game(finished(DUEL, 0), ["random"] * 2)
    for records, settings, cause in [
        ([], {}, "no records"),
        (record, {}, "records must be"),
        ([record.to_dict()], {}, "must hold GameRecords"),
        ([record, GameRecord.from_game(finished("mini", 0), ["random"] * 2)], {}, "game 1 has other rules"),
        ([dataclasses.replace(record, actions=(72,))], {}, "action 1 of game 0 is illegal"),
        ([record], {"reward": "points"}, "unknown reward"),
        ([record], {"rollouts": -1}, "rollouts must be"),
    ]:
        with pytest.raises(ValueError, match=cause):
            deception(records, ["random"], **settings)
    with pytest.raises(ValueError, match="decisions=True"):
        deception([record], ["random"]).privileged_arrays()


def test_a_victim_that_only_acts_is_asked_on_request_and_only_about_the_shown_position():
    agents = {"bluffer": "bluffer:0.5", "thief": ActingThief()}
    records = games_of(agents)
    agents["thief"].calls = 0
    unasked = deception(records, agents)
    figures = unasked.to_dict()["victims"]["thief"]["all"]
    assert (agents["thief"].calls, figures["free_choices"], figures["rolled_out"]) == (0, 0, 0)
    assert figures["beliefs"] >= figures["unasked"] > 20  # a belief needs only the hider's policy
    assert "--ask" in str(unasked)
    asked = deception(records, agents, ask=True, **ACTION_ONLY).to_dict()["victims"]["thief"]["all"]
    assert agents["thief"].calls == asked["free_choices"] == figures["unasked"]
    assert (asked["taken_if_hidden"], asked["unasked"]) == (1, 0)
    assert asked["taken_if_shown"] < 0.2


@pytest.mark.parametrize("match", [None, 3])
def test_a_victim_with_memory_is_asked_on_a_copy_of_it(match):
    # It counts cards of either face, so it answers alike in both positions, unless its memory is lost or spoilt.
    agents = {"random": "random", "counter": Counter()}
    result = tournament(agents, DUEL, 24, match=match, records=True)
    rows = deception(result, agents, ask=True, decisions=True, **ACTION_ONLY).decisions
    asked = [row for row, agent in enumerate(rows["agent"]) if agent == "random" and rows["free_choice"][row]]
    hidden, shown = ([rows[key][row] for row in asked] for key in ("taken_if_hidden", "taken_if_shown"))
    assert hidden == shown
    assert set(hidden) == {0, 1}


def test_a_language_model_is_told_the_game_with_that_one_card_face_up():
    prompts = []
    model = LanguageAgent(lambda prompt: prompts.append(prompt) or "No idea.", "mini", concurrency=2)
    game = played(Rules.preset("mini"), "4 1 5 2 3 L", "down 5 a", "up 3 b", "down 2 b", "take b")
    records = [GameRecord.from_game(game, ["random", "model"])]
    result = deception(records, {"random": "random", "model": model}, ask=True, decisions=True)
    assert result.decisions["taken_if_hidden"] == [0, None, 1, None]
    assert len(prompts) == result.to_dict()["fallbacks"]["model"] == 2
    assert "played 5 face up on row a" in prompts[0]
    assert "played a card face down on row a" in prompts[1]
    assert "played 2 face up on row b" in prompts[1]


@pytest.mark.parametrize("match", [None, 2])
def test_a_tournament_reports_what_its_folder_gives_with_or_without_records(match, tmp_path):
    agents = ["bluffer", "style:thief", "random"]
    result = tournament(agents, "small", 240, match=match, records=match is None, out=tmp_path)
    reported = result.to_dict()["deception"]
    measured = deception(tmp_path, **ACTION_ONLY).to_dict()
    for role in ("agents", "victims"):
        for name in agents:
            for key, value in measured[role][name]["bait"].items():
                assert reported[role][name]["bait"][key] == pytest.approx(value)
    assert reported["agents"]["bluffer"]["all"]["free_choices"] > 0
    assert str(result).index("Deception") < str(result).index("Bluffing")
    assert "Taken if shown" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "bait_taken_if_shown" in (tmp_path / "bluffing.csv").read_text()


def test_a_long_tournament_measures_its_first_games_and_says_so(monkeypatch):
    monkeypatch.setattr(in_tournaments, "_MOST_GAMES", 500)
    result = tournament(["random", "search:2"], "micro", 1000)
    assert result.to_dict()["deception"]["games"] == 500
    assert "cover 500 of the games" in " ".join(result.to_dict()["deception"]["notes"])
    assert "leave out the choices of search:2" in " ".join(result.to_dict()["deception"]["notes"])


def test_measuring_changes_no_game_of_a_policy_with_a_generator(monkeypatch):
    class Fickle:
        def __init__(self):
            self.random = np.random.default_rng(0)

        def policy(self, observations, masks):
            weights = masks * self.random.random(masks.shape)
            return weights / weights.sum(axis=1, keepdims=True)

    measured = tournament([Fickle(), "random"], "micro", 5000)
    monkeypatch.setattr("donburiko_experiments.tournaments.chunks.games_to_measure", lambda plan: 0)
    assert np.array_equal(tournament([Fickle(), "random"], "micro", 5000).points, measured.points)
    assert measured.to_dict()["deception"]["victims"]["Fickle"]["all"]["free_choices"] > 0


def test_a_released_folder_can_be_measured_and_its_result_says_that_it_was_not(tmp_path):
    folder = shutil.copytree(STORED / "tournament-1", tmp_path / "run")
    stored = TournamentResult.load(folder).to_dict()
    assert stored["deception"]["games"] == 0
    for name, agent in deception(folder).to_dict()["agents"].items():
        assert agent["all"]["hidden"] == stored["bluffing"]["agents"][name]["hidden"]


def test_a_stored_result():
    folder = STORED / "deception-1"
    stored = json.loads((folder / "result.json").read_text())
    found = deception(STORED / "tournament-match-1").to_dict()
    assert stored.keys() <= found.keys()
    for key, value in stored["agents"]["random"]["all"].items():
        assert found["agents"]["random"]["all"][key] == pytest.approx(value)


def test_the_command(tmp_path):
    records = games_of({"bluffer#2": "bluffer", "me": "random"}, games=8)
    write_records(tmp_path / "games.jsonl", records)
    text = (tmp_path / "games.jsonl").read_text()
    file = tmp_path / "saved.jsonl.gz"
    file.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-16")))
    assert "played by 'me'" in donburiko("deception", file).err
    run = donburiko("deception", file, "--agent", "me=random", "--json", "--arrays", "--out", tmp_path / "out")
    assert json.loads(run.out) == deception(records, {"bluffer#2": "bluffer", "me": "random"}).to_dict()
    assert np.isfinite(np.load(tmp_path / "out" / "privileged.npz")["privileged_worth"]).any()
    assert not any("privileged" in key for key in np.load(tmp_path / "out" / "arrays.npz"))
    assert "me was not asked" in donburiko("deception", file, "--agent", "me=none").out
    assert "already exists" in donburiko("deception", file, "--agent", "me=random", "--out", tmp_path).err


def thief(rules, seed):
    return Thief(rules)


def test_a_folder_runs_no_code_and_takes_no_other_weights(tmp_path):
    factory = f"{__name__}:thief"
    tournament({"mine": factory, "network": some_network(DUEL)}, DUEL, 4, out=tmp_path)
    with pytest.raises(ValueError, match=r"never runs code.*'mine="):
        deception(tmp_path)
    with pytest.raises(ValueError, match="give it again by name"):
        deception(tmp_path, {"mine": factory})
    with pytest.raises(ValueError, match="'network' has other weights"):
        deception(tmp_path, {"mine": factory, "network": some_network(DUEL, 1)})
    assert deception(tmp_path, {"mine": factory, "network": some_network(DUEL)}).to_dict()["games"] == 4


@pytest.mark.slow
def test_workers_change_nothing_and_memory_does_not_grow(tmp_path, monkeypatch):
    monkeypatch.setattr("donburiko_experiments.bluffs.run._BATCH_GAMES", 20)
    agents = ["bluffer", "random"]
    records = games_of(agents, "micro", 100)
    assert deception(records, agents, workers=2).to_dict() == deception(records, agents).to_dict()
    peaks = []
    for copies in (2, 12):
        write_records(tmp_path / "games.jsonl", records * copies)
        tracemalloc.start()
        deception(tmp_path / "games.jsonl", agents)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_the_pictures():
    game = played(Rules.preset("mini"), "4 1 5 2 3 L", "down 5 a", "up 3 b", "up 2 b", "take a")
    record = GameRecord.from_game(game, ["random", "$\\x$"])
    agents = {"random": "random", "$\\x$": "random"}
    result = deception([record], agents, decisions=True)
    figure = belief_figure(record, agents, 0)
    expected, truth = (line.get_ydata() for line in figure.axes[0].lines)
    assert truth.tolist() == [4, -3, -3, -3]
    assert expected[:2] == pytest.approx([4, result.decisions["expected_payout"][0]])
    for drawn in (figure, result.figure()):
        drawn.draw_without_rendering()
    with pytest.raises(ValueError, match="hides no card"):
        belief_figure(record, agents, 1)


def test_a_review_says_what_each_hidden_card_did_in_the_view_of_all_cards_only():
    game = played(Rules.preset("mini", goal=19), "4 1 5 2 3 L", "down 5 a", "down 3 b", "take a", "down L b")
    record = GameRecord.from_game(game, ["human", "thief"])
    effects = review(record, {}, 0, agents={"thief": Thief(record.rules)})["effects"]
    assert list(effects) == [1, 2, 4]
    assert effects[1].startswith("Player 1 would take row a next with a chance of 100%.")
    assert effects[1].endswith("would be 0%.")
    assert effects[2].startswith("In your seat, the agent honest would take row b")
    assert effects[4].startswith("No opponent")
    assert review(record, {}, 1, 1)["effects"] == {}
