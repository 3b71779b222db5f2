import json
import shlex

import pytest

from donburiko_agents import LanguageAgent, PolicyAgent, exploitability, load
from donburiko_agents.base.policy import OtherRulesWarning
from donburiko_experiments import BenchmarkResult, benchmark, grade, leaderboard
from donburiko_experiments.benchmarks.suite import TRACKS
from tests.agents.language.models import Counting
from tests.experiments.exploits.test_round_exploitability import Illegal
from tests.helpers import Diarist, donburiko, some_network

NAMES = "micro, mini, duel, standard-2, standard-3, standard-4"
AWKWARD = "<script>a|b_c & 5% *x* \\end"


pytestmark = pytest.mark.usefixtures("small")


class First:
    def act(self, observation):
        return observation["action_mask"].argmax()


class Tilted(PolicyAgent):
    def __init__(self, rules, tilt=1):
        super().__init__(rules)
        self.tilt = tilt

    def probabilities(self, observations, masks):
        weights = masks * masks.cumsum(axis=1) ** self.tilt
        return weights / weights.sum(axis=1, keepdims=True)


def test_each_track_has_its_scores_with_intervals_and_bluffing():
    result = benchmark("bluffer", ["standard-3", "duel", "micro", "duel"]).to_dict()
    micro, duel, three = result["tracks"].values()
    assert (result["version"], list(result["tracks"])) == (3, ["micro", "duel", "standard-3"])
    assert micro["nash_conv"] == exploitability("bluffer", "micro", "margin").nash_conv
    assert not {"ev_loss", "locked_loss", "nash_conv"} & set(three)
    graded = grade("bluffer", "duel", calls=100).to_dict()
    assert [duel[key] for key in ("ev_loss", "locked_loss_interval")] == [
        graded["ev_loss"],
        graded["locked_loss_interval"],
    ]
    for own in (duel, three):
        low, high = own["round_exploitability_interval"]
        assert (low < own["round_exploitability"] < high, own["attack"]) == (True, "policy")
        assert own["deception"]["all"]["free_choices"] > 0
        assert own["interval"][0] < own["win_share"] < own["interval"][1]
        assert own["win_share"] * len(own["field"]) == pytest.approx(
            sum(one["win_share"] for one in own["field"].values())
        )
        assert own["bluffing"]["hide_rate"]["interval"][0] > 0
    assert benchmark("honest", "duel").to_dict()["tracks"]["duel"]["bluffing"]["hidden"] == 0


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda rules: First(), "only names its moves"),
        (lambda rules: Diarist(), "has memory"),
        (lambda rules: "search:2", "searches"),
        (lambda rules: LanguageAgent(Counting(), rules), "a best response needs"),
    ],
)
def test_any_kind_of_agent_plays_the_field_and_is_told_which_scores_it_cant_have(make, cause):
    result = benchmark({"micro": make("micro"), "duel": make("duel")})
    micro, duel = result.to_dict()["tracks"].values()
    assert (micro["nash_conv"], duel["round_exploitability"]) == (None, None)
    assert (list(micro["missing"]), list(duel["missing"])) == (["nash_conv"], ["round_exploitability"])
    assert 0 <= duel["win_share"] < duel["interval"][1]
    assert cause in str(result)
    assert cause in result.to_html()
    assert duel["ev_loss_interval"][0] <= duel["ev_loss"] < duel["ev_loss_interval"][1]
    assert result.to_latex().splitlines()[-1].count("& --") == 2


def test_tracks_that_an_agent_cant_play_are_left_out_unless_they_were_named():
    result = benchmark(load("nash", "micro"))
    assert (list(result.to_dict()["tracks"]), len(result.to_dict()["skipped"])) == (["micro"], 5)
    assert "made for other rules" in str(result)
    assert result.to_latex().splitlines()[-1].count("&") == 20
    with pytest.raises(ValueError, match="on the track micro: there is no champion"):
        benchmark("champion", ["mini", "micro"])


def test_a_live_network_plays_other_rules_as_its_file_does(tmp_path):
    network = some_network("duel")
    network.save(tmp_path / "agent.safetensors")
    with pytest.warns(OtherRulesWarning):
        live, stored = (benchmark(agent, "micro").to_dict()["tracks"]["micro"] for agent in (network, tmp_path))
    assert live | {"source": ""} == stored | {"source": ""}
    assert network.rules == TRACKS["duel"].rules


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"tracks": ["mimi"]}, f"unknown track 'mimi' .did you mean 'mini'.*choose from {NAMES}"),
        ({"agent": {"standard": "honest"}}, f"unknown track 'standard'.*{NAMES}"),
        ({"tracks": []}, NAMES),
        ({"agent": {"micro": "honest"}, "tracks": ["duel"]}, "no agent is given for the track duel"),
        ({"agent": "honset"}, "^unknown agent 'honset'"),
        ({"agent": []}, "the group is empty"),
        ({"agent": [{"micro": "honest"}, {"mini": "honest"}]}, "all play the same tracks"),
        ({"agent": Illegal()}, "'Illegal' failed.*illegal action"),
        ({"calls": 0}, "calls must be a whole number"),
        ({"name": " "}, "name must be some text"),
        ({"resume": True}, "has no run.json"),
    ],
)
def test_bad_input_is_refused_before_any_game(asked, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        benchmark(**{"agent": "honest", "out": tmp_path / "run"} | asked)
    assert not (tmp_path / "run").exists()


def test_a_stopped_benchmark_resumes_without_playing_anything_again(tmp_path):
    def stop(done, total, note):
        if done > 130:
            raise KeyboardInterrupt

    agents = {track: Tilted(TRACKS[track].rules) for track in ("micro", "duel", "standard-3")}
    whole = benchmark(agents).to_dict()
    with pytest.raises(KeyboardInterrupt):
        benchmark(agents, out=tmp_path, progress=stop)
    kept = {path: path.stat().st_mtime_ns for path in [*tmp_path.rglob("*.safetensors"), tmp_path / "micro/exact.json"]}
    assert "grade" in [path.parts[-3] for path in kept]
    (tmp_path / "standard-3/field").mkdir(parents=True)
    (tmp_path / "standard-3/field/.run.json.1.partial").touch()  # as a kill would leave it
    for changed, cause in (
        ({"micro": agents["micro"]}, "differs in tracks"),
        (agents | {"standard-3": "honest"}, "its 'agent for standard-3' has class"),
        (agents | {"standard-3": Tilted(TRACKS["standard-3"].rules, 2)}, "standard-3' has other probabilities"),
    ):
        with pytest.raises(ValueError, match=cause):
            benchmark(changed, out=tmp_path, resume=True)
    with pytest.raises(ValueError, match="resume it"):
        benchmark(agents, out=tmp_path)
    assert benchmark(agents, out=tmp_path, resume=True).to_dict() == whole
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
    (tmp_path / "micro/exact.json").write_text("{")
    assert benchmark(agents, out=tmp_path, resume=True).to_dict() == whole == BenchmarkResult.load(tmp_path).to_dict()


@pytest.mark.slow
def test_workers_change_nothing():
    agents = {"micro": "bluffer", "duel": "champion:1", "standard-4": "champion:1"}
    assert benchmark(agents, workers=2).to_dict() == benchmark(agents).to_dict()


def test_a_users_words_stay_text_in_every_format(tmp_path):
    result = benchmark("honest", "micro", name=AWKWARD, cost=AWKWARD)
    result.save(tmp_path)
    page, row = (tmp_path / "report.html").read_text(), (tmp_path / "row.tex").read_text().splitlines()[-1]
    assert ("<script>" in page, page.count("&lt;script&gt;")) == (False, 4)
    assert row.startswith(r"\textless{}script\textgreater{}a\textbar{}b\_c \& 5\% {*}x{*} \textbackslash{}end & $")
    assert row.endswith(r" & $0.901$ \\")
    last = leaderboard([tmp_path]).to_markdown().splitlines()[-1]
    assert (last.count("|"), set(last) & set("*_\\"), "<script" in last) == (4, set(), False)


def test_the_result_of_many_seeds_opens_though_it_is_larger_than_a_config_may_be(tmp_path):
    summary = benchmark("honest", "duel").to_dict()
    summary["members"] = [summary["tracks"]] * 200
    BenchmarkResult(summary).save(tmp_path)
    assert (tmp_path / "result.json").stat().st_size > 1 << 20
    assert BenchmarkResult.load(tmp_path).to_dict() == summary


def test_a_leaderboard_ranks_entries_and_gives_their_commands_and_costs():
    results = [benchmark("honest", ["micro", "duel"]), benchmark("champion:1", "duel", cost="an hour")]
    lines = leaderboard([benchmark("random", "micro", name="idle"), *results, benchmark("nash", "micro")]).to_markdown()
    *_, champion, _ = (line.split(" | ") for line in lines.splitlines())
    assert champion[1:] == ["<code>donburiko benchmark champion:1 --track duel</code>", "8,003,096 steps; an hour |"]
    micro = [row.split(" | ") for row in lines.split("## micro")[1].split("##")[0].strip().splitlines()[2:]]
    assert {row[0]: row[-2:] for row in micro} == {
        "| nash": ["0.000", "1 |"],
        "| honest": ["0.901", "2 |"],
        "| idle": ["6.298", "3 |"],
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "damaged"),
        ("{}", "not the result of a benchmark"),
        ('{"format": "benchmark", "version": 4}', "has version 4"),
        ('{"format": "benchmark", "version": 1, "tracks": {"mini": {}}}', "damaged"),
    ],
)
def test_a_bad_result_is_refused_by_name(content, cause, tmp_path):
    (tmp_path / "result.json").write_text(content)
    with pytest.raises(ValueError, match=f"result.json .*{cause}"):
        leaderboard([tmp_path])


@pytest.mark.parametrize(
    "typed",
    [
        ["greedy", "--track", "Micro"],
        ["micro=nash", "standard-3=bluffer:0.3"],
        ["greedy", "honest", "--group", "--quick", "--track", "micro"],
        ["micro=nash", "duel=greedy", "micro=honest", "duel=honest", "--group"],
        ["search:2", "--track", "duel", "--calls", "2600"],
    ],
)
def test_a_results_command_repeats_it(typed):
    first = json.loads(donburiko("benchmark", *typed, "--json").out)
    assert json.loads(donburiko(*shlex.split(first["command"])[1:], "--json").out) == first


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (["honest", "--track", "huge"], NAMES),
        (["huge=honest"], NAMES),
        (["honest", "greedy"], "one for each"),
        (["mini=honest", "mini=greedy"], "one for each"),
    ],
)
def test_the_command_names_the_cause(typed, cause):
    status, _, said = donburiko("benchmark", *typed)
    assert (status, cause in said) == (1, True)
