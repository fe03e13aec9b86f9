"""Lloyd's loop: centers, refills and stopping. It never touches a row; a block does."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kmbench.engine.block import Block
from kmbench.engine.kernels.ledger import means
from kmbench.engine.kernels.summary import magnitudes
from kmbench.engine.result import Fit, Pass, Stop
from kmbench.engine.sums import Grid, Sums, make_grid, split, split_product
from kmbench.engine.survey import Survey
from kmbench.engine.team import Job, Team


class Rules(NamedTuple):
    max_iter: int = 300
    tol: float = 1e-4
    unit_slack: float = 0  # if not 0, keep the centers' lengths this near to 1


def lloyd(
    block: Block,
    survey: Survey,
    start: np.ndarray,
    rules: Rules,
    team: Team,
    on_pass: Callable[[Pass], None] | None = None,
) -> Fit:
    """Iterate from `start`, stopping and counting as scikit-learn does."""
    k, grid = len(start), make_grid(survey)
    centers, shifts = np.array(start, np.float64, order="C"), np.empty(k)
    threshold = rules.tol * survey.variance
    passes: list[Pass] = []
    update = Job(team, means)
    block.begin(k, grid)

    def assign() -> tuple[Sums, np.ndarray]:
        sums, changed, counts = block.step(centers)
        passes.append(counts)
        if on_pass:
            on_pass(counts)
        return sums, changed

    stop: Stop = "max_iter"
    iterations = refills = 0
    refilled: list[int] = []  # clusters whose center is not the mean of their own rows
    while iterations < rules.max_iter:
        iterations += 1
        sums, changed = assign()
        if refilled:
            changed[refilled] = 1
        empty, refilled = _empty_clusters(sums), []
        if empty:
            sums, refilled = _refill(block, centers, sums, grid, empty)
            changed[refilled] = 1
            refills += len(refilled) // 2
        before = centers.copy() if rules.unit_slack else centers
        update.run(min(k, 2 * passes[-1].moved) * grid.rounders.size, sums, changed, centers, shifts)
        if rules.unit_slack:
            shifts = _normalize(centers, before, changed, rules.unit_slack)
        shift = magnitudes(shifts)[2]
        if passes[-1].moved == 0 and not refilled:
            stop = "labels"
            break
        if shift <= threshold:
            stop = "tol"
            break
    if stop != "labels" or shift:
        empty = _empty_clusters(assign()[0])
    return Fit(
        block.labels(), centers, block.inertia(centers), iterations, stop, tuple(passes), refills, len(empty)
    )


def _empty_clusters(sums: Sums) -> list[int]:
    # The parts are exact, so those of a cluster without weight are all zero.
    return [] if magnitudes(sums.weights.ravel())[0] else np.flatnonzero(~sums.weights.any(1)).tolist()


def _refill(
    block: Block, centers: np.ndarray, sums: Sums, grid: Grid, empty: list[int]
) -> tuple[Sums, list[int]]:
    """Lend the farthest rows to the empty clusters, in a copy of the sums. Also list takers and givers.

    The labels stay: the next pass finds each row at distance 0 from its new center.
    """
    rows = block.farthest(centers, len(empty))
    if not rows:
        return sums, []
    sums = Sums(sums.values.copy(), sums.weights.copy())
    touched: list[int] = []
    for taker, far, copies in zip(empty, rows, block.copies(rows), strict=False):
        weights, counts = np.unique(copies, return_counts=True)
        parts = split_product(far.row, weights[:, None], grid.rounders[:, : block.d])
        values = (parts * counts[:, None]).sum(1)
        mass = (split(weights, grid.weight_rounders) * counts).sum(1)
        for cluster, sign in ((taker, 1), (far.label, -1)):
            sums.values[cluster, :, : block.d] += sign * values
            sums.weights[cluster] += sign * mass
            touched.append(cluster)
    return sums, touched


def _normalize(centers: np.ndarray, before: np.ndarray, changed: np.ndarray, slack: float) -> np.ndarray:
    """Scale the new means to unit length, and return the squared shifts. A zero mean keeps its center."""
    which = np.flatnonzero(changed & (centers != before).any(1))
    lengths = np.linalg.norm(centers[which], axis=1, keepdims=True)
    lengths[np.abs(lengths - 1) <= slack] = 1  # so that the mean of identical rows stays that row
    centers[which] = np.divide(centers[which], lengths, out=before[which], where=lengths > 0)
    shifts = np.zeros(len(centers))
    shifts[which] = np.square(centers[which] - before[which]).sum(1)
    return shifts
