"""Polyharmonic splines through scattered points, each target from its nearest nodes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

NEIGHBOURS = 24
_CHUNK = 128  # targets solved at once, few enough to stay in the processor's cache


@dataclass(frozen=True)
class Stencils:
    """Target i is predicted as `weights[i] @ values[neighbours[i]]`. Neighbours are listed nearest first.

    `spread[i]` is the prediction's standard deviation if the surface were a random field of unit roughness
    (the spline's power function). It is zero at a node, and grows with the hole that the target lies in.
    """

    neighbours: NDArray[np.intp]
    weights: NDArray[np.float64]
    spread: NDArray[np.float64]


def stencils(
    nodes: NDArray[np.float64], targets: NDArray[np.float64], count: int = NEIGHBOURS, leave_out: bool = False
) -> Stencils:
    """With `leave_out`, the targets are among the nodes, and each is predicted from the others."""
    ranks = np.arange(1 + leave_out, min(count + leave_out, len(nodes)) + 1)
    _, neighbours = KDTree(nodes).query(targets, ranks)
    parts = [
        _solve(nodes[neighbours[start : start + _CHUNK]] - targets[start : start + _CHUNK, None])
        for start in range(0, len(targets), _CHUNK)
    ]
    weights, spread = map(np.concatenate, zip(*parts, strict=True))
    return Stencils(neighbours, weights, spread)


def _solve(offsets: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Weights of the spline r^5 that is exact for quadratics, at the origin of each row of offsets."""
    count = offsets.shape[1]
    points = offsets[..., 0] + 1j * offsets[..., 1]
    scale = np.abs(points).max(axis=1, keepdims=True)
    points /= scale
    x, y = points.real, points.imag
    monomials = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=2)

    system = np.empty((len(points), count + 6, count + 6))
    squared = (x[:, :, None] - x[:, None]) ** 2 + (y[:, :, None] - y[:, None]) ** 2
    system[:, :count, :count] = squared * squared * np.sqrt(squared)
    system[:, :count, count:] = monomials
    system[:, count:, :count] = monomials.transpose(0, 2, 1)
    # Not quite zero, so that nodes which all lie on two lines still give a solution.
    system[:, count:, count:] = -1e-9 * np.eye(6)
    right = np.zeros((len(points), count + 6))
    right[:, :count] = np.abs(points) ** 5
    right[:, count] = 1

    solution = np.linalg.solve(system, right[..., None])[..., 0]
    variance = np.abs((solution * right).sum(axis=1)) * scale[:, 0] ** 5
    return solution[:, :count], np.sqrt(variance)
