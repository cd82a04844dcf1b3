"""How far off a predicted loss may be.

Each node is predicted from the others. Its error, for the size of the hole that it leaves, is the surface's roughness
there, and counts against the points near it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from trigpoint.landscape.cores import free_cores
from trigpoint.landscape.engine.field import Field, Indices, relative_error
from trigpoint.landscape.task import Values

_NEAR = 8  # nodes whose roughness counts against a point; twice as many with a sketch, which evens it out
_SURVEY = 12  # nodes in the smaller, quicker stencils that measure holes
_SKETCH_MARGIN = 1.1  # With a sketch, errors come in patches, so the share past the tolerance varies more.


def doubt(field: Field) -> Values:
    """The deviation of the loss's relative error at each point, which is zero at those that were evaluated."""
    free, roughness = np.flatnonzero(~field.exact), _roughness(field)
    stencils = field.stencils(free, 2 * _NEAR if field.guide else _SURVEY)
    near = stencils.neighbours if field.guide else stencils.neighbours[:, :_NEAR]
    spread = _SKETCH_MARGIN * field.guide.spread[free] if field.guide else stencils.spread
    nodes, loss = field.nodes[near], np.abs(field.predict_directly(stencils)[:, :1])
    weights = 1 / np.linalg.norm(field.places[nodes] - field.places[free, None], axis=2)
    doubts = np.zeros(len(field.exact))
    with np.errstate(over="ignore", invalid="ignore"):
        # The same error weighs more in a smaller loss, and most where a loss changes sign between its nodes.
        nearby = np.abs(field.values[nodes, 0]) + 1e-300
        ratios = nearby / np.maximum(loss, 1e-9 * nearby)
        variance = np.average(roughness[near] ** 2 * ratios, 1, weights) * np.maximum(1, ratios.min(axis=1))
        doubts[free] = np.hypot(spread * np.sqrt(variance), field.sketch.doubt[free] if field.sketch else 0)
    doubts[free[_beside_non_finite(field, free)]] = np.inf
    return np.nan_to_num(doubts, nan=np.inf, posinf=np.inf)


@free_cores()
def _roughness(field: Field) -> Values:
    nodes, exact = field.nodes, field.values[field.nodes, 0]
    if guide := field.guide:
        error, holes = relative_error(field.score(guide.outputs_left_out(), nodes)[:, 0], exact), guide.spread_left_out
    else:
        stencils = field.stencils(nodes, leave_out=True)
        error, holes = relative_error(field.predict(nodes, stencils)[:, 0], exact), stencils.spread
        direct = relative_error(field.predict_directly(stencils)[:, 0], exact)
        # Some outputs interpolate worse than the loss does, such as probabilities that saturate.
        if not field.is_sketch and direct.clip(max=1).mean() < 0.5 * error.clip(max=1).mean():
            field.drop_outputs()
            error = direct
    # Never quite zero, so that on a flat surface the largest holes are tried first.
    return np.asarray((error + 1e-12) / holes)


def _beside_non_finite(field: Field, free: Indices) -> NDArray[np.bool_]:
    """Doubting these again and again evaluates the whole of a non-finite region, and its rim."""
    evaluated = np.flatnonzero(field.exact)
    _, neighbours = KDTree(field.places[evaluated]).query(field.places[free], _NEAR)
    return np.asarray(~np.isfinite(field.values[evaluated[neighbours]]).all(axis=(1, 2)))
