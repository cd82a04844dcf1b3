"""The recipes to try for a job, best first.

They follow from what the model computes, and never from a timing: two recipes round differently, and the choice of
points would then differ from one call to the next.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import log2

import torch

from trigpoint.landscape.batches import resized
from trigpoint.landscape.engine.recipes import Compiled, Job, Recipe
from trigpoint.landscape.engine.shortcuts import Stored
from trigpoint.landscape.planes import has_batchnorm

_MOST_WORKERS = 8
_COPY_BYTES = 256 * 2**20  # of weights, over all workers' copies
# Bytes that a batch's widest activation should fill. Each of oneDNN's calls costs enough to need the larger.
_CORE_CACHE, _SHARED_CACHE = 2 * 2**20, 12 * 2**20
_SMALLEST_BATCH = 8
# What it takes ONNX Runtime to build a session, as it must at each point: seconds for each call and each byte.
_SESSION_CALL, _SESSION_BYTE = 2e-4, 3e-9
_SESSION_SHARE = 0.1  # of a point's time, past which torch is quicker


def eager_recipes(job: Job) -> Iterator[Recipe]:
    sizes = _batch_sizes(job, _SHARED_CACHE if job.task.cost.convolves else _CORE_CACHE)
    for size in sizes if job.replay and not (job.plane.reestimate or job.task.narrow) else ():
        yield Recipe(_workers(job, size), size, Stored())
    if (workers := _workers(job, None)) > 1:
        yield Recipe(workers)


def compiled_recipes(job: Job, programs: Sequence[Compiled], *, is_finite: bool) -> Iterator[Recipe]:
    """ONNX Runtime's Relu and MaxPool may turn a NaN into a number, so it needs outputs that are finite."""
    for size in compiled_batch_sizes(job):
        for program in programs:
            recipe = Recipe(_workers(job, size), size, program=program)
            if is_finite and _packs_once(job):
                yield replace(recipe, executor="ONNX Runtime", packed_once=True)
            if is_finite and _suits_runtime(job):
                yield replace(recipe, executor="ONNX Runtime")
            yield recipe


def compiled_batch_sizes(job: Job) -> list[int | None]:
    return _batch_sizes(job, _CORE_CACHE)


def gains_from_capture(job: Job) -> bool:
    """Whether a graph would beat the model's own code: by fused kernels, or by computing still layers once."""
    matrices = {name for name, weight in job.task.model.named_parameters() if weight.ndim > 1}
    return _packs_once(job) or _suits_runtime(job) or not matrices <= job.plane.u.keys()


def _packs_once(job: Job) -> bool:
    """The runtime multiplies BatchNorm into a convolution's weights, which leave a straight line if both move."""
    task = job.task
    norms_move = has_batchnorm(task.model) and any(tensor.ndim == 1 for tensor in job.plane.u.values())
    return task.device.type == "cpu" and task.cost.convolves and not norms_move


def _suits_runtime(job: Job) -> bool:
    task = job.task
    session = _SESSION_CALL * task.cost.calls + _SESSION_BYTE * _weight_bytes(job)
    return task.device.type == "cpu" and task.cost.convolves and session <= _SESSION_SHARE * task.seconds


def _batch_sizes(job: Job, cache: int) -> list[int | None]:
    """One that keeps the work in a cache of so many bytes; then None, for a model that counts on its own."""
    task, replay = job.task, job.replay
    if not replay or job.plane.reestimate or task.device.type != "cpu" or not task.cost.widest:
        return [None]
    # Every batch reads all the weights, so large ones need large batches.
    room = max(cache, *(weight.nbytes for weight in job.plane.origin.values()))
    size = min(max(2 ** int(log2(room * task.cost.samples / task.cost.widest)), _SMALLEST_BATCH), task.samples)
    return [size, None] if size != task.batches[0].size and resized(replay.batches[:2], size) else [None]


def _workers(job: Job, batch_size: int | None) -> int:
    """Small kernels use many cores badly. One point a core uses them well, until workers queue for the GIL."""
    task = job.task
    if task.device.type != "cpu":
        return 1
    kernels = task.cost.kernel_seconds(batch_size or task.batches[0].size, task.device)
    limits = torch.get_num_threads(), _COPY_BYTES // _weight_bytes(job), int(kernels / task.cost.python_seconds)
    return max(1, min(_MOST_WORKERS, *limits))


def _weight_bytes(job: Job) -> int:
    return sum(tensor.nbytes for tensor in job.plane.origin.values())
