"""What transitions say about the task, by Bayesian linear regression on learned features.

A transition's outcome, y = (s′ − s, r), is modelled as

    y = f(s, a) + Φ(s, a) z + σ(s, a) ε,    z ~ N(0, I), ε ~ N(0, I),

where z stands for the task and one network gives f, Φ and log σ. The posterior of z is then exact,
and a transition counts for as much as it reveals. The model is that of ALPaCA (Harrison, Sharma and
Pavone, 2018). All here is plain PyTorch, with the members on axis 0.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from metarl.deep.networks import Architecture, layers

QUANTILES = 9  # kept of each latent over the training tasks, from the least to the greatest


class TaskModel(NamedTuple):
    sizes: tuple[int, ...]
    memory: float  # older transitions fade, with this time constant in steps
    weights: Tensor
    relevance: Tensor  # [members, latents]: the scale at which the learner is shown each one
    quantiles: Tensor  # [members, latents × QUANTILES]


class Evidence(NamedTuple):
    """Sums over the transitions seen in each slot. Slots come last, where the tape is fastest."""

    sums: Tensor  # [members, latents, latents + 1, slots]: ΦᵀΦ/σ², beside Φᵀ(y − f)/σ²
    seen: Tensor  # [members, slots]: how many


def blank_evidence(model: TaskModel, slots: int) -> Evidence:
    members, latents = model.relevance.shape
    zeros = model.relevance.new_zeros
    return Evidence(zeros(members, latents, latents + 1, slots), zeros(members, slots))


def outcome(observation: Tensor, next_observation: Tensor, reward: Tensor) -> Tensor:
    return torch.cat([next_observation - observation, reward], dim=-1)


def observe(
    model: TaskModel,
    evidence: Evidence,
    observation: Tensor,
    action: Tensor,
    next_observation: Tensor,
    reward: Tensor,
    moved: Tensor,
) -> Tensor:
    """Add a transition in each slot where `moved` is 1, and return what the learner sees next.

    That is the next observation, the rank of z's posterior mean, and 1/(1 + n) after n transitions.
    The last five arguments and the result are [members, slots, features].
    """
    latents, counted = model.relevance.shape[1], moved[..., 0] > 0
    output = Architecture(model.sizes).apply(
        layers(model.weights, model.sizes), observation, action
    )
    output = output.mT.unflatten(1, (latents + 2, -1))  # [members, (Φ, f, log σ), y, slots]
    residual = outcome(observation, next_observation, reward).mT - output[:, -2]
    scaled = torch.cat([output[:, :-2], residual[:, None]], dim=1) / output[:, -1:].exp()
    scaled = scaled.clamp(-1e6, 1e6)  # far from the states that it was fitted on, σ may vanish
    news = (scaled[:, :-1, None] * scaled[:, None]).sum(dim=3)

    sums, count = evidence
    sums.copy_(torch.where(counted[:, None, None], (1 - 1 / model.memory) * sums + news, sums))
    count += moved[..., 0]
    latent = rank(posterior_mean(sums), model.quantiles) * model.relevance[..., None]
    return torch.cat([next_observation, latent.mT, 1 / (1 + count[..., None])], dim=-1)


def rank(latent: Tensor, quantiles: Tensor) -> Tensor:
    """Where each latent stands among the training tasks', scaled to a mean of 0 and variance of 1.

    This spreads the tasks evenly. One beyond them all looks like the nearest, so that the policy is
    never asked to extrapolate.
    """
    knots = quantiles.unflatten(1, (-1, QUANTILES, 1))
    lower, widths = knots[:, :, :-1], (knots[:, :, 1:] - knots[:, :, :-1]).clamp(min=1e-6)
    share = ((latent[:, :, None] - lower) / widths).clamp(0, 1).mean(dim=2)
    return 12**0.5 * (share - 0.5)


def posterior_mean(sums: Tensor) -> Tensor:
    """(I + ΦᵀΦ/σ²)⁻¹ Φᵀ(y − f)/σ², by Gauss-Jordan elimination, which a tape can record."""
    latents = sums.shape[1]
    identity = torch.eye(latents, latents + 1, device=sums.device)[..., None]
    system = sums + identity
    for index in range(latents):
        row = system[:, index : index + 1]
        row = row / row[:, :, index : index + 1].clamp(min=1)  # only rounding takes it below 1
        eliminated = system - system[:, :, index : index + 1] * row
        system = torch.where(identity[:, index : index + 1] > 0, row, eliminated)
        system = system.clamp(-1e18, 1e18)  # so that rounding cannot grow into an overflow
    return system[:, :, -1]
