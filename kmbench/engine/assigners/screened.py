"""What the assigners on the screen share: the packed centers, the coders and a race per thread."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kmbench.engine.dense import DenseBlock
from kmbench.engine.kernels.panels import make_panels, pack, tabulate
from kmbench.engine.kernels.race import make_race
from kmbench.engine.kernels.rows import as_rows
from kmbench.engine.result import Pass
from kmbench.engine.team import Job


class Screened:
    name: str

    def __init__(self, block: DenseBlock, order: np.ndarray, span: int, bounds_bytes: int) -> None:
        self.block = block
        self.panels = make_panels(order, block.d)
        self.coders = block.coders(bounds_bytes)
        self.races = [make_race(block.rows.chunk, len(order), span) for _ in self.coders]
        self.fresh = True  # no bounds are known yet
        self._centers: np.ndarray | None = None
        self._distances = block.n * len(order)
        self._pack = Job(block.team, pack, [(block.frame, self.coders[0].tile)])
        self._tabulate = Job(block.team, tabulate)

    def settled(self) -> int:
        """How many float64 distances near ties have taken so far."""
        return sum(int(race.settled[0]) for race in self.races)

    def pack(self, centers: np.ndarray) -> None:
        if centers is not self._centers:  # the loop moves them in place
            self._centers, self._center_rows = centers, as_rows(centers)
        self._pack.run(0, self.panels, self._center_rows)

    def tabulate(self, table: np.ndarray) -> None:
        """table[a, j] <= half the distance between centers a and j, for panels in label order."""
        self._tabulate.run(table.size * (self.block.d / 30 + 2), self.panels, table)

    def employ(self, kernel: Any, *own: Iterable[Any]) -> None:
        """Name the kernel of `sweep`, and what each thread passes it after its coder, race and ledger."""
        self._sweep = Job(
            self.block.team,
            kernel,
            zip(self.coders, self.races, self.block.books.ledgers, *own, strict=False),
        )

    def sweep(self, *shared: Any) -> Pass:
        """Run the kernel over all rows. It takes `shared` after the rows, the panels and the labels."""
        block = self.block
        cycles = block.n * 4 + self._distances * (block.d / 40 + 1)
        self._distances, moved = self._sweep.run(
            cycles, block.rows, self.panels, block.padded_labels, *shared
        )
        self.fresh = False
        return Pass(self.name, self._distances, moved)
