"""Networks in the style of those that other importers get wrong, with seeded weights."""

import numpy as np
from onnx import helper

from support.opencl import Graph


def declared(model, *shape):
    """The model, with this shape declared for its first input."""
    first = model.graph.input[0]
    first.CopyFrom(helper.make_tensor_value_info(first.name, first.type.tensor_type.elem_type, shape))
    return model


def _conv(g, x, channels, filters, size=3, stride=1, **attributes):
    depth = channels // attributes.get("group", 1)
    weights = g.weights(filters, depth, size, size, scale=(depth * size * size) ** -0.5)
    padding = {} if "auto_pad" in attributes else {"pads": [size // 2] * 4}
    return g.Conv(x, weights, g.weights(filters, scale=0.1), strides=[stride] * 2, **padding, **attributes)


def _normalized(g, x, channels):
    scale, variance = (1 + np.abs(g.weights(channels, scale=0.2)) for _ in range(2))
    return g.BatchNormalization(x, scale, g.weights(channels, scale=0.1), g.weights(channels, scale=0.1), variance)


def _bottleneck(g, x, channels, filters, stride):
    narrow = filters // 4
    y = g.Relu(_normalized(g, _conv(g, x, channels, narrow, 1), narrow))
    y = g.Relu(_normalized(g, _conv(g, y, narrow, narrow, 3, stride), narrow))
    y = _normalized(g, _conv(g, y, narrow, filters, 1), filters)
    return g.Relu(g.Add(y, _normalized(g, _conv(g, x, channels, filters, 1, stride), filters)))


def _resized_like(g, x, other):
    sizes = g.Concat(g.Slice(g.Shape(x), [0], [2]), g.Slice(g.Shape(other), [2], [4]), axis=0)
    return g.Resize(x, "", "", sizes, mode="linear", coordinate_transformation_mode="pytorch_half_pixel")


def yolact(width=16):
    """At 550×550 its pyramid has sides of 69, 35, 18, 9 and 5, and so the real network's 19,248 anchors."""
    g, depth = Graph(), 2 * width
    x = g.Relu(_normalized(g, _conv(g, g.input(1, 3, 550, 550), 3, width, 7, 2), width))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    laterals, channels = [], width
    for stride in (1, 2, 2, 2):
        x, channels = _bottleneck(g, x, channels, 2 * channels, stride), 2 * channels
        laterals.append(_conv(g, x, channels, depth, 1))
    merged = [laterals[3]]
    for lateral in (laterals[2], laterals[1]):
        merged.insert(0, g.Add(lateral, _resized_like(g, merged[0], lateral)))
    pyramid = [g.Relu(_conv(g, level, depth, depth)) for level in merged]
    for _ in range(2):
        pyramid.append(_conv(g, pyramid[-1], depth, depth, 3, 2))

    doubled = g.Resize(g.Relu(_conv(g, pyramid[0], depth, depth)), "", np.float32([1, 1, 2, 2]), mode="linear")
    prototypes = g.Transpose(g.Relu(_conv(g, doubled, depth, 32, 1)), perm=[0, 2, 3, 1])
    features = [g.Relu(_conv(g, level, depth, depth)) for level in pyramid]

    def head(each):
        levels = [g.Transpose(_conv(g, level, depth, 3 * each), perm=[0, 2, 3, 1]) for level in features]
        return g.Concat(*(g.Reshape(level, [0, -1, each]) for level in levels), axis=1)

    model = g.model(head(4), g.Softmax(head(11), axis=-1), g.Tanh(head(32)), prototypes)
    return declared(model, 1, 3, 550, 550), g.feeds


def keras_classifier(side=75, shape=None):
    """As tf2onnx writes one: SAME padding, a separable layer, and an input and a Flatten with the channels last."""
    g = Graph()
    x = g.Transpose(g.Mul(g.input(1, side, side, 3), 0.5), perm=[0, 3, 1, 2])
    x = g.Relu(_conv(g, x, 3, 8, 3, 2, auto_pad="SAME_UPPER"))
    x = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.Clip(_normalized(g, _conv(g, x, 8, 8, group=8, auto_pad="SAME_UPPER"), 8), 0.0, 6.0)
    x = g.AveragePool(g.Relu(_conv(g, x, 8, 32, 1)), kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_UPPER")
    flat = 32 * (-(-(-(-side // 2) // 2) // 2)) ** 2
    x = g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1]), [-1, flat])
    x = g.Relu(g.Add(g.MatMul(x, g.weights(flat, 16, scale=flat**-0.5)), g.weights(16)))
    model = g.model(g.Softmax(g.Add(g.MatMul(x, g.weights(16, 10)), g.weights(10))))
    return declared(model, *(shape or ("unk__1", side, side, 3)))
