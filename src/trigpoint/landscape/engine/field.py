"""What is known of a grid so far, and what that predicts for the rest."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding_bag

from trigpoint.landscape.cores import free_cores
from trigpoint.landscape.engine.guide import Guide, Sketch, can_guide
from trigpoint.landscape.engine.plain import Result
from trigpoint.landscape.engine.recipes import Job
from trigpoint.landscape.engine.stencils import NEIGHBOURS, Stencils, stencils
from trigpoint.landscape.task import Values

CAP = 512 * 2**20  # bytes of outputs kept over all points
_FEWEST_KEPT = 100  # outputs are not worth keeping if the cap holds fewer points
_BLOCK = 2**21  # numbers interpolated at once
_DENSE = 8  # With up to so many rows for each one that is used, a matrix product beats picking them out.

Indices = NDArray[np.intp]
Scorer = Callable[[Tensor, Indices], Values]  # from the flat outputs at some points, and those points


def fits_cap(job: Job) -> bool:
    return job.replay is not None and 4 * job.replay.size * _FEWEST_KEPT <= CAP


def relative_error(predicted: Values, exact: Values) -> Values:
    """Infinite wherever either is not finite."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        error = np.where(predicted == exact, 0, np.abs(predicted - exact) / np.abs(exact))
    return np.where(np.isfinite(error) & np.isfinite(exact), error, np.inf)


def errors_of(predicted: Values, exact: Values) -> Values:
    """The largest errors over some points: the loss's relative, then each metric's absolute."""
    with np.errstate(invalid="ignore"):
        errors: Values = np.abs(predicted - exact).max(axis=0)
    errors[0] = relative_error(predicted[:, 0], exact[:, 0]).max()
    return errors


def scorer(job: Job) -> Scorer:
    """Cross-entropy is taken for many points at once. The user's own functions may keep state, so they get one."""
    task = job.task
    if task.loss is not cross_entropy and type(task.loss) is not nn.CrossEntropyLoss:
        return lambda block, _: _point_by_point(job, block)
    metrics_alone = replace(job, task=replace(task, loss=lambda *_: 0.0))

    def scores(block: Tensor, _: Indices) -> Values:
        assert job.replay
        values = _point_by_point(metrics_alone, block) if task.metrics else np.empty((len(block), 1))
        values[:, 0] = job.replay.losses(task, block)
        return values

    return scores


def _point_by_point(job: Job, block: Tensor) -> Values:
    def score(flat: Tensor) -> Values:
        assert job.replay
        try:
            return job.replay.score(job.task, flat)
        except (RuntimeError, ValueError):
            # Interpolated outputs can leave a loss's domain, as a probability below zero does.
            return np.full(len(job.task.scores), np.nan)

    return np.array([score(flat) for flat in block])


def blocks_of(points: int, outputs_size: int) -> list[slice]:
    """Splits so many points into runs whose outputs are few enough to hold at once."""
    step = max(1, _BLOCK // outputs_size)
    return [slice(start, start + step) for start in range(0, points, step)]


def mixed(table: Tensor, neighbours: Indices, weights: Values) -> Tensor:
    """For each i, `weights[i] @ table[neighbours[i]]`. The table is finite."""
    rows, shares = torch.from_numpy(neighbours), torch.from_numpy(weights).float()
    if len(table) > _DENSE * rows.shape[1]:
        return embedding_bag(rows, table, per_sample_weights=shares, mode="sum")
    return shares.new_zeros(len(rows), len(table)).scatter_(1, rows, shares) @ table


class Field:
    """The grid's points by flat index, at `places` in the unit square.

    The model's outputs are smoother than the loss, and give every metric too, so they are what is interpolated.
    Once they pass the cap or prove unfit, they are dropped, and the logarithm of the loss is interpolated instead.

    The field of a sketch brings its own `score`, and is there for its outputs alone.
    """

    def __init__(self, job: Job, shape: tuple[int, int], keep_outputs: bool, score: Scorer | None = None) -> None:
        self.shape, self.score, self.is_sketch = shape, score or scorer(job), score is not None
        rows, columns = (np.linspace(0, 1, count) for count in shape)
        self.places = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)
        self.values = np.full((len(self.places), 1 + len(job.task.metrics)), np.nan)
        self.exact = np.zeros(len(self.places), bool)
        self.sketch: Sketch | None = None
        self._guide: Guide | None = None
        self._nodes: list[int] = []
        self._outputs: Tensor | None = None
        if keep_outputs and job.replay:
            self._outputs = torch.empty(min(len(self.places), CAP // (4 * job.replay.size)), job.replay.size).float()

    @property
    def nodes(self) -> Indices:
        """The evaluated points whose values are all finite. Nothing is predicted from the others."""
        return np.array(self._nodes, np.intp)

    @property
    def table(self) -> Tensor:
        """The flat outputs at each node."""
        assert self._outputs is not None
        return self._outputs[: len(self._nodes)]

    @property
    def outputs_size(self) -> int:
        """How many numbers are kept for each point; 0 once the outputs are dropped."""
        return 0 if self._outputs is None else self._outputs.shape[1]

    @property
    def guide(self) -> Guide | None:
        """With a sketch, this predicts the outputs in place of splines."""
        if self.sketch and not self._guide:
            with free_cores():
                nodes = torch.from_numpy(self.nodes)
                self._guide = Guide(self.sketch.samples, self.sketch.outputs, self.places, nodes, self.table)
        return self._guide

    def add(self, index: int, result: Result) -> None:
        self.values[index], self.exact[index] = result.values, True
        if not np.isfinite(result.values).all():
            return
        row, self._guide = len(self._nodes), None
        self._nodes.append(index)
        if not can_guide(len(self._nodes), len(self.places)):
            self.sketch = None
        if self._outputs is not None:
            # Through numpy: torch would wake threads for this, on the cores that the workers are using.
            outputs = None if result.outputs is None else result.outputs.float().cpu().numpy()
            if row == len(self._outputs) or outputs is None or not np.isfinite(outputs).all():
                self.drop_outputs()
            else:
                self._outputs.numpy()[row] = outputs

    def drop_outputs(self) -> None:
        self._outputs = self.sketch = self._guide = None

    def stencils(self, targets: Indices, count: int = NEIGHBOURS, leave_out: bool = False) -> Stencils:
        return stencils(self.places[self.nodes], self.places[targets], count, leave_out)

    @free_cores()
    def predict(self, targets: Indices, stencils: Stencils | None = None) -> Values:
        """By the guide, if there is one and no `stencils` are given."""
        if not self.outputs_size:
            return self.predict_directly(stencils or self.stencils(targets))
        return np.concatenate([self.score(*block) for block in self.outputs(targets, stencils)])

    def outputs(self, targets: Indices, stencils: Stencils | None = None) -> Iterator[tuple[Tensor, Indices]]:
        """The predicted flat outputs, a block of the targets at a time."""
        guide, blocks = None if stencils else self.guide, blocks_of(len(targets), self.outputs_size)
        if guide:
            return ((guide.outputs(torch.from_numpy(targets[rows])), targets[rows]) for rows in blocks)
        spline = stencils or self.stencils(targets)
        return ((mixed(self.table, spline.neighbours[rows], spline.weights[rows]), targets[rows]) for rows in blocks)

    def predict_directly(self, stencils: Stencils) -> Values:
        """From the values alone: rougher, and next to free."""
        known = self.values[self.nodes]
        positive = (known[:, 0] > 0).all()
        if positive:
            known[:, 0] = np.log(known[:, 0])
        values: Values = np.einsum("tn,tnv->tv", stencils.weights, known[stencils.neighbours])
        # A spline overshoots, and an accuracy must not pass 1.
        values[:, 1:] = values[:, 1:].clip(known[:, 1:].min(axis=0), known[:, 1:].max(axis=0))
        if positive:
            values[:, 0] = np.exp(values[:, 0].clip(max=700))
        return values
