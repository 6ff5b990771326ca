"""The table of ONNX operators, and what an entry in it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tilesam.core.errors import Unsupported
from tilesam.core.graph.nodes import Array, Node, in_order


class NeedsValues(Unsupported):
    """A shape or an axis depends on these inputs of the model, so a plan holds for their values alone."""

    def __init__(self, inputs: frozenset[str]) -> None:
        super().__init__(f"The model's shapes depend on the values of {', '.join(sorted(inputs))}.")
        self.inputs = inputs


@dataclass(frozen=True)
class Use:
    """One ONNX node, with its inputs already imported. An omitted input is None."""

    inputs: Sequence[Node | None]
    attributes: dict[str, Any]
    outputs: int
    opset: int

    def __getitem__(self, index: int) -> Node:
        node = self.optional(index)
        if node is None:
            raise ValueError(f"its input {index} is missing")
        return node

    def optional(self, index: int) -> Node | None:
        return self.inputs[index] if index < len(self.inputs) else None

    @property
    def given(self) -> list[Node]:
        return [node for node in self.inputs if node is not None]

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def known(self, index: int) -> Array:
        """An input whose value decides the plan."""
        node = self[index]
        if node.value is None:
            raise NeedsValues(frozenset(source.name for source in in_order([node]) if source.op == "input"))
        return node.value

    def integers(self, index: int, attribute: str) -> list[int] | None:
        """A list that older opsets give as an attribute and newer ones as an input."""
        values = self.attribute(attribute) if self.optional(index) is None else self.known(index).flat
        return None if values is None else [int(value) for value in values]


Operator = Callable[[Use], Node | Sequence[Node]]
OPERATORS: dict[str, Operator] = {}


def operator(*names: str) -> Callable[[Operator], Operator]:
    def register(function: Operator) -> Operator:
        OPERATORS.update(dict.fromkeys(names, function))
        return function

    return register
