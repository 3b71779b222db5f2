import shutil

import numpy as np
import pytest

from donburiko_agents import load
from donburiko_env import GameRecord, fields, read_records, records_to_arrays, write_records
from donburiko_env.cards import HIDDEN, LABELS
from donburiko_experiments import TournamentResult, bluffing, privileged_arrays, tournament
from tests.helpers import STORED, Diarist, donburiko, finished, random_rules


def labels(kinds):
    return [LABELS[kind] for kind in kinds if kind >= 0]


def test_the_truth_of_a_known_game():
    record = GameRecord.from_dict({"rules": "micro", "decks": ["1 2 5 4 3 -2 L"], "actions": ["down 5 a", "take a"]})
    truth = privileged_arrays([record])
    assert [labels(table[0]) for table in truth["privileged_cards"]] == [["1"], ["1", "5"]]
    hands = [[labels(np.flatnonzero(hand)) for hand in both[:2]] for both in truth["privileged_hands"]]
    assert hands == [[["5"], ["4"]], [["4"], []]]
    assert np.isnan(truth["privileged_probabilities"]).all()
    assert all(key.startswith("privileged_") and key not in records_to_arrays([record]) for key in truth)
    assert privileged_arrays([])["privileged_hands"].shape == (0, 4, 9)


def test_it_agrees_with_the_observations_and_the_table_of_decisions_under_any_rules():
    records = [GameRecord.from_game(finished(random_rules(seed % 8), seed)) for seed in range(16)]
    truth, seen = privileged_arrays(records), fields(records_to_arrays(records)["observations"])
    assert np.array_equal(truth["privileged_cards"] != seen["cards"], seen["cards"] == HIDDEN)
    assert np.array_equal(truth["privileged_hands"][:, 0], seen["hand"])
    table = bluffing(records).decisions
    assert truth["privileged_bluffs"].tolist() == [bluff or "" for bluff in table["bluff"]]
    assert np.array_equal(truth["privileged_edges"], np.array(table["edge"], float), equal_nan=True)
    assert {"bait", "stash"} <= set(table["bluff"])


@pytest.mark.parametrize("match", [None, 3])
def test_a_tournament_knows_the_probabilities_of_its_policies_moves_and_no_others(match, tmp_path):
    agents = {"honest": "bluffer:0.4", "random": "random", "search": "search:2+honest", "diarist": Diarist()}
    result = tournament(agents, "small", 72, match=match, records=True, out=tmp_path / "run")
    records = list(result.records())
    arrays, drawn = records_to_arrays(records), privileged_arrays(records)["privileged_probabilities"]
    movers = np.array([record.agents for record in records])[arrays["games"], arrays["seats"]]
    assert np.array_equal(np.isnan(drawn), np.isin(movers, ["search", "diarist"]))
    for name in ("honest", "random"):
        probs = load(agents[name], "small").policy(arrays["observations"], arrays["masks"])
        assert drawn[movers == name] == pytest.approx(probs[np.arange(len(probs)), arrays["actions"]][movers == name])

    file = tmp_path / "run" / "games.jsonl"
    assert donburiko("replay", file, "--out", tmp_path / "data", "--json").status == 0
    for saved in (np.load(tmp_path / "data" / "privileged.npz"), privileged_arrays(file)):
        assert np.array_equal(saved["privileged_probabilities"], drawn, equal_nan=True)
    assert not any("privileged" in key for key in np.load(tmp_path / "data" / "arrays.npz"))

    write_records(file, records[::-1])
    assert np.isnan(privileged_arrays(file)["privileged_probabilities"]).all()
    again = privileged_arrays(read_records(file)[::-1], {name: agents[name] for name in ("honest", "random")})
    assert again["privileged_probabilities"] == pytest.approx(drawn, nan_ok=True)


@pytest.mark.parametrize(
    ("agents", "cause"),
    [({"nobody": "random"}, "played in none"), ({"random": "honest"}, "never play"), ({"random": "search"}, "keys")],
)
def test_an_agent_that_cannot_have_played_is_refused(agents, cause):
    record = GameRecord.from_game(finished("duel", 0), ["random", "random"])
    with pytest.raises(ValueError, match=cause):
        privileged_arrays([record], agents)


def test_a_folder_of_the_first_release_has_no_probabilities(tmp_path):
    folder = shutil.copytree(STORED / "tournament-1", tmp_path / "run")
    drawn = privileged_arrays(folder / "games.jsonl")["privileged_probabilities"]
    assert np.isnan(drawn).sum() == TournamentResult.load(folder).moves
