"""Learning the task model from the training tasks' transitions, with no sight of their parameters.

Each training task has a free latent z, fitted along with the network to predict its outcomes.
"""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from metarl.deep.networks import Architecture, Network, descend, layers
from metarl.deep.program import Program
from metarl.meta.context.belief import QUANTILES, TaskModel, outcome
from metarl.streams import Keys

BATCH = 120  # transitions to an update, shared equally by the tasks
LEARNING_RATE = 0.01  # falls linearly to 0
LEAST_NOISE = 0.005  # as a share of an outcome's spread; it keeps the posterior well conditioned
FIRST_SPREAD = 0.1  # of the latents, before fitting
CALIBRATION_SAMPLE = 4096


def fit(
    model: TaskModel,
    transitions: tuple[np.ndarray, ...],
    keys: Keys,
    updates: int,
    backend: tuple[str, bool],
) -> None:
    """Train the model in place. `transitions` is (s, a, r, s′), each [members, tasks, n, ...]."""
    observation, action, reward, next_observation = map(torch.from_numpy, transitions)
    columns = [observation, action, outcome(observation, next_observation, reward)]
    data = torch.cat(columns, dim=-1).numpy()
    members, tasks, length, width = data.shape
    centres = np.stack([each.mean(axis=(0, 1), dtype=float) for each in data])
    spreads = np.stack([each.std(axis=(0, 1), dtype=float) for each in data])
    spreads[spreads < 1e-8] = 1
    data = ((data - centres[:, None, None]) / spreads[:, None, None]).astype(np.float32)

    rngs, latents = [np.random.default_rng(key) for key in keys], model.relevance.shape[1]
    network = Network.zeros(Architecture(model.sizes), members, backend[0])
    codes = Network.zeros(Architecture((0, tasks * latents)), members, backend[0])
    network.weights.copy_(model.weights)
    first = np.stack([rng.normal(0, FIRST_SPREAD, tasks * latents) for rng in rngs])
    codes.weights.copy_(torch.from_numpy(first))

    each = math.ceil(BATCH / tasks)
    batch = np.zeros((members, tasks * each, width), np.float32)
    rate, loss = np.zeros((2, members, 1, 1), np.float32)
    args, everyone = (network, codes, batch, rate), np.ones(members, bool)
    step = Program(partial(_descend, tasks), args, loss, everyone, *backend).run
    owners = np.repeat(np.arange(tasks), each)
    for update in range(updates):
        for member, rng in enumerate(rngs):
            batch[member] = data[member, owners, rng.integers(length, size=len(owners))]
        rate[:] = LEARNING_RATE * (1 - update / updates)
        step()

    for member, rng in enumerate(rngs):
        weights = network.weights[member : member + 1].cpu().double()
        found = codes.weights[member].cpu().double().reshape(tasks, latents)
        sample = rng.choice(data[member].reshape(-1, width), CALIBRATION_SAMPLE)
        inputs = torch.from_numpy(sample[None, :, : model.sizes[0]]).double()
        if weights.isfinite().all():  # else the member has diverged, and its NaNs will say so
            standard, effect = _standardise_latents(weights, model.sizes, found, inputs)
            shares = torch.linspace(0, 1, QUANTILES).double()
            model.quantiles[member] = standard.quantile(shares, dim=0).T.flatten()
            # The root, since what moves one step's outcome little may still change the policy.
            model.relevance[member] = (effect / effect[0]).sqrt()
        units = torch.from_numpy(centres[member]), torch.from_numpy(spreads[member])
        _restore_units(weights, model.sizes, *units)
        model.weights[member] = weights[0]


def _descend(tasks: int, network: Network, codes: Network, batch: Tensor, rate: Tensor) -> Tensor:
    """One step on the absolute error, which outliers sway little; σ learns to match that error."""
    trainable, free = network.trainable(), codes.trainable()
    inputs, target = batch[..., : network.sizes[0]], batch[..., network.sizes[0] :]
    *features, mean, log_noise = trainable(inputs).split(target.shape[-1], dim=-1)
    owners = torch.eye(tasks, device=batch.device).repeat_interleave(batch.shape[1] // tasks, 0)
    latent = owners.expand(len(batch), -1, -1) @ free.layers[0].bias.reshape(len(batch), tasks, -1)
    for feature, coordinate in zip(features, latent.split(1, dim=-1), strict=True):
        mean = mean + feature * coordinate
    error = (target - mean).abs()
    misfit = log_noise + (error.detach() + LEAST_NOISE) * (-log_noise).exp()
    losses = (error + LEAST_NOISE * misfit).mean(dim=-1, keepdim=True)
    descend([free, trainable], losses, rate)
    return losses.mean(dim=1, keepdim=True)


def _standardise_latents(
    weights: Tensor, sizes: tuple[int, ...], found: Tensor, inputs: Tensor
) -> tuple[Tensor, Tensor]:
    """Change z's axes so that the training tasks have mean 0 and covariance I, the prior.

    The axes are the principal components of the tasks' effects on the outcome. Returns the tasks'
    latents on those axes, and the size of each axis's effect.
    """
    (tasks, latents), stack = found.shape, layers(weights, sizes)
    output = Architecture(sizes).apply(stack, inputs)[0].unflatten(1, (latents + 2, -1))
    features = (output[:, :-2] / output[:, -1:].exp()).mT.reshape(-1, latents)
    centred = found - found.mean(dim=0)
    effects = centred @ torch.linalg.qr(features).R.T
    sizes_of_effect, axes = torch.linalg.eigh(effects.T @ effects)
    sizes_of_effect = sizes_of_effect.flip(0).clamp(min=1e-12).sqrt()
    standard = effects @ axes.flip(1) / sizes_of_effect  # each column has length 1
    for part in stack[-1]:
        blocks = part[0].unflatten(1, (latents + 2, -1))
        blocks[:, -2] += found.mean(dim=0) @ blocks[:, :-2]
        blocks[:, :-2] = standard.T @ centred @ blocks[:, :-2] / math.sqrt(tasks)
    return math.sqrt(tasks) * standard, sizes_of_effect


def _restore_units(weights: Tensor, sizes: tuple[int, ...], centre: Tensor, spread: Tensor) -> None:
    """Fold the scaling of inputs and outcomes into the first and last layers."""
    stack, inputs = layers(weights, sizes), sizes[0]
    stack[0].weight.div_(spread[:inputs, None])
    stack[0].bias.sub_(centre[:inputs] @ stack[0].weight)
    weight, bias = (part[0].unflatten(1, (-1, len(spread) - inputs)) for part in stack[-1])
    weight[:, :-1] *= spread[inputs:]
    bias[:, :-1] *= spread[inputs:]
    bias[:, -2] += centre[inputs:]
    bias[:, -1] += spread[inputs:].log()
