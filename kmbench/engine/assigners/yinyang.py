"""Yinyang k-means (Ding et al., ICML 2015): a lower bound per group of nearby centers.

upper[i]    >= the distance from row i to its own center
lower[i, g] <= the distance from row i to every other center in group g

Row i can only move to a group with lower[i, g] <= upper[i]. A group is a whole number of panels, and the
rows that need it are scored together, so the vector kernel stays fed however much is pruned.
"""

from typing import NamedTuple

import numpy as np

from kmbench.engine.assigners.groups import group_order
from kmbench.engine.assigners.screened import Screened
from kmbench.engine.dense import DenseBlock
from kmbench.engine.kernels.coder import Coder, fetch
from kmbench.engine.kernels.crew import claim, enlist
from kmbench.engine.kernels.jit import Buffer, kernel, routine
from kmbench.engine.kernels.lanes import append, bits, gather, load, store
from kmbench.engine.kernels.ledger import Ledger, relabel
from kmbench.engine.kernels.memory import prefetch, scratch
from kmbench.engine.kernels.panels import Panels, errors_of, pair_score
from kmbench.engine.kernels.race import (
    Course,
    Race,
    decide,
    enter,
    enter_all,
    finish,
    make_race,
    scan,
)
from kmbench.engine.kernels.rows import Rows
from kmbench.engine.kernels.screen import Codes, U, request_code, upper_bound
from kmbench.engine.kernels.simd import LANES, lane_numbers, minimum, muladd, splat, where
from kmbench.engine.kernels.sprint import sprint
from kmbench.engine.result import Pass
from kmbench.engine.shape import group_bytes, group_count, group_span, padded

_TIGHTENING = 250  # panels in one group × (columns + 20), past which a row is worth tightening
_LARGE_CACHE = 32 << 20  # from this many bytes, glibc always takes new pages from the system


class Bounds(NamedTuple):
    upper: Buffer
    lower: Buffer  # in the order of `bound_at`
    kept: bool  # otherwise they are one chunk's scratch
    eager: bool  # otherwise codes are cached only once a row has moved in the second pass, or from the third
    tightens: bool  # whether scoring a row's own center first can save more than it costs
    # Each thread has its own of the rest.
    drift: Buffer  # (groups, 2) float32: the two largest shifts in each group
    fastest: Buffer  # (groups,) int32: the center with the largest
    queues: (
        Buffer  # (groups + 1, chunk + LANES) int32: the rows that need each group, and those that need any
    )
    queued: Buffer  # (groups,) int32


@routine
def _find_drifts(race: Race, panels: Panels, bounds: Bounds) -> None:
    for g in range(2 * race.groups):
        bounds.drift[g] = 0
    for slot in range(panels.k):
        g, j = race.group_of[slot // LANES], panels.label[slot]
        drift = bounds.drift + 2 * g
        if panels.shift[j] > drift[0]:
            drift[0], drift[1], bounds.fastest[g] = panels.shift[j], drift[0], j
        elif panels.shift[j] > drift[1]:
            drift[1] = panels.shift[j]


@routine
def _loosen(
    race: Race,
    panels: Panels,
    bounds: Bounds,
    labels: Buffer,
    size: int,
    upper: Buffer,
    lower: Buffer,
    todo: Buffer,
) -> int:
    """Move the bounds outward by the centers' shifts, and list the rows that may now change cluster."""
    count = 0
    for r in range(0, size, LANES):
        own = load(labels + r)
        prefetch(labels + (r + 8 * LANES))
        prefetch(upper + (r + 8 * LANES))
        near = muladd(load(upper + r), 1 + 4 * U, gather(panels.shift, labels + r))
        store(upper + r, near)
        rival = splat(np.float32(np.inf))
        for g in range(race.groups):
            at = lower + (r * race.groups + g * LANES)
            prefetch(at + 48 * LANES)
            drift = where(own == bounds.fastest[g], -bounds.drift[2 * g + 1], splat(-bounds.drift[2 * g]))
            bound = muladd(load(at), 1 - 4 * U, drift)
            store(at, bound)
            rival = minimum(rival, bound)
        racing = (rival <= near) & (lane_numbers() < size - r)
        store(race.reach + r, where(racing, splat(np.float32(np.inf)), np.nan))
        count += append(todo + count, r, racing)
    return count


@routine
def _tighten(race: Race, codes: Codes, panels: Panels, labels: Buffer, todo: Buffer, count: int) -> None:
    """Enter the rows in the race, with their own center in the lead."""
    ahead = 3 + 640 // (codes.stride + LANES)
    for m in range(-ahead, count):
        if m + ahead < count:
            request_code(codes, todo[m + ahead])
        if m < 0:
            continue
        r = todo[m]
        enter(race, codes, r, panels.slot[labels[r]])
        race.best[r], race.who[r] = pair_score(codes, r, panels, labels[r]), race.was[r]


@routine
def _queue(race: Race, panels: Panels, bounds: Bounds, size: int, stride: int, lower: Buffer) -> int:
    """List the rows that need each group, and return how many entries that makes."""
    total = 0
    for g in range(race.groups):
        bounds.queued[g] = 0
    for r in range(0, size, LANES):
        reach = load(race.reach + r)
        if bits(reach >= 0.0):
            near = upper_bound(
                load(race.best + r), load(race.length + r), load(race.error + r), errors_of(panels)
            )
            reach = minimum(near, reach)
            store(race.reach + r, reach)
            for g in range(race.groups):
                needs = load(lower + (r * race.groups + g * LANES)) <= reach
                added = append(bounds.queues + (g * stride + bounds.queued[g]), r, needs)
                bounds.queued[g] += added
                total += added
    return total


@kernel
def _assign(
    seat: Buffer,
    rows: Rows,
    coder: Coder,
    course: Course,
    panels: Panels,
    ledger: Ledger,
    labels: Buffer,
    bounds: Bounds,
    passes: Buffer,
) -> tuple[int, int]:
    seat, rows, coder, course, panels, ledger, labels, bounds, passes = enlist(
        (seat, rows, coder, course, panels, ledger, labels, bounds, passes)
    )
    race = make_race(course, rows.chunk)
    for word in range(panels.words if panels.words < 64 else 64):  # another core has just written them
        prefetch(panels.packed + word * LANES)
    _find_drifts(race, panels, bounds)
    stride = rows.chunk + LANES
    todo = bounds.queues + race.groups * stride
    # Scattered rows cost more each than a whole chunk in order, which also renews every bound.
    cost = race.span * (panels.words / 2 + 5)
    crowded = 0.85 * cost / (cost + 8)
    distances = moved = 0
    while True:
        start, size = claim(seat, rows.n, rows.chunk)
        if size <= 0:
            return distances, moved
        offset = start if bounds.kept else 0
        upper, lower = bounds.upper + offset, bounds.lower + offset * race.groups
        whole, count = passes[0] == 0 or not bounds.kept, size
        if not whole:
            count = _loosen(race, panels, bounds, labels + start, size, upper, lower, todo)
            if count == 0:
                continue
            whole = not bounds.tightens and count > crowded * size
        picks, count = (coder.every, size) if whole else (todo, count)
        fill = bounds.eager or passes[0] + (moved > 0) >= 2
        codes = fetch(rows, coder, start, size, picks, count, fill)
        if not whole and bounds.tightens:
            _tighten(race, codes, panels, labels + start, todo, count)
            whole = _queue(race, panels, bounds, size, stride, lower) > crowded * size * race.groups
            if whole:
                codes, picks, count = (
                    fetch(rows, coder, start, size, coder.every, size, fill),
                    coder.every,
                    size,
                )
            else:
                distances += count
        if race.groups == 1 and (whole or not bounds.tightens):
            distances += count * panels.k
            count = sprint(race, codes, panels, labels + start, upper, lower, picks, count)
        else:
            if whole:
                enter_all(race, size, codes, panels, labels + start, picks)
            for g in range(race.groups):
                picks, count = (picks, size) if whole else (bounds.queues + g * stride, bounds.queued[g])
                distances += scan(race, codes, panels, lower, g, picks, count)
            count = finish(race, size, panels, upper)
        count = decide(race, count, rows, start, codes, panels, labels, upper, lower)
        relabel(rows, ledger, labels, race.which, race.to, count)
        moved += count


class Yinyang(Screened):
    name = "yinyang"
    keeps_bounds = True

    def __init__(self, block: DenseBlock, centers: np.ndarray) -> None:
        span = self.span(block)
        groups, chunk = group_count(block.shape, span), block.rows.chunk
        order = group_order(centers, span * LANES) if groups > 1 else None
        super().__init__(block, span, self.keeps_bounds * group_bytes(block.shape, span), order)
        threads = block.team.size
        copies, held = (1, padded(block.n, LANES)) if self.keeps_bounds else (threads, chunk)
        bounds = Bounds(
            scratch(copies, held, np.float32),
            scratch(copies, held * groups, np.float32),
            self.keeps_bounds,
            # With few centers, filling a large cache costs a third of a run that ends after two passes.
            groups > 1 or self.coder.cached * self.coder.stride * 4 < _LARGE_CACHE,
            groups > 1 or (span > 3 and span * (block.d + 20) > _TIGHTENING),
            scratch(threads, 2 * groups, np.float32),
            scratch(threads, groups, np.int32, zero=True),
            scratch(threads, (groups + 1) * (chunk + LANES), np.int32),
            scratch(threads, groups, np.int32),
        )
        self.employ(_assign, bounds, self.passes)

    def span(self, block: DenseBlock) -> int:
        return group_span(block.shape, block.memory)

    def assign(self, centers: np.ndarray) -> Pass:
        self.pack(centers)
        return self.sweep()
