"""The exact sums of sums.py in compiled code: moving a row between clusters, and the means."""

from typing import NamedTuple

import numpy as np

from kmbench.engine.kernels.crew import claim, enlist
from kmbench.engine.kernels.jit import Buffer, Vector, inline, kernel, routine
from kmbench.engine.kernels.lanes import lane_sum, load_first, load_half, load_like, store, store_first
from kmbench.engine.kernels.memory import exchange, prefetch, raw, tallies
from kmbench.engine.kernels.rows import Rows, request, values, weight
from kmbench.engine.kernels.simd import HALF, LANES, fma, single, splat_half
from kmbench.engine.shape import PRIVATE_SUMS
from kmbench.engine.sums import Grid, Sums
from kmbench.engine.team import Job, Team


class Ledger(NamedTuple):
    """Where each thread books its moved rows. With a width of 0 it keeps only the weights."""

    values: Buffer  # (k, parts, width)
    weights: Buffer  # (k, weight_parts)
    changed: Buffer  # (k,) uint8
    locks: Buffer  # (k,) int32
    shared: bool
    rounders: Buffer
    weight_rounders: Buffer
    parts: int
    weight_parts: int
    width: int


class Books:
    """A ledger per thread. The first holds the running sums, and `close` empties the others into it."""

    def __init__(self, grid: Grid, k: int, team: Team) -> None:
        (parts, width), threads = grid.rounders.shape, team.size
        shared = threads > 1 and k * parts * width * 8 > PRIVATE_SUMS
        copies = 1 if shared else threads
        size, weight_parts = parts * width, len(grid.weight_rounders)
        values, weights = tallies(copies, k * size, np.float64), tallies(copies, k * weight_parts, np.float64)
        flags, locks = tallies(copies, k, np.uint8), np.zeros(k, np.int32)
        self.ledger = Ledger(values, weights, flags, locks, shared, *grid, parts, weight_parts, width)
        self.sums = Sums(
            values.rows[0, : k * size].reshape(k, parts, width),
            weights.rows[0, : k * weight_parts].reshape(k, -1),
        )
        self._changed = np.empty(k, np.uint8)
        self._drain = Job(
            team, _drain, values.rows, weights.rows, flags.rows, size, weight_parts, self._changed
        )
        self._cycles = (copies - 1) * k * size / 4

    def close(self) -> np.ndarray:
        """Bring `sums` up to date, and return which clusters changed since the last call."""
        self._drain.run(self._cycles)
        return self._changed


@kernel
def _drain(
    seat: Buffer, values: Buffer, weights: Buffer, flags: Buffer, size: int, parts: int, changed: Buffer
) -> None:
    (seat,) = enlist((seat,))
    while True:
        start, count = claim(seat, len(changed), 64)
        if count <= 0:
            return
        for j in range(start, start + count):
            changed[j], flags[0, j] = flags[0, j], 0
            for t in range(1, len(flags)):
                if flags[t, j]:
                    flags[t, j], changed[j] = 0, 1
                    total = raw(values) + j * size
                    share = total + t * values.shape[1]
                    for f in range(0, size, HALF):
                        store(total + f, load_half(total + f) + load_half(share + f))
                        store(share + f, splat_half(0.0))
                    for p in range(j * parts, (j + 1) * parts):
                        weights[0, p] += weights[t, p]
                        weights[t, p] = 0


@inline
def open_account(ledger: Ledger, j: int, w: float) -> Buffer:
    """Add w to the weight of cluster j, and point at its sums. `close_account` must follow."""
    while ledger.shared and exchange(ledger.locks + j, 1):
        pass
    ledger.changed[j] = 1
    _spread(
        ledger.weights + j * ledger.weight_parts, ledger.weight_rounders, ledger.weight_parts, 1, single(w)
    )
    return ledger.values + j * ledger.parts * ledger.width


@inline
def close_account(ledger: Ledger, j: int) -> None:
    if ledger.shared:
        exchange(ledger.locks + j, 0)


@inline
def _spread(sums: Buffer, rounders: Buffer, parts: int, stride: int, amount: Vector) -> None:
    """Add the parts of `amount` to sums[0], sums[stride], and so on. What is left for the last is a part."""
    while parts > 1:
        rounder = load_like(rounders, amount)
        part = (amount + rounder) - rounder
        store(sums, load_like(sums, amount) + part)
        sums, rounders, parts, amount = sums + stride, rounders + stride, parts - 1, amount - part
    store(sums, load_like(sums, amount) + amount)


@inline
def deposit(ledger: Ledger, sums: Buffer, f: int, x: Vector, w: float, weighted: bool) -> None:
    """Add w * x from column f on. Rounding to even is symmetric, so -w takes out exactly what w put in."""
    _spread(sums + f, ledger.rounders + f, ledger.parts, ledger.width, x * w)
    if weighted:
        _spread(sums + f, ledger.rounders + f, ledger.parts, ledger.width, fma(x, w, x * -w))


@inline
def _book(rows: Rows, ledger: Ledger, i: int, j: int, w: float) -> None:
    sums = open_account(ledger, j, w)
    for f in range(0, ledger.width, HALF):
        deposit(ledger, sums, f, values(rows, i, f, splat_half(0.0)), w, rows.weighted)
    close_account(ledger, j)


@inline
def _move(rows: Rows, ledger: Ledger, labels: Buffer, which: Buffer, to: Buffer, count: int) -> None:
    # Rows that move in a run were read a moment ago, or are found by the hardware.
    scattered = ledger.width > 0 and (which[count - 1] - which[0] != count - 1 or count < LANES)
    ahead = 1 + 256 // (rows.d + 16) if scattered else count
    for m in range((ahead if ahead < count else count) * scattered):
        request(rows, which[m])
    for m in range(count):
        i = which[m]
        if m + ahead < count:
            request(rows, which[m + ahead])
            prefetch(labels + which[m + ahead])
        if labels[i] >= 0:
            _book(rows, ledger, i, labels[i], -weight(rows, i))
        _book(rows, ledger, i, to[m], weight(rows, i))
        labels[i] = to[m]


@inline
def _plain(rows: Rows, ledger: Ledger, parts: int) -> tuple[Rows, Ledger]:
    """The same, with constants that let the compiler unroll the parts and drop the weights and locks."""
    return Rows(rows.data, rows.itemsize, rows.n, rows.d, rows.weights, False, rows.chunk), Ledger(
        ledger.values,
        ledger.weights,
        ledger.changed,
        ledger.locks,
        False,
        ledger.rounders,
        ledger.weight_rounders,
        parts,
        1,
        ledger.width,
    )


@routine
def relabel(rows: Rows, ledger: Ledger, labels: Buffer, which: Buffer, to: Buffer, count: int) -> None:
    """Move each row which[m] to the cluster to[m]. A label of -1 means that the row is in none yet."""
    plain = not rows.weighted and not ledger.shared
    if count == 0:
        return
    if plain and ledger.parts == 1:
        rows, ledger = _plain(rows, ledger, 1)
        _move(rows, ledger, labels, which, to, count)
    elif plain and ledger.parts == 2:
        rows, ledger = _plain(rows, ledger, 2)
        _move(rows, ledger, labels, which, to, count)
    else:
        _move(rows, ledger, labels, which, to, count)


@inline
def _add_wide(high: Vector, low: Vector, x: Vector) -> tuple[Vector, Vector]:
    """Add x to the unevaluated sum high + low (Knuth's two-sum)."""
    total = high + x
    taken = total - high
    return total, low + ((high - (total - taken)) + (x - taken))


@kernel
def means(seat: Buffer, sums: Sums, changed: Buffer, centers: Buffer, shifts: Buffer) -> None:
    """Move the changed centers to their means, and note all squared shifts. An empty cluster stays put.

    The division is corrected by its remainder, so that the mean of identical rows is that row.
    """
    (k, parts, width), d = sums.values.shape, centers.shape[1]
    (seat,), zero = enlist((seat,)), splat_half(0.0)
    while True:
        start, size = claim(seat, k, 8)
        if size <= 0:
            return
        for j in range(start, start + size):
            mass, mass_low, held = zero, zero, 0.0
            for p in range(sums.weights.shape[1]):
                mass, mass_low = _add_wide(mass, mass_low, splat_half(sums.weights[j, p]))
                held += sums.weights[j, p]
            shifts[j] = 0
            if held == 0 or not changed[j]:
                continue
            mass, mass_low = _add_wide(mass, zero, mass_low)
            shift = zero
            for f in range(0, d, HALF):
                high, low = zero, zero
                for p in range(parts):
                    high, low = _add_wide(
                        high, low, load_half(raw(sums.values) + ((j * parts + p) * width + f))
                    )
                high, low = _add_wide(high, zero, low)
                mean = high / mass
                mean += (fma(zero - mean, mass, high) + (low - mean * mass_low)) / mass
                center = raw(centers) + (j * d + f)
                step = mean - load_first(center, d - f, zero)
                shift += step * step
                store_first(center, mean, d - f)
            shifts[j] = lane_sum(shift)
