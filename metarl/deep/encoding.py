"""Between a world's values (see `protocols.spaces`) and the features that networks use."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete
from numba import types
from numba.extending import overload

from metarl.errors import UserError
from metarl.jit import compiled, inline
from metarl.protocols.spaces import action_bounds, category_counts, count_values
from metarl.streams import Stream, below, fill_normal, uniform

MOST_FEATURES = 100_000


def count_features(space: Space) -> int:
    if (count := int(np.maximum(category_counts(space), 1).sum())) > MOST_FEATURES:
        raise UserError(f"{space} makes {count:,} features; the limit is {MOST_FEATURES:,}")
    return count


def real_features(space: Space) -> np.ndarray:
    counts = category_counts(space)
    return np.repeat(counts == 0, np.maximum(counts, 1))


def place_values(space: Space) -> np.ndarray:
    """What each one-hot feature adds to the number of a finite space's value; else zeros."""
    counts = category_counts(space)
    if (count_values(space) or math.inf) >= 2**63:
        return np.zeros(count_features(space), np.int64)
    strides = counts.prod() // counts.cumprod()
    return np.concatenate([each * np.arange(n) for n, each in zip(counts, strides, strict=True)])


def _numbers(value: Any) -> Any:
    return np.ravel(value)


@overload(_numbers, inline="always")
def _compiled_numbers(value):  # type: ignore[no-untyped-def]  # Numba compares the signatures
    return (lambda value: (value,)) if isinstance(value, types.Number) else (lambda value: value)


@compiled
class Observations(NamedTuple):
    counts: np.ndarray

    def encode(self, value: Any, out: np.ndarray) -> None:
        given, at = _numbers(value), 0
        if len(given) != len(self.counts):
            raise UserError("the env gave an observation that is not the size of its space")
        for index in range(len(self.counts)):
            number, count = np.float64(given[index]), self.counts[index]
            if count == 0:
                out[at] = number
                if not math.isfinite(out[at]):
                    raise UserError("the env gave NaN or infinity in an observation")
            elif 0 <= number < count:
                for category in range(count):
                    out[at + category] = category == number
            else:
                raise UserError("the env gave an observation that lies outside its space")
            at += max(count, 1)


@compiled
class RealActions(NamedTuple):
    centre: np.ndarray
    radius: np.ndarray
    scaled: np.ndarray  # scratch space

    def decode(self, action: np.ndarray) -> np.ndarray:
        for index in range(len(self.scaled)):
            within = min(max(action[index], -1.0), 1.0)
            self.scaled[index] = self.centre[index] + self.radius[index] * within
        return self.scaled

    def randomise(self, action: np.ndarray, rng: Stream) -> None:
        for index in range(len(self.scaled)):
            action[index] = 2 * uniform(rng) - 1

    def draw_noise(self, noise: np.ndarray, rng: Stream) -> None:
        fill_normal(rng, noise)


@inline
def _choose(scores: np.ndarray, first: int, count: int) -> int:
    """The first of the highest scores, which become one-hot."""
    best = 0
    for index in range(1, count):
        if scores[first + index] > scores[first + best]:
            best = index
    for index in range(count):
        scores[first + index] = index == best
    return best


@compiled
class Choices(NamedTuple):
    counts: np.ndarray
    chosen: np.ndarray  # scratch space

    def decode(self, action: np.ndarray) -> np.ndarray:
        first = 0
        for index in range(len(self.counts)):
            self.chosen[index] = _choose(action, first, self.counts[index])
            first += self.counts[index]
        return self.chosen

    def randomise(self, action: np.ndarray, rng: Stream) -> None:
        first = 0
        for count in self.counts:
            action[first : first + count] = 0
            action[first + below(rng, count)] = 1
            first += count

    def draw_noise(self, noise: np.ndarray, rng: Stream) -> None:
        """Gumbel's: added to logits, it makes the highest a draw from their softmax."""
        for index in range(len(noise)):
            noise[index] = -math.log(-math.log(max(uniform(rng), 1e-300)))


@compiled
class OneChoice(NamedTuple):
    counts: np.ndarray

    randomise = Choices.randomise  # type: ignore[misc]
    draw_noise = Choices.draw_noise  # type: ignore[misc]

    def decode(self, action: np.ndarray) -> int:
        return _choose(action, 0, self.counts[0])


Actions = RealActions | Choices | OneChoice


def observation_encoder(space: Space) -> Observations:
    return Observations(category_counts(space))


def action_decoder(space: Space) -> Actions:
    if isinstance(space, Box):
        low, high = action_bounds(space)
        return RealActions((high + low) / 2, (high - low) / 2, np.zeros_like(low))
    if not (counts := category_counts(space)).all():
        raise UserError(f"real actions must be one Box, and this env's are {space}")
    if isinstance(space, Discrete):
        return OneChoice(counts)  # type: ignore[call-arg]  # mypy takes shared methods for fields
    return Choices(counts, 0 * counts)
