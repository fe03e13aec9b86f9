"""Starting centers. Where scikit-learn has the method, the draws are its own: a seed picks the same rows."""

from collections.abc import Callable
from importlib import import_module

import numpy as np

from kmbench.data.matrix import is_sparse
from kmbench.engine.block import Block, Seeder
from kmbench.engine.problem import Problem
from kmbench.engine.shape import LANES

ROUNDS = 5  # of k-means||, as its paper advises


def _first_row(block: Block, random: np.random.RandomState) -> int:
    if block.weights is None:  # what `choice` does with equal shares, without a pass over them
        return int(random.random_sample() * block.n)
    return int(random.choice(block.n, p=block.weights / block.weights.sum()))


def _best(seeder: Seeder, candidates: np.ndarray) -> int:
    """The first candidate among those that lower the potential most."""
    least, most = seeder.offer(candidates)
    floor = max(least)
    # A radius beyond float32 makes a bracket infinite or NaN, which rules nobody out.
    rivals = [t for t, gain in enumerate(most) if not gain < floor < np.inf]
    return rivals[0] if len(rivals) == 1 else max(rivals, key=seeder.gain)


def plusplus(block: Block, k: int, random: np.random.RandomState, trials: int | None = None) -> np.ndarray:
    """The rows that greedy k-means++ picks: each the best of a few, drawn by squared distance."""
    trials = trials or min(LANES, 2 + int(np.log(k)))
    seeder = block.seeder(k)
    picks = np.empty(k, np.intp)
    drawn = np.array([_first_row(block, random)])
    draws = random.random_sample((k - 1, trials))
    for c in range(k):
        winner = _best(seeder, block.take(drawn))
        picks[c], potential = drawn[winner], seeder.adopt(winner)
        if c < k - 1:
            drawn = seeder.locate(draws[c] * potential) if potential > 0 else np.full(trials, picks[0])
    return picks


def parallel(block: Block, k: int, random: np.random.RandomState) -> np.ndarray:
    """k-means|| (Bahmani et al., VLDB 2012): a few passes in place of k.

    Each round draws k rows by squared distance. k-means++ then picks among all those, each weighted by the
    rows nearest to it. A fixed number of draws, in place of the paper's coin for each row, makes the result
    the same however the rows are split into blocks.
    """
    sampler, drawn = block.sampler(k), np.array([_first_row(block, random)])
    sparse = import_module("scipy.sparse") if is_sparse(getattr(block, "X", None)) else None
    positions, rows = [], []
    while True:
        batch = block.take(drawn)
        potential = sampler.adopt(batch)
        positions.append(drawn)
        rows.append(sparse.csr_array(batch) if sparse else batch)
        if potential == 0 or (len(rows) > ROUNDS and sum(map(len, positions)) >= 2 * k):
            break
        drawn = np.unique(sampler.locate(random.random_sample(k) * potential))
    masses = sampler.masses()
    candidates = Problem((sparse or np).vstack(rows), masses / masses.max(), threads=1)
    return np.concatenate(positions)[plusplus(candidates.block(), k, random)]


def at_random(block: Block, k: int, random: np.random.RandomState) -> np.ndarray:
    weights = np.ones(block.n) if block.weights is None else block.weights
    return random.choice(
        block.n, size=k, replace=int(np.count_nonzero(weights)) < k, p=weights / weights.sum()
    )


SEEDINGS: dict[str, Callable[[Block, int, np.random.RandomState], np.ndarray]] = {
    "k-means++": plusplus,
    "k-means-parallel": parallel,
    "random": at_random,
}
