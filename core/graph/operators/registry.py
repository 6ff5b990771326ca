"""The table of ONNX operators, and what an entry in it is given."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from tilesam.core.errors import Unsupported
from tilesam.core.graph.nodes import Array, Node, ShapeError, in_order
from tilesam.core.graph.sizes import require_table


class NeedsValues(Unsupported):
    """A shape or an axis depends on these inputs of the model, so a plan holds for their values alone."""

    def __init__(self, inputs: frozenset[str]) -> None:
        super().__init__(inputs)
        self.inputs = inputs

    def __str__(self) -> str:
        return f"The model's shapes depend on the values of {', '.join(sorted(self.inputs))}."


class Use:
    """One ONNX node, with its inputs already imported. An omitted input is None."""

    def __init__(self, inputs: Sequence[Node | None], attributes: dict[str, Any], outputs: int, opset: int) -> None:
        self.inputs, self.outputs, self.opset, self._attributes = inputs, outputs, opset, attributes
        self.unread = set(attributes)

    def __getitem__(self, index: int) -> Node:
        node = self.optional(index)
        if node is None:
            raise ShapeError(f"its input {index} is missing")
        return node

    def optional(self, index: int) -> Node | None:
        return self.inputs[index] if index < len(self.inputs) else None

    @property
    def given(self) -> list[Node]:
        return [node for node in self.inputs if node is not None]

    def attribute(self, name: str, default: Any = None) -> Any:
        self.unread.discard(name)
        value = self._attributes.get(name, default)
        if isinstance(default, int | float) and not isinstance(value, int | float):
            raise ShapeError(f"its attribute '{name}' is not a number")
        return value

    def required(self, name: str) -> Any:
        if name not in self._attributes:
            raise ShapeError(f"its attribute '{name}' is missing")
        return self.attribute(name)

    def choice(self, name: str, default: str, implemented: Collection[str]) -> str:
        value: str = self.attribute(name, default)
        if value not in implemented:
            raise Unsupported(f"its {name} {value!r} is not implemented")
        return value

    def ignore(self, *names: str) -> None:
        """For attributes that cannot change the result here."""
        self.unread.difference_update(names)

    def known(self, index: int) -> Array:
        """An input whose value decides the plan."""
        node = self[index]
        require_table(node.size)
        if node.value is None:
            inputs = frozenset(source.name for source in in_order([node]) if source.op == "input")
            raise NeedsValues(inputs) if inputs else Unsupported(f"its input {index} cannot be known while planning")
        return node.value

    def integers(self, index: int, attribute: str) -> list[int] | None:
        """A list that older opsets give as an attribute and newer ones as an input."""
        values = self.attribute(attribute) if self.optional(index) is None else self.known(index).flat
        return None if values is None else [int(value) for value in values]


Operator = Callable[[Use], Node | Sequence[Node]]
OPERATORS: dict[str, Operator] = {}
EXCEPTIONS: dict[str, str] = {}
"""For the manual: the forms of an operator that are left to ONNX Runtime."""


def operator(*names: str, unless: str = "") -> Callable[[Operator], Operator]:
    def register(function: Operator) -> Operator:
        OPERATORS.update(dict.fromkeys(names, function))
        EXCEPTIONS.update(dict.fromkeys(names if unless else (), unless))
        return function

    return register
