"""The table as a newcomer meets it: on a phone, by keyboard, with hasty clicks and reloads."""

import contextlib
import threading

import pytest
from playwright.sync_api import expect

from donburiko_env import GameRecord, Rules, write_records
from donburiko_experiments.human.game import HumanGame
from donburiko_experiments.human.web.folder import GameFolder
from donburiko_experiments.replays.export import replay_html
from tests.experiments.human.web.serving import PATIENCE, serving
from tests.experiments.human.web.test_browser import BAITED, MARKUP, MINI, by_mouse, fits, my_turn
from tests.experiments.replays.test_replays import cited
from tests.helpers import played

ID = "a" * 32
TWO, FOUR = Rules(players=2), Rules(players=4)
SIZES = [(360, 640), (375, 553), (320, 568), (640, 360), (568, 320), (844, 390), (720, 600), (1366, 650)]
# After these moves player 0 is to move, and row a is full.
CROWDED = (FOUR, "1 2 2 3 4 4 L 5 -2 -1 1/5 -1 L 3 1/5 -2")
CROWDING = ["down 4 a", "down 5 a", "down 1/5 a", "down 3 a", "up 4 b", "down -2 a", "down -1 b", "down 1/5 b"]
HANDFUL = (TWO, "3 3 4 5 -2 2 1/5 L 1/5 4 2 1 -1 -1 L")  # player 0 holds 5, -2, 2, 1/5, L and 1/5

# What can't be reached without scrolling: off the screen, under something else, or spilling out of its row.
OUT_OF_REACH = """() => [...document.querySelectorAll(".top h1, .top nav > *, .main :is(.player, .row, .row .card, button, a, .prompt)")]
    .filter((part) => {
        const box = part.getBoundingClientRect(), row = part.closest(".row")?.getBoundingClientRect() ?? box;
        const covered = [box.top + 2, box.bottom - 2].some((y) => !part.parentElement.contains(document.elementFromPoint(box.x + box.width / 2, y)));
        const small = part.matches("button") && Math.min(box.width, box.height) < 24;
        return covered || small || box.left < 0 || box.right > innerWidth || box.bottom > Math.min(innerHeight, row.bottom);
    }).map((part) => part.id || part.className || part.tagName)"""  # noqa: E501


class Scripted:
    """Makes the given moves, each when `go` lets it."""

    identity = "scripted"

    def __init__(self, *moves):
        self.moves, self.go = list(moves), threading.Event()
        self.go.set()

    def act(self, observation):
        self.go.wait(PATIENCE)
        return self.moves.pop(0) if self.moves else observation["action_mask"].argmax()


@contextlib.contextmanager
def table(page, folder, rules, deck, moves=(), rival=None):
    """The page, on a saved game in which the person has seat 0. Its timers stand still."""
    human = HumanGame(rules, 0, [MARKUP] + ["rival"] * (rules.players - 1), 0, played(rules, deck).decks)
    for move in moves:
        human.game.step(move)
    with contextlib.closing(GameFolder(folder)) as saved:
        saved.save(ID, human)
    page.add_init_script("window.timers = []; window.setTimeout = (run) => timers.push(run)")
    with serving(folder, {"rival": rival or Scripted()}, [rules]) as client:
        page.goto(f"{client.address}#game={ID}")
        page.wait_for_selector(".dock")
        yield client


def assert_within_reach(page, folder, stage):
    for width, height in SIZES:
        page.set_viewport_size({"width": width, "height": height})
        page.screenshot(path=folder / f"{stage}-{width}x{height}.png")
        assert (page.evaluate(OUT_OF_REACH), fits(page)) == ([], True), (stage, width, height)


@pytest.mark.slow
def test_four_players_rows_hand_ending_and_review_all_fit_a_small_screen(page, tmp_path):
    with table(page, tmp_path / "games", *CROWDED, CROWDING):
        page.click("#card-0")
        assert_within_reach(page, tmp_path, "turn")
        page.click("#take-a")
        page.wait_for_selector(".wilds")
        assert_within_reach(page, tmp_path, "wilds")
        page.click("#fives-1")
        page.wait_for_selector(".dock[data-state=showing]")
        assert_within_reach(page, tmp_path, "showdown")
        assert my_turn(page)
        page.click("#resign")
        page.wait_for_selector(".dock[data-state=showing]")
        assert not my_turn(page)
        page.evaluate("scrollTo(0, 0)")
        assert_within_reach(page, tmp_path, "end")
        page.click("#review")
        page.locator("#position").fill("10")
        assert_within_reach(page, tmp_path, "review")
    assert page.faults.pop().startswith("Give up")


def test_a_hand_of_six_fits_a_small_screen_with_the_whole_header(page, tmp_path):
    with table(page, tmp_path / "games", *HANDFUL):
        assert_within_reach(page, tmp_path, "six")
        page.set_viewport_size({"width": 320, "height": 568})
        assert page.locator(".top h1 span").evaluate("title => title.scrollWidth <= title.clientWidth")


@pytest.mark.parametrize("size", [(1280, 800), pytest.param((360, 640), marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("rules", "answer", "then"),
    [
        (Rules(**MINI.to_dict() | {"rounds": 2}), "up 3 b", "#hint:enabled"),
        (Rules(**MINI.to_dict() | {"rounds": 2}), "take a", "#onward"),
        (MINI, "take a", "#again"),
    ],
)
def test_a_second_or_late_click_on_skip_does_nothing(rules, answer, then, size, page, tmp_path):
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    with table(page, tmp_path, rules, "4 1 2 5 3 L", rival=Scripted(answer)):
        by_mouse(page, "up 2 a", 0)
        page.wait_for_selector("#skip[aria-disabled=false]")
        box = page.locator("#skip").bounding_box()
        page.click("#skip")
        page.wait_for_selector(then)
        before = page.url, page.inner_text(".main")
        for share in (0.1, 0.5, 0.9):
            page.mouse.click(box["x"] + share * box["width"], box["y"] + share * box["height"])
        page.keyboard.press("s")
        assert (page.url, page.inner_text(".main")) == before


def test_a_double_click_on_next_round_asks_for_no_hint(page, tmp_path):
    rules = Rules(**MINI.to_dict() | {"rounds": 3})
    with table(page, tmp_path, rules, "4 1 2 5 3 L", ["up 2 a", "take a"], Scripted()) as client:
        state = client.get(f"/api/games/{ID}").json()
        while state["frames"][-1]["round"] < 3:  # the person starts this round, so Hint is live at once
            state = client.post(f"/api/games/{ID}/moves", json={"move": state["move"], "action": state["legal"][-1]})
            state = state.json()
        page.reload()
        page.wait_for_selector(".dock")
        page.keyboard.press("s")
        page.dblclick("#onward")
        assert (page.get_attribute(".dock", "data-state"), page.locator(".hint").count()) == ("turn", 0)


def test_a_move_shows_while_the_agent_thinks_also_after_a_reload_and_the_bank_is_explained(page, tmp_path):
    rival = Scripted("up 3 b")
    rival.go.clear()
    with table(page, tmp_path, Rules(**MINI.to_dict() | {"total_points": 10}), "4 1 2 5 3 L", rival=rival):
        try:
            by_mouse(page, "up 2 a", 0)
            for _ in range(2):
                expect(page.locator(".prompt")).to_contain_text("Player 1 is thinking")
                assert page.locator("[data-row=a] .card b").all_inner_texts() == ["4", "2"]
                assert (page.locator(".pick").count(), page.is_visible("#busy")) == (1, True)
                page.reload()
        finally:
            rival.go.set()
        assert (my_turn(page), page.is_visible("#busy")) == (False, False)
        assert page.inner_text(".prompt").startswith("The bank ran out of points. The game is over.")
        page.click("#learn")
        for words in ("starts with 4 points", "no card carries are the bank, which starts with 2"):
            assert words in page.inner_text("#guide")


def lose_replies(page, pattern):
    """The server gets these requests, but the page hears nothing."""

    def lose(route):
        route.fetch()
        route.abort()

    page.route(pattern, lose)


@pytest.mark.parametrize("outage", [False, True])
def test_a_move_whose_reply_is_lost_is_shown_as_played(outage, page, tmp_path):
    with table(page, tmp_path, *HANDFUL, rival=Scripted("up 1 c")):
        lose_replies(page, "**/api/**" if outage else "**/moves?*")
        by_mouse(page, "up 2 a", 0)
        if outage:
            expect(page.locator("#trouble")).to_contain_text("isn't answering")
            page.unroute_all()
            page.click("#up-b")
            expect(page.locator("#trouble")).to_contain_text("Your earlier move was played")
        expect(page.locator(".pick")).to_have_count(5)
        assert my_turn(page)
        assert (page.locator("[data-row=a] .card").count(), page.is_visible("#trouble")) == (2, outage)
    page.faults[:] = [fault for fault in page.faults if "Failed to load resource" not in fault]


@pytest.mark.parametrize("button", ["#resign", "#give-up"])
def test_a_game_whose_agent_fails_can_be_given_up(button, page, tmp_path):
    with table(page, tmp_path / "games", *HANDFUL, rival=Scripted("take d")):
        by_mouse(page, "up 2 a", 0)
        expect(page.locator("#trouble")).to_contain_text("Rival failed to move")
        page.click(button)
        expect(page.locator(".caption")).to_have_text("You forfeited the game.")
        assert not my_turn(page)
        assert (page.inner_text(".prompt").split(",")[0], page.is_visible("#trouble")) == (
            "The game is over. Player 1 won.",
            False,
        )
    assert "Its record stops here" in page.faults.pop()


def test_a_chosen_bluff_shows_what_hiding_did_beside_the_table(page, tmp_path):
    record = cited(played(*CROWDED, *CROWDING), ["Ada", "honest", "honest", "Bob"])
    (tmp_path / "replay.html").write_text(replay_html(record), encoding="utf-8")
    page.goto((tmp_path / "replay.html").as_uri())
    for width, height in SIZES:
        page.set_viewport_size({"width": width, "height": height})
        page.locator("#bluffs button", has_text="Player 2 hid").first.click()
        page.screenshot(path=tmp_path / f"bluff-{width}x{height}.png")
        expect(page.locator("#effect")).to_contain_text("with a chance of")
        expect(page.locator("#effect")).to_be_in_viewport(ratio=1)
        assert page.evaluate(OUT_OF_REACH) == [], (width, height)


def test_a_reload_keeps_a_showdown_until_it_has_been_seen(page, tmp_path):
    with table(page, tmp_path, Rules(**MINI.to_dict() | {"rounds": 2}), "4 1 2 5 3 L", rival=Scripted("take a")):
        by_mouse(page, "up 2 a", 0)
        page.wait_for_selector("#skip[aria-disabled=false]")
        page.reload()
        expect(page.locator(".caption")).to_contain_text("You played 2 face up")
        page.click("#skip")
        for forget in ("", "sessionStorage.clear()"):  # the second is as in a new tab
            page.evaluate(forget)
            page.reload()
            expect(page.locator(".caption")).to_contain_text("Donburiko!")
        assert my_turn(page)
        page.reload()
        expect(page.locator(".dock")).to_have_attribute("data-state", "turn")


@pytest.mark.slow
def test_a_reload_keeps_a_reviews_step_and_view_and_an_opened_record(page, tmp_path):
    def reloaded():
        before = page.inner_text("#screen")
        page.reload()
        page.wait_for_selector(".review")
        return page.inner_text("#screen") == before

    (tmp_path / "replay.html").write_text(replay_html(BAITED), encoding="utf-8")
    write_records(tmp_path / "two.jsonl", [GameRecord.from_game(played(MINI, "4")), BAITED])
    with (tmp_path / "two.jsonl").open("a") as records:
        records.write(" " * 4_000_000)  # nearly the limit
    with table(page, tmp_path / "games", MINI, "4 1 2 5 3 L", ["up 2 a", "take a"]):
        page.click("#review")
        page.click("#forward")
        assert reloaded()
        page.click("#home")
        page.set_input_files("#record", tmp_path / "two.jsonl")
        page.fill("#game-number", "1")
        page.keyboard.press("Enter")
        expect(page.locator("#bluffs")).to_contain_text("Where you were bluffed")  # under a name of their own
        page.click(".bluffs button")
        page.click("#view-public")
        assert reloaded()
        page.select_option("#you", "0")
        expect(page.locator("#bluffs")).to_contain_text("No bait or stash bluffed you")
        assert "a bait if it makes its row pay less than an onlooker would expect" in page.inner_text("#bluffs")
        assert reloaded()
    page.goto((tmp_path / "replay.html").as_uri())
    page.keyboard.press("End")
    assert reloaded()
    assert f"Where player 1 ({MARKUP}) was bluffed" in page.inner_text("#bluffs")


@pytest.mark.slow
def test_the_champions_beliefs_are_a_table_for_each_hidden_card_that_fits_a_phone(page, tmp_path):
    record = cited(played(*CROWDED, *CROWDING[:2]), ["Ada", "champion", "champion", "champion"])
    (tmp_path / "replay.html").write_text(replay_html(record), encoding="utf-8")
    page.set_viewport_size({"width": 320, "height": 568})
    page.goto((tmp_path / "replay.html").as_uri())
    page.keyboard.press("End")
    assert page.locator(".beliefs th.true b").all_inner_texts() == ["4", "5"]
    assert page.locator(".beliefs [scope=row]").all_inner_texts() == ["P1", "P2", "P3", "P2", "P3"]
    assert page.locator("#beliefs").evaluate("panel => panel.scrollWidth <= panel.clientWidth")
    page.click("#view-2")
    assert (page.locator(".beliefs [scope=row]").all_inner_texts(), page.locator(".true").count()) == (["P2"] * 2, 0)
    page.click("#view-0")
    assert not page.is_visible("#beliefs")


def test_keys_are_card_values_and_the_focus_is_never_lost(page, tmp_path):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.locator(".pick[aria-pressed=true] b").all_inner_texts()

    def focus():
        return page.evaluate("document.activeElement.id || document.activeElement.className")

    with table(page, tmp_path, *HANDFUL, rival=Scripted("up 1 c", "up 2 c")) as client:
        for keys, label in [("2", "2"), ("5", "5"), ("-2", "\u22122"), ("1/5", "1/5"), ("l", "L"), ("w", "1/5")]:
            assert press(*keys) == [label]
        assert (press("ArrowLeft"), press("3"), page.inner_text(".prompt")) == (["5"], [], "You hold no 3.")
        for _ in range(2):
            press("w", "a", "ArrowUp")
            page.wait_for_selector(".dock[data-state=showing]")
            assert focus() == "dock"
            press("s")
            assert focus() == "card-0"
        press("a", "t")
        page.wait_for_selector(".wilds")
        press("2", "3", "1")
        assert (page.inner_text(".prompt"), focus()) == ("One counts as 1. And the other?", "dock")
        press("1")
        page.wait_for_selector(".dock[data-state=showing]")
        assert "= 5" in client.get(f"/api/games/{ID}").json()["frames"][6]["caption"]


def test_saved_games_are_listed_on_another_port_and_removed_only_when_confirmed(page, tmp_path):
    with table(page, tmp_path / "games", MINI, "4 1 2 5 3 L", ["up 2 a", "take a"]):
        page.wait_for_selector("#review")
    page.set_viewport_size({"width": 320, "height": 568})
    with serving(tmp_path / "games", ["honest"], [MINI]) as client:
        page.goto(client.address)
        entry = page.locator(".earlier li")
        expect(entry).to_contain_text(f"Lost, 5 to 10{MARKUP} against rival")
        (game,) = client.get("/api/games").json()["games"]
        assert (entry.locator("time").get_attribute("datetime"), fits(page)) == (game["saved"], True)
        page.locator(".records").screenshot(path=tmp_path / "list.png")
        page.evaluate("window.asking = confirm; window.confirm = () => false; null")
        page.click(".remove")
        assert client.get("/api/games").json()["games"] == [game]
        page.evaluate("window.confirm = asking; null")
        page.click(".remove")
        expect(page.locator("#saved")).to_contain_text("None yet")
        assert client.get("/api/games").json()["games"] == []
    assert page.faults.pop().startswith("Remove the game of")
