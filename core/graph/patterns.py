"""Rewrites that recognise the layers which exporters spell out in small operators.

A pattern looks at one node and returns its replacement or None. It need not ask whether the parts have other users:
those keep the old nodes alive.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from tilesam.core.graph import build
from tilesam.core.graph.attention import attention
from tilesam.core.graph.matching import either_order, unscaled
from tilesam.core.graph.nodes import FLOAT, Node, in_order

_TANH_SLOPE = math.sqrt(2 / math.pi)
_GELU_CURVES = {
    "erf": ("gelu", {1: math.sqrt(0.5)}),
    "tanh": ("gelu_tanh", {1: _TANH_SLOPE, 3: 0.044715 * _TANH_SLOPE}),
}
"""For each curve, the operation and the polynomial that the curve is applied to."""
_POWERS = {"square": 2, "cube": 3}


def _near(value: float | None, wanted: float) -> bool:
    return value is not None and math.isclose(value, wanted, rel_tol=1e-6)


def gelu(node: Node) -> Node | None:
    """x (1 + erf(x / √2)) / 2, or its form with tanh, with the half anywhere."""
    product, outer = unscaled(node)
    for left, right in either_order(product, "mul"):
        (x, x_factor), (gate, gate_factor) = unscaled(left), unscaled(right)
        for curve, one in either_order(gate, "add"):
            if curve.op in _GELU_CURVES and one.scalar == 1 and _near(outer * x_factor * gate_factor, 0.5):
                op, wanted = _GELU_CURVES[curve.op]
                found = _polynomial(curve.inputs[0], x)
                if found and found.keys() == wanted.keys() and all(_near(found[n], wanted[n]) for n in wanted):
                    return build.elementwise(op, x)
    return None


def _polynomial(node: Node, x: Node, depth: int = 6) -> dict[int, float] | None:
    """The node as a coefficient for each power of x, however it is bracketed."""
    if node is x:
        return {1: 1.0}
    if node.scalar is not None:
        return {0: node.scalar}
    if not depth or node.op not in ("add", "mul", "div", *_POWERS):
        return None
    terms = [term for source in node.inputs if (term := _polynomial(source, x, depth - 1))]
    if len(terms) < len(node.inputs):
        return None
    if node.op == "add":
        return {n: terms[0].get(n, 0) + terms[1].get(n, 0) for n in {*terms[0], *terms[1]}}
    if node.op == "div":
        divisor = node.inputs[1].scalar
        return {n: each / divisor for n, each in terms[0].items()} if divisor else None
    product = {0: 1.0}
    for factor in terms * _POWERS.get(node.op, 1):
        pairs = [(m + n, a * b) for m, a in product.items() for n, b in factor.items()]
        product = {power: sum(value for n, value in pairs if n == power) for power, _ in pairs}
        if max(product) > max(_POWERS.values()):
            return None
    return product


def _mean(node: Node) -> tuple[Node, tuple[int, ...]] | None:
    return (node.inputs[0], node.attrs["axes"]) if node.op == "reduce" and node.attrs["kind"] == "mean" else None


def _centred(node: Node) -> tuple[Node, tuple[int, ...]] | None:
    """The x and the axes of x - mean(x)."""
    mean = _mean(node.inputs[1]) if node.op == "sub" else None
    return mean if mean and mean[0] is node.inputs[0] else None


def _variances(deviation: Node) -> Iterator[tuple[Node, tuple[int, ...], float]]:
    """The d, axes and epsilon of sqrt(mean(d²) + epsilon)."""
    if deviation.op == "sqrt":
        for variance, epsilon in either_order(deviation.inputs[0], "add"):
            if (mean := _mean(variance)) and epsilon.scalar is not None:
                square, axes = mean
                if square.op in ("square", "mul") and square.inputs[0] is square.inputs[-1]:
                    yield square.inputs[0], axes, epsilon.scalar


def layer_norm(node: Node) -> Node | None:
    """(x - mean(x)) / sqrt(mean((x - mean(x))²) + epsilon), over any axes."""
    if centred := _centred(node.inputs[0]):
        x, axes = centred
        for difference, variance_axes, epsilon in _variances(node.inputs[1]):
            if _centred(difference) == centred and variance_axes == axes:
                return build.normalize(x, axes, epsilon)
    return None


def _reduced(node: Node, kind: str, axes: tuple[int, ...]) -> Node | None:
    matches = node.op == "reduce" and node.attrs["kind"] == kind and node.attrs["axes"] == axes
    return node.inputs[0] if matches else None


def log_of_softmax_total(node: Node) -> Node | None:
    """log(sum(exp(x - max(x)))), with the 1 of the largest term kept out of the sum, where it would swamp the rest."""
    axes = node.inputs[0].attrs.get("axes", ())
    powers = _reduced(node.inputs[0], "sum", axes)
    if not powers or powers.op != "exp" or (shifted := powers.inputs[0]).op != "sub":
        return None
    if _reduced(shifted.inputs[1], "max", axes) is not shifted.inputs[0]:
        return None
    largest = build.cast(build.elementwise("equal", shifted, 0), FLOAT)
    ties = build.elementwise("sub", build.reduce("sum", largest, axes), 1)
    rest = build.reduce("sum", build.elementwise("sub", powers, largest), axes)
    return build.elementwise("log1p", build.elementwise("add", rest, ties))


PATTERNS: Mapping[str, tuple[Callable[[Node], Node | None], ...]] = {
    "mul": (gelu,),
    "div": (gelu, layer_norm),
    "log": (log_of_softmax_total,),
    "matmul": (attention,),
}


def rewrite(outputs: Mapping[str, Node]) -> dict[str, Node]:
    """Apply the patterns from the inputs on, so that each sees the others' results."""
    new: dict[Node, Node] = {}
    for old in in_order(outputs.values()):
        inputs = tuple(new[source] for source in old.inputs)
        node = old if inputs == old.inputs else replace(old, inputs=inputs)
        for pattern in PATTERNS.get(node.op, ()) if node.dtype == FLOAT else ():
            if (match := pattern(node)) and match.shape == node.shape:
                match.name = match.name or node.name
                node = match
                break
        new[old] = node
    return {name: new[node] for name, node in outputs.items()}
