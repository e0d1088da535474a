"""What a kernel with outside code in it gets, and metarl's own kernels do not pay for."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import numba
from numba.core import cgutils
from numba.core.caching import NullCache
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import _OverloadFunctionTemplate

from metarl.errors import UserError
from metarl.fingerprint.origin import is_outside, package_of


@contextmanager
def bounds_checked(owners: str, held: Iterable[object]) -> Iterator[None]:
    """Check every index that is compiled meanwhile, since outside code hands indices to ours."""

    def check(context: Any, builder: Any, index: Any, length: Any, axis: Any = None) -> None:
        name, ours = context.fndesc.qualname, context.fndesc.modname.startswith(("metarl", "numba"))
        message = f"{owners} gave an index" if ours else f"{name} used an index"
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, length)):
            message += " that is out of bounds for its array"
            context.call_conv.return_user_exc(builder, UserError, (message,))

    config: Any = numba.config
    defaults = config.BOUNDSCHECK, cgutils.do_boundscheck
    config.BOUNDSCHECK, cgutils.do_boundscheck = 1, check
    try:
        for helper in reversed(list(held)):  # a user's @njit has frozen values, and no checks
            if isinstance(helper, Dispatcher) and is_outside(helper.py_func.__globals__):
                vars(helper)["_cache"] = NullCache()
                helper.recompile()
        yield
    finally:
        config.BOUNDSCHECK, cgutils.do_boundscheck = defaults


def forget_callees() -> None:
    """Numba keeps each function that it has compiled, with the globals that it then saw."""
    template: Any
    for template in _OverloadFunctionTemplate.__subclasses__():
        namespace = template.key.__globals__ if isinstance(template.key, FunctionType) else None
        if namespace and (package_of(namespace) == "metarl" or is_outside(namespace)):
            template._impl_cache.clear()


def refuse_global_generators(owners: str, compiled: Any) -> None:
    if re.search(r"numba_get_(np|py)_random_state", compiled.library.get_llvm_str()):
        raise UserError(
            f"{owners} draws from np.random or random, which no seed governs in compiled code; "
            "draw from `rng` with uniform, below or normal of metarl.streams"
        )
