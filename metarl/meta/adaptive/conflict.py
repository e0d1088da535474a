"""Whether the same states and actions have come to have other outcomes.

TD errors cannot tell: they also jump whenever a learner reaches states that it knows little of.
"""

import numpy as np

MARGIN = 10.0  # an outcome conflicts if it is so many times further off than its neighbours'
SHARE, LEAST_MATCHES = 0.6, 15
REACH = 4.0  # a match may be so many times further than its own nearest neighbour
MOST_REGRESSORS = 64


def conflicts(
    new_inputs: np.ndarray, new_outcomes: np.ndarray, inputs: np.ndarray, outcomes: np.ndarray
) -> bool:
    """Each new step is matched with the nearest old one, and that with another at least as far.

    Under one task the two pairs' outcomes differ about equally, wherever the policy has gone.
    """
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0)
    new, old = ((each - centre) / np.where(spread, spread, 1) for each in (new_inputs, inputs))
    rng = np.random.default_rng(len(inputs))

    def distances(points: np.ndarray) -> np.ndarray:
        """Squared. The jitter spreads the matches among equal steps."""
        squares = (points**2).sum(axis=1)[:, None] + (old**2).sum(axis=1) - 2 * points @ old.T
        return squares + 1e-8 * rng.random(squares.shape)

    to_old = distances(new)
    matches, chosen = np.unique(to_old.argmin(axis=1), return_index=True)
    if len(matches) < LEAST_MATCHES:
        return False
    gaps, beyond = to_old[chosen, matches], distances(old[matches])
    beyond[np.arange(len(matches)), matches] = np.inf
    near = gaps <= REACH**2 * beyond.min(axis=1) + 1e-6
    others = np.where(beyond >= gaps[:, None], beyond, np.inf).argmin(axis=1)

    # Outcomes are compared less their linear trend, which makes far neighbours nearly as good.
    x = old[:, :MOST_REGRESSORS]
    slopes = np.linalg.solve(x.T @ x + 1e-3 * np.eye(x.shape[1]), x.T @ outcomes)
    residuals = outcomes - x @ slopes
    off = new_outcomes[chosen] - new[chosen, :MOST_REGRESSORS] @ slopes - residuals[matches]
    usual = np.abs(residuals[others] - residuals[matches]) + 1e-4 * np.abs(outcomes).mean(axis=0)
    telling = near[:, None] & (outcomes[matches] != 0)  # a sparse reward may just have been found
    return bool((telling & (np.abs(off) > MARGIN * usual)).mean(axis=0).max() >= SHARE)
