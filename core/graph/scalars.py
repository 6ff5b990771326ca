"""What each elementwise operation means, in NumPy. kernels/expressions.py has the same table in OpenCL C."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from tilesam.core.graph.nodes import Array

_erf = np.vectorize(math.erf, otypes=[np.float64])


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return np.asarray(a / b)
    # Integers divide towards zero, as in C.
    return np.asarray((a - np.fmod(a, b)) // b)


MEANINGS: Mapping[str, Callable[..., Array]] = {
    "abs": np.abs,
    "add": np.add,
    "and": np.logical_and,
    "cast": np.asarray,
    "cos": np.cos,
    "div": _divide,
    "equal": np.equal,
    "erf": _erf,
    "exp": np.exp,
    "floor": np.floor,
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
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
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sin": np.sin,
    "sqrt": np.sqrt,
    "square": np.square,
    "sub": np.subtract,
    "tanh": np.tanh,
    "where": np.where,
}

PREDICATES = frozenset({"and", "equal", "less", "less_equal", "not", "or"})
