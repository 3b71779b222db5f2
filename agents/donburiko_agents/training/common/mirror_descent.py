"""The step of magnetic mirror descent (Sokota et al., 2023, arXiv:2206.05825), for every legal action at once."""

from collections.abc import Sequence

import torch

LOG_FLOOR = -10.0  # a log probability below which all moves are alike
_GIVEN_UP = -6.0  # and one below which a move is lowered no further


@torch.no_grad()
def mirror_step(
    log_probs: torch.Tensor,
    action_values: torch.Tensor,
    masks: torch.Tensor,
    entropy: float,
    magnets: Sequence[tuple[float, torch.Tensor]] = (),
    rare_weight: float = 0.1,
) -> torch.Tensor:
    """The gradient to ascend by each log probability, so the loss is `-(gradient * log_probs).sum(1).mean()`.

    It is zero at the regularised best response to `action_values`. All tensors are (n, actions).

    Args:
        entropy: the weight of the entropy bonus.
        magnets: for each policy to stay near, the weight of the divergence from it, and its log probabilities.
        rare_weight: a policy gradient moves each action in step with its probability, so a rare one would never come
            back. This much is shared among the legal actions, and added to their probabilities.
    """
    probs = log_probs.softmax(1)
    floored = log_probs.clamp(min=LOG_FLOOR)
    advantages = action_values - entropy * floored
    for weight, magnet in magnets:
        advantages -= weight * (floored - magnet.clamp(min=LOG_FLOOR))
    advantages -= (probs * advantages).sum(1, keepdim=True)
    is_alive = masks & ((advantages > 0) | (log_probs > _GIVEN_UP))
    return advantages * (probs + rare_weight * is_alive / masks.sum(1, keepdim=True))
