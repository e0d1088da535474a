"""Learning the task model from the training tasks' transitions, with no sight of their parameters.

Each training task has a free latent z, fitted along with the network to predict its outcomes.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from metarl.deep.networks import Architecture, Network, descend, xavier
from metarl.deep.program import Program
from metarl.meta.context.belief import LatentBelief, TaskModel, predict
from metarl.meta.context.calibration import calibrate
from metarl.streams import Keys

BATCH = 128
LEARNING_RATE = 0.01  # falls linearly to 0
LEAST_NOISE = 0.05  # of an outcome's spread, since the model's errors are not independent
NOISE_WEIGHT = 0.005  # of σ's loss, so that it hardly shapes the hidden layers
FIRST_SPREAD = 0.1  # of the latents, before fitting
CALIBRATION_SAMPLE = 4096
MOST_WEIGHT = 20


def fit(
    belief: LatentBelief,
    model: TaskModel,
    rows: np.ndarray,
    owners: np.ndarray,
    keys: Keys,
    updates: int,
    backend: tuple[str, bool],
    earlier: Sequence[Tensor] = (),
) -> Sequence[Tensor]:
    """Train the model, going on from what an `earlier` fit returned.

    `rows`, from `as_row`, are overwritten; `owners` are their tasks.
    """
    (members, count, width), tasks = rows.shape, int(owners.max()) + 1
    rngs, everyone = [np.random.default_rng(key) for key in keys], np.ones(members, bool)
    sizes = (0, tasks * belief.latents), belief.sizes
    codes, network = (Network.zeros(Architecture(each), members, backend[0]) for each in sizes)
    units, chances = np.zeros((members, 2, width)), np.zeros((members, count))
    draws = np.zeros((members, updates, BATCH), np.int32)
    for member, rng in enumerate(rngs):
        for first in range(0, width, 32):  # a few columns at a time, for their copies in float64
            part, (centre, spread) = (x[member, :, first : first + 32] for x in (rows, units))
            centre[:], spread[:] = part.mean(0, dtype=float), part.std(0, dtype=float)
            spread[spread <= 1e-7 * np.abs(centre)] = 1
            part[:] = (part - centre) / spread
        network.weights[member] = torch.from_numpy(xavier(network.sizes, rng))
        codes.weights[member] = torch.from_numpy(rng.normal(0, FIRST_SPREAD, sizes[0][1]))
        chances[member] = 1 + np.abs(np.nan_to_num(rows[member, :, -1]))  # so rare rewards are met
        chances[member] /= chances[member].mean()
        drawn = chances[member] * scarcity(rows[member, :, -1], owners)
        draws[member] = rng.choice(count, draws.shape[1:], p=drawn / drawn.sum())
    if earlier:
        codes.weights[:], network.weights[:] = earlier

    batch = np.zeros((members, BATCH, width), np.float32)
    owner, weight = np.zeros((2, members, BATCH, 1), np.float32)
    rate, loss = np.zeros((2, members, 1, 1), np.float32)
    args = network, codes, batch, owner, weight, rate
    step = Program(partial(_descend, tasks), args, loss, everyone, *backend).run
    for update in range(updates):
        at = np.arange(members)[:, None], draws[:, update]
        batch[:], weight[..., 0], owner[..., 0] = rows[at], 1 / chances[at], owners[at[1]]
        rate[:] = LEARNING_RATE * (1 - update / updates)
        step()

    for member, rng in enumerate(rngs):
        weights = network.weights[member, None].cpu().double()
        latents = codes.weights[member].cpu().double().reshape(tasks, -1)
        sample = torch.from_numpy(rng.choice(rows[member], CALIBRATION_SAMPLE)).double()[None]
        own = TaskModel(*(part[member] for part in model))
        calibrate(belief, own, weights, latents, sample, [*torch.from_numpy(units[member])])
    return codes.weights.clone(), network.weights.clone()


def scarcity(rewards: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """A weight above 1 for an unusual reward in a task that has had few. Dense rewards all get 1.

    Else the latents would all go to the tasks that the policy already solves.
    """
    unusual = rewards != np.median(rewards)
    shares = np.bincount(owners, unusual) / np.bincount(owners).clip(min=1)
    weights = shares.mean() / (shares + shares.mean() / MOST_WEIGHT + 1e-12)
    return np.where(unusual, weights.clip(min=1)[owners], 1)


def _descend(
    tasks: int,
    network: Network,
    codes: Network,
    batch: Tensor,
    owner: Tensor,
    weight: Tensor,
    rate: Tensor,
) -> Tensor:
    """One step. σ learns to match the error, and does not weigh it.

    The state's error is absolute, which outliers sway little. The reward's is squared, since the
    median of a sparse one is 0.
    """
    trained, free = network.trainable(), codes.trainable()
    chosen = (owner == torch.arange(tasks, device=batch.device)).float()
    latent = chosen @ free.layers[0].bias.reshape(len(batch), tasks, -1)
    output = predict(trained.layers, batch, latent.shape[-1])
    mean = output[..., -2, :] + (output[..., :-2, :] * latent[..., None]).sum(dim=-2)
    error, log_noise = (batch[..., network.sizes[0] :] - mean).abs(), output[..., -1, :]
    ratio = (error.detach() + LEAST_NOISE) * (-log_noise).clamp(max=20).exp()
    state = error + NOISE_WEIGHT * (log_noise + ratio)
    reward = error**2 + NOISE_WEIGHT * (log_noise + ratio.clamp(max=100) ** 2 / 2)
    losses = weight * (state[..., :-1].mean(dim=-1, keepdim=True) + reward[..., -1:])
    descend([free, trained], losses, rate)
    return losses.mean(dim=1, keepdim=True)
