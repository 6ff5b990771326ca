"""Runs small ONNX graphs on the first OpenCL device, as any kind of device, beside ONNX Runtime."""

from dataclasses import replace
from functools import cache

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from tilesam.core.executor import Device, Network
from tilesam.core.limits import KIB

# What makes the planner choose each kind of kernel. The driver below is the same, so all of them can be checked here.
KINDS = {
    "portable": {"cpu_vector": 0, "max_work_group": 1, "local_memory": 0},
    "portable-groups": {"cpu_vector": 0, "max_work_group": 48, "local_memory": 0},
    "neon": {"cpu_vector": 4},
    "avx2": {"cpu_vector": 8},
    "avx512": {"cpu_vector": 16},
    "gpu": {"cpu_vector": 0, "max_work_group": 256, "local_memory": 32 * KIB},
}


@cache
def _opened():
    return Device(0)


def device_like(kind=None, **limits):
    """The first device with these limits in place of its own. All such devices share their built programs."""
    device = Device.__new__(Device)
    vars(device).update(vars(_opened()))
    device.limits = replace(device.limits, **{**KINDS.get(kind, {}), **limits})
    return device


class Graph:
    """Writes a model a node at a time: `g.Add(x, g.weights(4))`. Arrays and lists become initialisers."""

    def __init__(self, seed=0):
        self.feeds, self._nodes, self._initializers = {}, [], []
        self._random = np.random.default_rng(seed)

    def weights(self, *shape, scale=1.0):
        return (self._random.standard_normal(shape) * scale).astype(np.float32)

    def input(self, *shape):
        name = f"input{len(self.feeds)}"
        self.feeds[name] = self.weights(*shape)
        return name

    def __getattr__(self, op):
        def add(*inputs, **attributes):
            name = f"{op}{len(self._nodes)}"
            self._nodes.append(helper.make_node(op, list(map(self._name, inputs)), [name], name, **attributes))
            return name

        return add

    def _name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self._initializers.append(numpy_helper.from_array(array, f"constant{len(self._initializers)}"))
        return self._initializers[-1].name

    def model(self, *outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), [None] * value.ndim)
            for name, value in self.feeds.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self._nodes, "test", inputs, results, self._initializers)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


def reference(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def check(model, feeds, device, precision="float32", tolerance=2e-5):
    """Assert that the device gives ONNX Runtime's results with no fallback, and return the run's stats."""
    network = Network(device, model, precision=precision)
    results = network.run(feeds)
    for result, expected in zip(results.values(), reference(model, feeds), strict=True):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1e-3))
    assert network.stats.launches > 0
    assert network.stats.fallbacks == ()
    return network.stats
