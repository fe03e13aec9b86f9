"""The rows' side of greedy k-means++ for few centers and columns, where pruning costs more than it saves.

One pass for each center tries all its candidates on every row. The winner is applied by the next pass, so
`closest` lags one center behind.
"""

from typing import NamedTuple

import numpy as np

from kmbench.engine.kernels.crew import claim, enlist
from kmbench.engine.kernels.draws import find_chunk, find_row
from kmbench.engine.kernels.jit import Buffer, Vector, inline, kernel
from kmbench.engine.kernels.lanes import lane_sum, load, store
from kmbench.engine.kernels.memory import aligned, raw, stack
from kmbench.engine.kernels.rows import Rows, chunk_count, weighted
from kmbench.engine.kernels.simd import LANES, minimum, splat
from kmbench.engine.kernels.tiles import load_tile, new_tiles, tile_distances
from kmbench.engine.shape import padded
from kmbench.engine.team import Job, Team

_BRACKET = -1 + 2.0**-44 * np.array([[-1], [1]])  # past the rounding of a sum over the rows


class State(NamedTuple):
    closest: Buffer  # (n,) float64, and zeros to a whole tile: to the nearest center but the latest
    latest: Buffer  # (d,) float64; NaN before the first
    potentials: Buffer  # (LANES, chunks) float64: what each candidate would leave


@inline
def _catch_up(rows: Rows, state: State, first: int, tile: Buffer) -> Vector:
    load_tile(rows, first, tile)
    closest = minimum(tile_distances(tile, rows.d, state.latest), load(state.closest + first))
    store(state.closest + first, closest)
    return closest


@kernel
def _try(seat: Buffer, rows: Rows, tile: Buffer, state: State, candidates: Buffer, gains: bool) -> None:
    """With `gains`, note what each candidate would take from the potentials, not what it would leave."""
    count, chunks = len(candidates), state.potentials.shape[1]
    seat, rows, state, candidates, tile = enlist((seat, rows, state, candidates, tile))
    totals = stack(np.float64)
    while True:
        start, size = claim(seat, rows.n, rows.chunk)
        if size <= 0:
            return
        for t in range(count):
            store(totals + t * LANES, splat(0.0))
        for first in range(start, start + size, LANES):
            closest = _catch_up(rows, state, first, tile)
            for t in range(count):
                after = minimum(tile_distances(tile, rows.d, candidates + t * rows.d), closest)
                after = closest - after if gains else after
                store(totals + t * LANES, load(totals + t * LANES) + weighted(rows, first, after))
        for t in range(count):
            state.potentials[t * chunks + start // rows.chunk] = lane_sum(load(totals + t * LANES))


@kernel
def _locate(rows: Rows, state: State, winner: int, tile: Buffer, targets: Buffer, out: Buffer) -> None:
    count, chunks = len(targets), state.potentials.shape[1]
    rows, state, tile, targets, out = raw((rows, state, tile, targets, out))
    for t in range(count):
        chunk, before = find_chunk(state.potentials + winner * chunks, chunks, targets[t])
        for first in range(chunk * rows.chunk, (chunk + 1) * rows.chunk, LANES):
            if first < rows.n:
                _catch_up(rows, state, first, tile)
        out[t] = find_row(rows, state.closest, chunk, before, targets[t])


def suits(n: int, d: int, k: int) -> bool:
    """Whether this seeds sooner than the seeder that prunes."""
    return (d + 4) * k**0.5 <= 120 + 250_000 / n


class TileSeeder:
    def __init__(self, rows: Rows, team: Team) -> None:
        self.rows, self.team = rows, team
        closest = aligned(padded(rows.n, LANES), np.float64)
        closest[: rows.n], closest[rows.n :] = np.inf, 0
        self.state = State(closest, np.full(rows.d, np.nan), np.zeros((LANES, chunk_count(rows))))
        self.tiles = new_tiles(team.size, rows.d)
        self.trial = Job(team, _try, rows, self.tiles)

    def offer(self, candidates: np.ndarray) -> np.ndarray:
        self.candidates, self.totals = candidates, self._sums(self.state, candidates, False)
        return _BRACKET * self.totals  # the gains, but for a constant

    def gain(self, candidate: int) -> float:
        """Two rows that gain only each other tie, and the rounding of all the other rows must not decide."""
        state = self.state._replace(potentials=np.empty((1, self.state.potentials.shape[1])))
        return self._sums(state, self.candidates[candidate : candidate + 1], True)[0]

    def adopt(self, candidate: int) -> float:
        self.winner, self.state.latest[:] = candidate, self.candidates[candidate]
        return self.totals[candidate]

    def locate(self, targets: np.ndarray) -> np.ndarray:
        out = np.empty(len(targets), np.intp)
        _locate(self.rows, self.state, self.winner, self.tiles, targets, out)
        return out

    def _sums(self, state: State, candidates: np.ndarray, gains: bool) -> list[float]:
        rows = self.rows
        self.trial.run(rows.n * (2 + rows.d * (len(candidates) + 3) / 8), state, candidates, gains)
        return state.potentials[: len(candidates)].sum(1).tolist()
