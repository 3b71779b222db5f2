"""Neural replicator dynamics (NeuRD; Hennes et al., 2020, arXiv:1906.00190), from sampled returns."""

import torch


def sampled_advantages(
    probs: torch.Tensor, penalties: torch.Tensor, actions: torch.Tensor, errors: torch.Tensor
) -> torch.Tensor:
    """Unbiased for every action, from the return less the value, `errors`, of the one that was drawn.

    `penalties` are (n, actions) costs that are known without sampling, such as a regulariser's.
    """
    made = actions[:, None]
    values = (-penalties).scatter_add(1, made, errors[:, None] / probs.gather(1, made))
    return values - (probs * values).sum(1, keepdim=True)


def neurd_loss(logits: torch.Tensor, masks: torch.Tensor, advantages: torch.Tensor, threshold: float) -> torch.Tensor:
    """Its gradient moves each logit by its advantage, however rare the action, up to `threshold` from the mean."""
    centred = logits - (logits * masks).sum(1, keepdim=True) / masks.sum(1, keepdim=True)
    may_move = masks & (centred.detach() * advantages.sign() < threshold)
    return -(centred * advantages * may_move).sum(1).mean()
