"""Forms of operators that the onnx package's node tests leave out, against ONNX Runtime."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto

from support.interpreter import assert_interprets, checked_steps
from support.opencl import Graph

TRANSFORMS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("mode", ["linear", "cubic", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_resize(mode, transform):
    g = Graph()
    modes = {"mode": mode} if mode in ("linear", "cubic") else {"nearest_mode": mode}
    # Some positions are ties, which ONNX Runtime's rounding errors tip in the symmetric mode.
    uneven = (1.83, 0.63) if transform == "half_pixel_symmetric" else (1.7, 0.6)
    x, attributes = g.input(1, 2, 9, 18), {"coordinate_transformation_mode": transform, **modes}
    by_sizes = [g.Resize(x, "", "", [1, 2, *size], **attributes) for size in [(17, 35), (4, 7), (2, 18), (36, 9)]]
    by_scales = [g.Resize(x, "", np.float32([1, 1, *scales]), **attributes) for scales in [(2, 2), uneven]]
    assert checked_steps(g, *by_sizes, *by_scales)


@pytest.mark.parametrize(("op", "opset"), [("Upsample", 9), ("Resize", 10)])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_before_opset_11(op, opset, mode):
    g = Graph()
    scales = [[1, 1, 2, 1.5]] + [[1, 1, 0.6, 0.4]] * (op == "Resize")
    x = g.input(1, 2, 5, 7)
    model = g.model(*(getattr(g, op)(x, np.float32(each), mode=mode) for each in scales))
    model.opset_import[0].version = opset
    assert assert_interprets(model, g.feeds)


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_automatic_padding(auto_pad):
    g, results = Graph(), []
    x = g.input(2, 4, 7, 8)
    for kernel, stride in product((2, 3), (1, 2)):
        window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "auto_pad": auto_pad}
        results += [g.MaxPool(x, **window), g.AveragePool(x, **window), g.AveragePool(x, count_include_pad=1, **window)]
        results += [op(x, g.weights(4, 2, kernel, kernel), group=2, **window) for op in (g.Conv, g.ConvTranspose)]
    assert checked_steps(g, *results)


def test_pools_that_round_up():
    g, results = Graph(), []
    x = g.input(1, 2, 6, 7)
    for kernel, stride, pad in product((2, 3), (2, 3), (0, 1)):
        window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [pad] * 4, "ceil_mode": 1}
        results += [g.MaxPool(x, **window), g.AveragePool(x, **window), g.AveragePool(x, count_include_pad=1, **window)]
    assert checked_steps(g, *results)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhwc,hkc->bhwk", [(2, 3, 4, 5), (3, 6, 5)]),
        ("bhwc,wkc->bhwk", [(2, 3, 4, 5), (4, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("i,j->ji", [(3,), (4,)]),
        ("abc,cd->d", [(2, 3, 4), (4, 5)]),
        ("iij,j->i", [(3, 3, 4), (4,)]),
        ("ba", [(2, 3)]),
    ],
)
def test_einsum(equation, shapes):
    g = Graph()
    assert checked_steps(g, g.Einsum(*(g.input(*shape) for shape in shapes), equation=equation))


def _indices(g, values):
    name = f"indices{len(g.feeds)}"
    g.feeds[name] = np.array(values)
    return name


FORMS = {
    "scatter of rows": lambda g: g.ScatterND(g.input(4, 3, 2), np.array([[-1, 0], [1, 2]]), g.input(2, 2)),
    "scatter of elements": lambda g: g.ScatterElements(
        g.input(3, 4), np.array([[1, -1], [0, 2]]), g.input(2, 2), axis=1
    ),
    "gather of a matrix of constants": lambda g: g.Gather(g.input(3, 5, 2), np.array([[4, -5], [2, 2]]), axis=1),
    "gather of fewer elements": lambda g: g.GatherElements(g.input(4, 5), _indices(g, [[-1, 0], [2, 2]]), axis=1),
    "gather by two axes": lambda g: g.GatherND(g.input(2, 3, 4, 5), _indices(g, [[[-1, 1]], [[0, -4]]]), batch_dims=1),
    "pad that crops": lambda g: g.Pad(g.input(4, 5), [-1, 2, 1, -3], 7.0),
    "pad that wraps": lambda g: g.Pad(g.input(4, 5), [1, 2, 3, 4], mode="wrap"),
    "wide depthwise": lambda g: g.Conv(g.input(1, 2, 3, 70), g.weights(4, 1, 1, 9), group=2, strides=[1, 9]),
    "transposed with extra": lambda g: g.ConvTranspose(
        g.input(1, 2, 3, 3), g.weights(2, 3, 2, 2), g.weights(3), strides=[2, 2], output_padding=[1, 0]
    ),
    "blocks of depth": lambda g: g.SpaceToDepth(
        g.DepthToSpace(g.input(2, 8, 2, 3), blocksize=2, mode="CRD"), blocksize=2
    ),
    "integer division": lambda g: g.Div(g.Cast(g.Mul(g.input(9), 9.0), to=TensorProto.INT64), g.Div([-7], [2])),
    "sum of nothing": lambda g: g.Add(g.input(2, 1), g.ReduceSum(g.input(2, 0), [1])),
    "join with nothing": lambda g: g.Concat(g.input(2, 0), g.Relu(g.input(2, 3)), g.input(2, 0), axis=1),
    "product over nothing": lambda g: g.Add(g.MatMul(g.input(2, 0), g.input(0, 3)), g.input(3)),
    "padding of nothing": lambda g: g.Mul(g.Pad(g.Slice(g.input(4), [3], [1]), [1, 1], 2.0), g.input(2)),
    "zeros that stay": lambda g: g.Concat(g.Reshape(g.input(0, 3), [3, 0], allowzero=1), g.input(3, 2), axis=1),
}


@pytest.mark.parametrize("form", FORMS)
def test_other_forms(form):
    g = Graph()
    assert checked_steps(g, FORMS[form](g))


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
def test_before_opset_13_a_softmax_takes_all_the_axes_from_its_own_on(op):
    g = Graph()
    model = g.model(getattr(g, op)(g.input(2, 3, 4)))
    model.opset_import[0].version = 11
    assert assert_interprets(model, g.feeds)
