"""Gradients are averaged just before an optimiser steps, so a learner needs no code for it."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from donburiko_agents.training.common.optimizer import MuonWithAdam
from donburiko_agents.training.distributed.group import Group, WorkerLostError


def weights_of(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


@contextlib.contextmanager
def averaged(group: Group, optimizers: list[torch.optim.Optimizer]) -> Iterator[None]:
    """Within it, every worker takes every step that any of them takes, by the mean gradient of those that have one.

    Workers needn't step equally often. One that has finished, or has failed, goes on taking the others' steps.
    """
    finished = len(optimizers)
    is_following = False

    def take_turns(own: int) -> None:
        """Take the others' steps until optimiser `own` is next, and leave that with its mean gradients."""
        nonlocal is_following
        gradients = [] if own == finished else [weight.grad for weight in weights_of(optimizers[own])]
        while True:
            settings = [one for optimizer in optimizers for one in optimizer.param_groups]
            asked = group.rows([own, *(float(one["lr"]) for one in settings)])
            index, *rates = asked[asked[:, 0].argmin()].tolist()
            if index == finished:
                return
            optimizer = optimizers[int(index)]
            for one, rate in zip(settings, rates, strict=True):
                if any(one is stepping for stepping in optimizer.param_groups):
                    one["lr"] = rate
            weights = weights_of(optimizer)
            _set_means(group, weights, gradients if index == own else [None] * len(weights))
            if index == own:
                return
            is_following = True
            optimizer.step()
            optimizer.zero_grad()
            is_following = False

    def before_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        if not is_following:
            take_turns(optimizers.index(optimizer))

    with contextlib.ExitStack() as hooks:
        for optimizer in optimizers:
            hooks.enter_context(optimizer.register_step_pre_hook(before_step))
            if isinstance(optimizer, MuonWithAdam):
                optimizer.map_matrices = functools.partial(_map_together, group)
                hooks.callback(delattr, optimizer, "map_matrices")
        try:
            yield
        except Exception as error:
            if not isinstance(error, WorkerLostError):
                take_turns(finished)
            raise
        take_turns(finished)


def _set_means(group: Group, weights: list[torch.Tensor], gradients: list[Any]) -> None:
    parts = [torch.zeros_like(weight) if own is None else own for weight, own in zip(weights, gradients, strict=True)]
    counts = parts[0].new_tensor([own is not None for own in gradients])
    *sums, counts = _summed(group, [*(part.to_dense() for part in parts), counts])
    for weight, summed, count in zip(weights, sums, counts.tolist(), strict=True):
        weight.grad = summed.div_(count) if count else None


def _map_together(group: Group, function: Callable[[Any], Any], matrices: list[torch.Tensor]) -> list[torch.Tensor]:
    """Each matrix is left to one worker, the largest first, so that all have about as much to multiply."""
    costs = [matrix.numel() * min(matrix.shape) for matrix in matrices]
    loads = [0] * group.size
    results = list(map(torch.zeros_like, matrices))
    for index in sorted(range(len(costs)), key=costs.__getitem__, reverse=True):
        rank = loads.index(min(loads))
        loads[rank] += costs[index]
        if rank == group.rank:
            results[index] = function(matrices[index])
    return _summed(group, results) if results else []


def _summed(group: Group, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    """In one exchange."""
    total = group.sum(torch.cat([tensor.ravel() for tensor in tensors]).cpu())
    parts = total.split([tensor.numel() for tensor in tensors])
    return [part.view_as(tensor).to(tensor) for part, tensor in zip(parts, tensors, strict=True)]
