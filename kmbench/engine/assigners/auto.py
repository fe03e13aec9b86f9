"""The fastest assigner for the data. It decides on shapes and counts, never on the clock, so runs repeat.

The index wins while boxes can part the centers: with few columns, or few that vary independently. Otherwise
bounds win, but for the first passes over a small problem, which cost less than coding the rows does.
When the screen cannot tell the centers apart, as in tight clusters far from each other, the leaf kernel
takes over.
"""

import numpy as np

from kmbench.engine.assigners.fused import Fused
from kmbench.engine.assigners.hamerly import Hamerly
from kmbench.engine.assigners.kdtree import KdTree
from kmbench.engine.assigners.screened import Screened
from kmbench.engine.assigners.yinyang import Yinyang
from kmbench.engine.dense import Assigner, DenseBlock
from kmbench.engine.result import Pass
from kmbench.engine.shape import auto_span, tree_bytes, tree_suits
from kmbench.engine.survey import typical_rows

# In (center, column) pairs per row, as the index's leaf kernel scores them: a pass with bounds, the most that
# is worth scoring without any, and setting the bounds up.
_BOUNDED_PASS = 55
_SMALL = 150
_SET_UP = 300
_SETTLING = 200  # one near tie's distance, besides 4 for each column


def _is_thin(block: DenseBlock) -> bool:
    """Whether the rows spread in about three directions or fewer, by the participation ratio."""
    offsets = typical_rows(block.X) - block.frame.origin[: block.d]
    offsets /= np.abs(offsets).max(1, keepdims=True) + 1e-300  # so that no outlier decides
    moments = np.einsum("ij,ik->jk", offsets, offsets)
    return np.trace(moments) ** 2 <= 3 * np.square(moments).sum()


def _bounded(block: DenseBlock, centers: np.ndarray) -> Assigner:
    span = auto_span(block.shape, block.memory)
    return (Fused if span is None else Hamerly if span == len(centers) else Yinyang)(block, centers)


class Auto:
    def __init__(self, block: DenseBlock, centers: np.ndarray) -> None:
        shape, memory = block.shape, block.memory
        pairs = (shape.k + 5) * (shape.d + 1)  # turning a tile costs as much as five centers
        self.block, self.loss = block, 0
        self.current: Assigner
        if tree_suits(shape, memory) or (
            shape.d <= 7
            and 24 <= shape.k <= shape.n // 100
            and tree_bytes(shape) <= shape.allowance(memory)
            and _is_thin(block)
        ):
            self.current = KdTree(block, centers)
        elif pairs <= _SMALL and shape.d <= 16:
            self.current, self.loss = KdTree(block, centers, indexed=False), pairs - _BOUNDED_PASS
        else:
            self.current = _bounded(block, centers)

    def assign(self, centers: np.ndarray) -> Pass:
        if (
            self.loss > 0
            and isinstance(self.current, KdTree)
            and self.current.outlook.passes_left() * self.loss > _SET_UP
        ):
            self.current, self.loss = _bounded(self.block, centers), 0
        counts = self.current.assign(centers)
        if isinstance(self.current, Screened) and (settled := self.current.course.settled.item()):
            shape, self.current.course.settled[0] = self.block.shape, 0
            if counts.moved and settled * (_SETTLING + 4 * shape.d) > 2 * shape.n * (shape.k + 16) * (
                shape.d + 1
            ):
                fits = tree_bytes(shape) <= shape.allowance(self.block.memory)
                self.current = KdTree(self.block, centers, indexed=fits and shape.d <= 8)
        return counts
