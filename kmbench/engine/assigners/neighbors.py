"""Neighbor lists, which `adaptive` and `ball` share. There are no bounds per row.

A center more than 2r from center a cannot take a row that lies within r of a. So a row measures its own
center, and walks that center's neighbors, nearest first, out to twice its reach. A row whose walk would be
long goes to the vector kernel instead, which scores every center for less.
"""

from typing import NamedTuple

import numpy as np

from kmbench.engine.assigners.screened import Screened
from kmbench.engine.dense import DenseBlock
from kmbench.engine.kernels.coder import Coder, fetch
from kmbench.engine.kernels.crew import claim, enlist
from kmbench.engine.kernels.jit import Buffer, inline, kernel
from kmbench.engine.kernels.ledger import Ledger, relabel
from kmbench.engine.kernels.memory import aligned, recast, scratch, tallies
from kmbench.engine.kernels.panels import Panels
from kmbench.engine.kernels.race import Course, decide, make_race
from kmbench.engine.kernels.rows import Rows, distance, is_nearer
from kmbench.engine.kernels.screen import above
from kmbench.engine.kernels.sprint import sprint
from kmbench.engine.result import Pass
from kmbench.engine.shape import LANES, padded, table_bytes


class Lists(NamedTuple):
    width: int
    table: Buffer  # (k, width) float32, each row sorted: half distances, with the label in the last bits
    label_mask: int
    longest: int  # walk
    least: Buffer  # (k,) float32: a row's reach is its own distance, clipped to [least, most] of its cluster
    most: Buffer
    frozen: Buffer  # (k,) uint8: clusters whose rows cannot move
    # Each thread has its own of the rest.
    radius: Buffer  # (k,) float32: at least the distance of each row that ends in the cluster
    todo: Buffer
    upper: Buffer
    lower: Buffer


@inline
def _walk(rows: Rows, i: int, panels: Panels, lists: Lists, own: int, unit: float) -> tuple[int, float, int]:
    """Row i's new label (-1 for a long walk), its distance from above, and the distances computed."""
    best, to_best = own, distance(rows, i, panels.centers + own * rows.d)
    reach = min(max(above(to_best, unit), lists.least[own]), lists.most[own])
    neighbors, walked = recast(lists.table, np.int32) + own * lists.width, 0
    # Positive floats order as their bits do. With its label bits set, `limit` errs toward walking on.
    limit = np.float32(reach).view(np.int32) | lists.label_mask
    if lists.longest < panels.k - 1 and neighbors[lists.longest] <= limit:
        return -1, reach, 0
    while walked < lists.width and neighbors[walked] <= limit:
        j = neighbors[walked] & lists.label_mask
        walked += 1
        if j < panels.k:
            to_j = distance(rows, i, panels.centers + j * rows.d)
            if is_nearer(rows, i, panels.centers, j, to_j, best, to_best):
                best, to_best = j, to_j
    return best, above(to_best, unit), min(walked + 1, panels.k)


@kernel
def _assign(
    seat: Buffer,
    rows: Rows,
    coder: Coder,
    course: Course,
    panels: Panels,
    ledger: Ledger,
    labels: Buffer,
    lists: Lists,
) -> tuple[int, int]:
    seat, rows, coder, course, panels, ledger, labels, lists = enlist(
        (seat, rows, coder, course, panels, ledger, labels, lists)
    )
    race = make_race(course, rows.chunk)
    distances = moved = 0
    while True:
        start, size = claim(seat, rows.n, rows.chunk)
        if size <= 0:
            return distances, moved
        count = long = 0
        for i in range(start, start + size):
            best = own = labels[i]
            if own >= 0:
                if lists.frozen[own]:
                    continue
                best, near, measured = _walk(rows, i, panels, lists, own, coder.frame.unit)
                distances += measured
            if best < 0:
                lists.todo[long] = i - start
                long += 1
                continue
            lists.radius[best] = max(lists.radius[best], near)
            race.which[count], race.to[count] = i, best
            count += best != own
        relabel(rows, ledger, labels, race.which, race.to, count)
        moved += count
        if long:
            codes = fetch(rows, coder, start, size, lists.todo, long, True)
            count = sprint(race, codes, panels, labels + start, lists.upper, lists.lower, lists.todo, long)
            count = decide(race, count, rows, start, codes, panels, labels, lists.upper, lists.lower)
            relabel(rows, ledger, labels, race.which, race.to, count)
            distances, moved = distances + long * panels.k, moved + count
            for m in range(long):
                label = labels[start + lists.todo[m]]
                lists.radius[label] = max(lists.radius[label], lists.upper[lists.todo[m]])


class Neighbors(Screened):
    def __init__(self, block: DenseBlock, centers: np.ndarray) -> None:
        k, width, chunk = len(centers), padded(len(centers), LANES), block.rows.chunk
        super().__init__(block, width // LANES, table_bytes(block.shape))
        self.table = aligned((k, width), np.float32)
        self.least, self.most = np.zeros(k, np.float32), np.full(k, np.inf, np.float32)
        self.frozen = np.zeros(k, np.uint8)
        threads = block.team.size
        radii = tallies(threads, k, np.float32)
        self.radii, self.label_mask = radii.rows[:, :k], 2 ** (width - 1).bit_length() - 1
        own = (scratch(threads, chunk, dtype) for dtype in (np.int32, np.float32, np.float32))
        shared = width, self.table, self.label_mask, 3 + k // 10, self.least, self.most, self.frozen
        self.employ(_assign, Lists(*shared, radii, *own))

    def plan(self, centers: np.ndarray) -> None:
        """Set `least`, `most` or `frozen`. The table is not sorted yet, and every row has a label."""
        raise NotImplementedError

    def assign(self, centers: np.ndarray) -> Pass:
        self.pack(centers)
        if self.block.padded_labels[0] >= 0:
            self.tabulate(self.table)
            self.plan(centers)
            keys = self.table.view(np.int32)
            keys &= ~self.label_mask
            keys |= np.arange(keys.shape[1], dtype=np.int32)
            keys.sort(axis=1)
        return self.sweep()
