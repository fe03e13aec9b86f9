"""Dense rows against the centers as they lie, by differences: for few columns, centers or rows."""

import numpy as np

from kmbench.engine.kernels.crew import claim, enlist
from kmbench.engine.kernels.jit import Buffer, kernel
from kmbench.engine.kernels.lanes import bits, lane_sum, load, store_first
from kmbench.engine.kernels.rows import Rows, chunk_count, distance, frozen, weighted
from kmbench.engine.kernels.simd import LANES, absolute, lane_numbers, maximum, splat, where
from kmbench.engine.kernels.tiles import load_tile, nearest, new_tiles
from kmbench.engine.survey import LARGEST, require_finite
from kmbench.engine.team import Team


@kernel
def _sweep_tiles(
    seat: Buffer,
    rows: Rows,
    centers: Buffer,
    everyone: Buffer,
    out: Buffer,
    inertias: Buffer,
    tile: Buffer,
) -> int:
    k = len(everyone)
    seat, rows, centers, everyone, tile, out, inertias = enlist(
        (seat, rows, centers, everyone, tile, out, inertias)
    )
    while True:
        start, size = claim(seat, rows.n, rows.chunk)
        if size <= 0:
            return 0
        total = peak = splat(0.0)
        for first in range(start, start + size, LANES):
            load_tile(rows, first, tile)
            labels, squares = nearest(tile, rows.d, centers, everyone, k)
            for f in range(rows.d):
                peak = maximum(absolute(load(tile + f * LANES)), peak)
            if bits((peak > LARGEST) | (squares == np.inf)):  # NaN is never nearest, and leaves infinity
                return 1
            store_first(out + first, labels, rows.n - first)
            total += weighted(rows, first, where(lane_numbers() < rows.n - first, squares, 0.0))
        inertias[start // rows.chunk] = lane_sum(total)


def tile_cycles(k: int, d: int) -> float:
    """For each row. A wide tile leaves the fastest cache."""
    return (4 + d / 2.5 + k * (2 * d + 3) / LANES) * (1 if d <= 256 else 2)


def label_tiles(rows: Rows, centers: np.ndarray, team: Team) -> tuple[np.ndarray, float]:
    labels, inertias = np.empty(rows.n, np.int32), np.zeros(chunk_count(rows))
    everyone = np.arange(len(centers), dtype=np.int32)
    cycles, tiles = rows.n * tile_cycles(*centers.shape), new_tiles(team.size, rows.d)
    bad, _ = team.call(cycles, _sweep_tiles, rows, frozen(centers), everyone, labels, inertias, tiles)
    require_finite(not bad)
    return labels, float(inertias.sum())


@kernel
def _sweep_centers(seat: Buffer, rows: Rows, centers: Buffer, out: Buffer) -> None:
    k = len(centers) // rows.d
    seat, rows, centers, out = enlist((seat, rows, centers, out))
    while True:
        start, size = claim(seat, k, 1 + 4096 // rows.d)
        if size <= 0:
            return
        for j in range(start, start + size):
            for i in range(rows.n):
                out[i * k + j] = distance(rows, i, centers + j * rows.d)


def pair_cycles(d: int) -> float:
    return 12 + d / 2


def squares_by_center(rows: Rows, centers: np.ndarray, team: Team) -> np.ndarray:
    """(k, n) squared distances, each within ROUNDING of the exact one. Nothing is checked."""
    out = np.empty((rows.n, len(centers)))
    team.call(out.size * pair_cycles(rows.d), _sweep_centers, rows, frozen(centers), out)
    return out.T
