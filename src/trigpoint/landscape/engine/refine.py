"""Chooses which points of a grid to evaluate: coarse ones first, then wherever predictions are not yet trusted."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree
from scipy.special import erfc

from trigpoint.landscape.engine.doubt import doubt
from trigpoint.landscape.engine.field import Field, Indices, errors_of
from trigpoint.landscape.engine.finish import finish
from trigpoint.landscape.engine.guide import Sketch
from trigpoint.landscape.engine.sketch import Sketcher, Subset
from trigpoint.landscape.engine.stencils import NEIGHBOURS
from trigpoint.landscape.task import Values

COARSE = 7  # points an axis in the first round
FRESH = 12  # the fewest points on which a round's error is measured
_WIDE = 0.1  # distance to the nearest evaluated point, in the unit square: the middle of a coarse cell
_MOST = 0.6  # once this share of a grid is evaluated, the surface is too rough to trust for the rest
# Deviations of the error, in tolerances: from which a point is evaluated, and which none may keep.
_DOUBTFUL, _WORST = 0.7, 1.2
_MISSES = 0.003  # the share of points expected past the tolerance, where 1% is promised
_FOR_SKETCH = 0.7  # a sketch's own tolerance, as a share of that of the field that it guides
_SKETCH_ROUND = 0.05  # the fewest points in a sketch's round, as a share of its nodes: they cost less than a round does

Evaluate = Callable[[Indices], None]


def coarse_points(shape: tuple[int, int], count: int = COARSE) -> Indices:
    rows, columns = (np.unique(np.linspace(0, size - 1, count).round().astype(np.intp)) for size in shape)
    return (rows[:, None] * shape[1] + columns).ravel()


def coarse_to_fine(shape: tuple[int, int]) -> Indices:
    """Every point, in lattices of halving steps."""
    counts = [(COARSE - 1) * 2**level + 1 for level in range(max(shape).bit_length())]
    order = np.concatenate([coarse_points(shape, count) for count in counts])
    return order[np.sort(np.unique(order, return_index=True)[1])]


def refine(field: Field, evaluate: Evaluate, tolerance: float, sketcher: Sketcher) -> Values:
    """Fill a field whose coarse points are known. Returns measured errors: the loss's relative, the rest absolute."""
    while True:
        errors, _ = _settle(field, evaluate, tolerance, sketcher)
        if not len(free := np.flatnonzero(~field.exact)):
            return errors
        added = finish(field, free, slack=min(tolerance / 5, (tolerance**2 - errors[0] ** 2) ** 0.5))
        if not len(unsafe := free[~np.isfinite(field.values[free]).all(axis=1)]):
            return np.asarray(np.hypot(errors, added))  # The two have different causes, and peak at other places.
        evaluate(unsafe)


def _settle(field: Field, evaluate: Evaluate, tolerance: float, sketcher: Sketcher) -> tuple[Values, Values]:
    """Returns the last round's errors, and each point's doubt.

    Each round predicts the points that are most in doubt, evaluates them, and compares. It ends when they all agree
    within `tolerance` and next to no point is in doubt, so the error is measured where it is expected to be worst.
    A sketch is not compared so: its errors show in those of the field that it guides.
    """
    errors = np.full(field.values.shape[1], np.inf)
    while len(free := np.flatnonzero(~field.exact)):
        if len(field.nodes) <= NEIGHBOURS or (field.exact.mean() > _MOST and not field.is_sketch):
            evaluate(free)
            break
        everywhere = doubt(field)
        doubts = everywhere[free] / tolerance
        if (field.is_sketch or errors[0] <= tolerance) and _settled(field, doubts):
            return errors, everywhere
        chosen = _spread_out(field, free, doubts)
        # Errors fall as the 2.5th power of the holes' width, and so as the 1.25th of the number of points.
        excess = doubts[chosen][np.isfinite(doubts[chosen])] / _DOUBTFUL
        if subset := sketcher.offer(field, min(len(free), (excess**0.8).sum())):
            field.sketch, errors[:] = _sketch(subset, tolerance), np.inf
        elif field.is_sketch:
            evaluate(free[chosen])
        else:
            predicted = field.predict(free[chosen])
            evaluate(free[chosen])
            errors = errors_of(predicted, field.values[free[chosen]])
    return np.zeros_like(errors), np.zeros(len(field.exact))


def _sketch(subset: Subset, tolerance: float) -> Sketch | None:
    if not subset.sketcher.sizes:  # The smallest sketch tries the wide holes for all.
        subset.evaluate(np.setdiff1d(coarse_points(subset.field.shape, 2 * COARSE - 1), subset.field.nodes))
    _, doubts = _settle(subset.field, subset.evaluate, _FOR_SKETCH * tolerance, subset.sketcher)
    return subset.sketch(doubts)


def _settled(field: Field, doubts: Values) -> bool:
    """Whether errors that are normal, with these deviations in tolerances, would seldom pass the tolerance."""
    with np.errstate(divide="ignore"):
        expected = erfc(1 / (doubts * 2**0.5)).sum()
    return bool(doubts.max() < _WORST and expected <= _MISSES * len(field.exact))


def _spread_out(field: Field, targets: Indices, doubts: Values) -> Indices:
    """The `targets` most in doubt, no two in one hole between evaluated points: all doubtful, and enough for a round.

    Wide holes are tried all over the plane, in doubt or not: the coarse lattice can step over a whole ridge.
    A sketch has already been there.
    """
    places = field.places[targets]
    gaps, _ = KDTree(field.places[field.exact]).query(places)
    is_wide = gaps > (np.inf if field.sketch else _WIDE)
    fewest = max(FRESH, _SKETCH_ROUND * len(field.nodes)) if field.is_sketch else FRESH
    tree = KDTree(places)
    taken = np.zeros(len(targets), bool)
    chosen: list[int] = []
    for index in np.lexsort((-gaps, -doubts)):
        if not taken[index] and (doubts[index] > _DOUBTFUL or len(chosen) < fewest or is_wide[index]):
            chosen.append(index)
            taken[tree.query_ball_point(places[index], 1.5 * gaps[index])] = True
    return np.array(chosen)
