"""One pass of dense rows through the screen, with no survey, bounds or sums: labels and their inertia.

The screen's roles are swapped. LANES rows make the panel and the centers' codes are read as they lie, so the
centers need no layout, and each row finds its two least scores in its own lane.
"""

from typing import NamedTuple

import numpy as np

from kmbench.engine.kernels.crew import claim, enlist
from kmbench.engine.kernels.direct import frame_of
from kmbench.engine.kernels.frame import Frame
from kmbench.engine.kernels.jit import Buffer, Vector, inline, kernel, routine
from kmbench.engine.kernels.lanes import (
    bits,
    lane_sum,
    load,
    load_half,
    lowest_bit,
    store,
    store_columns,
    store_first,
)
from kmbench.engine.kernels.memory import aligned, recast, scratch, stack
from kmbench.engine.kernels.products import BLOCK, products_fetching
from kmbench.engine.kernels.rows import (
    Rows,
    as_rows,
    chunk_count,
    distance,
    frozen,
    is_nearer,
    squares,
    value,
    weight,
)
from kmbench.engine.kernels.screen import (
    ERROR,
    FAR,
    NORM,
    SCALE,
    Codes,
    encode,
    fields,
    lower_bound,
    score,
    score_beyond,
    upper_bound,
    worst_errors,
)
from kmbench.engine.kernels.simd import (
    HALF,
    LANES,
    lane_numbers,
    maximum,
    minimum,
    splat,
    splat_half,
    sqrt,
    where,
)
from kmbench.engine.kernels.summary import magnitudes
from kmbench.engine.shape import code_words, padded
from kmbench.engine.survey import LARGEST, require_finite
from kmbench.engine.team import Team

# In any unit from this one up, a vector with a value past LARGEST is clamped, if the origin has none.
_LEAST_UNIT = 2.0**-300
_LONG = 2.0**80  # a squared norm under that of any clamped vector


class Plan(NamedTuple):
    k: int
    centers: Buffer
    codes: Codes  # of the centers, padded to whole blocks with codes that are FAR
    frame: Frame
    patience: float  # the near ties that a row may have on average
    tile: Buffer  # each thread's, for `encode`
    words: Buffer  # each thread's: the codes of LANES rows, then the same as a panel
    scores: Buffer  # each thread's: (padded k, LANES)


@routine
def _code(rows: Rows, first: int, count: int, frame: Frame, tile: Buffer, codes: Codes) -> bool:
    """Encode up to LANES rows, and say whether their values are all within LARGEST."""
    picks, fit = stack(np.int32), True
    store(picks, lane_numbers())
    encode(rows, frame, first, picks, count, tile, codes)
    for r in range(count):
        for f in range(0 if fields(codes, r)[NORM] < _LONG else rows.d):
            fit &= abs(value(rows, first + r, f)) <= LARGEST
    return fit


@kernel
def _code_centers(seat: Buffer, centers: Rows, plan: Plan) -> int:
    """Returns 1 for a bad center."""
    seat, centers, plan = enlist((seat, centers, plan))
    while True:
        first, count = claim(seat, centers.n, LANES)
        if count <= 0:
            return 0
        codes = Codes(plan.codes.data + first * plan.codes.stride, plan.codes.stride)
        if not _code(centers, first, count, plan.frame, plan.tile, codes):
            return 1


@inline
def _turn(codes: Codes, panel: Buffer) -> None:
    """LANES codes as a panel. Their fields come along, as its last three vectors."""
    square = stack(np.int32)
    for w in range(0, codes.stride, HALF):
        for top in range(0, LANES, HALF):
            for r in range(HALF):
                store(square + r * HALF, load_half(codes.data + ((top + r) * codes.stride + w)))
            store_columns(panel + (w * LANES + top), square)


@inline
def _settle(rows: Rows, first: int, plan: Plan, undecided: int, limit: Vector, labels: Buffer) -> int:
    """For each lane in the bits `undecided`, measure and count the centers that score within `limit`."""
    to_best, measured = stack(np.float64), 0
    store(to_best, splat(-1.0))
    for j in range(plan.k):
        near = bits(load(plan.scores + j * LANES) <= limit) & undecided
        while near:
            r, near, measured = lowest_bit(near), near & (near - 1), measured + 1
            i, best = first + r, np.intp(labels[first + r])
            if j != best:
                if to_best[r] < 0:
                    to_best[r] = distance(rows, i, plan.centers + best * rows.d)
                to_j = distance(rows, i, plan.centers + j * rows.d)
                if is_nearer(rows, i, plan.centers, j, to_j, best, to_best[r]):
                    labels[i], to_best[r] = j, to_j
    return measured


@kernel
def _sweep(seat: Buffer, rows: Rows, plan: Plan, labels: Buffer, inertias: Buffer) -> tuple[int, int]:
    """`inertias` has a place for each chunk, or is empty. Returns (found a bad row, gave up)."""
    scoring = len(inertias) > 0
    seat, rows, plan, labels, inertias = enlist((seat, rows, plan, labels, inertias))
    stride, words, row_bytes = plan.codes.stride, plan.frame.words, rows.d * rows.itemsize
    codes, panel, errors = (
        Codes(plan.words, stride),
        plan.words + LANES * stride,
        worst_errors(plan.codes, plan.k),
    )
    picks, dots, ends = stack(np.int32), stack(np.int32), recast(panel + stride * LANES, np.float32)
    # The products of one tile ask for the rows of the next, so many bytes with each word.
    pace = LANES * row_bytes // (words * ((plan.k + BLOCK - 1) // BLOCK)) + 1
    pace, credit = pace if pace < 64 else 64, plan.patience * (LANES + rows.n // 64)
    store(picks, lane_numbers())
    while True:
        start, size = claim(seat, rows.n, rows.chunk)
        if size <= 0:
            return 0, 0
        total = splat_half(0.0)
        for first in range(start, start + size, LANES):
            count = LANES if first + LANES < rows.n else rows.n - first
            if not _code(rows, first, count, plan.frame, plan.tile, codes):
                return 1, 0
            _turn(codes, panel)
            scale, norm = load(ends + SCALE * LANES) * -2, load(ends + NORM * LANES)
            best = second = splat(np.float32(np.inf))
            who = splat(np.int32(0))
            for j in range(0, plan.k, BLOCK):
                ahead = rows.data + ((first + LANES) * row_bytes + j // BLOCK * words * pace)
                products_fetching(
                    plan.codes.data + j * stride, stride, picks, panel, words, dots, ahead, pace
                )
                for c in range(BLOCK):
                    each = score(load(dots + c * LANES), fields(plan.codes, j + c), scale, norm)
                    store(plan.scores + (j + c) * LANES, each)
                    second, who = minimum(second, maximum(best, each)), where(each < best, j + c, who)
                    best = minimum(best, each)
            store_first(labels + first, who, count)
            length, error = sqrt(norm), load(ends + ERROR * LANES)
            reach = upper_bound(best, length, error, errors)
            undecided = bits(lower_bound(second, length, error, errors) <= reach) & ((1 << count) - 1)
            credit += plan.patience * count
            if undecided:
                limit = score_beyond(reach, length, error, errors)
                credit -= _settle(rows, first, plan, undecided, limit, labels)
                if credit < 0:
                    return 0, 1
            for i in range(first, first + count * scoring):
                total += squares(rows, i, plan.centers + labels[i] * rows.d) * weight(rows, i)
        if scoring:
            inertias[start // rows.chunk] = lane_sum(total)


def row_cycles(k: int, d: int) -> float:
    return 40 + 0.7 * d + padded(k, BLOCK) * (d / 56 + 0.3)


def label(
    rows: Rows, centers: np.ndarray, team: Team, scoring: bool, rival_cycles: float
) -> tuple[np.ndarray, float] | None:
    """None where the screen tells so little apart that a route of `rival_cycles` a row is quicker."""
    k, d = centers.shape
    slots, stride = padded(k, BLOCK), padded(code_words(d), HALF)
    codes = aligned((slots, stride), np.int32)
    codes[k:] = 0
    codes.view(np.float32)[k:, NORM] = FAR
    frame = frame_of(centers)
    plan = Plan(
        k,
        frozen(centers),
        Codes(codes, stride),
        frame._replace(unit=max(frame.unit, _LEAST_UNIT)),
        rival_cycles / (20 + d / 2),
        scratch(team.size, (LANES + 1) * len(frame.origin), np.float32),
        scratch(team.size, 2 * LANES * stride, np.int32, zero=True),
        scratch(team.size, slots * LANES, np.float32),
    )
    bad, _ = team.call(k * (40 + d), _code_centers, as_rows(centers), plan)
    # The origin is made of the centers' values, and hides those from `_code`.
    require_finite(not bad and magnitudes(frame.origin)[1] <= LARGEST, "the centers contain")
    labels, inertias = np.empty(rows.n, np.int32), np.empty(chunk_count(rows) * scoring)
    bad, gave_up = team.call(rows.n * row_cycles(k, d), _sweep, rows, plan, labels, inertias)
    require_finite(not bad)
    return None if gave_up else (labels, float(inertias.sum()))
