"""Calling a Python function from a kernel, in a tenth of the time that Numba's `objmode` takes."""

import ctypes
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic, overload


def call_python(address: int, first: int, second: int) -> None:
    """Call the function whose `id` is `address`. The caller sees to it that the function lives."""
    ctypes.cast(int(address), ctypes.py_object).value(int(first), int(second))


@overload(call_python)
def _compile_call(address, first, second):  # type: ignore[no-untyped-def]
    return lambda address, first, second: _call(address, first, second)


@intrinsic
def _call(typing: Any, address: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        numbers = [python.long_from_longlong(number) for number in args[1:]]
        result = python.call_function_objargs(builder.inttoptr(args[0], python.pyobj), numbers)
        for each in (*numbers, result):
            python.decref(each)  # which allows null
        python.gil_release(lock)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)  # the function's own exception, with its frames
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, types.int64), generate
