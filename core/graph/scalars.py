"""What each elementwise operation means, in NumPy. kernels/expressions.py has the same table in OpenCL C."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from tilesam.core.graph.nodes import Array

_AS_IN_NUMPY = "acos acosh asin asinh atan atanh ceil cosh expm1 fmod log log1p mod sign sinh tan"
_erf = np.vectorize(math.erf, otypes=[np.float64])


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return np.asarray(a / b)
    # Integers divide towards zero, as in C.
    return np.asarray((a - np.fmod(a, b)) // b)


def _gelu_tanh(x: Array) -> Array:
    return np.asarray(x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2)


MEANINGS: Mapping[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{f"bit_{name}": getattr(np, f"bitwise_{name}") for name in ("and", "not", "or", "xor")},
    "abs": np.abs,
    "add": np.add,
    "and": np.logical_and,
    "cast": np.asarray,
    "cos": np.cos,
    "cube": lambda x: x * x * x,
    "div": _divide,
    "equal": np.equal,
    "erf": _erf,
    "exp": np.exp,
    "floor": np.floor,
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "gelu_tanh": _gelu_tanh,
    "is_nan": np.isnan,
    "leaky_relu": lambda x, slope: np.where(x < 0, x * slope, x),
    "less": np.less,
    "less_equal": np.less_equal,
    "max": np.maximum,
    "min": np.minimum,
    "mul": np.multiply,
    "neg": np.negative,
    "not": np.logical_not,
    "or": np.logical_or,
    "pow": np.power,
    "relu": lambda x: np.maximum(x, 0),
    "round": np.rint,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sin": np.sin,
    "softplus": lambda x: np.logaddexp(x, 0),
    "sqrt": np.sqrt,
    "square": np.square,
    "sub": np.subtract,
    "tanh": np.tanh,
    "where": np.where,
    "xor": np.logical_xor,
}

PREDICATES = frozenset({"and", "equal", "is_nan", "less", "less_equal", "not", "or", "xor"})

_BINARY = """add and bit_and bit_or bit_xor div equal fmod leaky_relu less less_equal max min mod mul or pow shift_left
    shift_right sub xor"""
ARITIES: Mapping[str, int] = {**dict.fromkeys(_BINARY.split(), 2), "where": 3}
"""Of the operations that take more than one operand."""
