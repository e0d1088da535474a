"""Vectors whose arithmetic is written as LLVM code, so that a formula reads as it is printed."""

from functools import partialmethod
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from metarl.tape.simd import FLOAT, INDEX, LANE, call, on_vectors


class Lanes:
    """Each operation is rounded alone, and only `times_plus` may be fused."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _new(self, value: Any) -> "Lanes":
        return Lanes(self.builder, value)

    def _like(self, other: Any) -> Any:
        return other.value if isinstance(other, Lanes) else self.value.type(other)

    def _apply(self, name: str, other: Any) -> "Lanes":
        name = name if self.value.type.element == LANE else f"f{name}"
        return self._new(getattr(self.builder, name)(self.value, self._like(other)))

    def _reflected(self, name: str, other: Any) -> "Lanes":
        return self._new(self._like(other))._apply(name, self)

    __add__ = __radd__ = partialmethod(_apply, "add")
    __mul__ = __rmul__ = partialmethod(_apply, "mul")
    __sub__, __rsub__ = partialmethod(_apply, "sub"), partialmethod(_reflected, "sub")
    __truediv__ = partialmethod(_apply, "div")
    __lshift__, __rshift__ = partialmethod(_apply, "shl"), partialmethod(_apply, "ashr")

    def choose(self, comparison: str, other: Any, yes: Any, no: Any) -> "Lanes":
        """`yes` where the comparison with `other` holds. NaN is unequal, and nothing else."""
        compare = self.builder.fcmp_unordered if comparison == "!=" else self.builder.fcmp_ordered
        holds = compare(comparison, self.value, self._like(other))
        return self._new(self.builder.select(holds, self._like(yes), self._like(no)))

    def clamp(self, low: float, high: float) -> "Lanes":
        raised = self.choose("<", low, low, self)
        return raised.choose(">", high, high, raised)

    def times_plus(self, factor: Any, addend: Any) -> "Lanes":
        terms = self.value, self._like(factor), self._like(addend)
        return self._new(on_vectors(self.builder, "fmuladd", *terms))

    def polynomial(self, *coefficients: float) -> "Lanes":
        """From the highest power down."""
        total = self._new(self._like(coefficients[0]))
        for coefficient in coefficients[1:]:
            total = total.times_plus(self, coefficient)
        return total

    def cast(self, how: str, element: Any) -> "Lanes":
        kind = ir.VectorType(element, self.value.type.count)
        return self._new(getattr(self.builder, how)(self.value, kind))

    def llvm(self, name: str) -> "Lanes":
        return self._new(on_vectors(self.builder, name, self.value))

    def libm(self, name: str, *others: "Lanes") -> "Lanes":
        """The C library's function, a lane at a time."""
        builder, result = self.builder, cgutils.alloca_once_value(self.builder, self.value)
        with cgutils.for_range(builder, INDEX(self.value.type.count)) as loop:
            args = [builder.extract_element(each.value, loop.index) for each in (self, *others)]
            place = builder.gep(builder.bitcast(result, FLOAT.as_pointer()), [loop.index])
            builder.store(call(builder, name, FLOAT, *args), place)
        return self._new(builder.load(result))
