"""One float64 pass of dense rows against the centers, with next to no set-up: all distances, or labels."""

from typing import NamedTuple

import numpy as np

from kmbench.engine.kernels.crew import claim, enlist
from kmbench.engine.kernels.jit import Buffer, inline, kernel
from kmbench.engine.kernels.lanes import (
    bits,
    lane_min,
    lane_sum,
    load,
    load_half,
    lowest_bit,
    store,
)
from kmbench.engine.kernels.memory import aligned, recast, scratch, stack
from kmbench.engine.kernels.products import BLOCK, products
from kmbench.engine.kernels.rows import (
    ROUNDING,
    UNDERFLOW,
    Rows,
    as_bytes,
    as_rows,
    chunk_count,
    distance,
    frozen,
    is_nearer,
    request,
    store_values,
    values,
    weight,
)
from kmbench.engine.kernels.simd import (
    HALF,
    LANES,
    absolute,
    lane_numbers,
    maximum,
    minimum,
    muladd,
    splat,
    splat_half,
    sqrt,
    where,
)
from kmbench.engine.kernels.tiles import load_tile
from kmbench.engine.shape import padded
from kmbench.engine.survey import LARGEST, middle, require_finite, typical_rows
from kmbench.engine.team import Team

# Below this share of the two squared norms, |x|**2 + |c|**2 - 2 x.c has lost digits, and the pair is redone.
_CANCELLED = 2.0**-20
_NOBODY = 1e300  # the squared norm in a lane without a center


class Plan(NamedTuple):
    k: int
    centers: Buffer
    width: int  # d, padded
    slots: int  # k, padded
    height: int  # rows that pass each panel while it is in the cache
    origin: Buffer  # (width,)
    panels: Buffer  # (slots / LANES, d + HALF, LANES): -2 * (centers - origin), and room for `load_tile`
    norms: Buffer  # (slots,)


@inline
def _write_distances(rows: Rows, i: int, plan: Plan, length: float, dots: Buffer, out: Buffer) -> None:
    for j in range(0, plan.k, LANES):
        both = load(plan.norms + j) + length
        squares = both + load(dots + j)
        lost = bits(squares < both * _CANCELLED)
        if lost:
            store(dots + j, squares)
            while lost:
                c, lost = j + lowest_bit(lost), lost & (lost - 1)
                dots[c] = distance(rows, i, plan.centers + c * rows.d)
            squares = load(dots + j)
        store_values(rows, out, i * plan.k + j, sqrt(squares), plan.k - j)


@inline
def challenge(rows: Rows, i: int, centers: Buffer, j: int, best: int, to_best: float) -> tuple[int, float]:
    """The nearer to row i of centers j and `best`, and its distance, which is negative until it is needed."""
    if j == best:
        return best, to_best
    to_best = distance(rows, i, centers + best * rows.d) if to_best < 0 else to_best
    to_j = distance(rows, i, centers + j * rows.d)
    return (j, to_j) if is_nearer(rows, i, centers, j, to_j, best, to_best) else (best, to_best)


@inline
def _label(rows: Rows, i: int, plan: Plan, length: float, dots: Buffer) -> int:
    """|c|**2 - 2 x.c is within 2 * ROUNDING * (|x|**2 + |c|**2) of the exact distance less |x|**2."""
    panels = stack(np.float64)
    least = second = splat(np.inf)
    panel = splat(0.0)
    for j in range(0, plan.k, LANES):
        low = muladd(load(plan.norms + j), 1 - 2 * ROUNDING, load(dots + j))
        second, panel = minimum(second, maximum(low, least)), where(low < least, j, panel)
        least = minimum(least, low)
    lowest = lane_min(least)
    lane = lowest_bit(bits(least == lowest))
    store(panels, panel)
    leader = int(panels[lane]) + lane
    limit = lowest + (4 * ROUNDING * (length + plan.norms[leader]) + UNDERFLOW)
    if not bits(where(lane_numbers() == lane, second, least) <= limit):
        return leader
    best, to_best = leader, -1.0
    for j in range(0, plan.k, LANES):
        near = bits(muladd(load(plan.norms + j), 1 - 2 * ROUNDING, load(dots + j)) <= limit)
        while near:
            c, near = j + lowest_bit(near), near & (near - 1)
            best, to_best = challenge(rows, i, plan.centers, c, best, to_best)
    return best


@kernel
def _sweep(
    seat: Buffer, rows: Rows, plan: Plan, labeling: bool, out: Buffer, inertias: Buffer, work: Buffer
) -> int:
    """`out` is the bytes of int32 labels, or of (n, k) distances in the rows' type. Returns 1 for a bad row.

    `inertias` has a zero for each chunk, or is empty.
    """
    scoring = len(inertias) > 0
    seat, rows, plan, work, out, inertias = enlist((seat, rows, plan, work, out, inertias))
    picks, block, lengths = stack(np.int32), stack(np.float64), stack(np.float64)
    tile, dots = work, work + plan.height * plan.width
    store(picks, lane_numbers())
    while True:
        first, count = claim(seat, rows.n, rows.chunk)
        if count <= 0:
            return 0
        for start in range(first, first + count, plan.height):
            size = plan.height if start + plan.height < first + count else first + count - start
            for r in range(size):
                request(rows, start + r + 1 + 512 // (rows.d + HALF))
                total = peak = splat_half(0.0)
                for f in range(0, plan.width, HALF):
                    x = values(rows, start + r, f, total)
                    peak, x = maximum(absolute(x), peak), x - load_half(plan.origin + f)
                    store(tile + (r * plan.width + f), x)
                    total = muladd(x, x, total)
                lengths[r] = lane_sum(total)
                if bits(peak > LARGEST) or np.isnan(lengths[r]):
                    return 1
            for j in range(0, plan.k, LANES):
                panel = plan.panels + j * (rows.d + HALF)
                for top in range(0, size, BLOCK):
                    products(tile + top * plan.width, plan.width, picks, panel, rows.d, block)
                    for r in range(BLOCK):
                        store(dots + ((top + r) * plan.slots + j), load(block + r * LANES))
            for r in range(size):
                if labeling:
                    i = start + r
                    recast(out, np.int32)[i] = label = _label(
                        rows, i, plan, lengths[r], dots + r * plan.slots
                    )
                    if scoring:
                        own = distance(rows, i, plan.centers + label * rows.d)
                        inertias[first // rows.chunk] += own * weight(rows, i)
                else:
                    _write_distances(rows, start + r, plan, lengths[r], dots + r * plan.slots, out)


@kernel
def _prepare(seat: Buffer, centers: Rows, plan: Plan) -> int:
    """Returns 1 for a bad center."""
    seat, centers, plan = enlist((seat, centers, plan))
    while True:
        first, count = claim(seat, plan.k, LANES)
        if count <= 0:
            return 0
        panel, norm, fit = plan.panels + first * (centers.d + HALF), splat(0.0), lane_numbers() >= 0
        load_tile(centers, first, panel)
        for f in range(centers.d):
            c = load(panel + f * LANES)
            fit, c = fit & (absolute(c) <= LARGEST), c - plan.origin[f]
            store(panel + f * LANES, c * -2)
            norm = muladd(c, c, norm)
        store(plan.norms + first, where(lane_numbers() < count, norm, _NOBODY))
        if bits(fit) + 1 != 1 << LANES:
            return 1


def product_cycles(k: int, d: int) -> float:
    return 30 + d / 2 + -(-k // LANES) * (d + 8)


def _multiply(rows: Rows, centers: np.ndarray, team: Team, out: np.ndarray, inertias: np.ndarray) -> None:
    k, d = centers.shape
    width, slots = padded(d, HALF), padded(k, LANES)
    origin = np.zeros(width)
    origin[:d] = middle(typical_rows(centers, count=7))
    height = BLOCK * max(2, min(8, 512 // slots))
    panels = aligned(slots * (d + HALF), np.float64)
    plan = Plan(k, frozen(centers), width, slots, height, origin, panels, np.empty(slots))
    bad, _ = team.call(slots * d, _prepare, as_rows(centers), plan)
    require_finite(not bad, "the centers contain")
    work = scratch(team.size, height * (width + slots), np.float64, zero=True)
    bad, _ = team.call(
        rows.n * product_cycles(k, d), _sweep, rows, plan, out.ndim == 1, as_bytes(out), inertias, work
    )
    require_finite(not bad)


def all_distances(rows: Rows, centers: np.ndarray, team: Team) -> np.ndarray:
    out = np.empty((rows.n, len(centers)), f"f{rows.itemsize}")
    _multiply(rows, centers, team, out, np.empty(0))
    return out


def label_by_products(rows: Rows, centers: np.ndarray, team: Team, scoring: bool) -> tuple[np.ndarray, float]:
    labels, inertias = np.empty(rows.n, np.int32), np.zeros(chunk_count(rows) * scoring)
    _multiply(rows, centers, team, labels, inertias)
    return labels, float(inertias.sum())
