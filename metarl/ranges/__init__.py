"""Annotations that say which values a setting may take. The config is checked against them."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from annotated_types import Ge, Gt, Interval

Fraction = Annotated[float, Interval(ge=0, le=1)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
TimeConstant = Annotated[float, Ge(1)]
Count = Annotated[int, Interval(ge=1, le=10**12)]
CountOrZero = Annotated[int, Interval(ge=0, le=10**12)]
TaskCount = Annotated[int, Interval(ge=1, le=100_000)]


class Resolve(NamedTuple):
    """Annotates a setting that `function` puts in canonical form, or refuses with UserError."""

    function: Callable[[Any], Any]
