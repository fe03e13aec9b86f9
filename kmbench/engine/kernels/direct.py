"""The distances from dense rows to all centers, by float64 products."""

from typing import NamedTuple

import numpy as np

from kmbench.engine.kernels.crew import claim, enlist
from kmbench.engine.kernels.frame import Frame, make_frame
from kmbench.engine.kernels.jit import Buffer, inline, kernel
from kmbench.engine.kernels.lanes import (
    bits,
    lane_sum,
    load,
    load_half,
    lowest_bit,
    store,
)
from kmbench.engine.kernels.memory import aligned, scratch, stack
from kmbench.engine.kernels.products import BLOCK, products
from kmbench.engine.kernels.rows import (
    Rows,
    as_bytes,
    as_rows,
    distance,
    frozen,
    request,
    store_values,
    values,
)
from kmbench.engine.kernels.simd import (
    HALF,
    LANES,
    absolute,
    lane_numbers,
    maximum,
    muladd,
    splat,
    splat_half,
    sqrt,
    where,
)
from kmbench.engine.kernels.tiles import load_tile
from kmbench.engine.shape import padded
from kmbench.engine.survey import LARGEST, require_finite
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


@kernel
def _sweep(seat: Buffer, rows: Rows, plan: Plan, out: Buffer, work: Buffer) -> int:
    """`out` is the bytes of (n, k) distances in the rows' type. Returns 1 for a bad row."""
    seat, rows, plan, work, out = enlist((seat, rows, plan, work, out))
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


def frame_of(centers: np.ndarray) -> Frame:
    """From a few of them: a fit's whole sample would take longer than a few rows do."""
    return make_frame(centers[:: len(centers) // 8 + 1], None)


def product_cycles(k: int, d: int) -> float:
    return 30 + d / 2 + -(-k // LANES) * (d + 8)


def all_distances(rows: Rows, centers: np.ndarray, team: Team) -> np.ndarray:
    k, d = centers.shape
    width, slots, origin = padded(d, HALF), padded(k, LANES), frame_of(centers).origin
    height = BLOCK * max(2, min(8, 512 // slots))
    panels = aligned(slots * (d + HALF), np.float64)
    plan = Plan(k, frozen(centers), width, slots, height, origin, panels, np.empty(slots))
    bad, _ = team.call(slots * d, _prepare, as_rows(centers), plan)
    require_finite(not bad, "the centers contain")
    work = scratch(team.size, height * (width + slots), np.float64, zero=True)
    out = np.empty((rows.n, k), f"f{rows.itemsize}")
    bad, _ = team.call(rows.n * product_cycles(k, d), _sweep, rows, plan, as_bytes(out), work)
    require_finite(not bad)
    return out
