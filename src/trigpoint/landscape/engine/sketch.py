"""Runs a few samples at many points, to guide the interpolation of all the others.

That subset is a field of its own, which is refined in the same way, and may in turn be guided by fewer still.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np
import torch
from torch import Tensor

from trigpoint.landscape.batches import resized
from trigpoint.landscape.cores import free_cores
from trigpoint.landscape.engine.field import CAP, Field, Indices, blocks_of, mixed, relative_error
from trigpoint.landscape.engine.guide import Guide, Samples, Sketch, can_guide, choose_samples
from trigpoint.landscape.engine.plain import Result
from trigpoint.landscape.engine.routes import Route
from trigpoint.landscape.engine.settings import Settings
from trigpoint.landscape.engine.work import Work
from trigpoint.landscape.planes import Point
from trigpoint.landscape.task import Values

_FEWEST_SAMPLES = 16
_LARGER = 96  # samples in a sketch that the smallest guides
_FEWEST_NUMBERS = 160  # of a sketch's outputs at a point
_USUAL_POINTS = 700, 300  # at which the smallest sketch is evaluated, and a larger one that it guides
_SAVED = 0.8  # points that a sketch saves, for each that is foreseen: about twice as many would come
_HELPS = 0.6  # the share of the nodes' errors that it may leave, for that to hold
_PAYS = 5.0  # seconds that it must save
_SAME = 0.02  # relative; half precision rounds by the batch's size
_COPIES = 4  # of a sketch's outputs, as a guide is made


class Sketcher:
    """Gives a field at most one sketch. `route` evaluates the field's samples at `points`, the grid's.

    `sizes` is given for the field of a sketch: the numbers of samples in the smaller ones that were planned with it.
    """

    def __init__(
        self, route: Route, points: Sequence[Point], settings: Settings, title: str, sizes: list[int] | None = None
    ) -> None:
        self._route, self._points, self._settings, self._title = route, points, settings, title
        self._is_planned = sizes is not None
        self.sizes = _sizes(route, len(points), settings) if sizes is None else sizes
        self._subset: Subset | None = None

    def __str__(self) -> str:
        subset = self._subset
        assert subset
        said = f"{len(subset.samples.rows)} samples at {subset.evaluated} more points"
        return f"{said} and {subset.sketcher}" if subset.field.sketch else said

    @free_cores()
    def offer(self, field: Field, ahead: float) -> "Subset | None":
        """The samples of a sketch, if one helps, and pays with about `ahead` points to come."""
        if not self.sizes or not field.outputs_size or not can_guide(len(field.nodes), len(field.places)):
            return None
        task, (size, *smaller) = self._route.job.task, self.sizes
        each = [task.seconds * count / task.samples + task.cost.python_seconds for count in reversed(self.sizes)]
        saves = _SAVED * ahead * task.seconds - np.dot(each, _USUAL_POINTS[: len(each)])
        if (saves < _PAYS and not self._is_planned) or not (chosen := self._choose(field, size)):
            return None
        self.sizes = []
        self._route.expect(int(ahead))  # If that calls for a captured graph, the sketch gets it too.
        if route := self._start(chosen[0]):
            work = Work(route, self._settings, f"{self._title}, {size} samples", usual=0)
            sketcher = Sketcher(route, self._points, self._settings, self._title, smaller)
            self._subset = Subset(field, *chosen, route, work, self._points, sketcher)
        return self._subset

    def close(self) -> None:
        if self._subset:
            self._subset.close()

    def _choose(self, field: Field, size: int) -> tuple[Samples, Guide] | None:
        """None unless each node is predicted much better from the others with the sketch than without."""
        nodes, table, replay = field.nodes, field.table, self._route.job.replay
        assert replay
        spline = field.stencils(nodes, leave_out=True)
        plain = mixed(table, spline.neighbours, spline.weights)
        samples = choose_samples(table - plain, replay.by_sample(), size)
        guide = Guide(samples, samples.of(table), field.places[nodes], torch.arange(len(nodes)), table)
        without, with_it = (
            relative_error(field.score(outputs, nodes)[:, 0], field.values[nodes, 0]).clip(max=1).mean()
            for outputs in (plain, guide.outputs_left_out())
        )
        return (samples, guide) if with_it < _HELPS * without else None

    def _start(self, samples: Samples) -> Route | None:
        """None if the model cannot be run on a few samples alone, or then gives them other outputs."""
        singles = resized(self._route.job.task.batches, 1)
        if not singles or not (batches := resized([singles[row] for row in samples.rows], len(samples.rows))):
            return None
        try:
            route = self._route.for_samples(batches)
        except Exception:  # The model or its loss may count on their own batch size.
            return None
        replay = route.job.replay
        if replay and all(
            _is_part(probe.outputs, replay.by_sample(), self._route.probes[point].outputs, samples)
            for point, probe in route.probes.items()
        ):
            return route
        route.close()
        return None


class Subset:
    """The field of some `samples` of the `whole` one, whose nodes it starts with.

    Its values are not those samples' own, but estimates of the whole field's. So it is refined where those need it.
    """

    def __init__(
        self,
        whole: Field,
        samples: Samples,
        guide: Guide,
        route: Route,
        work: Work,
        points: Sequence[Point],
        sketcher: Sketcher,
    ) -> None:
        assert route.job.replay
        self.samples, self.sketcher, self.evaluated = samples, sketcher, 0
        self._route, self._work, self._points, self._index = route, work, points, route.job.replay.by_sample()
        table, spline = whole.table, whole.stencils(np.arange(len(points)))

        def score_block(flat: Tensor, targets: Indices) -> Values:
            rough = mixed(table, spline.neighbours[targets], spline.weights[targets])
            return whole.score(guide.passed_on(rough, flat[:, self._index] - samples.of(rough)), targets)

        def score(flat: Tensor, targets: Indices) -> Values:
            blocks = blocks_of(len(targets), table.shape[1])
            return np.concatenate([score_block(flat[rows], targets[rows]) for rows in blocks])

        self.field = Field(route.job, whole.shape, True, score)
        for node, outputs in zip(whole.nodes, samples.of(table), strict=True):
            flat = torch.empty(outputs.numel()).float().index_put_((self._index,), outputs)
            self.field.add(node, Result(whole.values[node], flat))

    def evaluate(self, indices: Indices) -> None:
        if not len(indices):
            return
        self.evaluated += len(indices)
        missing = torch.full((self._index.numel(),), torch.nan).float()
        results = self._work.results([self._points[index] for index in indices])
        outputs = [missing if result.outputs is None else result.outputs.float().cpu() for result in results]
        with free_cores():
            scores = self.field.score(torch.stack(outputs), indices)
        for index, values, flat in zip(indices, scores, outputs, strict=True):
            self.field.add(index, Result(values, flat))

    @free_cores()
    def sketch(self, doubt: Values) -> Sketch | None:
        """What the refined field gives at every point. None if it has lost its outputs."""
        field = self.field
        if not field.outputs_size:
            return None
        outputs = torch.full((len(field.places), field.outputs_size), torch.nan).float()
        outputs[field.nodes] = field.table
        if len(free := np.flatnonzero(~field.exact)):
            for block, targets in field.outputs(free):
                outputs[targets] = block
        return Sketch(self.samples, outputs[:, self._index], doubt)

    def close(self) -> None:
        for part in (self.sketcher, self._work, self._route):
            part.close()


def _sizes(route: Route, points: int, settings: Settings) -> list[int]:
    """The samples in a sketch, and in the one that guides it, if any. The numbers were found by trial, on ResNets."""
    total, replay = route.job.task.samples, route.job.replay
    if not replay or not replay.merged() or route.job.plane.reestimate or settings.engine == "plain":
        return []
    fewest = max(_FEWEST_SAMPLES, ceil(_FEWEST_NUMBERS * total / replay.size))
    most = CAP // (_COPIES * 4 * points * replay.size // total)
    if fewest == _FEWEST_SAMPLES and min(total // 5, most) >= _LARGER:
        return [_LARGER, fewest]
    return [min(total // 16, 2 * fewest, most)] if fewest <= min(total // 16, most) else []


def _is_part(part: Tensor | None, index: Tensor, whole: Tensor | None, samples: Samples) -> bool:
    if part is None or whole is None or index.shape != samples.index[samples.rows].shape:
        return False
    part = part.cpu()[index]  # The two may have run on different GPUs, or on a cluster.
    return bool((part - samples.of(whole.cpu())).nan_to_num().norm() <= _SAME * part.nan_to_num().norm())
