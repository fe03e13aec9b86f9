"""What the assigners on the screen share: the packed centers, the coder and the race."""

from typing import Any

import numpy as np

from kmbench.engine.dense import DenseBlock
from kmbench.engine.kernels.panels import make_panels, pack, tabulate
from kmbench.engine.kernels.race import make_course
from kmbench.engine.kernels.rows import as_rows
from kmbench.engine.result import Pass
from kmbench.engine.team import Job


class Screened:
    name: str

    def __init__(
        self, block: DenseBlock, span: int, bounds_bytes: int, order: np.ndarray | None = None
    ) -> None:
        self.block, k = block, block.shape.k
        self.panels = make_panels(k, block.d, order)
        self.coder = block.coder(bounds_bytes)
        self.course = make_course(block.rows.chunk, k, span, block.team.size)
        self.passes = np.zeros(1, np.int64)  # before the first, no bounds are known
        self._centers: np.ndarray | None = None
        self._passes, self._distances = 0, block.n * k
        self._base, self._each = block.n * 4, block.d / 40 + 1  # the cycles of a pass, and of a distance

    def pack(self, centers: np.ndarray) -> None:
        if centers is not self._centers:  # the loop moves them in place
            frame, tile = self.coder.frame, self.coder.tile
            self._centers, self._pack = (
                centers,
                Job(self.block.team, pack, frame, tile, self.panels, as_rows(centers)),
            )
        self._pack.run(0)

    def tabulate(self, table: np.ndarray) -> None:
        """table[a, j] <= half the distance between centers a and j, for panels in label order."""
        self.block.team.call(table.size * (self.block.d / 30 + 2), tabulate, self.panels, table)

    def employ(self, kernel: Any, *extra: Any) -> None:
        """Name the kernel that `sweep` runs over all rows. It takes the arguments below, then `extra`."""
        block = self.block
        usual = block.rows, self.coder, self.course, self.panels, block.books.ledger, block.padded_labels
        self._sweep = Job(block.team, kernel, *usual, *extra)

    def sweep(self) -> Pass:
        self._distances, moved = self._sweep.run(self._base + self._distances * self._each)
        self.passes[0] = self._passes = self._passes + 1
        return Pass(self.name, self._distances, moved)
