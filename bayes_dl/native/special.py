"""SciPy's special functions on lanes. Unlike exp and log they are called one lane at a time, on doubles."""

import ctypes
import re
from functools import cache

from llvmlite import binding
from scipy import LowLevelCallable

from bayes_dl.native.simd import DOUBLE, INDEX, SMALL_INTEGER, WIDTH, Lanes, declared


@cache
def _symbol(name: str, arity: int) -> str:
    """Make the version for real numbers, among those that Cython exports, known to LLVM."""
    from scipy.special import cython_special

    signature = f"double ({'double, ' * arity}int __pyx_skip_dispatch)"
    capsule = next(
        capsule
        for key, capsule in cython_special.__pyx_capi__.items()
        if re.fullmatch(rf"(__pyx_fuse[_\d]+)?{name}", key)
        and LowLevelCallable(capsule).signature == signature
    )
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature.encode())
    binding.add_symbol(f"bayes_dl_{name}", address)
    return f"bayes_dl_{name}"


def special(name: str, *arguments: Lanes) -> Lanes:
    builder, symbol = arguments[0].builder, _symbol(name, len(arguments))
    function = declared(builder, symbol, DOUBLE.scalar, *[DOUBLE.scalar] * len(arguments), SMALL_INTEGER)
    result = arguments[0].value
    for lane in map(INDEX, range(WIDTH)):
        scalars = [builder.extract_element(argument.value, lane) for argument in arguments]
        result = builder.insert_element(result, builder.call(function, [*scalars, SMALL_INTEGER(0)]), lane)
    return arguments[0].like(result)
