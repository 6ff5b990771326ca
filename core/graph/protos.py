"""Questions about an ONNX graph as it is stored, by the names of its values."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import onnx
from onnx import helper

from tilesam.core.errors import ModelError

STANDARD_DOMAINS = ("", "ai.onnx")


def opset_of(owner: onnx.ModelProto | onnx.FunctionProto) -> int:
    return next((entry.version for entry in owner.opset_import if entry.domain in STANDARD_DOMAINS), 1)


def operator_of(proto: onnx.NodeProto) -> str:
    return proto.op_type if proto.domain in STANDARD_DOMAINS else f"{proto.domain}.{proto.op_type}"


def name_of(proto: onnx.NodeProto) -> str:
    """Many exporters name only the values."""
    return proto.name or next(filter(None, proto.output), "")


def label(proto: onnx.NodeProto) -> str:
    return f"{operator_of(proto)} {name_of(proto)!r}"


def subgraphs(proto: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in proto.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def stored_names(graph: onnx.GraphProto) -> set[str]:
    return {tensor.name for tensor in graph.initializer} | {each.values.name for each in graph.sparse_initializer}


def reads(proto: onnx.NodeProto) -> list[str]:
    """The node's inputs, and the values from outside that its branches or its body use."""
    names = [name for name in proto.input if name]
    for graph in subgraphs(proto) if proto.attribute else ():
        own = stored_names(graph) | {value.name for value in graph.input}
        own.update(name for inner in graph.node for name in inner.output)
        used = [*(name for inner in graph.node for name in reads(inner)), *(value.name for value in graph.output)]
        names += [name for name in used if name not in own]
    return names


def needed(nodes: Iterable[onnx.NodeProto], outputs: Sequence[str], given: Collection[str]) -> list[onnx.NodeProto]:
    """The nodes between the given values and the outputs, in an order that runs. Files are not always sorted."""
    protos = list(nodes)
    makers = {name: number for number, proto in enumerate(protos) for name in proto.output if name not in given}
    finished: dict[int, bool] = {}
    order = []
    stack = [(makers[name], False) for name in reversed(outputs) if name in makers]
    while stack:
        number, expanded = stack.pop()
        if expanded:
            finished[number] = True
            order.append(protos[number])
        elif number not in finished:
            finished[number] = False
            stack.append((number, True))
            stack += [(makers[name], False) for name in reversed(reads(protos[number])) if name in makers]
        elif not finished[number]:
            raise ModelError(f"The model is damaged: {label(protos[number])} depends on its own result.")
    return order


def part_of(model: onnx.ModelProto, inputs: Mapping[str, onnx.TypeProto], outputs: Sequence[str]) -> onnx.ModelProto:
    """What lies between some values of a model, as a model of its own."""
    nodes = needed(model.graph.node, outputs, inputs)
    used = {*outputs, *(name for proto in nodes for name in reads(proto))} - set(inputs)
    graph = helper.make_graph(
        nodes,
        "part",
        [helper.make_value_info(name, kind) for name, kind in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [tensor for tensor in model.graph.initializer if tensor.name in used],
        sparse_initializer=[each for each in model.graph.sparse_initializer if each.values.name in used],
    )
    # Before version 4, every weight had to be listed as an input too.
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=max(model.ir_version, 4))
