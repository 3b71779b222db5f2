"""The public kit."""

import ast
import copy
import importlib
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("sb3_contrib", reason="needs the [train] extra")

import torch

from donburiko_agents import load, training
from donburiko_agents.training.common import (
    LAST,
    BaseLearner,
    Collector,
    Experience,
    MuonWithAdam,
    ReplayBuffer,
    ReservoirBuffer,
    RowModel,
    gae,
    pack,
    self_play,
    snapshot,
    unpack,
    update_average,
)
from donburiko_env import BatchEnv, Rules, fields
from donburiko_env.actions import FACE_DOWN

FOLDER = Path(training.__file__).parent
PUBLIC = (
    "donburiko_agents",
    "donburiko_agents.training",
    "donburiko_agents.training.common",
    "donburiko_agents.training.sb3",
)
DUEL = Rules.preset("duel")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("learners/[!_]*.py")), ids=lambda path: path.stem)
def test_a_built_in_learner_imports_only_public_names(path):
    imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module.startswith("donburiko_agents")]
    assert ours
    for node in ours:
        assert node.module in PUBLIC, f"a built-in learner imports only from {PUBLIC}"
        private = {alias.name for alias in node.names} - {*importlib.import_module(node.module).__all__, "common"}
        assert not private, f"add these to the __all__ of {node.module}, so that users can import them too"


def test_training_has_at_most_ten_modules_and_folders_at_its_top():
    assert len([*FOLDER.glob("*.py"), *FOLDER.glob("*/__init__.py")]) <= 10


def test_each_seats_rewards_are_the_changes_in_its_margin_between_its_decisions():
    rules = Rules(players=3, rounds=3)
    policies = [load(name, rules).policy for name in ("random", "honest")]
    seating = np.random.default_rng(0).integers(2, size=(50, 3))
    played = self_play(rules, policies, 50, np.random.default_rng(1), "margin", seating, exploration=0.5 * seating)
    points = fields(played.observations)["points"][:, :3].astype(float)
    margins, last = (points[:, 0] - points[:, 1:].mean(axis=1)) / 6, played.following == LAST
    later = np.where(last, played.returns[played.games, played.seats], margins[played.following])
    assert played.rewards == pytest.approx(later - margins)
    assert last.sum() == seating.size
    is_honest = seating[played.games, played.seats] == 1
    assert np.array_equal(played.probs[is_honest], policies[1](played.observations, played.masks)[is_honest])
    assert 0.2 < (played.probs[np.arange(len(last)), played.actions][is_honest] == 0).mean() < 0.5


def test_a_reservoir_keeps_all_samples_alike_and_a_replay_buffer_the_latest():
    random = np.random.default_rng(0)
    reservoir = ReservoirBuffer(2000)
    replay = ReplayBuffer(2000)
    for numbers in np.array_split(np.arange(20_000), 37):
        reservoir.add(random, numbers=numbers)
        replay.add(random, numbers=numbers)
    assert sorted(replay.arrays["numbers"]) == list(range(18_000, 20_000))
    assert np.bincount(reservoir.arrays["numbers"] // 5000) == pytest.approx([500] * 4, abs=70)


def test_a_policy_is_shown_observations_and_real_choices_only():
    def policy(observations, masks):
        assert observations.shape[1] == 75
        assert (masks.sum(axis=1) > 1).all()
        assert not masks[:, FACE_DOWN].any()
        return masks / masks.sum(axis=1, keepdims=True)

    played = self_play(DUEL, [policy], 20, np.random.default_rng(0), honest=True)
    assert played.states is None
    assert played.env_steps > len(played.actions)


def test_a_seating_that_the_policies_do_not_fill_is_refused():
    policy = load("random", DUEL).probabilities
    random = np.random.default_rng(0)
    with pytest.raises(ValueError, match="names policy 1, but there are only 1"):
        self_play(DUEL, [policy], 4, random, seating=np.array([0, 1]))
    with pytest.raises(ValueError, match="needs the others' actions"):
        Collector(BatchEnv(DUEL, 4, autoreset=False), [policy], random, np.array([0, -1])).run()


def test_advantages_skip_other_seats_turns():
    nothing = Experience(*[None] * len(Experience._fields))
    played = nothing._replace(following=np.array([2, LAST, LAST]), rewards=np.array([1.0 + 2, -2 - 4, 4]))
    advantages = gae(played, np.array([1, 5, 3]), 0.5)
    assert advantages.tolist() == [(1 + 2 + 3 - 1) + 0.5 * (4 - 3), -2 - 4 - 5, 4 - 3]
    with pytest.raises(ValueError, match="one a decision"):
        gae(played, np.zeros(2))


def test_an_average_moves_its_part_of_the_way_and_copies_what_is_counted():
    network = torch.nn.BatchNorm1d(2)
    averages = copy.deepcopy(network), snapshot(network)
    network.bias.data += 4
    network.num_batches_tracked += 3
    for average in averages:
        update_average(average, network, 0.25)
    for means in (averages[0].state_dict(), averages[1]):
        assert (means["bias"].tolist(), means["num_batches_tracked"]) == ([1, 1], 3)


def test_an_optimiser_and_its_scheduler_are_packed_whole():
    def parts():
        network = torch.nn.Linear(2, 2)
        adam = torch.optim.Adam(network.parameters(), 1.0, betas=(0.5, 0.9))
        return {"state": network, "adam": adam, "schedule": torch.optim.lr_scheduler.MultiStepLR(adam, [1, 3])}

    def step(state, adam, schedule):
        state(torch.ones(2)).sum().backward()
        adam.step()
        schedule.step()

    first = parts()
    second = parts()
    step(**first)
    unpack({name: tensor.clone() for name, tensor in pack(**first).items()}, **second)
    assert second["adam"].state_dict()["param_groups"] == first["adam"].state_dict()["param_groups"]
    step(**second)
    step(**second)
    assert second["adam"].param_groups[0]["lr"] == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [(lambda _: None, "must set self.policy"), (copy.deepcopy, r"parts\(\) leaves out self.policy")],
)
def test_a_learner_whose_policy_is_missing_or_would_not_be_saved_is_refused(policy, cause):
    class Forgetful(BaseLearner):
        learn = None

        def set_up(self):
            self.model = RowModel(self.rules, self.settings, self.device)
            self.policy = policy(self.model.layers)

        def parts(self):
            return self.model.parts("model")

    with pytest.raises(ValueError, match=cause):
        training.train("duel", 100, method=Forgetful, width=8)


def muon_steps(network, optimizer, steps=2):
    """The weights after some steps, each through a closure."""

    def closure():
        optimizer.zero_grad()
        loss = network(torch.ones(12)).square().sum()
        loss.backward()
        return loss

    for _ in range(steps):
        assert optimizer.step(closure) > 0
    return [weight.tolist() for weight in network.parameters()]


def test_muon_gives_each_group_its_own_settings():
    class Both(torch.nn.ModuleList):
        def forward(self, inputs):
            return torch.cat([layer(inputs) for layer in self])

    layers = Both([torch.nn.Linear(12, 12), torch.nn.Linear(12, 12)])
    first, second = copy.deepcopy(layers)
    own = {"lr": 0.1, "weight_decay": 0.5, "momentum": 0.3}
    optimizer = MuonWithAdam(layers[0].parameters(), 0.01)
    optimizer.add_param_group({"params": layers[1].parameters(), **own})
    apart = muon_steps(first, MuonWithAdam(first.parameters(), 0.01))
    apart += muon_steps(second, MuonWithAdam(second.parameters(), **own))
    assert muon_steps(layers, optimizer) == apart


@pytest.mark.parametrize("steps_before", [0, 1])
def test_a_copy_of_muon_or_of_its_state_steps_alike(steps_before):
    network = torch.nn.Linear(12, 12)
    optimizer = MuonWithAdam(network.parameters(), 0.1, 0.1, 0.5)
    muon_steps(network, optimizer, steps_before)
    copied = copy.deepcopy((network, optimizer))
    twin = copy.deepcopy(network)
    restored = MuonWithAdam(twin.parameters(), 1.0)
    restored.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    assert muon_steps(network, optimizer) == muon_steps(*copied) == muon_steps(twin, restored)
    with pytest.raises(ValueError, match="lr and weight_decay must be at least 0"):
        MuonWithAdam(network.parameters(), -1)
