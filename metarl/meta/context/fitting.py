"""Learning the task model from the training tasks' transitions, with no sight of their parameters.

Each training task has a free latent z, fitted along with the network to predict its outcomes.
"""

import math
import os
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from metarl.deep.networks import Architecture, Layer, Network, descend, xavier
from metarl.deep.program import Program
from metarl.meta.context.belief import QUANTILES, LatentBelief, TaskModel, as_row, predict
from metarl.streams import Keys

BATCH = 128
LEARNING_RATE = 0.01  # falls linearly to 0
LEAST_NOISE = 0.005  # as a share of an outcome's spread; it keeps the posterior well conditioned
FIRST_SPREAD = 0.1  # of the latents, before fitting
CALIBRATION_SAMPLE = 4096
X = lambda k, d: float(os.environ.get(k, d))


class Transitions(NamedTuple):
    """Each but the last is [members, n, features]."""

    observation: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_observation: np.ndarray
    owners: np.ndarray  # [n]: the number of each one's task


def fit(
    belief: LatentBelief,
    model: TaskModel,
    transitions: Transitions,
    keys: Keys,
    updates: int,
    backend: tuple[str, bool],
    earlier: np.ndarray | None = None,
) -> np.ndarray:
    """Train the model afresh, in place. Returns the tasks' latents, signed like the `earlier`."""
    observation, action, reward, following = map(torch.from_numpy, transitions[:4])
    data = as_row(observation, action, following, reward).numpy()
    (members, count, width), tasks = data.shape, int(transitions.owners.max()) + 1
    centres = np.stack([each.mean(axis=0, dtype=float) for each in data])
    spreads = np.stack([each.std(axis=0, dtype=float) for each in data])
    spreads[spreads < 1e-8] = 1
    data -= centres[:, None]
    data /= spreads[:, None]

    rngs, latents = [np.random.default_rng(key) for key in keys], belief.latents
    networks = [Network.zeros(Architecture(x), members, backend[0]) for x in belief.networks]
    codes = Network.zeros(Architecture((0, tasks * latents)), members, backend[0])
    chances = 1 + np.abs(np.nan_to_num(data[..., -1]), dtype=float)  # rare rewards are met more often
    draws = np.zeros((members, updates, BATCH), np.int32)
    for member, rng in enumerate(rngs):
        for network in networks:
            network.weights[member] = torch.from_numpy(xavier(network.sizes, rng))
        codes.weights[member] = torch.from_numpy(rng.normal(0, FIRST_SPREAD, tasks * latents))
        chances[member] /= chances[member].mean()
        draws[member] = rng.choice(count, draws.shape[1:], p=chances[member] / count)

    batch = np.zeros((members, BATCH, width), np.float32)
    owners, weights = np.zeros((2, members, BATCH, 1), np.float32)
    rate, loss = np.zeros((2, members, 1, 1), np.float32)
    args, everyone = (networks, codes, batch, owners, weights, rate), np.ones(members, bool)
    step = Program(partial(_descend, tasks), args, loss, everyone, *backend).run
    for update in range(updates):
        at = np.arange(members)[:, None], draws[:, update]
        batch[:], weights[..., 0], owners[..., 0] = data[at], 1 / chances[at], transitions.owners[at[1]]
        rate[:] = LEARNING_RATE * (1 - update / updates)
        step()

    found = np.zeros((members, tasks, latents))
    for member, rng in enumerate(rngs):
        fitted = torch.cat([x.weights[member : member + 1] for x in networks], dim=1).cpu().double()
        stacks = belief.stacks(fitted)
        own = codes.weights[member].cpu().double().reshape(tasks, latents)
        sample = rng.choice(data[member], CALIBRATION_SAMPLE)
        inputs = torch.from_numpy(sample[None]).double()
        if fitted.isfinite().all():  # else the member has diverged, and its NaNs will say so
            like = own if earlier is None else torch.from_numpy(earlier[member])
            standard, effect = _standardise_latents(stacks, own, inputs, like)
            shares, found[member] = torch.linspace(0, 1, QUANTILES).double(), standard
            model.quantiles[member] = standard.quantile(shares, dim=0).T.flatten()
            model.particles[member] = standard[: belief.particles].flatten()
            # The root, since what moves one step's outcome little may still change the policy.
            model.relevance[member] = (effect / effect[0]) ** X("REL", 0.5)
        units = torch.from_numpy(centres[member]), torch.from_numpy(spreads[member])
        for stack in stacks:
            _restore_units(stack, latents, *units)
        model.weights[member] = fitted[0]
    print("   fit", loss.ravel(), model.relevance.numpy().round(2), flush=True)
    return found


def _descend(
    tasks: int,
    networks: list[Network],
    codes: Network,
    batch: Tensor,
    owners: Tensor,
    weights: Tensor,
    rate: Tensor,
) -> Tensor:
    """One step. σ learns to match the error, and does not weigh it.

    The state's error is absolute, which outliers sway little. The reward's is squared, since the
    median of a sparse one is 0.
    """
    trained, free = [each.trainable() for each in networks], codes.trainable()
    target = batch[..., networks[0].sizes[0] :]
    own = (owners == torch.arange(tasks, device=batch.device)).float()
    latent = own @ free.layers[0].bias.reshape(len(batch), tasks, -1)
    output = predict([each.layers for each in trained], batch, latent.shape[-1])
    mean = output[..., -2, :] + (output[..., :-2, :] * latent[..., None]).sum(dim=-2)
    error, log_noise = (target - mean).abs(), output[..., -1, :]
    least = X("NOISE", LEAST_NOISE)
    ratio = (error.detach() + least) * (-log_noise).clamp(max=20).exp()
    state = error[..., :-1] + LEAST_NOISE * (log_noise + ratio)[..., :-1]
    reward = error[..., -1:] ** 2 + X("SW", LEAST_NOISE) * (log_noise + ratio.clamp(max=100) ** 2 / 2)[..., -1:]
    losses = weights * (state.mean(dim=-1, keepdim=True) + X("RW", 1) * reward) + X("WD", 0) * (latent * latent).sum(-1, keepdim=True)
    descend([free, *trained], losses, rate)
    return losses.mean(dim=1, keepdim=True)


def _standardise_latents(
    stacks: list[list[Layer]], found: Tensor, inputs: Tensor, like: Tensor
) -> tuple[Tensor, Tensor]:
    """Change z's axes so that the training tasks have mean 0 and covariance I, the prior.

    The axes are the principal components of the tasks' effects on the outcome. Returns the tasks'
    latents on those axes, and the size of each axis's effect.
    """
    tasks, latents = found.shape
    output = predict(stacks, inputs, latents)[0]
    features = (output[:, :-2] / output[:, -1:].exp()).mT.reshape(-1, latents)
    centred = found - found.mean(dim=0)
    effects = centred @ torch.linalg.qr(features).R.T
    sizes_of_effect, axes = torch.linalg.eigh(effects.T @ effects)
    sizes_of_effect = sizes_of_effect.flip(0).clamp(min=1e-12).sqrt()
    standard = effects @ axes.flip(1) / sizes_of_effect  # each column has length 1
    standard *= torch.where((standard * like).sum(dim=0) < 0, -1, 1)
    for part in (part for stack in stacks for part in stack[-1]):
        blocks = part[0].unflatten(1, (latents + 2, -1))
        blocks[:, -2] += found.mean(dim=0) @ blocks[:, :-2]
        blocks[:, :-2] = standard.T @ centred @ blocks[:, :-2] / math.sqrt(tasks)
    return math.sqrt(tasks) * standard, sizes_of_effect


def _restore_units(stack: list[Layer], latents: int, centre: Tensor, spread: Tensor) -> None:
    """Fold the scaling of inputs and outcomes into the first and last layers."""
    inputs = stack[0].weight.shape[1]
    stack[0].weight.div_(spread[:inputs, None])
    stack[0].bias.sub_(centre[:inputs] @ stack[0].weight)
    weight, bias = (part[0].unflatten(1, (latents + 2, -1)) for part in stack[-1])
    centre, spread = (each[inputs : inputs + bias.shape[-1]] for each in (centre, spread))
    weight[:, :-1] *= spread
    bias[:, :-1] *= spread
    bias[:, -2] += centre
    bias[:, -1] += spread.log()
