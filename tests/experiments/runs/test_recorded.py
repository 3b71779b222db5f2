import dataclasses
import json
import shutil

import pytest

from donburiko_agents import PolicyAgent, enter
from donburiko_env import GameRecord, Rules, read_records, write_records
from donburiko_experiments import TournamentResult, tournament
from donburiko_experiments.runs.recorded import Players, named_agents, players_of, read_games
from tests.helpers import STORED, finished

MINI = Rules.preset("mini")


class Adaptive(PolicyAgent):
    def probabilities(self, observations, masks):
        return masks / masks.sum(axis=1, keepdims=True)


def played_by(cited):
    return GameRecord.from_game(finished(MINI, 0), ["champion", "me"], [cited, None])


def as_version_1(file):
    write_records(file, [dataclasses.replace(one, entrants=None, match=None) for one in read_records(file)])


def test_a_tournaments_records_say_who_played_and_in_which_match(tmp_path):
    result = tournament({"champion": "champion:1", "honest": "bluffer"}, MINI, 8, match=2, records=True, out=tmp_path)
    records = list(read_games(tmp_path))
    assert records == list(result.records())
    assert [record.match for record in records[::2]] == [(0, 0, 2), (0, 1, 2), (1, 0, 2), (1, 1, 2)]
    known, reasons = players_of(records[1])
    assert {label: one.cited() for label, one in known.items()} == {k: v.cited() for k, v in result.entrants.items()}
    assert not reasons


def test_old_records_are_completed_from_their_own_result_and_from_no_other(tmp_path):
    folder = shutil.copytree(STORED / "tournament-match-1", tmp_path / "run")
    records = list(read_games(folder))
    assert [one.match for one in records] == [one.match for one in TournamentResult.load(folder).records()]
    assert [one.name for one in players_of(records[1])[0].values()] == ["random", "bluffer"]

    # The same labels on the same deals, but other agents.
    tournament({"bluffer": "greedy", "random": "honest"}, MINI, 8, match=2, records=True, out=tmp_path / "other")
    shutil.copy(folder / "games.jsonl", tmp_path / "other")
    assert {one.entrants for one in read_games(tmp_path / "other")} == {None}
    write_records(folder / "games.jsonl", read_records(folder / "games.jsonl")[::-1])
    assert {one.match for one in read_games(folder)} == {None}


def test_an_old_result_says_which_champion_played_by_its_weights(tmp_path):
    tournament({"champion": "champion:2+honest", "random": "random"}, MINI, 2, records=True, out=tmp_path)
    as_version_1(tmp_path / "games.jsonl")
    result = json.loads((tmp_path / "result.json").read_text())
    result["agents"]["champion"]["source"] = "champion+honest"
    del result["agents"]["champion"]["identity"]
    (tmp_path / "result.json").write_text(json.dumps(result))
    assert players_of(next(read_games(tmp_path)))[0]["champion"].name == "champion:2+honest"


@pytest.mark.parametrize(
    ("cited", "reason"),
    [
        ({}, "doesn't say what agent"),
        ({"source": "champion", "sha256": None}, "which champion"),
        ({"source": "os:abort", "identity": "0"}, "never runs code"),
        ({"source": "llm:some-model", "identity": "0"}, "asks a model"),
        ({"source": "Adaptive", "sha256": None}, "may have been a live agent"),
        ({"source": "adaptive", "sha256": None, "code_sha256": "0"}, "may have been a live agent"),
        ({"source": "champion:1", "sha256": "0"}, "other weights"),
        ({"source": "runs/gone", "sha256": "0"}, "has moved"),
    ],
)
def test_a_seat_that_is_not_known_for_certain_gets_the_reason(cited, reason):
    known, reasons = players_of(played_by(cited))
    assert (known, list(reasons)) == ({}, ["champion"])
    assert reason in reasons["champion"]
    assert "--agent champion=AGENT" in reasons["champion"]


def test_a_users_class_is_not_taken_for_the_built_in_of_its_name():
    record = played_by(enter(Adaptive(MINI)).cited())
    assert "another class" in players_of(record)[1]["champion"]
    assert isinstance(players_of(record, {"champion": Adaptive(MINI)})[0]["champion"].agent, Adaptive)
    with pytest.raises(ValueError, match="given for 'champion' has another class"):
        players_of(record, {"champion": "adaptive"})


def test_a_label_stands_for_one_agent():
    players = Players(MINI)
    players.entrant("champion", enter("champion:1", MINI).cited())
    with pytest.raises(ValueError, match="earlier games call 'champion' has other weights"):
        players.entrant("champion", enter("champion:2", MINI).cited())


@pytest.mark.parametrize("label", ["lr=0.1", "a, b", "honest#2", "llm:x", "a = b=", "="])
def test_any_label_can_be_named(label):
    assert named_agents([f"{label}=runs/lr=1"], ["lr", "a", label]) == {label: "runs/lr=1"}


def test_stored_records_still_find_their_agents():
    *_, record = read_games(STORED / "records-2.jsonl")
    known, reasons = players_of(record)
    assert ([one.name for one in known.values()], reasons) == (["bluffer:0.3", "champion:2"], {})
    assert record.match == (0, 1, 2)


def test_a_search_is_recognised_whatever_its_seed():
    assert players_of(played_by(enter("search:2", MINI, seed=5).cited()))[0]["champion"].name == "search:2"
