"""One pass of sparse rows against centers that are given, by the exact distance of csr.py."""

import numpy as np

from kmbench.engine.kernels.crew import claim, enlist
from kmbench.engine.kernels.csr import Columns, Csr, distances_from
from kmbench.engine.kernels.jit import Buffer, kernel
from kmbench.engine.kernels.lanes import lane_min
from kmbench.engine.kernels.memory import stack
from kmbench.engine.kernels.rows import store_values, value
from kmbench.engine.kernels.simd import LANES, lane_numbers, maximum, minimum, splat, sqrt, where

ABREAST = 4  # centers whose norms, each added in column order, hide one another's latency


@kernel
def squares_by_center(seat: Buffer, csr: Csr, centers: Buffer, d: int, abreast: int, out: Buffer) -> None:
    """out[j, i], from the centers as they lie: for too few rows to repay `transpose`.

    It takes `abreast` centers at a time, which is at most ABREAST.
    """
    k = len(out)
    seat, csr, centers, out = enlist((seat, csr, centers, out))
    starts, norms = stack(np.int64), stack(np.float64)
    while True:
        first, count = claim(seat, k, abreast)
        if count <= 0:
            return
        for m in range(ABREAST):
            starts[m], norms[m] = (first + (m if m < count else 0)) * d, 0
        for f in range(d):
            for m in range(ABREAST):
                norms[m] += centers[starts[m] + f] * centers[starts[m] + f]
        for m in range(count):
            center = centers + starts[m]
            for i in range(csr.rows.n):
                total = 0.0
                for p in range(csr.starts[i], csr.starts[i + 1]):
                    x = value(csr.rows, p, 0)
                    total += x * (x - 2 * center[csr.columns[p]])
                out[(first + m) * csr.rows.n + i] = norms[m] + total


@kernel
def nearest(seat: Buffer, csr: Csr, columns: Columns, labels: Buffer, least: Buffer) -> None:
    seat, csr, columns, labels, least = enlist((seat, csr, columns, labels, least))
    while True:
        start, size = claim(seat, csr.rows.n, csr.rows.chunk)
        if size <= 0:
            return
        for i in range(start, start + size):
            best, who = splat(np.inf), lane_numbers()
            for j in range(0, columns.k, LANES):
                squares = distances_from(csr, i, columns, j, splat(0.0))
                who, best = where(squares < best, lane_numbers() + j, who), minimum(squares, best)
            least[i] = lane_min(best)
            labels[i] = lane_min(where(best == least[i], who, columns.k))


@kernel
def all_distances(seat: Buffer, csr: Csr, columns: Columns, out: Buffer) -> None:
    seat, csr, columns, out = enlist((seat, csr, columns, out))
    while True:
        start, size = claim(seat, csr.rows.n, csr.rows.chunk)
        if size <= 0:
            return
        for i in range(start, start + size):
            for j in range(0, columns.k, LANES):
                squares = maximum(distances_from(csr, i, columns, j, splat(0.0)), 0.0)
                store_values(csr.rows, out, i * columns.k + j, sqrt(squares), columns.k - j)
