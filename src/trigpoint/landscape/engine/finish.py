"""Gives the points that need no evaluation their values.

Scoring interpolated outputs at every such point can cost more than all the evaluations did. So a lattice is scored,
a spline through it gives the points between, and those are scored too for as long as they disagree with it.
"""

import numpy as np
from scipy.interpolate import RectBivariateSpline

from trigpoint.landscape.engine.field import Field, Indices, errors_of
from trigpoint.landscape.task import Values

_COSTLY = 2**13  # outputs at one point; fewer are simply scored everywhere
_STEP = 3  # of the lattice, in grid points
_ROUND = 100  # points between its lines that are scored at a time
_CUBIC, _QUINTIC = 3, 5


def finish(field: Field, free: Indices, slack: float) -> Values:
    """Fill `free`. Returns the errors that the spline adds, which for the loss are within `slack`."""
    rows, columns = (np.unique([*range(0, size, _STEP), size - 1]) for size in field.shape)
    lattice = (rows[:, None] * field.shape[1] + columns).ravel()
    between = np.setdiff1d(free, lattice)
    none = np.zeros(field.values.shape[1])
    # A sketch shows detail that the lattice would miss.
    pays = field.outputs_size >= _COSTLY and len(between) >= 2 * _ROUND and not field.sketch
    if not pays or min(len(rows), len(columns)) <= _QUINTIC:
        _score(field, free)
        return none

    _score(field, np.intersect1d(free, lattice))
    known = field.values[np.union1d(lattice, np.flatnonzero(field.exact))]
    if not (np.isfinite(known).all() and (known[:, 0] > 0).all()):
        _score(field, between)
        return none

    nodes = field.values[lattice].reshape(len(rows), len(columns), -1)
    estimate, other = (_spline(field, rows, columns, nodes, degree) for degree in (_CUBIC, _QUINTIC))
    # Where splines of two degrees part, the lattice is too coarse.
    between = between[np.argsort(-np.abs(np.log(other[between, 0] / estimate[between, 0])), kind="stable")]
    while len(between):
        scored, between = between[:_ROUND], between[_ROUND:]
        _score(field, scored)
        errors = errors_of(estimate[scored], field.values[scored])
        if len(between) and errors[0] <= slack and np.isfinite(errors).all():
            field.values[between] = estimate[between]
            return errors
    return none


def _score(field: Field, indices: Indices) -> None:
    if len(indices):
        field.values[indices] = field.predict(indices)


def _spline(field: Field, rows: Indices, columns: Indices, nodes: Values, degree: int) -> Values:
    """The values at every point of the grid, from those at the lattice's `nodes`."""

    def through(values: Values) -> Values:
        spline = RectBivariateSpline(rows, columns, values, kx=degree, ky=degree)
        return np.ravel(spline(*map(np.arange, field.shape)))

    loss, *metrics = np.moveaxis(nodes, -1, 0)
    # A spline overshoots, and an accuracy must not pass 1.
    clipped = [through(metric).clip(metric.min(), metric.max()) for metric in metrics]
    return np.column_stack([np.exp(through(np.log(loss))), *clipped])
