"""Matrix products."""

import math
from collections import Counter
from string import digits
from typing import NamedTuple

import numpy as np

from tilesam.core.errors import Unsupported
from tilesam.core.graph import build
from tilesam.core.graph.nodes import Node, ShapeError
from tilesam.core.graph.operators.registry import Use, operator


@operator("MatMul", unless="integers")
def matmul(use: Use) -> Node:
    return _product(use[0], use[1])


def _product(a: Node, b: Node) -> Node:
    if not a.rank or not b.rank:
        raise ShapeError("a tensor of rank 0 is neither a matrix nor a vector")
    product = build.matmul(
        build.reshape(a, (1, a.size)) if a.rank == 1 else a, build.reshape(b, (b.size, 1)) if b.rank == 1 else b
    )
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.rank > 1 else ()
    return build.reshape(product, (*product.shape[:-2], *rows, *columns))


@operator("Gemm", unless="integers")
def gemm(use: Use) -> Node:
    def turned(x: Node, name: str) -> Node:
        return build.move_axis(x, -1, -2) if use.attribute(name, 0) and x.rank > 1 else x

    def scaled(x: Node, factor: float) -> Node:
        return x if factor == 1 else build.elementwise("mul", x, factor)

    # From opset 29, A may have any rank.
    for x in (use[0], use[1]) if use.opset < 29 else (use[1],):
        if x.rank != 2:
            raise ShapeError(f"{list(x.shape)} has {x.rank} axes, and a matrix has 2")
    if use[0].dtype.kind != "f":
        raise Unsupported("integer products are not implemented")
    use.ignore("broadcast")
    product = scaled(_product(turned(use[0], "transA"), turned(use[1], "transB")), use.attribute("alpha", 1))
    bias, beta = use.optional(2), use.attribute("beta", 1)
    return build.plus(product, scaled(bias, beta) if bias and beta else None)


class _Term(NamedTuple):
    """A tensor with a letter for each axis."""

    node: Node
    letters: str

    def size(self, letter: str) -> int:
        return self.node.shape[self.letters.index(letter)] if letter in self.letters else 1

    def arranged(self, *groups: str) -> Node:
        """With one axis for each group of letters."""
        order = [self.letters.index(letter) for letter in "".join(groups)]
        return build.reshape(build.transpose(self.node, order), [math.prod(map(self.size, each)) for each in groups])

    def summed(self, kept: str) -> "_Term":
        axes = [axis for axis, letter in enumerate(self.letters) if letter not in kept]
        letters = "".join(letter for letter in self.letters if letter in kept)
        return _Term(build.reshape(build.reduce("sum", self.node, axes), list(map(self.size, letters))), letters)


@operator("Einsum", unless="integers")
def einsum(use: Use) -> Node:
    left, arrow, result = use.required("equation").replace(" ", "").partition("->")
    if len(left.split(",")) != len(use.given):
        raise ShapeError(f"the equation {left!r} is not for {len(use.given)} operands")
    terms = [_term(node, text) for node, text in zip(use.given, left.split(","), strict=True)]
    batch = "".join(sorted({letter for term in terms for letter in term.letters if letter in digits}))
    once = sorted(letter for letter, count in Counter(left).items() if count == 1 and letter.isalpha())
    result = result.replace("...", batch) if arrow else batch + "".join(once)
    total = terms.pop(0)
    while terms:
        other = terms.pop(0)
        later = result + "".join(term.letters for term in terms)
        total = _contracted(total.summed(later + other.letters), other.summed(later + total.letters), later)
    if len(set(result)) < len(result) or not set(result) <= set(total.letters):
        raise ShapeError(f"the operands {left!r} cannot give the result {result!r}")
    return total.summed(result).arranged(*result)


def _term(node: Node, text: str) -> _Term:
    """Digits stand for the axes of an ellipsis. A repeated letter takes a diagonal."""
    hidden = max(node.rank - len(text.replace("...", "")), 0)
    if hidden > len(digits):
        raise Unsupported(f"an ellipsis of {hidden} axes is not implemented")
    term = _Term(node, text.replace("...", digits[len(digits) - hidden :]))
    if len(term.letters) != node.rank:
        raise ShapeError(f"{text!r} does not name the {node.rank} axes of {list(node.shape)}")
    while repeated := [letter for letter, count in Counter(term.letters).items() if count > 1]:
        letter, size = repeated[0], term.size(repeated[0])
        marked = _Term(term.node, term.letters.replace(letter, "(", 1).replace(letter, ")", 1))
        if marked.size(")") != size:
            raise ShapeError(f"the axes '{letter}' of {list(node.shape)} differ in size")
        others = [axis for axis, each in enumerate(marked.letters) if each not in "()"]
        moved = build.transpose(term.node, [*others, *map(marked.letters.index, "()")])
        flat = build.reshape(moved, (*moved.shape[:-2], size * size))
        diagonal = build.pick(flat, len(others), np.arange(size) * (size + 1))
        term = _Term(diagonal, "".join(marked.letters[axis] for axis in others) + letter)
    return term


def _contracted(a: _Term, b: _Term, kept: str) -> _Term:
    shared = [letter for letter in a.letters if letter in b.letters]
    batch = "".join(letter for letter in shared if letter in kept)
    inner = "".join(letter for letter in shared if letter not in kept)
    rows, columns = ("".join(letter for letter in term.letters if letter not in shared) for term in (a, b))
    sizes = {letter: build.broadcast_shape((a.size(letter),), (b.size(letter),))[0] for letter in a.letters + b.letters}
    a, b = (
        _Term(build.expand(term.node, [sizes[each] if each in inner else 1 for each in term.letters]), term.letters)
        for term in (a, b)
    )
    product = build.matmul(a.arranged(*batch, rows, inner), b.arranged(*batch, inner, columns))
    letters = batch + rows + columns
    return _Term(build.reshape(product, [sizes[letter] for letter in letters]), letters)
