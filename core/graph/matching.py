"""Small questions that patterns ask of nodes."""

from collections.abc import Iterator

from tilesam.core.graph.nodes import Node

# Patterns look back from every node, which must not take longer as the model grows.
_LONGEST_CHAIN = 8


def either_order(node: Node, op: str) -> Iterator[tuple[Node, Node]]:
    """The operands of a commutative operation both ways round, or nothing if the node is another operation."""
    if node.op == op:
        a, b = node.inputs
        yield a, b
        yield b, a


def unscaled(node: Node) -> tuple[Node, float]:
    """The x and c of c·x, through a short chain of products and quotients with constant numbers."""
    factor = 1.0
    for _ in range(_LONGEST_CHAIN):
        if node.op not in ("mul", "div"):
            break
        x, number = node.inputs
        if node.op == "mul" and number.scalar is None:
            x, number = number, x
        if not number.scalar or x.shape != node.shape:
            break
        node, factor = x, factor * number.scalar if node.op == "mul" else factor / number.scalar
    return node, factor
