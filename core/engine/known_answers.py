"""Small networks, and the answers that NumPy gives for them.

They are miniatures of SAM's own blocks, so that checking a device builds the kernels that the model needs next.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

from tilesam.core.sam.networks.builder import Graph, Value
from tilesam.core.sam.networks.layers import attention, convolve

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Case:
    name: str
    model: onnx.ModelProto
    feeds: dict[str, Floats]
    answer: Floats


def simplest() -> Case:
    """Needs no tuned kernel on any device."""
    return _case("a sum", (5, 64), lambda x: x + _random(5, 64, seed=1))


def cases() -> list[Case]:
    """Sizes end in the middle of a tile, which is where faults tend to hide."""
    return [
        _case("a convolution", (1, 26, 26, 32), lambda x: _convolution(x, 32, 64, size=3, stride=2)),
        _case("a depthwise convolution", (1, 19, 19, 128), lambda x: _convolution(x, 128, 128, size=3, groups=128)),
        _case("a layer norm", (1, 37, 128), lambda x: _norm(x, 128)),
        _case("a matrix product", (1, 277, 128), lambda x: _linear(x, 128, 128) + x),
        _case("attention", (3, 49, 4, 96), _window_attention),
    ]


def _window_attention(x: Value) -> Value:
    query, key, value = x.split(3, [32] * 3)
    return attention(query, key, value, 32, lambda scores: scores + _random(4, 49, 49))


def _convolution(x: Value, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> Value:
    kernel = _random(outputs, inputs // groups, size, size) / np.float32(size)
    return convolve(x, kernel, _random(outputs), strides=(stride, stride), pads=[size // 2] * 4, group=groups)


def _linear(x: Value, inputs: int, outputs: int) -> Value:
    return x @ (_random(inputs, outputs) / np.float32(inputs**0.5)) + _random(outputs)


def _norm(x: Value, channels: int) -> Value:
    return x.op("LayerNormalization", _random(channels), _random(channels, seed=1), axis=-1, epsilon=1e-5)


def _case(name: str, shape: tuple[int, ...], network: Callable[[Value], Value]) -> Case:
    graph = Graph("check")
    graph.output("y", network(graph.input("x", shape)), ())
    graph.model.graph.output[0].type.tensor_type.ClearField("shape")
    feeds = {"x": _random(*shape, seed=2)}
    (answer,) = ReferenceEvaluator(graph.model).run(None, feeds)
    return Case(name, graph.model, feeds, np.asarray(answer))


def _random(*shape: int, seed: int = 0) -> Floats:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
