"""Where a chunk's codes come from: a cache for as many rows as memory allows, and scratch for the rest."""

from typing import NamedTuple

import numpy as np

from kmbench.engine.kernels.frame import Frame
from kmbench.engine.kernels.jit import Buffer, inline
from kmbench.engine.kernels.memory import scratch
from kmbench.engine.kernels.rows import Rows
from kmbench.engine.kernels.screen import Codes, encode
from kmbench.engine.kernels.simd import LANES
from kmbench.engine.shape import code_words


class Coder(NamedTuple):
    frame: Frame
    cache: Buffer  # the codes of rows [0, cached)
    cached: int
    filled: Buffer  # per chunk: whether its codes are in the cache yet
    scratch: Buffer  # each thread's: the codes of one chunk
    stride: int
    tile: Buffer  # each thread's
    every: Buffer  # 0, 1, 2, ... for one chunk


def make_coder(rows: Rows, frame: Frame, cache_bytes: float, threads: int) -> Coder:
    stride = code_words(rows.d)
    room = int(min(rows.n, cache_bytes / (4 * stride)))
    cached = room if room == rows.n else room - room % rows.chunk
    cache = scratch(1, cached * stride + LANES, np.int32)  # `pair_score` reads whole vectors
    filled = np.zeros(cached // rows.chunk + 1, np.uint8)
    every = np.arange(rows.chunk, dtype=np.int32)
    spare = scratch(threads, min(rows.chunk, rows.n) * stride + LANES, np.int32)
    tile = scratch(threads, (LANES + 1) * len(frame.origin), np.float32)
    return Coder(frame, cache, cached, filled, spare, stride, tile, every)


@inline
def fetch(rows: Rows, coder: Coder, start: int, size: int, picks: Buffer, count: int, fill: bool) -> Codes:
    """Codes by position in the chunk, valid for picks[:count] at least. With `fill` they go to the cache."""
    codes = Codes(coder.scratch, coder.stride)
    if start < coder.cached and (fill or coder.filled[start // rows.chunk]):
        codes = Codes(coder.cache + start * coder.stride, coder.stride)
        if coder.filled[start // rows.chunk]:
            return codes
        coder.filled[start // rows.chunk], picks, count = 1, coder.every, size
    encode(rows, coder.frame, start, picks, count, coder.tile, codes)
    return codes
