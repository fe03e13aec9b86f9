"""Sparse rows in this process, on the compiled kernels. They are never made dense."""

from typing import Any

import numpy as np

from kmbench.engine.block import LocalBlock, Seeder, Step
from kmbench.engine.kernels import csr, csr_once
from kmbench.engine.kernels.columns import survey_sparse
from kmbench.engine.kernels.ledger import Books
from kmbench.engine.kernels.memory import aligned
from kmbench.engine.kernels.rows import as_bytes, as_rows, chunk_count, frozen
from kmbench.engine.result import Pass
from kmbench.engine.shape import LANES, chunk_rows, padded
from kmbench.engine.sums import Grid
from kmbench.engine.survey import Survey
from kmbench.engine.team import Job, Team


def _make_columns(k: int, d: int, tracked: bool = False) -> csr.Columns:
    width = padded(k, LANES)
    doubled = aligned((d, width), np.float64, zero=tracked)
    return csr.Columns(k, d, width, doubled, np.zeros(width), tracked, np.zeros(width))


class SparseBlock(LocalBlock):
    """X is CSR, with sorted indices and no duplicates. `bounded` keeps Elkan's bounds, without his table."""

    def __init__(self, X: Any, weights: np.ndarray | None, team: Team, bounded: bool) -> None:
        super().__init__(X, weights)
        self.team, self.bounded = team, bounded
        stored = as_rows(np.ascontiguousarray(X.data).reshape(-1, 1), weights)
        self.csr = csr.Csr(
            stored._replace(n=self.n, chunk=chunk_rows(self.n, 1)),
            frozen(np.ascontiguousarray(X.indices, np.int32)),
            frozen(np.ascontiguousarray(X.indptr, np.int64)),
        )
        self.panel_cycles = 4 * X.nnz + 20 * self.n

    def survey(self) -> Survey:
        return survey_sparse(self.csr, self.d, self.weights)

    def seeder(self, k: int) -> Seeder:
        return _SparseSeeder(self)

    def begin(self, k: int, grid: Grid) -> None:
        self._labels = np.full(self.n, -1, np.int32)
        self._books, self._columns = Books(grid, k, self.team), _make_columns(k, self.d, self.bounded)
        held = self.n if self.bounded else 0
        bounds = csr.Bounds(self.bounded, np.empty(held), aligned((held, self._columns.width), np.float64))
        self._assign = Job(
            self.team, csr.assign, self.csr, self._columns, bounds, self._labels, self._books.ledger
        )

    def step(self, centers: np.ndarray) -> Step:
        self.team.call(self._columns.doubled.size, csr.transpose, frozen(centers), self._columns)
        distances, moved = self._assign.run(self.panel_cycles * self._columns.width / LANES)
        return Step(
            self._books.sums,
            self._books.close(),
            Pass("elkan" if self.bounded else "fused", distances, moved),
        )

    def distances(self, centers: np.ndarray) -> np.ndarray:
        """To the centers of the last step, which the loop has not moved since."""
        out = np.empty(self.n)
        self.team.call(self.panel_cycles, csr.own_distances, self.csr, self._columns, self._labels, out)
        return np.maximum(out, 0, out=out)

    def lay_out(self, centers: np.ndarray) -> csr.Columns:
        columns = _make_columns(*centers.shape)
        self.team.call(columns.doubled.size, csr.transpose, frozen(centers), columns)
        return columns

    def nearest(self, columns: csr.Columns) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label and squared distance."""
        out = np.empty(self.n, np.int32), np.empty(self.n)
        self.team.call(self.panel_cycles * columns.width / LANES, csr_once.nearest, self.csr, columns, *out)
        return out

    def all_distances(self, columns: csr.Columns) -> np.ndarray:
        out, cycles = np.empty((self.n, columns.k), self.X.dtype), self.panel_cycles * columns.width / LANES
        self.team.call(cycles, csr_once.all_distances, self.csr, columns, as_bytes(out))
        return out

    def squares_by_center(self, centers: np.ndarray) -> np.ndarray:
        """(k, n) squared distances."""
        out, cycles = np.empty((len(centers), self.n)), len(centers) * (self.d + self.panel_cycles / 4)
        # Several long centers would crowd each other out of the cache before many rows have read them.
        abreast = 1 if 2**18 < self.d < 4 * self.X.nnz else csr_once.ABREAST
        self.team.call(cycles, csr_once.squares_by_center, self.csr, frozen(centers), self.d, abreast, out)
        return out


class _SparseSeeder:
    def __init__(self, block: SparseBlock) -> None:
        self.block, self.closest = block, np.full(block.n, np.inf)
        self.columns = _make_columns(LANES, block.d)
        self.after = np.empty((LANES, block.n))
        self.totals = np.empty((chunk_count(block.csr.rows), LANES))

    def offer(self, candidates: np.ndarray) -> np.ndarray:
        block, columns = self.block, self.columns._replace(k=len(candidates))
        block.team.call(0, csr.transpose, frozen(candidates), columns)
        block.team.call(
            block.panel_cycles, csr.try_candidates, block.csr, columns, self.closest, self.after, self.totals
        )
        return np.tile(-self.totals.sum(0)[: len(candidates)], (2, 1))  # the gains, but for a constant

    def gain(self, candidate: int) -> float:
        return -float(self.totals[:, candidate].sum())

    def adopt(self, candidate: int) -> float:
        self.closest[:], weights = self.after[candidate], self.block.weights
        self.running = np.cumsum(self.closest if weights is None else self.closest * weights)
        return float(self.running[-1])

    def locate(self, targets: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.running, targets)
