import copy
import io
import pickle
import random
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from pettingzoo.test import render_test
from PIL import Image

from donburiko_agents import SeatEnv
from donburiko_env import Game, Rules, donburiko_v0
from donburiko_env.cards import LABELS
from donburiko_env.render import screens, sprites
from donburiko_env.render.scene import scene_of
from tests.env.core.test_secrets import with_other_secrets
from tests.helpers import TABLES, finished, played, positions, random_rules


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    if sys.platform != "linux":  # elsewhere there is no way to take the display away
        monkeypatch.setitem(sys.modules, "tkinter", None)


def test_pettingzoos_render_test_passes_and_human_falls_back_to_text(capsys):
    render_test(donburiko_v0.env)
    assert "Round 1. Bank 38, goal 20." in capsys.readouterr().out


def test_human_shows_each_step_without_tk_and_can_be_copied(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "tkinter", None)
    env = donburiko_v0.env(render_mode="human")
    env.reset(seed=0)
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        twin.step(twin.game.legal_actions()[0])
    assert capsys.readouterr().out.count("Round 1.") == 3


def test_human_keeps_to_one_output_in_a_notebook(monkeypatch):
    first, later = [], []
    output = SimpleNamespace(update=lambda shown, raw: later.append(shown))
    display = SimpleNamespace(display=lambda shown, raw, display_id: first.append(shown) or output)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1)))
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    monkeypatch.setattr(screens, "FRAMES_A_SECOND", 1000)
    env = SeatEnv("duel", render_mode="human")
    env.reset(seed=0)
    env.step(env.action_masks().argmax())
    assert (len(first), len(later)) == (1, 1)
    assert first[0]["image/png"] != later[0]["image/png"]


@pytest.mark.parametrize("rules", [*TABLES, *map(random_rules, range(3))])
def test_changing_what_a_seat_cannot_see_leaves_its_picture_the_same(rules):
    draw, changed = random.Random(0), 0
    stages = [game.clone() for game in positions(rules, 1)]
    for game in [*draw.sample(stages, min(4, len(stages))), stages[-1]]:
        seat = draw.randrange(rules.players)
        decks, actions = with_other_secrets(rules, game.decks, game.actions, seat, draw)
        other = Game(rules, 7, decks)
        for action in actions:
            other.step(action)
        assert game.picture(seat).tobytes() == other.picture(seat).tobytes()
        assert game.picture().tobytes() == other.picture().tobytes()
        assert game.picture(seat).size == stages[0].picture().size
        changed += game.picture("all").tobytes() != other.picture("all").tobytes()
    assert changed or rules not in TABLES


def test_each_view_holds_what_it_should():
    game = played(Rules.preset("mini"), "1 2 3 4 5 -2", "down 3 a", "down 5 a")
    for view, hands, row in [
        (0, (("4",), (None,)), ["1", "3", None]),
        (1, ((None,), ("-2",)), ["1", None, "5"]),
        ("public", ((None,), (None,)), ["1", None, None]),
        ("all", (("4",), ("-2",)), ["1", "3", "5"]),
    ]:
        scene = scene_of(game.rules, game.observation, view)
        assert (scene.hands, [card.label for card in scene.rows[0].cards]) == (hands, row)
    assert Image.open(io.BytesIO(game._repr_png_())).tobytes() == game.picture("public").tobytes()


def test_a_scene_names_the_winners():
    game, forfeited = finished(TABLES[1], 0), Game(TABLES[1])
    forfeited.forfeit()
    for ended in (game, forfeited):
        assert list(scene_of(ended.rules, ended.observation, "public").winners) == ended.winners


@pytest.mark.parametrize(("view", "seen"), [(None, 1), (0, 0), ("public", "public"), ("all", "all")])
def test_environments_draw_the_chosen_view(view, seen):
    env = donburiko_v0.env(rules="duel", render_mode="rgb_array", render_view=view)
    env.reset(seed=0)
    env.step(env.game.legal_actions()[1])
    assert np.array_equal(env.render(), env.game.picture(seen))
    seat_env = SeatEnv("duel", seat=0, render_mode="rgb_array", render_view=view)
    seat_env.reset(seed=0, options={"decks": env.game.decks})
    assert np.array_equal(seat_env.render(), Game("duel").picture(view or 0))


@pytest.mark.parametrize(("view", "hands"), [(None, 1), ("public", 0), ("all", 2)])
def test_text_follows_the_chosen_view(view, hands):
    env = donburiko_v0.env(rules="duel", render_mode="ansi", render_view=view)
    env.reset(seed=0)
    assert (env.render().count("hand:"), "?" in env.render()) == (hands, False)


@pytest.mark.parametrize("view", ["everything", 2, -1, 0.5])
def test_a_view_that_does_not_exist_is_refused(view):
    with pytest.raises(ValueError, match="render_view"):
        donburiko_v0.env(rules="duel", render_view=view)
    with pytest.raises(ValueError, match="view"):
        Game("duel").picture(view)


def test_cards_differ_without_colour_at_half_size():
    cards = [sprites.card(None, 66, 88), *(sprites.card(label, 66, 88, down) for label in LABELS for down in (0, 1))]
    grey = np.array([card.convert("L").reduce(2) for card in cards], float)
    differing = (abs(grey[:, None] - grey) > 64).sum(axis=(2, 3))
    assert differing[~np.eye(len(cards), dtype=bool)].min() >= 20
