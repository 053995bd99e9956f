"""The circle that a ball's edge draws, among the edges of its shadow, seams and dimples.

Circles through random triples of edge points are ranked by how much of their rim follows an edge.
The ball hides part of its shadow, so the ball's is the more complete. A circle is the three
numbers (row, column, radius).
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

TRIPLES = 20_000
CANDIDATES = 600
ALIGNED = 0.92  # the cosine between an edge's normal and the radius through it
FAINTEST_SLOPE = 0.005  # RGB distance per pixel
KEPT_BY_BLUR = (0.45, 0.8)  # the share of its slope that a sharp step keeps, and a gradual one
LEAST_RIM = 0.55  # the share of its rim that must follow an edge for an object to count as round
LEAST_HELD = 0.93  # the share of the sure pixels that its circle must hold


class Edges(NamedTuple):
    points: np.ndarray  # (n, 2)
    normals: np.ndarray  # (n, 2), of length 1
    crispness: np.ndarray  # (n,)
    nearest: np.ndarray  # (rows, columns): the index of the point closest to each pixel


def find_circle(
    smooth: np.ndarray, standing_out: np.ndarray, surely_object: np.ndarray, least_area: float
) -> np.ndarray | None:
    """The mask of a round object that holds the `surely_object` pixels, or None if there is none."""
    edges = _edges(smooth, standing_out)
    circles = _candidates(edges, least_area)
    if not len(circles):
        return None
    rim, crispness = _rim_support(circles, edges)
    held = _share_held(circles, surely_object)
    acceptable = (rim >= LEAST_RIM) & (held >= LEAST_HELD)
    if not acceptable.any():
        return None
    best = np.argmax(acceptable * crispness * held)
    row, column, radius = _refined(circles[best], edges)
    rows, columns = np.indices(standing_out.shape)
    return np.hypot(rows - row, columns - column) <= radius


def _edges(smooth: np.ndarray, standing_out: np.ndarray) -> Edges:
    """Ridges of the colour gradient. Canny's grey edges would miss yellow on an equally light grey."""
    gradient = np.stack([ndimage.correlate1d(smooth, [-0.5, 0, 0.5], axis=axis) for axis in (0, 1)])
    down, across = gradient
    angle = np.arctan2(2 * (down * across).sum(axis=-1), (down**2 - across**2).sum(axis=-1)) / 2
    normals = np.stack([np.cos(angle), np.sin(angle)])
    slope = np.sqrt((down**2 + across**2).sum(axis=-1))
    grid = np.indices(slope.shape)
    ahead, behind = (ndimage.map_coordinates(slope, grid + side * normals, order=1) for side in (1, -1))
    faintest = max(1.8 * np.median(slope[~standing_out]), FAINTEST_SLOPE)
    ridge = (slope >= np.maximum(ahead, behind)) & (slope > faintest)
    ridge &= ndimage.binary_dilation(standing_out, iterations=int(np.sqrt(standing_out.sum()) / 4))
    # Blurring flattens a true edge, but hardly changes the slope of shading or of a soft shadow.
    blurred = (gradient * ndimage.gaussian_filter(gradient, 2, axes=(1, 2))).sum(axis=(0, -1))
    crispness = np.interp(blurred[ridge] / slope[ridge] ** 2, KEPT_BY_BLUR, (1, 0.03))
    index = np.cumsum(ridge).reshape(ridge.shape) - 1
    closest = ndimage.distance_transform_edt(~ridge, return_distances=False, return_indices=True)
    return Edges(np.argwhere(ridge), normals[:, ridge].T, crispness, index[tuple(closest)])


def _candidates(edges: Edges, least_area: float) -> np.ndarray:
    """Large enough circles that run along the edge at each of the three points that define them."""
    if len(edges.points) < 3:
        return np.empty((0, 3))
    odds = edges.crispness / edges.crispness.sum()
    chosen = np.random.default_rng(0).choice(len(odds), (TRIPLES, 3), p=odds)
    circles = _through(edges.points[chosen])
    plausible = _on_rim(circles, edges, chosen).all(axis=-1) & (np.pi * circles[:, 2] ** 2 >= least_area)
    return circles[plausible][:CANDIDATES]


def _through(points: np.ndarray) -> np.ndarray:
    """The least-squares circle of each set of (..., n, 2) points: |p|² = 2 p·centre + constant."""
    design = np.concatenate([2 * points, np.ones_like(points[..., :1])], axis=-1).astype(float)
    # The small ridge keeps points in a line solvable.
    normal = design.mT @ design + 1e-8 * np.eye(3)
    centre = np.linalg.solve(normal, design.mT @ (points**2).sum(axis=-1, keepdims=True))[..., :2, 0]
    radius = np.linalg.norm(points - centre[..., None, :], axis=-1).mean(axis=-1, keepdims=True)
    return np.concatenate([centre, radius], axis=-1)


def _on_rim(circles: np.ndarray, edges: Edges, chosen: np.ndarray) -> np.ndarray:
    """Whether each of a circle's `chosen` edge points lies on it and runs along it."""
    spokes, radius = edges.points[chosen] - circles[..., None, :2], circles[..., 2:]
    length = np.linalg.norm(spokes, axis=-1)
    aligned = abs((spokes * edges.normals[chosen]).sum(axis=-1)) > ALIGNED * length
    return aligned & (abs(length - radius) < _leeway(radius))


def _leeway(radius: np.ndarray) -> np.ndarray:
    return 0.8 + 0.02 * radius


def _rim_support(circles: np.ndarray, edges: Edges) -> tuple[np.ndarray, np.ndarray]:
    """The share of each rim that follows an edge, and the mean crispness along it."""
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    rim = circles[:, None, :2] + circles[:, None, 2:] * np.column_stack([np.cos(angles), np.sin(angles)])
    in_frame = rim.round().clip(0, np.subtract(edges.nearest.shape, 1)).astype(int)
    chosen = edges.nearest[in_frame[..., 0], in_frame[..., 1]]
    close = np.linalg.norm(edges.points[chosen] - rim, axis=-1) < 2 * _leeway(circles[:, 2:])
    followed = _on_rim(circles, edges, chosen) & close
    return followed.mean(axis=-1), (followed * edges.crispness[chosen]).mean(axis=-1)


def _share_held(circles: np.ndarray, mask: np.ndarray) -> np.ndarray:
    points = np.argwhere(mask)
    if not len(points):
        return np.ones(len(circles))
    sample = points[:: len(points) // 300 + 1]
    distance = np.linalg.norm(sample - circles[:, None, :2], axis=-1)
    return (distance < circles[:, 2:] + _leeway(circles[:, 2:])).mean(axis=-1)


def _refined(circle: np.ndarray, edges: Edges) -> np.ndarray:
    for _ in range(3):
        circle = _through(edges.points[_on_rim(circle, edges, np.arange(len(edges.points)))])
    return circle
