"""The model's outputs for the whole sample as one flat vector, which can be stored, interpolated and scored again."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from trigpoint.landscape.batches import Batch, resized, tensors
from trigpoint.landscape.planes import widened
from trigpoint.landscape.task import Task, Values

LIMIT = 64 * 2**20  # bytes of outputs at one point; larger ones are scored batch by batch and never gathered
_MERGED_BATCH = 4096
_VECTOR = 16  # float32 numbers in a processor's widest register


@dataclass(frozen=True)
class Replay:
    """Holds the `needed` leaves of the outputs: the first leaf for every batch, then the second, and so on.

    So the vector does not depend on how the sample was split into batches. `shapes[leaf][batch]` follows `batches`.
    """

    structure: pytree.TreeSpec
    needed: tuple[int, ...]
    dtypes: tuple[torch.dtype, ...]
    shapes: Sequence[Sequence[torch.Size]]
    batches: Sequence[Batch]

    @property
    def size(self) -> int:
        return sum(shape.numel() for shape in chain(*self.shapes))

    def pick(self, outputs: Any) -> list[Tensor]:
        leaves = pytree.tree_leaves(outputs)
        return [leaves[index] for index in self.needed]

    def flatten(self, picked: Iterable[Sequence[Tensor]]) -> Tensor:
        return widened(torch.cat([leaf.reshape(-1) for leaf in chain(*zip(*picked, strict=True))]))

    def score(self, task: Task, flat: Tensor) -> Values:
        with _AcrossSamples():
            return task.score(self._results(task, flat))

    def losses(self, task: Task, block: Tensor) -> Values:
        """The loss for each row of flat outputs, in one go. It must be a function that `torch.vmap` can take."""

        def each_batch(flat: Tensor) -> Tensor:
            return torch.stack([task.loss(outputs, batch.targets) for batch, outputs in self._results(task, flat)])

        with _AcrossSamples():
            losses = torch.vmap(each_batch)(block).cpu().double().numpy()
        return np.asarray(np.average(losses, axis=1, weights=[batch.size for batch in self.batches]))

    def _results(self, task: Task, flat: Tensor) -> Iterable[tuple[Batch, Any]]:
        parts = iter(flat.to(task.device).split([shape.numel() for shape in chain(*self.shapes)]))
        rows: list[list[Tensor | None]] = [[None] * self.structure.num_leaves for _ in self.batches]
        for index, dtype, shapes in zip(self.needed, self.dtypes, self.shapes, strict=True):
            for row, shape in zip(rows, shapes, strict=True):
                row[index] = next(parts).view(shape).to(dtype)
        batches = [batch.copy() for batch in self.batches] if task.writes_inputs else self.batches
        return zip(batches, map(self.structure.unflatten, rows), strict=True)

    def by_sample(self) -> Tensor:
        """For each sample, a row of the places where the vector holds its outputs. The replay must be `merged`."""
        sizes = [sum(shape.numel() for shape in shapes) for shapes in self.shapes]
        samples = sum(batch.size for batch in self.batches)
        return torch.cat([leaf.view(samples, -1) for leaf in torch.arange(self.size).split(sizes)], dim=1)

    def merged(self) -> "Replay | None":
        """The same in a few large batches, which saves calls. It is right only if every score is a plain mean."""
        for shapes in self.shapes:
            if any(shape != (batch.size, *shapes[0][1:]) for shape, batch in zip(shapes, self.batches, strict=True)):
                return None
        batches = resized(self.batches, _MERGED_BATCH)
        if batches is None:
            return None
        merged = [[torch.Size((batch.size, *shapes[0][1:])) for batch in batches] for shapes in self.shapes]
        return replace(self, shapes=merged, batches=batches)


class _AcrossSamples(TorchFunctionMode):
    """Gives `cross_entropy` the samples as its last axis, if the classes are too few to fill a vector register.

    torch vectorises along that axis. With ten classes the loss is several times quicker so, and it is computed at
    many more points than the model is.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is cross_entropy:
            logits, labels = args
            is_narrow = logits.ndim == 2 and logits.shape[1] < _VECTOR < len(logits) and labels.ndim == 1
            if is_narrow and logits.is_cpu and logits.dtype == torch.float32 and labels.dtype == torch.int64:
                loss = func(logits.T[None], labels[None], **kwargs)
                return loss[0] if loss.ndim else loss
        return func(*args, **kwargs)


def find_replay(task: Task) -> Replay | None:
    """Learn which outputs the scores read, and their shapes. None if they are too large, or not float tensors."""
    batch, outputs = next(task.forward())
    leaves, structure = pytree.tree_flatten(outputs)
    needed = _needed(task, batch, leaves, structure)
    if not needed or not all(isinstance(leaves[i], Tensor) and leaves[i].is_floating_point() for i in needed):
        return None
    if sum(widened(leaves[i]).nbytes for i in needed) * task.samples / batch.size > LIMIT:
        return None
    replay = Replay(structure, needed, tuple(leaves[i].dtype for i in needed), [], task.batches)
    known = {_form(batch): [leaf.shape for leaf in replay.pick(outputs)]}
    for batch in task.batches:
        if _form(batch) not in known:
            _, outputs = next(replace(task, batches=[batch]).forward())
            known[_form(batch)] = [leaf.shape for leaf in replay.pick(outputs)]
    return replace(replay, shapes=list(zip(*(known[_form(batch)] for batch in task.batches), strict=True)))


def _form(batch: Batch) -> tuple[torch.Size, ...]:
    """Batches of one form are taken to give outputs of one shape. If they do not, the replay fails its check."""
    return tuple(tensor.shape for tensor in tensors(batch.tree))


def _needed(task: Task, batch: Batch, leaves: list[Any], structure: pytree.TreeSpec) -> tuple[int, ...]:
    """The leaves that cannot be replaced by None without changing a score."""
    if len(leaves) == 1:
        return (0,)
    expected = task.score([(batch, structure.unflatten(leaves))])
    kept = list(leaves)
    for index in range(len(leaves)):
        trial = [*kept[:index], None, *kept[index + 1 :]]
        try:
            if task.score([(batch, structure.unflatten(trial))]).tobytes() == expected.tobytes():
                kept = trial
        except Exception:  # A loss that reads the leaf may fail on None in any way.
            continue
    return tuple(index for index, leaf in enumerate(kept) if leaf is not None)
