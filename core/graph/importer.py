"""An ONNX model and the shapes of its inputs become a graph of primitives in which every shape is fixed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import onnx
from onnx import numpy_helper

from tilesam.core.errors import ModelError, Unsupported
from tilesam.core.graph import build, foreign
from tilesam.core.graph.functions import definition, inlined, schema_of
from tilesam.core.graph.nodes import PLAIN_TYPES, Array, DType, Node, Shape, ShapeError
from tilesam.core.graph.operators import OPERATORS, NeedsValues, Use
from tilesam.core.graph.protos import STANDARD_DOMAINS, label, name_of, needed, opset_of
from tilesam.core.graph.sizes import FoldingBudget, TooLarge, require_size

NEWEST_OPSET = 29
"""Operators that the standard changes after this one may mean something else, so they are left to ONNX Runtime."""

Accept = Callable[[Node], None]
"""Raises Unsupported for a node that the device cannot compute."""

Weights = Mapping[str, Array]
Results = Sequence[Node | None]
Lookup = Callable[[str], Node | None]

# The exceptions that an operator raises for attributes or operands of the wrong kind or number.
_MALFORMED = (ValueError, IndexError, KeyError, TypeError, AttributeError, ArithmeticError)
_MOST_LISTED = 6


class NodeError(ModelError):
    """A node does not accept its operands. `__cause__` is what it said."""


def placeholder(name: str, shape: Shape, dtype: DType) -> Node:
    """An input whose value arrives at run time."""
    try:
        node = build.make("input", [], shape, dtype=dtype)
    except TooLarge as error:
        raise TooLarge(f"The input {name!r} is refused: {error}.") from error
    node.name = name
    return node


def split_weights(model: onnx.ModelProto) -> tuple[onnx.ModelProto, Weights]:
    """The model without its weights, and those as arrays. Protobuf would copy them for every import.

    Strings stay in the model. So does a tensor that cannot be read, which is an error only if it is needed.
    """
    model, weights = inlined(model), {}
    for tensor in model.graph.initializer:
        with suppress(ModelError):
            if tensor.data_type != onnx.TensorProto.STRING:
                weights[tensor.name] = _array_of(tensor)
    graph = model.graph
    unread = [tensor for tensor in graph.initializer if tensor.name not in weights]
    rest = onnx.helper.make_graph(
        graph.node, graph.name, graph.input, graph.output, unread, sparse_initializer=graph.sparse_initializer
    )
    return onnx.helper.make_model(rest, opset_imports=model.opset_import, ir_version=model.ir_version), weights


def import_model(
    model: onnx.ModelProto, inputs: Mapping[str, Node], outputs: Sequence[str], weights: Weights | None = None
) -> dict[str, Node]:
    """`inputs` are placeholders or constants, for any values of the model. Only what the outputs need is looked at.

    `weights` are those that `split_weights` took out of the model.
    """
    model = inlined(model)
    importer = Importer(model, inputs, weights=weights)
    for proto in needed(model.graph.node, outputs, inputs):
        try:
            importer.add(proto)
        except NeedsValues:
            raise
        except Unsupported as error:
            raise Unsupported(f"The OpenCL executor cannot run {label(proto)}: {error}.") from error
    return {name: importer.value(name) for name in outputs}


class Importer:
    """Takes the nodes of one model, each after those that it reads."""

    def __init__(
        self,
        model: onnx.ModelProto,
        inputs: Mapping[str, Node],
        accept: Accept = lambda node: None,
        weights: Weights | None = None,
    ) -> None:
        self.values = dict(inputs)
        self.opset = opset_of(model)
        self.folded_elsewhere: list[onnx.NodeProto] = []
        """The nodes with constant inputs that ONNX Runtime computed."""
        self._graph, self._given, self._accept = model.graph, tuple(inputs), accept
        self._initializers = {**{tensor.name: tensor for tensor in model.graph.initializer}, **(weights or {})}
        self._sparse = {each.values.name for each in model.graph.sparse_initializer}
        self._budget = FoldingBudget()

    def value(self, name: str) -> Node:
        if name not in self.values:
            if name in self._sparse:
                raise Unsupported("sparse weights are not implemented")
            if name not in self._initializers:
                raise ModelError(f"The model needs a value for {name!r}, which was not given and which no node makes.")
            self.values[name] = build.constant(self._stored(self._initializers[name]))
        return self.values[name]

    def add(self, proto: onnx.NodeProto) -> None:
        """Raises Unsupported with only the reason, and leaves the node's results unset."""
        try:
            results = self._results(proto, self.value, self.opset, name_of(proto))
        except TooLarge as error:
            raise TooLarge(f"The model is refused at {label(proto)}: {error}.") from error
        except ShapeError as error:
            raise NodeError(f"The model cannot run at {label(proto)}: {error}{self._origins(proto)}.") from error
        except _MALFORMED as error:
            # Only the standard can tell a malformed node from a valid one that we did not foresee.
            if objection := foreign.objection(proto, [self.values.get(name) for name in proto.input], self.opset):
                raise NodeError(
                    f"The model's {label(proto)} is malformed: {objection}{self._origins(proto)}."
                ) from error
            raise Unsupported(f"this form of the operator is not implemented ({error})") from error
        for name, node in zip(proto.output, results, strict=False):
            if node:
                self.values.setdefault(name, node)

    def add_foreign(self, proto: onnx.NodeProto) -> None:
        """For a node that runs elsewhere: gives its results their shapes, as far as those can be inferred."""
        if any(name in self._sparse for name in proto.input):
            return
        operands = [self.value(name) if name else None for name in proto.input]
        for name, (shape, dtype) in foreign.result_forms(proto, operands, self.opset).items():
            try:
                require_size([max(size, 0) for size in shape], dtype)
            except TooLarge as error:
                raise TooLarge(f"The model is refused at {label(proto)}: {error}.") from error
            if min(shape, default=0) >= 0:
                self.values.setdefault(name, Node("foreign", tuple(filter(None, operands)), shape, dtype, name=name))

    def _stored(self, tensor: onnx.TensorProto | Array) -> Array:
        array = _array_of(tensor) if isinstance(tensor, onnx.TensorProto) else tensor
        self._budget.grant(array)
        return array

    def _results(self, proto: onnx.NodeProto, lookup: Lookup, opset: int, name: str) -> Results:
        operands = [lookup(each) if each else None for each in proto.input]
        constant_inputs = all(node is None or node.value is not None for node in operands)
        try:
            results = self._translated(proto, operands, lookup, opset, name)
            if constant_inputs and any(node and node.value is None for node in results):
                results = self._folded(proto, operands, opset) or results
            self._claim(results, name)
        except Unsupported:
            if not constant_inputs or not (folded := self._folded(proto, operands, opset)):
                raise
            self._claim(results := folded, name)
        return results

    def _folded(self, proto: onnx.NodeProto, operands: Results, opset: int) -> Results | None:
        if results := foreign.folded(proto, operands, opset):
            self.folded_elsewhere.append(proto)
        return results

    def _translated(self, proto: onnx.NodeProto, operands: Results, lookup: Lookup, opset: int, name: str) -> Results:
        if not has_operator(proto, opset):
            raise Unsupported("the operator is not implemented")
        for node in operands:
            if node and node.dtype not in PLAIN_TYPES:
                raise Unsupported(f"{node.dtype} values are not implemented")
        if proto.op_type in OPERATORS:
            return self._from_table(proto, operands, opset)
        if proto.op_type == "If":
            use = Use(operands, self._attributes(proto), len(proto.output), opset)
            return self._branch(use.required("then_branch" if use.known(0).item() else "else_branch"), lookup, name)
        if function := definition(proto, operands, opset):
            arguments = dict.fromkeys(function.input, None) | dict(zip(function.input, operands, strict=False))
            wanted = [inner if outer else "" for inner, outer in zip(function.output, proto.output, strict=False)]
            return self._body(function.node, arguments.__getitem__, wanted, opset_of(function), name)
        raise Unsupported("this form of the operator is not implemented")

    def _from_table(self, proto: onnx.NodeProto, operands: Results, opset: int) -> Results:
        use = Use(operands, self._attributes(proto), len(proto.output), opset)
        made = OPERATORS[proto.op_type](use)
        results = [made] if isinstance(made, Node) else made
        if any(proto.output[len(results) :]):
            raise Unsupported(f"its output {len(results)} is not implemented")
        # An attribute that the operator never asked for may change the answer, unless it has its usual value.
        for attribute in proto.attribute if use.unread else ():
            if attribute.name in use.unread and not _is_default(attribute, schema_of(proto, opset)):
                raise Unsupported(f"its attribute {attribute.name!r} is not implemented")
        return results

    def _branch(self, graph: onnx.GraphProto, outer: Lookup, name: str) -> Results:
        stored = {tensor.name: build.constant(self._stored(tensor)) for tensor in graph.initializer}
        outputs = [value.name for value in graph.output]
        return self._body(graph.node, lambda each: stored.get(each) or outer(each), outputs, self.opset, name)

    def _body(
        self, nodes: Iterable[onnx.NodeProto], outer: Lookup, outputs: Sequence[str], opset: int, name: str
    ) -> Results:
        values: dict[str, Node | None] = {"": None}

        def lookup(each: str) -> Node | None:
            return values[each] if each in values else outer(each)

        for proto in needed(nodes, outputs, [""]):
            try:
                values |= zip(proto.output, self._results(proto, lookup, opset, name), strict=False)
            except NeedsValues:
                raise
            except Unsupported as error:
                raise Unsupported(f"in the {proto.op_type} that is part of it, {error}") from error
            values[""] = None
        return [lookup(each) for each in outputs]

    def _attributes(self, proto: onnx.NodeProto) -> dict[str, Any]:
        values = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in proto.attribute}
        for name, value in values.items():
            if isinstance(value, onnx.TensorProto):
                values[name] = self._stored(value)
            elif isinstance(value, bytes):
                values[name] = value.decode(errors="replace")
        return values

    def _claim(self, results: Results, name: str) -> None:
        """Check and name the nodes that an operator has just made."""
        new, stack = dict[Node, None](), [node for node in results if node]
        for node in stack:
            if node.value is None:
                self._accept(node)
        while stack:
            if not (node := stack.pop()).name and node not in new:
                new[node] = None
                stack += node.inputs
        for node in new:
            if node.value is None:
                self._accept(node)
                self._budget.spend([node.attrs["taps"].indices] if "taps" in node.attrs else ())
            else:
                require_size(node.shape, node.dtype)
                self._budget.spend([node.value])
        for node in new:
            node.name = name

    def _origins(self, proto: onnx.NodeProto) -> str:
        """Each operand's shape and maker, and the model's inputs that they follow from."""
        makers = {name: each for each in self._graph.node for name in each.output}
        operands = []
        for name in dict.fromkeys(name for name in proto.input if name in self.values):
            node = self.values[name]
            listed = node.value is not None and node.dtype.kind == "i" and node.rank == 1 and node.size <= 8
            form = f"= {node.value.tolist()}" if node.value is not None and listed else f"of {list(node.shape)}"
            if name in makers:
                operands.append(f"{name!r} {form} from {label(makers[name])}")
            else:
                operands.append(f"the {'input' if name in self._given else 'constant'} {name!r} {form}")
        upstream = {name for each in needed(self._graph.node, proto.input, self._given) for name in each.input}
        roots = [
            f"{name!r} of {list(self.values[name].shape)}" for name in self._given if name in upstream - set(makers)
        ]
        text = f"; it is given {_listed(operands)}" if operands else ""
        return text + (f", starting from the input{'s' * (len(roots) > 1)} {_listed(roots)}" if roots else "")


def _listed(items: Sequence[str]) -> str:
    *most, last = items if len(items) <= _MOST_LISTED else [*items[:_MOST_LISTED], f"{len(items) - _MOST_LISTED} more"]
    return f"{', '.join(most)} and {last}" if most else last


def _array_of(tensor: onnx.TensorProto) -> Array:
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        raise ModelError(f"The model's weights {tensor.name!r} are in a file that was not loaded with it.")
    try:
        return numpy_helper.to_array(tensor)
    except _MALFORMED as error:
        raise ModelError(f"The model is damaged: the data of {tensor.name!r} does not fit its shape.") from error


def has_operator(proto: onnx.NodeProto, opset: int) -> bool:
    """Whether some forms of the node's operator can be imported."""
    if (
        proto.domain in STANDARD_DOMAINS
        and opset <= NEWEST_OPSET
        and (proto.op_type in OPERATORS or proto.op_type == "If")
    ):
        return True
    schema = schema_of(proto, opset)
    if schema is None or schema.since_version > NEWEST_OPSET or opset > onnx.defs.onnx_opset_version():
        return False
    defined = schema.has_function or schema.has_context_dependent_function  # type: ignore[attr-defined]
    return proto.op_type in (*OPERATORS, "If") or (defined and foreign.is_repeatable(proto))


def _is_default(attribute: onnx.AttributeProto, schema: onnx.defs.OpSchema | None) -> bool:
    known = schema.attributes.get(attribute.name) if schema else None
    if known is None or known.default_value.type != attribute.type:
        return False
    return bool(onnx.helper.get_attribute_value(known.default_value) == onnx.helper.get_attribute_value(attribute))
