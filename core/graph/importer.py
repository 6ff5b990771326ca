"""An ONNX model and the shapes of its inputs become a graph of primitives in which every shape is fixed."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx import numpy_helper

from tilesam.core.errors import ModelError, Unsupported
from tilesam.core.graph import build
from tilesam.core.graph.nodes import DType, Node, Shape
from tilesam.core.graph.operators import OPERATORS, NeedsValues, Use

_STANDARD_DOMAINS = ("", "ai.onnx")


def placeholder(name: str, shape: Shape, dtype: DType) -> Node:
    """An input whose value arrives at run time."""
    node = build.make("input", [], shape, dtype=dtype)
    node.name = name
    return node


def import_model(model: onnx.ModelProto, inputs: Mapping[str, Node], outputs: Sequence[str]) -> dict[str, Node]:
    """`inputs` are placeholders or constants. Nodes that the outputs do not need are never looked at."""
    opset = next((entry.version for entry in model.opset_import if entry.domain in _STANDARD_DOMAINS), 1)
    initializers = {tensor.name: tensor for tensor in model.graph.initializer}
    values = dict(inputs)

    def value(name: str) -> Node:
        if name not in values:
            if name not in initializers:
                raise ModelError(f"The model needs a value for '{name}', which was not given.")
            values[name] = build.constant(numpy_helper.to_array(initializers[name]))
        return values[name]

    for proto in _needed(model.graph, outputs):
        operands = [value(name) if name else None for name in proto.input]
        results = _import_node(proto, operands, opset)
        for name, node in zip(proto.output, results, strict=False):
            _name_new_nodes(node, proto.name or name)
            values[name] = node
    return {name: value(name) for name in outputs}


def _needed(graph: onnx.GraphProto, outputs: Sequence[str]) -> list[onnx.NodeProto]:
    wanted, needed = set(outputs), []
    for proto in reversed(graph.node):
        if not wanted.isdisjoint(proto.output):
            wanted.update(filter(None, proto.input))
            needed.append(proto)
    return needed[::-1]


def _import_node(proto: onnx.NodeProto, operands: list[Node | None], opset: int) -> Sequence[Node]:
    label = f"{proto.op_type} '{proto.name or proto.output[0]}'"
    if proto.domain not in _STANDARD_DOMAINS or proto.op_type not in OPERATORS:
        raise Unsupported(f"The OpenCL executor lacks the operator of {label}.")
    attributes = {attribute.name: _attribute(attribute) for attribute in proto.attribute}
    try:
        results = OPERATORS[proto.op_type](Use(operands, attributes, len(proto.output), opset))
    except NeedsValues:
        raise
    except Unsupported as error:
        raise Unsupported(f"The OpenCL executor cannot run {label}: {error}.") from error
    except (ValueError, IndexError) as error:
        raise ModelError(f"The model cannot run at {label}: {error}.") from error
    return [results] if isinstance(results, Node) else results


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _name_new_nodes(result: Node, name: str) -> None:
    unnamed = [result]
    while unnamed:
        node = unnamed.pop()
        if not node.name:
            node.name = name
            unnamed.extend(node.inputs)
