"""The filtering algorithm (Kanungo et al., TPAMI 2002) over a spatial index of the rows.

Each box keeps the centers that may own a point in it, and hands them to its children. A box with one
candidate needs no distance at all, which also makes repeated rows nearly free. There are no bounds, and
rows are scored by the exact distance, so nothing is left to settle. It suits a few columns only.
"""

from typing import NamedTuple

import numpy as np

from kmbench.engine.assigners.outlook import Outlook
from kmbench.engine.dense import DenseBlock
from kmbench.engine.kernels.boxes import select, sift
from kmbench.engine.kernels.crew import claim, enlist
from kmbench.engine.kernels.jit import Buffer, inline, kernel
from kmbench.engine.kernels.lanes import append, bits, load, lowest_bit, store
from kmbench.engine.kernels.ledger import Ledger, relabel
from kmbench.engine.kernels.memory import prefetch, scratch, stack
from kmbench.engine.kernels.rows import Rows, request
from kmbench.engine.kernels.simd import HALF, LANES, lane_numbers, splat
from kmbench.engine.kernels.tiles import gather_tile, load_tile, nearest, new_tiles
from kmbench.engine.kernels.tree import BRANCH, TWIG, Tree, build_tree, no_tree
from kmbench.engine.result import Pass
from kmbench.engine.shape import tile_bytes, tree_bytes
from kmbench.engine.team import Job

# The index repays itself over this many (center, column) pairs per row, for each column past the second.
_BUILD_COST = 270


class Plan(NamedTuple):
    k: int
    centers: Buffer
    everyone: Buffer  # 0, 1, ... k - 1
    masks: Buffer  # (trunks, k) int32: the branches in which each center may own a point


class Work(NamedTuple):
    """Each thread's scratch."""

    tiles: Buffer  # room for two
    of_branch: Buffer  # the candidates at each level
    of_twig: Buffer
    of_tile: Buffer
    branch_masks: Buffer  # what `sift` found for them
    twig_masks: Buffer
    which: Buffer  # the rows of a branch that move, and where to
    to: Buffer


@kernel
def _sift_trunks(seat: Buffer, work: Buffer, d: int, trunks: Buffer, plan: Plan) -> None:
    count = len(plan.masks)
    seat, trunks, plan, work = enlist((seat, trunks, plan, work))
    while True:
        t, size = claim(seat, count, 1)
        if size <= 0:
            return
        sift(
            trunks + t * 2 * d * LANES, d, plan.centers, plan.everyone, plan.k, work, plan.masks + t * plan.k
        )


@inline
def _request(first: Buffer, count: int) -> None:
    for at in range(0, count, HALF):
        prefetch(first + at)


@inline
def _assign_twig(
    rows: Rows, tree: Tree, plan: Plan, work: Work, start: int, candidates: Buffer, count: int, moved: int
) -> tuple[int, int]:
    """List the twig's moves after the first `moved`. Return the distances, and the new number of moves."""
    area, sifted, found = rows.d * LANES, tree.built and count > 1, stack(np.int32)
    _request(tree.labels + (start if tree.built else start + TWIG), TWIG)
    if sifted:
        boxes = tree.twigs + start // TWIG * 2 * area
        _request(boxes + 2 * area, 2 * area)
        contested = sift(boxes, rows.d, plan.centers, candidates, count, work.tiles, work.twig_masks)
        while contested:
            first, contested = start + lowest_bit(contested) * LANES, contested & (contested - 1)
            if tree.cached:
                _request(tree.tiles + first * rows.d, area)
            elif first + LANES <= rows.n:
                for position in range(first, first + LANES):
                    request(rows, tree.order[position])
    distances = 0
    for first in range(start, start + TWIG if start + TWIG < rows.n else rows.n, LANES):
        left, few = count, candidates
        if sifted:
            left = select(candidates, work.twig_masks, count, (first - start) // LANES, work.of_tile)
            few = work.of_tile
        who = splat(few[0])
        if left > 1:
            tile = tree.tiles + first * rows.d if tree.cached else work.tiles
            if not tree.built:
                load_tile(rows, first, tile)
            elif not tree.cached:
                gather_tile(rows, tree.order, True, first, tile)
            who = nearest(tile, rows.d, plan.centers, few, left)[0]
            distances += left * (LANES if first + LANES < rows.n else rows.n - first)
        differs = (who != load(tree.labels + first)) & (lane_numbers() < rows.n - first)
        if bits(differs):
            store(tree.labels + first if tree.built else found, who)
            added = append(work.which + moved, first, differs)
            if tree.built:
                _request(tree.order + first, LANES)
            else:
                for m in range(moved, moved + added):
                    work.to[m] = found[work.which[m] - first]
            moved += added
    return distances, moved


@kernel
def _assign(
    seat: Buffer, rows: Rows, work: Work, ledger: Ledger, labels: Buffer, tree: Tree, plan: Plan
) -> tuple[int, int]:
    seat, rows, tree, plan, work, ledger, labels = enlist((seat, rows, tree, plan, work, ledger, labels))
    distances = moved = in_branch = 0
    while True:
        start, size = claim(seat, rows.n, BRANCH)
        if size <= 0:
            return distances, moved
        if tree.built:
            branch = start // BRANCH
            masks, boxes = plan.masks + branch // LANES * plan.k, tree.branches + branch * 2 * rows.d * LANES
            in_branch = select(plan.everyone, masks, plan.k, branch % LANES, work.of_branch)
            sift(boxes, rows.d, plan.centers, work.of_branch, in_branch, work.tiles, work.branch_masks)
        listed = 0
        for first in range(start, start + size, TWIG):
            candidates, count = plan.everyone, plan.k
            if tree.built:
                candidates, twig = work.of_twig, first // TWIG
                count = select(work.of_branch, work.branch_masks, in_branch, twig % LANES, candidates)
                if count == 1 and tree.owner[twig] == candidates[0]:
                    continue
                tree.owner[twig] = candidates[0] if count == 1 else -1
            scored, listed = _assign_twig(rows, tree, plan, work, first, candidates, count, listed)
            distances += scored
        for m in range(listed if tree.built else 0):
            work.which[m], work.to[m] = tree.order[work.which[m]], tree.labels[work.which[m]]
        relabel(rows, ledger, labels, work.which, work.to, listed)
        moved += listed


class KdTree:
    """With few centers, it scores them all until the run looks long enough to repay the index."""

    def __init__(self, block: DenseBlock, centers: np.ndarray, indexed: bool = True) -> None:
        k, team = len(centers), block.team
        self.block, self.tree = block, no_tree(block.padded_labels)
        masks = np.empty((-(-block.n // (BRANCH * LANES)), k), np.int32)
        self.plan = Plan(k, centers, np.arange(k, dtype=np.int32), masks)
        sizes = [k + LANES] * 5 + [BRANCH + LANES] * 2
        work = Work(new_tiles(team.size, block.d, 2), *(scratch(team.size, size, np.int32) for size in sizes))
        self.sift = Job(team, _sift_trunks, work.tiles, block.d)
        self.sweep = Job(team, _assign, block.rows, work, block.books.ledger, block.padded_labels)
        self.pending, self.outlook, self.distances = indexed, Outlook(block.n), block.n * k

    def assign(self, centers: np.ndarray) -> Pass:
        block, (k, d) = self.block, centers.shape
        if self.pending and self.outlook.passes_left() * k * (d + 1) > _BUILD_COST * max(1, d - 2):
            self.pending = False
            cached = tree_bytes(block.shape) + tile_bytes(block.shape) <= block.shape.allowance(block.memory)
            block.release_codes()
            self.tree = build_tree(block.X, block.rows, block.padded_labels, cached, block.team)
        if centers is not self.plan.centers:  # the loop moves them in place
            self.plan = self.plan._replace(centers=centers)
        tree, plan = self.tree, self.plan
        if tree.built:
            self.sift.run(plan.masks.size * 8 * d, tree.trunks, plan)
        cycles = block.n * 3 + self.distances * (d + 1) / 8
        self.distances, moved = self.sweep.run(cycles, tree, plan)
        self.outlook.note(moved)
        return Pass("kdtree", self.distances, moved)
