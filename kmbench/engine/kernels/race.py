"""The race of a chunk's rows for their nearest center, one group of centers at a time.

A group is `span` consecutive panels. For a row in the race, `best` is the least score so far and `who` its
slot, and `rival` is the least score of any other center within reach. Scanning a group also renews the row's
lower bound for it, which covers all of the group but the slot that the row `was` in.
"""

from typing import NamedTuple

import numpy as np

from kmbench.engine.kernels.jit import Buffer, Vector, inline, routine
from kmbench.engine.kernels.lanes import append, bits, gather, load, load_like, lowest_bit, store
from kmbench.engine.kernels.memory import fetch_add, recast, scratch, stack
from kmbench.engine.kernels.panels import Panels, errors_of, settle, two_nearest
from kmbench.engine.kernels.rows import Rows
from kmbench.engine.kernels.screen import (
    ERROR,
    FAR,
    NORM,
    Codes,
    fields,
    lower_bound,
    norms_and_errors,
    upper_bound,
)
from kmbench.engine.kernels.simd import LANES, maximum, minimum, single, splat, where


class Course(NamedTuple):
    """What each thread makes its Race of."""

    groups: int
    span: int
    group_of: Buffer
    settled: Buffer
    room: Buffer


class Race(NamedTuple):
    """One thread's scratch. Arrays are by position in the chunk."""

    groups: int
    span: int
    group_of: Buffer  # by panel
    settled: Buffer  # one int64 for all threads: the float64 distances that near ties have taken
    reach: Buffer  # NaN for a row not in the race; else infinite, or an upper bound if `best` is known
    best: Buffer
    rival: Buffer
    length: Buffer  # the norm and the error of the row's code
    error: Buffer
    who: Buffer
    was: Buffer
    which: Buffer  # `decide` lists the rows that move here, and their new labels in `to`
    to: Buffer


def make_course(chunk: int, k: int, span: int, threads: int) -> Course:
    panels, room = -(-k // LANES), scratch(threads, 9 * (chunk + LANES), np.float32, zero=True)
    group_of = np.arange(panels, dtype=np.int32) // span if panels > span else np.zeros(panels, np.int32)
    return Course(-(-panels // span), span, group_of, np.zeros(1, np.int64), room)


@inline
def make_race(course: Course, chunk: int) -> Race:
    step, floats = chunk + LANES, course.room
    ints = recast(floats + 5 * step, np.int32)
    return Race(
        course.groups,
        course.span,
        course.group_of,
        course.settled,
        floats,
        floats + step,
        floats + 2 * step,
        floats + 3 * step,
        floats + 4 * step,
        ints,
        ints + step,
        ints + 2 * step,
        ints + 3 * step,
    )


@inline
def bound_at(race: Race, r: int, group: int) -> int:
    """Lower bounds are stored by tile of LANES rows, then by group, then by row."""
    return (r & -LANES) * race.groups + group * LANES + (r & (LANES - 1))


@inline
def panel_range(race: Race, panels: Panels, group: int) -> tuple[int, int]:
    first, count = group * race.span, (panels.k + LANES - 1) // LANES
    return first, first + race.span if first + race.span < count else count


@inline
def enter(race: Race, codes: Codes, r: int, slot: int) -> None:
    end = fields(codes, r)
    race.length[r], race.error[r] = np.sqrt(end[NORM]), end[ERROR]
    race.best[r] = race.rival[r] = FAR
    race.who[r], race.was[r] = -1, slot


@inline
def _enter_tile(race: Race, codes: Codes, panels: Panels, picks: Buffer, labels: Vector) -> None:
    """`enter` for LANES rows in a row, with nothing known of their reach."""
    r = picks[0]
    length, error = norms_and_errors(codes, picks)
    store(race.length + r, length)
    store(race.error + r, error)
    store(race.best + r, splat(np.float32(FAR)))
    store(race.rival + r, splat(np.float32(FAR)))
    store(race.reach + r, splat(np.float32(np.inf)))
    store(race.who + r, splat(np.int32(-1)))
    store(race.was + r, maximum(labels, 0))
    store(race.was + r, where(labels >= 0, gather(panels.slot, race.was + r), -1))


@inline
def _merge(race: Race, r: int, least: Vector, second: Vector, slot: Vector) -> None:
    """Enter a group's result for the rows from r on, one in each lane."""
    best, who = load_like(race.best + r, least), load_like(race.who + r, least)
    loser = where(slot == who, second, minimum(second, maximum(best, least)))
    store(race.rival + r, minimum(load_like(race.rival + r, least), loser))
    store(race.who + r, where(least < best, slot, who))
    store(race.best + r, minimum(best, least))


@inline
def batch_of(picks: Buffer, top: int, count: int, room: Buffer) -> tuple[Buffer, int]:
    """LANES picks from `top` on, and how many of them count. The first stands in for those past the end."""
    if count - top >= LANES:
        return picks + top, LANES
    for m in range(LANES):
        room[m] = picks[top + m if top + m < count else top]
    return room, count - top


@routine
def scan(
    race: Race, codes: Codes, panels: Panels, lower: Buffer, group: int, picks: Buffer, count: int
) -> int:
    """Score the rows picks[:count], which ascend, against a group. Return the number of distances."""
    first, last = panel_range(race, panels, group)
    results, slots, batch = stack(np.float32), stack(np.int32), stack(np.int32)
    for top in range(0, count, LANES):
        rows, height = batch_of(picks, top, count, batch)
        least, second, slot = two_nearest(codes, rows, height, panels, first, last)
        r = rows[0]
        if r % LANES == 0 and rows[LANES - 1] == r + LANES - 1:
            other = where(slot == load(race.was + r), second, least)
            bound = lower_bound(other, load(race.length + r), load(race.error + r), errors_of(panels))
            store(lower + bound_at(race, r, group), bound)
            _merge(race, r, least, second, slot)
            continue
        # Most scattered rows only learn a better bound. The few that the group may win are merged one by one.
        other = where(slot == gather(race.was, rows), second, least)
        bound = lower_bound(other, gather(race.length, rows), gather(race.error, rows), errors_of(panels))
        contested = bits(bound <= gather(race.reach, rows)) & ((1 << height) - 1)
        store(results, bound)
        for m in range(height):
            lower[bound_at(race, rows[m], group)] = results[m]
        store(results, least)
        store(results + LANES, second)
        store(slots, slot)
        while contested:
            m, contested = lowest_bit(contested), contested & (contested - 1)
            _merge(race, rows[m], single(results[m]), single(results[LANES + m]), single(slots[m]))
    return count * ((last * LANES if last * LANES < panels.k else panels.k) - first * LANES)


@routine
def finish(race: Race, size: int, panels: Panels, upper: Buffer) -> int:
    """Renew the upper bounds, and list the rows that may move for `decide`."""
    count = 0
    for r in range(0, size, LANES):
        racing = load(race.reach + r) >= 0.0
        if bits(racing):
            length, error = load(race.length + r), load(race.error + r)
            near = upper_bound(load(race.best + r), length, error, errors_of(panels))
            rival = lower_bound(load(race.rival + r), length, error, errors_of(panels))
            store(upper + r, where(racing, near, load(upper + r)))
            store(race.rival + r, rival)
            open_ = (load(race.who + r) != load(race.was + r)) | (rival <= near)
            count += append(race.which + count, r, racing & open_)
    return count


@routine
def decide(
    race: Race,
    count: int,
    rows: Rows,
    start: int,
    codes: Codes,
    panels: Panels,
    labels: Buffer,
    upper: Buffer,
    lower: Buffer,
) -> int:
    """Settle the near ties among the listed rows, and return how many rows move."""
    moved = settled = 0
    for m in range(count):
        r = race.which[m]
        who, was, rival = race.who[r], race.was[r], race.rival[r]
        own = lower + bound_at(race, r, race.group_of[who // LANES])
        if who != was:
            own[0] = rival
            if was >= 0:
                old = lower + bound_at(race, r, race.group_of[was // LANES])
                old[0] = rival if rival < old[0] else old[0]
        label = panels.label[who]
        if rival <= upper[r]:
            for group in range(race.groups):
                if lower[bound_at(race, r, group)] <= upper[r]:
                    first, last = panel_range(race, panels, group)
                    label, measured = settle(rows, start + r, codes, r, panels, first, last, upper[r], label)
                    settled += measured
            if label != panels.label[who]:
                own[0] = 0
        race.which[moved], race.to[moved] = start + r, label
        moved += label != labels[start + r]
    if settled:
        fetch_add(race.settled, settled)
    return moved


@routine
def enter_all(race: Race, size: int, codes: Codes, panels: Panels, labels: Buffer, every: Buffer) -> None:
    for r in range(0, size & -LANES, LANES):
        _enter_tile(race, codes, panels, every + r, load(labels + r))
    for r in range(size & -LANES, size):
        if r % LANES == 0:
            store(race.reach + r, splat(np.float32(np.nan)))
        enter(race, codes, r, panels.slot[labels[r]] if labels[r] >= 0 else -1)
        race.reach[r] = np.inf
