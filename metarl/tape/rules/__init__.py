"""Each PyTorch operator that a tape can hold, in terms of the tape's own few instructions.

A rule has the name and arguments of its ATen operator, and serves the in-place form too. Its
results may have any shape with the right elements in the right order.

PyTorch's own decompositions serve the operators that have no rule. They take seconds to import,
so the common ones have a rule even where a decomposition exists.
"""

from collections.abc import Callable
from typing import Any

from metarl.tape.rules import indexing, layers, pointwise, reductions

RULES: dict[str, Callable[..., Any]] = {
    **pointwise.RULES,
    **reductions.RULES,
    **indexing.RULES,
    **layers.RULES,
}
