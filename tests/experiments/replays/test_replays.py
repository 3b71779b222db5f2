import dataclasses
import io
import json
import re
import sys
from pathlib import Path

import pytest
from PIL import Image

from donburiko_agents import beliefs, enter, load
from donburiko_env import GameRecord, Rules, action_number, write_records
from donburiko_env.render.frames import frames
from donburiko_experiments import bluffing, play, tournament
from donburiko_experiments.replays import export
from donburiko_experiments.replays.export import replay_gif, replay_html
from donburiko_experiments.replays.highlight import highlight
from donburiko_experiments.replays.marks import bluffs_in
from donburiko_experiments.replays.review import review
from tests.helpers import donburiko, finished, played, some_network

MINI = Rules.preset("mini")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cited(game, names):
    """A record of these built-in agents, and of a person under any other name."""
    built_in = ("random", "honest", "bluffer", "champion")
    entrants = [enter(name, game.rules).cited() if name.startswith(built_in) else None for name in names or ()]
    return GameRecord.from_game(game, names, entrants or None)


def mini(deck, *moves, agents=None):
    return cited(played(MINI, deck, *moves), agents)


def review_in(page):
    return json.loads(re.search(r'id="given">(.*?)</script>', page)[1])["review"]


def test_the_marks_are_those_of_the_bluffing_analysis():
    record = GameRecord.from_game(finished(Rules(players=3, rounds=4), 0))
    table, told = bluffing([record]).decisions, list(frames(record))
    expected = {move: kind for move, kind in enumerate(table["bluff"]) if kind in ("bait", "stash")}
    found = {told[bluff.frame].moves - 1: bluff for bluff in bluffs_in(record, told)}
    assert {move: bluff.kind for move, bluff in found.items()} == expected
    assert set(expected.values()) == {"bait", "stash"}
    assert all((b.showdown and b.showdown.player) == table["taker"][move] for move, b in found.items())


@pytest.mark.parametrize(
    ("moves", "fooled", "words"),
    [
        (["down 5 a", "take a"], (1,), "Player 0 hid 5 on row a as a bait. You took the bait and paid 3 points."),
        (["down 5 a", "up 3 b", "take b"], (), "The row was never totalled."),
        (["down 2 a", "up 3 b", "take a"], (1,), "as a stash, then took the row and gained 6 points."),
        (["down 2 a", "take a"], (), "You stole it and gained 6 points."),
        (["down 5 a", "up 3 b", "take a"], (), "as a bait, then took the row and paid 3 points."),
    ],
)
def test_who_was_bluffed(moves, fooled, words):
    record = mini("4 1 5 2 3 L", *moves)
    (bluff,) = bluffs_in(record, list(frames(record)))
    assert bluff.fooled == fooled
    assert bluff.in_words(you=1).endswith(words)


def test_a_bait_that_still_paid_its_taker_fooled_nobody():
    record = mini("3 1 -2 2 4 5", "down -2 a", "take a")
    (bluff,) = bluffs_in(record, list(frames(record)))
    assert (bluff.kind, bluff.showdown.player, bluff.showdown.change, bluff.fooled) == ("bait", 1, 1, ())


def test_a_seats_exports_hold_nothing_that_it_never_saw():
    bait = mini("4 1 5 2 3 L", "down 5 a", "up 3 b", "take b", agents=["random", "bluffer"])
    stash = mini("4 1 2 -2 3 L", "down 2 a", "up 3 b", "take b", agents=["random", "bluffer"])
    for export_as in (replay_html, replay_gif):
        assert export_as(bait, 1) == export_as(stash, 1)
        assert export_as(bait, "public") == export_as(stash, "public")
        assert export_as(bait, 0) != export_as(stash, 0)
    assert replay_html(bait) != replay_html(stash)


def test_a_page_has_the_agents_probabilities_and_never_loads_a_name():
    Path("trap.py").write_text("open('sprung', 'w').close()")
    record = mini("4 1 5 2 3 L", "down 5 a", "take a", agents=["bluffer", "trap:make"])
    record = dataclasses.replace(record, entrants=(record.entrants[0], {"source": "trap:make"}))
    write_records("games.jsonl", [record])
    assert donburiko("replay", "games.jsonl", "--html", "page.html").status == 0
    choices = review_in(Path("page.html").read_text(encoding="utf-8"))["choices"]
    seen = next(record.positions()).observe(0)
    (policy,) = load("bluffer", MINI).policy(seen["observation"][None], seen["action_mask"][None])
    odds = {action_number(action): chance for action, chance in choices["1"]["odds"].items()}
    assert odds == pytest.approx({action: chance for action, chance in enumerate(policy) if chance}, abs=1e-4)
    assert choices["2"] == {"made": "take a", "odds": None}
    assert not Path("sprung").exists()
    assert "trap" not in sys.modules


def test_replay_writes_a_gif_of_the_chosen_game_and_overwrites_only_when_told():
    write_records("games.jsonl", [mini("4 1 5 2"), mini("4 1 5 2", "down 5 a", "take a")])
    assert "game 0 of 2" in donburiko("replay", "games.jsonl", "--gif", "new/a.gif").err
    first = Path("new/a.gif").read_bytes()
    for arguments, cause in [
        ("--gif new/a.gif", "--force"),
        ("--gif new", "is a folder"),
        ("--html games.jsonl --force", "different files"),
        ("--html b.html --seat 2", "--seat must"),
    ]:
        run = donburiko("replay", "games.jsonl", *arguments.split())
        assert (run.status, cause in run.err, Path("new/a.gif").read_bytes()) == (1, True, first)
    donburiko("replay", "games.jsonl", "--game", 1, "--gif", "new/a.gif", "--force")
    with Image.open("new/a.gif") as animation:
        assert animation.n_frames == 4  # the deal, the bait's back, its face, and the showdown


def test_too_long_a_gif_is_refused(monkeypatch):
    monkeypatch.setattr(export, "MAX_GIF_FRAMES", 2)
    with pytest.raises(ValueError, match="HTML replay"):
        replay_gif(mini("4 1 5 2", "down 5 a", "take a"))


def test_highlight_finds_a_bait_that_cost_its_taker():
    run = donburiko("highlight", "bluffer", "--rules", "duel", "--games", 60, "--seed", 2, "--json")
    found = highlight("bluffer", "duel", 60, 2)
    assert json.loads(run.out) == found.to_dict()
    assert (found.bluff.kind, found.bluff.showdown.change < 0) == ("bait", True)
    assert found.bluff.showdown.player != found.bluff.player
    assert Image.open(io.BytesIO(Path("bluff.gif").read_bytes())).n_frames >= 4
    with pytest.raises(ValueError, match="nobody fell for a bait of honest"):
        highlight("honest", MINI, 20)


def test_a_review_says_what_the_champion_believed_and_one_seats_review_keeps_it_back():
    record = mini("4 1 2 L 3 5 -2", "down 2 a", "up 3 b", agents=["me", "champion:1"])
    (card,) = review(record, {})["beliefs"][1]
    known = beliefs("mini", [record.replay().observation(1)], "champion:1")
    assert (card["seat"], card["row"], card["place"]) == (1, "a", 1)
    assert {label for label, _ in card["probs"]} == {"2", "-2", "L"}
    assert dict(card["probs"])["2"] == pytest.approx(known.cards[0, 0, 1, 1], abs=1e-3)
    assert review(record, {}, only=0)["beliefs"] == {}


def as_version_1(path):
    lines = [json.loads(line) for line in Path(path).read_text().splitlines()]
    kept = [{key: line[key] for key in ("rules", "agents", "decks", "actions")} | {"version": 1} for line in lines]
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in kept))
    return kept


def replayed(file, *options):
    run = donburiko("replay", file, "--html", "page.html", "--force", *options)
    assert run.status == 0, run.err
    return review_in(Path("page.html").read_text(encoding="utf-8")), run.err


def test_an_old_record_is_reviewed_with_the_champion_that_its_folder_or_the_user_names_and_with_no_other():
    tournament({"champion": "champion:1", "x": "random"}, "duel", 2, records=True, workers=1, out="run")
    exact, _ = replayed("run/games.jsonl")
    assert (bool(exact["beliefs"]), all(choice["odds"] for choice in exact["choices"].values())) == (True, True)
    as_version_1("run/games.jsonl")
    assert replayed("run/games.jsonl")[0] == exact
    Path("run/result.json").unlink()
    bare, said = replayed("run/games.jsonl")
    assert ({choice["odds"] for choice in bare["choices"].values()}, bare["beliefs"]) == ({None}, {})
    assert "%" not in str(bare["effects"])
    assert "--agent champion=AGENT" in said
    assert "--agent champion=AGENT" in str(bare["unknown"])
    assert replayed("run/games.jsonl", "--agent", "champion=champion:1", "--agent", "x=random")[0] == exact


def test_an_old_record_of_a_persons_game_is_reviewed_with_the_champion_of_its_saved_game(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    play(["champion:2"], MINI, seat=1, seed=0, out="mine")
    exact, _ = replayed("mine/games.jsonl")
    saved = json.loads(Path("mine/sitting.json").read_text())
    (record,) = as_version_1("mine/games.jsonl")
    record["agents"][0] = "champion"
    Path("mine/games.jsonl").write_text(json.dumps(record))
    Path("mine/sitting.json").write_text(json.dumps(saved | {"version": 1, "generation": 2, "record": record}))
    assert replayed("mine/games.jsonl")[0]["choices"] == exact["choices"]
    assert exact["choices"]["1"]["odds"] == saved["odds"]["0"]


def test_replay_takes_any_label_and_any_agent_but_only_the_one_that_played():
    some_network(MINI).save("lr=1,b=2.safetensors")
    game = played(MINI, "4 1 5 2 3 L", "down 5 a", "take a")
    entrants = [enter("lr=1,b=2.safetensors").cited() | {"source": "moved/away"}, None]
    write_records("games.jsonl", [GameRecord.from_game(game, ["lr=1, b=2", "lr"], entrants)])
    assert replayed("games.jsonl")[0]["choices"]["1"]["odds"] is None
    assert replayed("games.jsonl", "--agent", "lr=1, b=2=lr=1,b=2.safetensors")[0]["choices"]["1"]["odds"]
    for typed, cause in [("lr=1, b=2=champion", "other weights"), ("nobody=honest", "unknown label 'nobody'")]:
        assert cause in donburiko("replay", "games.jsonl", "--html", "other.html", "--agent", typed).err


def test_highlight_plays_under_an_agents_own_rules_and_cites_it():
    record = highlight(load("bluffer", "duel"), games=60, seed=2).record
    assert (record.rules, record.entrants) == (Rules.preset("duel"), (enter("bluffer:0.7", "duel").cited(),) * 2)
