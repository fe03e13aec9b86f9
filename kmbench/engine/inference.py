"""Rows against centers that are given: labels, inertia and distances, each by the quickest route.

One pass repays no survey, cache, bounds or sums, so the routes check the values as they go. All give the
labels of the exact distance.
"""

from typing import Any

import numpy as np

from kmbench.engine.block import NO_SUMS
from kmbench.engine.kernels import direct, glance, plain
from kmbench.engine.kernels.rows import ROUNDING, UNDERFLOW, Rows, as_rows
from kmbench.engine.problem import Problem
from kmbench.engine.shape import HALF, LANES, padded
from kmbench.engine.sparse import SparseBlock
from kmbench.engine.survey import LARGEST, require_finite

_ORDINARY = LARGEST / 4  # a center within this of a row that is within it too needs no check of its own


def labeled_block(problem: Problem, centers: np.ndarray) -> Any:
    """A block whose rows are with their nearest centers."""
    block = problem.block(0)
    block.survey().check(alone=False)
    block.begin(len(centers), NO_SUMS)
    block.step(centers)
    return block


def route(problem: Problem, k: int, labeling: bool = True) -> str:
    """By the cycles that each takes. The more that a route spends on the centers, the less on each row."""
    n, d, slots = problem.n, problem.d, padded(k, LANES)
    if not problem.dense:
        terms = problem.X.nnz + 4 * n
        costs = {
            "by center": k * (d / 2 + terms * min(1.7 + d / 2**19, 6)),  # long centers leave the cache
            "columns": slots * (2 * d + 0.4 * terms) + 2e5,
        }
    elif not isinstance(problem.X, np.ndarray):
        return "block"
    else:
        costs, lanes = {"by center": n * k * plain.pair_cycles(d) + 3e4}, padded(n, LANES)
        if labeling:
            costs["tiles"] = lanes * plain.tile_cycles(k, d) + k * d / 2
            costs["codes"] = lanes * glance.row_cycles(k, d) + k * (40 + d) + 40 * d + 8e4
        else:
            costs["products"] = padded(n, HALF) * direct.product_cycles(k, d) + (slots + 40) * d + 6e4
    return min(costs, key=costs.__getitem__)


def nearest(problem: Problem, given: Any, scoring: bool) -> tuple[np.ndarray, float]:
    """Each row's label, and the inertia if `scoring`."""
    way, team = route(problem, len(given)), problem.team
    centers = problem.centers(given, scan=problem.spherical or way in ("tiles", "block"))
    if way == "block":
        block = labeled_block(problem, centers)
        return (np.empty(0), block.inertia(centers)) if scoring else (block.labels(), 0)
    if way == "columns":
        block, columns = _laid_out(problem, centers)
        labels, least = block.nearest(columns)
        return labels, _inertia(problem, least) if scoring else 0
    if way == "by center":
        squares = _squares_by_center(problem, centers)
        least = squares.min(0)
        # Sparse rows have the exact distances. Dense ones leave near ties to the tiles.
        if not problem.dense or np.count_nonzero(squares <= least * (1 + ROUNDING) + UNDERFLOW) == problem.n:
            return squares.argmin(0).astype(np.int32), _inertia(problem, least) if scoring else 0
    rows, rival = _rows(problem, centers), plain.tile_cycles(*centers.shape)
    found = way == "codes" and glance.label(rows, centers, team, scoring, rival)
    return found or plain.label_tiles(rows, centers, team)


def all_distances(problem: Problem, given: Any) -> np.ndarray:
    """From each row to each center, in the rows' dtype."""
    way = route(problem, len(given), labeling=False)
    centers = problem.centers(given, scan=problem.spherical)
    if way == "by center":
        squares = np.maximum(_squares_by_center(problem, centers), 0)
        with np.errstate(over="ignore"):  # infinity in float32, as on the other routes
            return np.sqrt(squares, out=squares).T.astype(problem.X.dtype, order="C")
    if problem.dense:
        return direct.all_distances(_rows(problem, centers), centers, problem.team)
    block, columns = _laid_out(problem, centers)
    return block.all_distances(columns)


def _rows(problem: Problem, centers: np.ndarray) -> Rows:
    """In smaller chunks than a fit's where a row is much work, so that threads can share a few."""
    rows = as_rows(problem.X, problem.weights)
    chunk = padded(1 + max(2**18 // centers.size, rows.n // 32), LANES)
    return rows if rows.chunk <= chunk else rows._replace(chunk=chunk)


def _inertia(problem: Problem, squares: np.ndarray) -> float:
    squares = np.maximum(squares, 0)
    return float((squares if problem.weights is None else squares * problem.weights).sum())


def _peak(problem: Problem) -> float:
    """The largest magnitude in X, which it refuses past LARGEST."""
    values = problem.X if problem.dense else problem.X.data[: problem.X.nnz]
    peak = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    require_finite(peak <= LARGEST)
    return peak


def _squares_by_center(problem: Problem, centers: np.ndarray) -> np.ndarray:
    peak = _peak(problem)
    if problem.dense:
        squares = plain.squares_by_center(as_rows(problem.X), centers, problem.team)
    else:
        squares = SparseBlock(problem.X, None, problem.team, False).squares_by_center(centers)
    if not (peak < _ORDINARY and squares.max() < _ORDINARY**2):
        problem.centers(centers)
    return squares


def _laid_out(problem: Problem, centers: np.ndarray) -> tuple[SparseBlock, Any]:
    _peak(problem)
    block = SparseBlock(problem.X, None, problem.team, False)
    columns = block.lay_out(centers)
    if not columns.norms[: columns.k].max() < _ORDINARY**2:
        problem.centers(centers)
    return block, columns
