"""A gradient step, and the optimiser that the built-in methods take it with.

Torch's own Muon works in bfloat16, which is 30 times slower on a processor that lacks it.
"""

import functools
from collections.abc import Iterable
from typing import Any

import torch

from donburiko_agents.training.learner import DivergedError

MOMENTUM = 0.9
_NARROW = 8  # a matrix with so few rows or columns is an output, which Muon doesn't suit
_OTHERS_RATE = 0.3  # Adam bears a lower rate than Muon
# An idle unit's momentum would decay into subnormal numbers, which Intel's processors multiply far more slowly.
_NEGLIGIBLE = 1e-10
_QUINTIC = (3.4445, -4.7750, 2.0315)  # Jordan et al., 2024
_ITERATIONS = 5
_ADAMS_STEP = 0.2  # its usual root mean square


def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor, learning_rate: float) -> float:
    """One gradient step. Returns the loss. A gradient that isn't finite is a `DivergedError`, and changes nothing."""
    optimizer.zero_grad()
    loss.backward()
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    if not torch.cat([weight.grad.ravel() for weight in weights if weight.grad is not None]).sum().isfinite():
        raise DivergedError("the gradient became NaN or infinite")
    for group in optimizer.param_groups:
        group["lr"] = learning_rate
    optimizer.step()
    return loss.item()


class MuonWithAdam(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024) for the hidden matrices, and Adam at a lower rate for the other weights."""

    def __init__(
        self, parameters: Iterable[torch.Tensor], lr: float, weight_decay: float = 0.0, momentum: float = MOMENTUM
    ) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})
        self._momentum = momentum

    @functools.cached_property
    def _adam(self) -> torch.optim.Adam:
        others = [weight for weight in self.param_groups[0]["params"] if not _is_hidden(weight)]
        return torch.optim.Adam([{"params": others}], eps=1e-5, fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        rate = self.param_groups[0]["lr"]
        self._adam.state = self.state
        self._adam.param_groups[0]["lr"] = rate * _OTHERS_RATE
        self._adam.step()
        for weight in self.param_groups[0]["params"]:
            if _is_hidden(weight) and weight.grad is not None:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.copy_(momentum.lerp(weight.grad, 1 - self._momentum).hardshrink(_NEGLIGIBLE))
                direction = weight.grad.lerp(momentum, self._momentum)
                weight.mul_(1 - rate * self.param_groups[0]["weight_decay"])
                weight.sub_(_orthogonal(direction), alpha=rate * _ADAMS_STEP * max(weight.shape) ** 0.5)


def _is_hidden(weight: torch.Tensor) -> bool:
    return weight.ndim == 2 and min(weight.shape) > _NARROW


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """The same directions, with every singular value brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        odd_powers = torch.addmm(gram, gram, gram, beta=_QUINTIC[1], alpha=_QUINTIC[2])
        matrix = torch.addmm(matrix, odd_powers, matrix, beta=_QUINTIC[0])
    return matrix
