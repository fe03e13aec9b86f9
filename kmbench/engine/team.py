"""The threads that run a block's kernels.

Plain threads over kernels that release the interpreter lock: unlike OpenMP they survive a fork, and unlike
Numba's own pool they may be used from several callers at once.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache, partial
from itertools import repeat
from operator import is_
from threading import Event, Thread
from typing import Any

import numpy as np
from numba import typeof

from kmbench.data.resources import usable_cores
from kmbench.engine.kernels.crew import ENTRY, MAILBOX, SEAT, TAKEN, launch, serve

_HANDOVER = 8_000  # the cycles of work that repay a helper that is awake
_WAKING = 5  # times that, for one that sleeps
_PYTHON = 15  # and for a thread that needs the interpreter
_LONG = 500_000_000
_MOST = 4096  # threads


class _Crew:
    """Helper threads, which work for one caller at a time."""

    def __init__(self) -> None:
        self.mailboxes, self.size = np.zeros((_MOST, MAILBOX), np.int64), 1

    def grow(self, size: int) -> None:
        serve.compile(
            (typeof(self.mailboxes[0]),)
        )  # here, so that no helper is compiling at a fork or an exit
        with suppress(RuntimeError):  # no more threads can start: the caller does their share
            while self.size < size:
                self.size += 1
                Thread(
                    target=serve, args=[self.mailboxes[self.size - 1]], name="kmbench", daemon=True
                ).start()


_idle: list[_Crew] = []


@cache
def _pool() -> ThreadPoolExecutor:
    """It starts a thread only when none is idle, and keeps it: starting one costs more than a small fit."""
    return ThreadPoolExecutor(_MOST, "kmbench")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_idle.clear)


def default_threads() -> int:
    """The usable cores, or OMP_NUM_THREADS, which is also how joblib limits its workers."""
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(asked) if asked.isdigit() and int(asked) > 0 else usable_cores()


class Job:
    """A kernel to run many times. Arguments are converted only when they are other objects than last time.

    The kernel takes a seat, then the arguments of `run`, then its thread's entry in `own`.
    """

    def __init__(self, team: "Team", kernel: Any, own: Iterable[tuple[Any, ...]] = repeat(())) -> None:
        self._kernel, self._supply = kernel, iter(own)
        self._seats, self._filled = np.zeros((team.size, SEAT), np.int64), 0
        self._shared: tuple[Any, ...] = ()  # the seats point into these
        self._own: list[tuple[Any, ...]] = []

    def run(self, cycles: float, *shared: Any) -> tuple[int, int]:
        """On as many threads as `cycles` of work repay. It adds up the counts that they return."""
        members = min(len(self._seats), int(cycles / _HANDOVER)) or 1
        if self._filled and not all(map(is_, shared, self._shared)):
            self._seats[:, ENTRY] = self._filled = 0
        self._shared = shared
        while (t := self._filled) < members:
            if t == len(self._own):
                self._own.append(next(self._supply))
            self._kernel(self._seats[t], *shared, *self._own[t])
            assert self._seats[t, ENTRY], "the kernel must begin with `enlist`"
            self._filled += 1
        if cycles < _LONG:
            return self._launch(members, cycles > _WAKING * _HANDOVER)
        # Compiled code does not see Ctrl-C, so the caller only waits for a long pass.
        taken = self._seats[:, TAKEN]
        return _share([partial(self._launch, members, True)], False, partial(taken.fill, 2**62))[0]

    def _launch(self, members: int, wake: bool) -> tuple[int, int]:
        try:
            crew = _idle.pop()
        except IndexError:
            crew = _Crew()
        try:
            if crew.size < members:
                crew.grow(members)
            return launch(crew.mailboxes, self._seats, members, wake)
        finally:
            _idle.append(crew)


def _share(tasks: list[Callable[[], Any]], joining: bool, stop: Callable[[], None]) -> list[Any]:
    """Run tasks on the pool, and the last one here if `joining`. An exception calls `stop` for the others."""
    others: list[Future[Any]] = []
    try:
        with suppress(RuntimeError):  # the pool takes no work once the main thread has ended
            for task in tasks[: len(tasks) - joining]:
                others.append(_pool().submit(task))
        own = [task() for task in tasks[len(others) :]]
        return [other.result() for other in others] + own
    except BaseException:
        stop()
        wait(others)
        raise


class Team:
    def __init__(self, threads: int | None = None) -> None:
        self.size = min(threads or default_threads(), _MOST)

    def call(self, cycles: float, kernel: Any, *arguments: Any) -> tuple[int, int]:
        """Run a kernel once, with the same arguments on every thread."""
        return Job(self, kernel).run(cycles, *arguments)

    def each(self, cycles: float, task: Callable[[Event, int], Any]) -> list[Any]:
        """Call a Python task(ended, member) on each thread that repays. An interrupt sets `ended`."""
        ended, members = Event(), min(self.size, int(cycles / _HANDOVER / _PYTHON)) or 1
        return _share([partial(task, ended, member) for member in range(members)], True, ended.set)

    def sort(self, keys: np.ndarray) -> None:
        """Sort in place: split at medians until each thread has a piece, then sort the pieces."""

        def each(action: Callable[[np.ndarray], object]) -> None:
            step = min(self.size, len(pieces))
            self.each(
                step * _HANDOVER * _PYTHON,
                lambda _, member: [action(piece) for piece in pieces[member::step]],
            )

        pieces = [keys]
        while len(pieces) < self.size and len(pieces[0]) > 50_000:
            each(lambda piece: piece.partition(len(piece) // 2))
            pieces = [half for piece in pieces for half in np.split(piece, [len(piece) // 2])]
        each(np.ndarray.sort)
