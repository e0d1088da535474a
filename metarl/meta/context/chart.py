"""Coordinates for the training tasks, along the curve or surface that their latents lie on.

One task parameter often traces a curve through several latents, which a policy would have to learn
to unbend. This is Isomap (Tenenbaum, de Silva and Langford, 2000), on ranks of distances, so that
tasks end up evenly spread.
"""

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

AXES, NEIGHBOURS = 4, 8


def chart(points: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """With a mean square length of 1, and turned to lie as near as it can to the `earlier`."""
    ranks = cdist(points, points).argsort(axis=1, kind="stable").argsort(axis=1)
    ranks = np.maximum(ranks, ranks.T)
    squares = shortest_path(ranks * np.maximum(1, ranks / NEIGHBOURS) ** 2) ** 2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    values, vectors = np.linalg.eigh(-centred)
    found, axes = np.zeros_like(earlier, float), min(earlier.shape)
    found[:, :axes] = (vectors * np.sqrt(values.clip(min=0)))[:, ::-1][:, :axes]
    found /= np.sqrt((found**2).sum(axis=1).mean())
    return found @ orthogonal_procrustes(found, earlier)[0] if earlier.any() else found
