"""Each layer is recognised in the forms that exporters write, and its look-alikes are not."""

import math

import numpy as np
import pytest

from support.interpreter import checked_steps
from support.opencl import Graph

SLOPE = math.sqrt(2 / math.pi)


def _tanh_gate(g, x, cube, weight=0.044715):
    return g.Add(1.0, g.Tanh(g.Mul(SLOPE, g.Add(x, g.Mul(weight, cube)))))


def _fast_gate(g, x):
    return g.Add(g.Tanh(g.Mul(g.Mul(x, SLOPE), g.Add(1.0, g.Mul(g.Mul(x, 0.044715), x)))), 1.0)


GELUS = {
    "torchscript": ("gelu", lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, math.sqrt(2))), 1.0)), 0.5)),
    "dynamo": ("gelu", lambda g, x: g.Mul(x, g.Mul(0.5, g.Add(g.Erf(g.Div(x, math.sqrt(2))), 1.0)))),
    "keras": ("gelu", lambda g, x: g.Mul(g.Mul(0.5, x), g.Add(1.0, g.Erf(g.Mul(x, math.sqrt(0.5)))))),
    "tanh by products": ("gelu_tanh", lambda g, x: g.Mul(0.5, g.Mul(x, _tanh_gate(g, x, g.Mul(x, g.Mul(x, x)))))),
    "tanh by a power": ("gelu_tanh", lambda g, x: g.Mul(g.Mul(x, 0.5), _tanh_gate(g, x, g.Pow(x, 3.0)))),
    "tanh factored": ("gelu_tanh", lambda g, x: g.Mul(g.Mul(x, 0.5), _fast_gate(g, x))),
    "another slope": (None, lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 1.4)), 1.0)), 0.5)),
    "no half": (None, lambda g, x: g.Mul(x, g.Add(g.Erf(g.Div(x, math.sqrt(2))), 1.0))),
    "another cubic": (None, lambda g, x: g.Mul(g.Mul(x, 0.5), _tanh_gate(g, x, g.Pow(x, 3.0), 0.05))),
    "a square": (None, lambda g, x: g.Mul(g.Mul(x, 0.5), _tanh_gate(g, x, g.Pow(x, 2.0)))),
}


@pytest.mark.parametrize("form", GELUS)
def test_gelu(form):
    g, (activation, write) = Graph(), GELUS[form]
    steps = checked_steps(g, write(g, g.MatMul(g.input(5, 8), g.weights(8, 8))))
    assert steps[0].activation == activation
    assert (len(steps) == 1) == bool(activation)


def _layer_norm(g, x, axis, variance_axis, square):
    centred = g.Sub(x, g.ReduceMean(x, [axis]))
    # SAM's LayerNorm2d subtracts the mean a second time.
    again = g.Sub(x, g.ReduceMean(x, [axis]))
    return g.Div(again, g.Sqrt(g.Add(g.ReduceMean(square(centred), [variance_axis]), 1e-6)))


@pytest.mark.parametrize("axis", [-1, 1])
@pytest.mark.parametrize("by_power", [True, False])
def test_layer_norm(axis, by_power):
    g = Graph()
    normal = _layer_norm(g, g.input(2, 8, 3, 8), axis, axis, lambda d: g.Pow(d, 2.0) if by_power else g.Mul(d, d))
    kinds = [type(step).__name__ for step in checked_steps(g, normal)]
    assert kinds == (["Normalize"] if axis == -1 else ["Map", "Normalize", "Map"])


def test_a_variance_over_another_axis_is_no_layer_norm():
    g = Graph()
    steps = checked_steps(g, _layer_norm(g, g.input(4, 4), 1, 0, lambda d: g.Pow(d, 2.0)))
    assert "Normalize" not in [type(step).__name__ for step in steps]


def _guarded(g, weights):
    return g.Where(g.IsNaN(weights), 0.0, weights)


def _flat_softmax(g, scores):
    return g.Reshape(g.Softmax(g.Reshape(scores, [-1, 5])), [2, 3, 5, 5])


ROW_MASKED = np.float32([[0]] * 4 + [[-np.inf]])
ATTENTIONS = {
    "scaled scores": (True, lambda g, q, k: g.Softmax(g.Div(g.MatMul(q, k), 4.0))),
    "scaled operands": (True, lambda g, q, k: g.Softmax(g.MatMul(g.Mul(q, 0.5), g.Mul(k, 0.5)))),
    "scaled bias": (True, lambda g, q, k: g.Softmax(g.Mul(g.Add(g.weights(3, 5, 5), g.MatMul(q, k)), 0.3))),
    "flattened": (True, lambda g, q, k: _flat_softmax(g, g.MatMul(q, k))),
    "guarded": (True, lambda g, q, k: _guarded(g, g.Softmax(g.Add(g.MatMul(q, k), np.zeros((5, 5), "f"))))),
    "guard that matters": (False, lambda g, q, k: _guarded(g, g.Softmax(g.Add(g.MatMul(q, k), ROW_MASKED)))),
    "over the queries": (False, lambda g, q, k: g.Softmax(g.MatMul(q, k), axis=2)),
}


@pytest.mark.parametrize("form", ATTENTIONS)
def test_attention(form):
    g, (is_attention, write) = Graph(), ATTENTIONS[form]
    weights = write(g, g.input(2, 3, 5, 8), g.Transpose(g.input(2, 3, 5, 8), perm=[0, 1, 3, 2]))
    kinds = [type(step).__name__ for step in checked_steps(g, g.MatMul(weights, g.input(2, 3, 5, 8)))]
    assert ("Attention" in kinds) == ("Product" not in kinds) == is_attention
