"""The engine's entry: the values on a grid, and at a few points off it."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trigpoint.landscape.engine.field import Field, Indices
from trigpoint.landscape.engine.refine import COARSE, FRESH, coarse_points, coarse_to_fine, refine
from trigpoint.landscape.engine.routes import Route
from trigpoint.landscape.engine.settings import Settings
from trigpoint.landscape.engine.sketch import Sketcher
from trigpoint.landscape.engine.work import Work
from trigpoint.landscape.planes import Plane, Point
from trigpoint.landscape.task import Task, Values

_USUAL_POINTS = 100  # that a surface needs at the default tolerance
_NOISE_MARGIN = 3.0  # the largest of thousands of rounding errors, over the largest of a dozen


@dataclass(frozen=True)
class Filled:
    """`values[row, column]`, `marked[i]` and `errors` each hold the loss and then every metric."""

    values: Values
    exact: NDArray[np.bool_]
    errors: Values
    marked: Values
    route: str


def fill(
    task: Task,
    plane: Plane,
    x: Values,
    y: Values,
    marks: list[Point],
    settings: Settings,
    title: str,
    required: Sequence[int] = (),
) -> Filled:
    """`marks` are points of interest, such as the model itself. Each is evaluated, and so is its nearest grid point.

    So are the grid points whose flat indices are `required`.
    """
    shape = len(y), len(x)
    points = [(a, b) for b in y.tolist() for a in x.tolist()]
    nearest = [np.abs(y - b).argmin() * len(x) + np.abs(x - a).argmin() for a, b in marks]
    coarse = coarse_points(shape)
    # Rounding moves each evaluated point by itself, which no spline follows and a few checks understate.
    noise, margin = (2 * task.rounding, _NOISE_MARGIN) if task.narrow else (0.0, 1.0)
    tolerance = (settings.tolerance - noise) / margin
    exact = tolerance <= 0 or min(shape) < COARSE or len(points) < 2 * (len(coarse) + FRESH)

    # The corners are where a fast route is likeliest to go wrong; the inner point is on neither axis nor diagonal.
    probes = [coarse[len(coarse) * 3 // 5], *coarse_points(shape, 2)[::-1]]
    with closing(Route(task, plane, list(dict.fromkeys(points[i] for i in probes)), settings, exact)) as route:
        field = Field(route.job, shape, route.keeps_outputs)
        usual = 0 if exact else min(len(points), _USUAL_POINTS)
        with (
            closing(Work(route, settings, title, usual)) as work,
            closing(Sketcher(route, points, settings, title)) as sketcher,
        ):

            def evaluate(indices: Indices) -> None:
                for index, result in zip(indices, work.results([points[i] for i in indices]), strict=True):
                    field.add(index, result)
                    work.records_outputs = field.outputs_size > 0

            evaluate(
                coarse_to_fine(shape)
                if exact
                else np.concatenate([coarse, np.setdiff1d([*nearest, *required], coarse)])
            )
            errors = refine(field, evaluate, tolerance, sketcher)
            if not field.exact.all():
                errors[0] = margin * errors[0] + noise
            known = {points[index]: field.values[index] for index in nearest}
            others = [mark for mark in dict.fromkeys(marks) if mark not in known]
            known |= {mark: result.values for mark, result in zip(others, work.results(others), strict=True)}

        notes = [str(route)]
        if not field.exact.all():
            notes.append(f"{'outputs' if field.outputs_size else 'losses'} interpolated")
        if field.sketch and not field.exact.all():
            notes.append(f"guided by {sketcher}")
        if tolerance <= 0 < settings.tolerance:
            notes.append(f"every point evaluated, as rounding alone can move this loss by {noise:.1%}")
        if work.resumed:
            notes.append(f"{work.resumed} points resumed from the cache")
    marked = np.array([known[mark] for mark in marks])
    return Filled(field.values.reshape(*shape, -1), field.exact.reshape(shape), errors, marked, "; ".join(notes))
