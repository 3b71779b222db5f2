"""TorchRL's PPO by self-play, through its PettingZoo wrapper, with one masked network in every seat.

python experiments/examples/torchrl_ppo.py [STEPS]
"""

import sys

import numpy as np
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from donburiko_agents import NUM_FEATURES, PolicyAgent, featurize
from donburiko_env import NUM_ACTIONS, Rules, donburiko_v0
from donburiko_experiments import tournament

RULES = Rules(players=2)
BATCH = 2000
SEEN, LEGAL, ACTION = ("seats", "observation", "observation"), ("seats", "action_mask"), ("seats", "action")


def network(outputs: int, key: str) -> TensorDictSequential:
    features = TensorDictModule(lambda seen: torch.from_numpy(featurize(seen, RULES)), [SEEN], [("seats", "features")])
    layers = MLP(NUM_FEATURES, outputs, num_cells=[128], activation_class=torch.nn.ReLU)
    return TensorDictSequential(features, TensorDictModule(layers, [("seats", "features")], [("seats", key)]))


class Trained(PolicyAgent):
    def __init__(self, actor: ProbabilisticActor) -> None:
        super().__init__(RULES)
        self.actor = actor

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        seen = TensorDict({SEEN: observations, LEGAL: masks.astype(bool)}, [len(masks)])
        return self.actor.get_dist(seen).probs.numpy(force=True)


def train(steps: int) -> Trained:
    torch.manual_seed(0)
    game = donburiko_v0.env(rules=RULES, reward="margin")
    env = PettingZooWrapper(game, group_map={"seats": game.possible_agents}, use_mask=True)
    env.set_seed(0)
    critic = network(1, "value")
    actor = ProbabilisticActor(
        network(NUM_ACTIONS, "logits"),
        in_keys={"logits": ("seats", "logits"), "mask": LEGAL},
        out_keys=[ACTION],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    keys = {name: ("seats", name) for name in ("reward", "done", "terminated", "value", "advantage", "value_target")}
    advantages = GAE(gamma=0.95, lmbda=0.8, value_network=critic, shifted=False, deactivate_vmap=True)
    advantages.set_keys(**keys)
    loss = ClipPPOLoss(actor, critic, entropy_coeff=0.01, normalize_advantage=True, functional=False)
    loss.set_keys(action=ACTION, sample_log_prob=("seats", "action_log_prob"), **keys)
    optimizer = torch.optim.Adam(loss.parameters(), lr=3e-3)
    for batch in Collector(
        env,
        actor,
        auto_register_policy_transforms=False,
        frames_per_batch=BATCH,
        total_frames=max(1, steps // BATCH) * BATCH,
    ):
        with torch.no_grad():
            advantages(batch)
        # The wrapper asks every seat for an action at every step, and plays only the mover's.
        moves = TensorDict({"seats": batch["seats"][batch["seats", "mask"]]}, [BATCH])
        for _ in range(4):
            for rows in torch.randperm(BATCH).split(250):
                losses = loss(moves[rows])
                optimizer.zero_grad()
                (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
                optimizer.step()
    return Trained(actor)


if __name__ == "__main__":
    agent = train(int(sys.argv[1]) if len(sys.argv) > 1 else 30_000)
    print(tournament({"torchrl": agent, "greedy": "greedy"}, RULES, games=2000, seed=1))
