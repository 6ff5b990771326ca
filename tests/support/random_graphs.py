"""Seeded random ONNX graphs, rich in the views, layers and residuals that the scheduler fuses."""

import math
from random import Random

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.opencl import Graph

SIZES = (1, 2, 3, 4, 5, 6, 8, 8, 12, 16, 16)
_MOST_ELEMENTS = 20_000
MOVES = []


def move(weight=1):
    def register(function):
        MOVES.extend([function] * weight)
        return function

    return register


class RandomGraph(Graph):
    """Knows the shape of each value from the onnx package's inference, and not from the code under test."""

    def __init__(self, seed):
        super().__init__(seed)
        self.r, self.shapes, self.pool = Random(seed), {}, []

    def input(self, *shape):
        name = super().input(*shape)
        self.shapes[name], self.feeds[name] = shape, np.asarray(self.feeds[name])
        return name

    def __getattr__(self, op):
        def add(*inputs, **attributes):
            name = Graph.__getattr__(self, op)(*inputs, **attributes)
            node, stored = self._nodes[-1], {tensor.name: tensor for tensor in self._initializers}
            data = {each: stored[each] for each in node.input if each in stored}
            types = {each: helper.make_tensor_type_proto(t.data_type, t.dims) for each, t in data.items()}
            types |= {each: self._type(each) for each in node.input if each and each not in data}
            inferred = onnx.shape_inference.infer_node_outputs(onnx.defs.get_schema(op, 20), node, types, data)[name]
            self.shapes[name] = tuple(dim.dim_value for dim in inferred.tensor_type.shape.dim)
            self.shapes[name, "type"] = inferred.tensor_type.elem_type
            return name

        return add

    def _type(self, name):
        return helper.make_tensor_type_proto(self.shapes.get((name, "type"), onnx.TensorProto.FLOAT), self.shapes[name])

    def operand(self, *shape, scale=1.0):
        """Mostly a constant, sometimes an earlier value or a new input."""
        earlier = [name for name in self.pool if self.shapes[name] == shape]
        if earlier and self.r.random() < 0.7:
            return self.r.choice(earlier)
        return self.input(*shape) if self.r.random() < 0.25 else self.weights(*shape, scale=scale)

    def some(self, count, *choices):
        return [self.r.choice(choices) for _ in range(count)]


def random_graph(seed, length=10):
    """A model and its feeds."""
    g = RandomGraph(seed)
    g.pool.append(g.input(*g.some(g.r.choice([2, 3, 4, 4, 4, 5]), *SIZES[:-1])))
    while len(g.pool) <= length:
        x = g.pool[-1] if g.r.random() < 0.85 else g.r.choice(g.pool)
        mark = len(g._nodes)
        result = g.r.choice(MOVES)(g, x, g.shapes[x])
        if (
            result
            and g.shapes[result]
            and 0 < math.prod(g.shapes[result]) <= max(_MOST_ELEMENTS, math.prod(g.shapes[x]))
        ):
            g.pool.append(result)
        else:
            del g._nodes[mark:]
    outputs = dict.fromkeys([g.pool[-1], *g.r.sample(g.pool[1:], g.r.choice([0, 0, 1, 2]))])
    model = g.model(*outputs)
    used = {name for node in model.graph.node for name in node.input}
    del model.graph.initializer[:]
    model.graph.initializer.extend(tensor for tensor in g._initializers if tensor.name in used)
    return model, g.feeds


def describe(model):
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    shown = {name: value.tolist() if value.dtype.kind == "i" else value.shape for name, value in shapes.items()}
    return "\n".join(
        f"{node.name}{[shown.get(name, name) for name in node.input]} "
        f"{ {each.name: helper.get_attribute_value(each) for each in node.attribute} }"
        for node in model.graph.node
    )


@move(4)
def transpose(g, x, shape):
    return g.Transpose(x, perm=g.r.sample(range(len(shape)), len(shape)))


@move(4)
def reshape(g, x, shape):
    axis, target = g.r.randrange(len(shape)), list(shape)
    if g.r.random() < 0.5 and len(shape) < 8:
        part = g.r.choice([n for n in range(1, shape[axis] + 1) if shape[axis] % n == 0])
        target[axis : axis + 1] = [part, shape[axis] // part]
    else:
        target[axis : axis + 2] = [-1]
    return g.Reshape(x, [0 if place < axis and g.r.random() < 0.3 else size for place, size in enumerate(target)])


@move(3)
def slice_(g, x, shape):
    axis, step = g.r.randrange(len(shape)), g.r.choice([1, 1, 1, 2, -1, -2])
    ends = sorted([g.r.randint(-1, shape[axis] // 2), g.r.randint(shape[axis] // 2, shape[axis] + 1)], reverse=step < 0)
    return g.Slice(x, [max(ends[0], 0)], [ends[1] if ends[1] >= 0 else -99_999], [axis], [step])


@move(3)
def pad(g, x, shape):
    axes = g.r.sample(range(len(shape)), min(len(shape), g.r.choice([1, 2])))
    mode = g.r.choice(["constant"] * 4 + ["edge", "reflect"])
    least = -1 if mode == "constant" else 0
    pads = [g.r.randint(least, 2) if axis in axes and size > 2 else 0 for axis, size in list(enumerate(shape)) * 2]
    return g.Pad(x, pads, g.r.choice([0.0, 0.0, 0.0, 1.5]), mode=mode)


@move(2)
def concat(g, x, shape):
    axis = g.r.randrange(len(shape))
    other = g.operand(*shape[:axis], g.r.choice([shape[axis], 1, 3]), *shape[axis + 1 :])
    return g.Concat(*g.r.sample([x, other], 2), axis=axis)


@move()
def expand(g, x, shape):
    if 1 in shape:
        return g.Expand(x, [3 if size == 1 else 1 for size in shape])
    return g.Tile(x, g.some(len(shape), 1, 1, 1, 2))


@move(6)
def arithmetic(g, x, shape):
    kept = g.r.choice([shape, shape, shape[-1:], (), [g.r.choice([size, 1]) for size in shape]])
    if len(shape) == 4 and g.r.random() < 0.3:
        kept = (shape[1], 1, 1)
    op = g.r.choice(["Add", "Add", "Add", "Mul", "Mul", "Sub", "Max"])
    return getattr(g, op)(*g.r.sample([x, g.operand(*kept)], 2))


@move(4)
def activation(g, x, shape):
    if g.r.random() < 0.1:
        return g.Gelu(x, approximate="tanh")
    return getattr(g, g.r.choice(["Relu", "Relu", "Gelu", "Gelu", "Tanh", "LeakyRelu", "Abs"]))(x)


@move(5)
def product(g, x, shape):
    lead = [g.r.choice([size, 1]) for size in shape[:-2]] if g.r.random() < 0.3 else []
    if len(shape) > 1 and g.r.random() < 0.25:
        return g.MatMul(g.operand(*lead, g.r.choice(SIZES), shape[-2], scale=shape[-2] ** -0.5), x)
    return g.MatMul(x, g.operand(*lead, shape[-1], g.r.choice(SIZES), scale=shape[-1] ** -0.5))


def _window(g, shape, dilate=True):
    kernel = [g.r.choice([1, 1, 2, 3, 3]) if size > 2 else 1 for size in shape[2:]]
    dilations = [g.r.choice([1, 1, 2]) if dilate and size > 4 else 1 for size in shape[2:]]
    pads = [g.r.randrange(size) for size in kernel * 2]
    return {"kernel_shape": kernel, "strides": g.some(len(kernel), 1, 1, 2, 3), "dilations": dilations, "pads": pads}


@move(6)
def convolution(g, x, shape):
    if not 3 <= len(shape) <= 5:
        return None
    window, channels = _window(g, shape), shape[1]
    groups = g.r.choice([1, 1, channels, 2 if channels % 2 == 0 else 1])
    each = g.r.choice(SIZES if groups == 1 else [1, 1, 2])
    bias = [g.weights(groups * each)] * g.r.randrange(2)
    if g.r.random() < 0.2:
        weights = g.operand(channels, each, *window["kernel_shape"], scale=0.3)
        return g.ConvTranspose(x, weights, *bias, group=groups, **window)
    weights = g.operand(groups * each, channels // groups, *window["kernel_shape"], scale=0.3)
    return g.Conv(x, weights, *bias, group=groups, **window)


@move()
def pool(g, x, shape):
    if not 3 <= len(shape) <= 5:
        return None
    if g.r.random() < 0.5:
        return g.MaxPool(x, **_window(g, shape, dilate=False))
    return g.AveragePool(x, count_include_pad=g.r.randrange(2), **_window(g, shape, dilate=False))


@move()
def resize(g, x, shape):
    if len(shape) != 4:
        return None
    transform = g.r.choice(["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"])
    sizes = [*shape[:2], *g.some(2, 2, 7, 9, 16)]
    return g.Resize(x, "", "", sizes, mode=g.r.choice(["linear", "cubic"]), coordinate_transformation_mode=transform)


@move(3)
def normalization(g, x, shape):
    axis = g.r.choice([-1, -1, -1, g.r.randrange(len(shape))])
    return g.LayerNormalization(x, g.weights(*shape[axis:]), g.weights(*shape[axis:]), axis=axis, epsilon=0.1)


@move(2)
def reduction(g, x, shape):
    if g.r.random() < 0.3:
        return g.Softmax(x, axis=g.r.randrange(len(shape)))
    axes = g.r.sample(range(len(shape)), g.r.randint(1, min(len(shape), 2)))
    return getattr(g, g.r.choice(["ReduceMean", "ReduceMax", "ReduceSum"]))(x, axes, keepdims=g.r.randrange(2))


@move()
def gather(g, x, shape):
    axis = g.r.randrange(len(shape))
    indices = np.array([g.r.randrange(-shape[axis], shape[axis]) for _ in range(g.r.choice([1, 3, 8]))])
    if g.r.random() < 0.5:
        return g.Gather(x, indices, axis=axis)
    name = g.input(len(indices))
    g.feeds[name], g.shapes[name, "type"] = indices, onnx.TensorProto.INT64
    return g.Gather(x, name, axis=axis)


@move(2)
def attention(g, x, shape):
    if len(shape) < 2 or shape[-1] not in (3, 8, 16):
        return None
    lead, count = [g.r.choice([size, size, 1]) for size in shape[:-2]], g.r.choice([shape[-2], 5])
    scores = g.Mul(g.MatMul(g.Tanh(x), g.operand(*lead, shape[-1], count)), 0.3)
    for _ in range(g.r.randrange(3)):
        scores = g.Add(scores, g.operand(*[g.r.choice([size, 1]) for size in g.shapes[scores]][g.r.randrange(2) :]))
    return g.MatMul(g.Softmax(scores), g.operand(*lead, count, shape[-1]))
