"""Keeps torch from using more threads than there are free cores.

Its threads spin while they wait for each other. So while other programs hold the cores, as a grid's runs do, every
small kernel waits out a time slice, and a surface takes many times longer than it would on one thread.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import torch

_RECHECK = 5.0  # seconds
_TRIAL = 0.03
_STALL = 0.001
_GRAIN = 32768  # the fewest elements that torch gives to a thread


@contextmanager
def free_cores() -> Iterator[None]:
    threads = torch.get_num_threads()
    free = _free(threads, int(time.monotonic() / _RECHECK))
    if free == threads:
        yield
        return
    torch.set_num_threads(free)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@lru_cache(maxsize=1)
def _free(threads: int, period: int) -> int:
    free = threads
    while free > 1 and _stalls(free):
        free //= 2
        torch.set_num_threads(free)
    if free < threads:
        torch.set_num_threads(threads)
    return free


def _stalls(threads: int) -> bool:
    """Whether kernels of a few microseconds spend much of their time waiting for a thread that has no core."""
    block = torch.zeros(threads * _GRAIN, dtype=torch.int8, device="cpu").add_(1)
    lost, start = 0.0, time.perf_counter()
    while (before := time.perf_counter()) < start + _TRIAL:
        block.add_(1)
        if (seconds := time.perf_counter() - before) > _STALL:
            lost += seconds
    return lost > _TRIAL / 4
