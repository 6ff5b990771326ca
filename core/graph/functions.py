"""Operators that are defined by other operators: those of a model's own, and those of the ONNX standard."""

from collections.abc import Iterable, Sequence

import onnx
from onnx import helper

from tilesam.core.errors import ModelError
from tilesam.core.graph.nodes import Node
from tilesam.core.graph.protos import STANDARD_DOMAINS, subgraphs
from tilesam.core.graph.reading import MAX_MODEL_BYTES, MAX_NODES
from tilesam.core.graph.sizes import TooLarge

_DEEPEST_CALL = 64


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with each call of its own functions replaced by their nodes."""
    if not model.functions:
        return model
    from onnx.inliner import inline_local_functions

    _require_bounded_calls(model)
    try:
        return inline_local_functions(model, convert_version=True)
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(f"The model's functions are damaged: {' '.join(str(error).split()).rstrip('.')}.") from error


def _require_bounded_calls(model: onnx.ModelProto) -> None:
    functions = {(function.domain, function.name, function.overload): function for function in model.functions}
    costs: dict[tuple[str, str, str], tuple[int, int]] = {}

    def cost(nodes: Iterable[onnx.NodeProto], depth: int) -> tuple[int, int]:
        """The nodes and the bytes that these become."""
        if depth > _DEEPEST_CALL:
            raise TooLarge(f"The model's functions call one another over the limit of {_DEEPEST_CALL} deep.")
        parts = [(0, 0)]
        for proto in nodes:
            key = proto.domain, proto.op_type, proto.overload
            if key in functions and key not in costs:
                costs[key] = cost(functions[key].node, depth + 1)
            parts += [costs.get(key, (0, 0)), (1, proto.ByteSize())]
            parts += [cost(graph.node, depth + 1) for graph in subgraphs(proto)]
        return sum(count for count, _ in parts), sum(size for _, size in parts)

    count, size = cost(model.graph.node, 0)
    if count > MAX_NODES or size > MAX_MODEL_BYTES:
        raise TooLarge(
            f"With its functions written out, the model is over the limit of {MAX_NODES:,} nodes "
            f"or {MAX_MODEL_BYTES // 10**9} GB."
        )


def schema_of(proto: onnx.NodeProto, opset: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(proto.op_type, opset) if proto.domain in STANDARD_DOMAINS else None
    except (onnx.defs.SchemaError, TypeError):  # The name is not text, or the opset no 32-bit number.
        return None


def type_of(node: Node | None) -> onnx.TypeProto:
    if node is None:
        return onnx.TypeProto()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(node.dtype), node.shape)


def definition(proto: onnx.NodeProto, operands: Sequence[Node | None], opset: int) -> onnx.FunctionProto | None:
    """The standard's own definition of the node's operator, with the node's attributes filled in."""
    schema = schema_of(proto, opset)
    if schema is None or any(attribute.name not in schema.attributes for attribute in proto.attribute):
        return None
    if versions := schema.function_opset_versions:  # type: ignore[attr-defined]
        text = schema.get_function_with_opset_version(versions[-1])  # type: ignore[attr-defined]
    elif versions := schema.context_dependent_function_opset_versions:  # type: ignore[attr-defined]
        text = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
            versions[-1], proto.SerializeToString(), [type_of(operand).SerializeToString() for operand in operands]
        )
    else:
        return None
    function = onnx.FunctionProto.FromString(text)
    values = {name: each.default_value for name, each in schema.attributes.items() if each.default_value.type}
    _bind(function.node, values | {attribute.name: attribute for attribute in proto.attribute})
    return function if function.node else None


def _bind(nodes: Iterable[onnx.NodeProto], values: dict[str, onnx.AttributeProto]) -> None:
    for proto in nodes:
        for graph in subgraphs(proto):
            _bind(graph.node, values)
        for attribute in [attribute for attribute in proto.attribute if attribute.ref_attr_name]:
            if attribute.ref_attr_name in values:
                name = attribute.name
                attribute.CopyFrom(values[attribute.ref_attr_name])
                attribute.name = name
            else:
                proto.attribute.remove(attribute)
