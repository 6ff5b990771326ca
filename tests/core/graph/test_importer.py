"""Functions, branches, and models that are malformed or ask for too much."""

import tracemalloc
from collections import Counter
from random import Random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from support.interpreter import fused, interpret
from support.opencl import Graph, reference
from support.random_graphs import random_graph
from tilesam.core import ModelError, Session
from tilesam.core.errors import Unsupported
from tilesam.core.graph.importer import NEWEST_OPSET, import_model, placeholder, split_weights
from tilesam.core.graph.reading import check_model
from tilesam.core.limits import MIB

X = {"x": np.float32([[1, -2, 3]])}


def parsed(body, functions="", opset=20):
    header = f'<ir_version: 10, opset_import: ["": {opset}, "own": 1]>'
    return onnx.parser.parse_model(f"{header} test (float[1, 3] x) => (float[] y) {{ {body} }} {functions}")


def function(name, body, attributes=""):
    return f'<domain: "own", opset_import: ["": 20, "own": 1]> {name} {attributes} (a) => (b) {{ {body} }} '


def result_of(model):
    return interpret(fused(model, X), X)[0].tolist()


def test_nodes_need_not_be_sorted_and_unused_ones_are_not_looked_at():
    assert result_of(parsed("y = Neg(t)  junk = Frobnicate(x)  t = Relu(x)")) == [[-1, 0, -3]]


def test_a_models_own_functions_are_written_out():
    leaky = function("Leaky", "b = LeakyRelu<alpha: float = @slope>(a)", "<slope>")
    twice = function("Twice", "t = own.Leaky<slope = 0.5>(a)  b = own.Leaky<slope = 0.25>(t)")
    assert result_of(parsed("y = own.Twice(x)", leaky + twice)) == [[1, -0.25, 3]]


def test_a_branch_on_a_shape_is_taken_while_planning():
    branches = "then_branch = a () => (float[] r) { r = Neg(x) }, else_branch = b () => (float[] r) { r = Det(x) }"
    body = f"n = Size(x)  three = Constant<value_int = 3>()  c = Equal(n, three)  y = If<{branches}>(c)"
    assert result_of(parsed(body)) == [[-1, 2, -3]]


def test_an_operator_without_an_entry_follows_the_standards_definition():
    model = parsed("y = Selu<gamma = 2.0>(x)", opset=13)
    np.testing.assert_allclose(result_of(model), reference(parsed("y = Selu<gamma = 2.0>(x)"), X)[0], 1e-6)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (parsed("y = Relu<novel = 1>(x)"), "Relu 'y': its attribute 'novel' is not implemented"),
        (parsed("y = Selu<novel = 1>(x)"), "Selu 'y'"),
        (parsed("y = Add<broadcast = 1, axis = 0>(x, x)", opset=6), "attribute 'broadcast'"),
        (parsed("y = Relu(x)", opset=NEWEST_OPSET + 50), "the operator is not implemented"),
        (parsed("y = own.Relu(x)"), "own.Relu 'y'"),
    ],
)
def test_what_we_do_not_know_is_never_guessed(model, message):
    with pytest.raises(Unsupported, match=message):
        fused(model, X)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Neg(t)  t = Relu(y)", "depends on its own result"),
        ("y = Add(x, nowhere)", "value for 'nowhere'"),
        ("y = Add(x)", "takes 2 inputs and has 1"),
        ("i = Shape(x)  y = Add(x, i)", "mixes float32 and int64"),
        ("y = Concat(x, x)", "attribute 'axis' is missing"),
        ('y = Concat<axis = "one">(x, x)', "malformed"),
        ("y = Transpose<perm = [0, 0]>(x)", "no order"),
        ('y = LayerNormalization<epsilon = "small">(x, x)', "'epsilon' is not a number"),
        ("y = Softmax<axis = 2>(x)", "no axis 2"),
        ("s = Constant<value_ints = [-1, -1]>()  y = Reshape(x, s)", "one -1"),
        ("s = Constant<value_ints = [0, 0, 0]>()  y = Reshape(x, s)", "copies an axis"),
        ("s = Constant<value_ints = [-2, 3]>()  y = Expand(x, s)", "cannot have the shape"),
        ("s = Constant<value_ints = [1]>()  y = Squeeze(x, s)", "has 3 values"),
        ("s = Constant<value_ints = [3]>()  y = Gather<axis = 1>(x, s)", "index 3 is outside"),
        ("s = Constant<value_ints = [1, 1, 3]>()  t = Reshape(x, s)  y = Conv<strides = [0]>(t, t)", "strides are"),
        ("s = Constant<value_ints = [1, 1, 3]>()  t = Reshape(x, s)  y = Conv<pads = [-9, 9]>(t, t)", "pads are"),
        ("z = Constant<value_int = 0>()  y = Range(z, z, z)", "never lead"),
    ],
)
def test_a_malformed_node_is_refused_by_name(body, message):
    with pytest.raises(ModelError, match=message) as caught:
        fused(parsed(body), X)
    assert not isinstance(caught.value, Unsupported)


def test_weights_that_do_not_fill_their_shape_are_refused():
    model = parsed("y = Add(x, w)")
    model.graph.initializer.append(TensorProto(name="w", dims=[3], data_type=TensorProto.FLOAT, raw_data=b"1234"))
    with pytest.raises(ModelError, match="data of 'w' does not fit its shape"):
        fused(model, X)
    with pytest.raises(ModelError, match="data of 'w' does not fit its shape"):
        fused(split_weights(model)[0], X)


def test_weights_that_were_split_off_are_not_copied_by_an_import():
    model = parsed("y = own.plus(x, w)", '<domain: "own", opset_import: ["": 20]> plus (a, b) => (c) { c = Add(a, b) }')
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([[4, 5, 6]]), "w"))
    rest, weights = split_weights(model)
    assert not rest.graph.initializer and weights["w"].tolist() == [[4, 5, 6]]
    imported = import_model(rest, {"x": placeholder("x", (1, 3), X["x"].dtype)}, ["y"], weights)
    assert np.shares_memory(imported["y"].inputs[1].value, weights["w"])


def _filled(g, *shape):
    return g.ConstantOfShape(list(shape), value=helper.make_tensor("one", TensorProto.FLOAT, [1], [1]))


def _doubling(g, x):
    value = g.weights(1000)
    for _ in range(60):
        value = g.Concat(value, value, axis=0)
    return g.Add(g.ReduceSum(x), value)


OVERSIZE = {
    "fill": lambda g, x: _filled(g, 1 << 40, 1 << 40),
    "expand": lambda g, x: g.Expand(x, [1 << 31, 1, 1, 1]),
    "tile": lambda g, x: g.Tile(x, [1, 1, 1 << 20, 1 << 20]),
    "pad": lambda g, x: g.Pad(x, [0, 0, 0, 0, 0, 0, 1 << 20, 1 << 20]),
    "range": lambda g, x: g.Range(np.array(0), np.array(1 << 50), np.array(1)),
    "resize": lambda g, x: g.Resize(x, "", np.float32([1, 1, 1e6, 1e6]), mode="cubic"),
    "outer product": lambda g, x: g.MatMul(_filled(g, 1 << 17, 1), _filled(g, 1, 1 << 17)),
    "one hot": lambda g, x: g.OneHot(x, np.array(1 << 40), np.float32([0, 1])),
    "convolution": lambda g, x: g.Conv(x, g.weights(1, 1, 1, 1), pads=[1 << 31] * 4, strides=[1 << 31] * 2),
    "fallback": lambda g, x: g.RandomNormal(shape=[1 << 20, 1 << 20]),
    "constant fallback": lambda g, x: g.Col2Im(g.weights(1, 1, 1), [1 << 20] * 2, [1, 1], strides=[1 << 20] * 2),
    "doubling": _doubling,
}


@pytest.mark.parametrize("device", ["auto", "onnxruntime"])
@pytest.mark.parametrize("name", OVERSIZE)
def test_an_oversize_tensor_is_refused_before_its_memory_is_taken(name, device):
    g = Graph()
    session = Session(g.model(OVERSIZE[name](g, g.input(1, 1, 2, 2))), device)
    tracemalloc.start()
    try:
        with pytest.raises(ModelError, match=r"The model is refused at \w+ '\w+': .* the limit of"):
            session.run(None, g.feeds)
        assert tracemalloc.get_traced_memory()[1] < (600 if name == "doubling" else 20) * MIB
    finally:
        tracemalloc.stop()


def test_many_large_constants_are_refused():
    g = Graph()
    parts = [g.Add(_filled(g, 4 << 20), float(number)) for number in range(1000)]
    with pytest.raises(ModelError, match="outgrow its weights by the limit of 256 MiB"):
        fused(g.model(g.Sum(g.input(1), *parts)), g.feeds)


def test_a_large_computation_on_constants_is_left_to_the_device():
    g = Graph()
    graph = fused(g.model(g.Add(g.input(1), g.ReduceSum(g.Exp(_filled(g, 1 << 27))))), g.feeds)
    assert all(span.tensor.value is None or span.tensor.size == 1 for step in graph.steps for span in step.sources)
    assert len(graph.steps) > 1


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (function("F0", "b = own.F0(a)"), "deep"),
        ("".join(function(f"F{n}", f"t = own.F{n + 1}(a)  b = own.F{n + 1}(t)") for n in range(40)), "100,000 nodes"),
    ],
    ids=["recursive", "doubling"],
)
def test_functions_that_multiply_are_refused(functions, message):
    with pytest.raises(ModelError, match=message):
        Session(parsed("y = own.F0(x)", functions))


def test_a_long_chain_of_nodes_does_not_exhaust_the_stack():
    g = Graph()
    x = g.input(3)
    for _ in range(3000):
        x = g.Neg(x)
    np.testing.assert_array_equal(interpret(fused(g.model(x), g.feeds), g.feeds)[0], g.feeds["input0"])


def test_a_damaged_byte_gives_a_refusal_or_a_plan_and_never_another_error():
    outcomes = Counter()
    for seed in range(20):
        (model, feeds), random = random_graph(seed, 2), Random(seed)
        whole = model.SerializeToString()
        # The nodes come first, and damage to the weights after them changes only numbers.
        for place in random.choices(range(sum(node.ByteSize() for node in model.graph.node)), k=20):
            damaged = whole[:place] + bytes([random.choice([0, 1, 2, 127, 255])]) + whole[place + 1 :]
            try:
                outcomes[type(fused(check_model(damaged), feeds)).__name__] += 1
            except ModelError:
                outcomes["refused"] += 1
    assert outcomes.keys() == {"Graph", "refused"}
