"""Put each curve's parameters in the form that a single fit reports: a positive width, a phase within ±π.

Curves that are odd in the same way, such as in one sign, are put right by the same affine map. So the
search is asked about a few of each kind, and the map that it reveals is applied to the rest.
"""

import math
from collections.abc import Callable

import numpy as np

from fitline.fitting.task import Task
from fitline.many.batch import Batch
from fitline.many.stacks import evaluate
from fitline.search.equivalents import natural
from fitline.search.landscape import Landscape
from fitline.search.structure import structure_of

_ROWS_COMPARED = 1024


def naturalise(
    batch: Batch, found: np.ndarray, chosen: np.ndarray, task_of: Callable[[int], Task]
) -> np.ndarray:
    """Change the `chosen` records in place. Returns the curves for which that did not work."""
    start, indices = batch.template.start, np.flatnonzero(chosen)

    def natural_point(index: int) -> np.ndarray:
        problem = task_of(index).problem
        return natural(Landscape.of(problem, _ROWS_COMPARED), problem.inputs(points[index]), start)[:-1]

    points, moved, failed = found["point"].copy(), np.zeros_like(chosen), np.zeros_like(chosen)
    kinds = _kinds(batch, points[indices], batch.lengths[indices])
    for kind in np.unique(kinds):
        members = indices[kinds == kind]
        first = members[found["inflation"][members].argmin()]
        if np.allclose(natural_point(first), points[first], rtol=1e-6, atol=0):
            continue
        examples = members[: len(start) + 2]
        known = np.array([natural_point(index) for index in examples])
        given = np.column_stack((points[members] - points[first], np.ones(len(members))))
        given /= np.abs(given[: len(examples)]).max(axis=0).clip(min=1e-300)
        points[members] = given @ np.linalg.lstsq(given[: len(examples)], known)[0]
        points[examples], moved[members] = known, True
    points = np.where(batch.held, start, batch.problem.within_bounds(points))
    for members, records in batch.map(lambda stack: batch.polish(stack, points[stack.members]), moved):
        same = records["cost"] <= found["cost"][members] * (1 + 1e-6) + 1e-20 * records["variation"]
        found[members[same]], failed[members[~same]] = records[same], True
    return failed


def strayed(batch: Batch, points: np.ndarray) -> np.ndarray:
    """`may_have_strayed`, for each point."""
    structure, start = structure_of(batch.problem), batch.template.start
    marks = [np.abs(points[:, j] - start[j]) > abs(start[j]) for j in structure.nonlinear]
    for left, right in structure.swaps:
        marks += [
            (points[:, j] < points[:, k]) != (start[j] < start[k]) for j, k in zip(left, right, strict=True)
        ]
    return np.logical_or.reduce(marks)


def _kinds(batch: Batch, points: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """One number for each combination of signs, order of terms, half turns of phase, and folds of frequency."""
    structure, start = structure_of(batch.problem), np.nan_to_num(batch.template.start)
    marks = [points[:, j] < 0 for j in structure.free]
    marks += [points[:, j] < points[:, k] for pair in structure.swaps for j, k in zip(*pair, strict=True)]
    ends = {name: axis[[0, -1]] for name, axis in batch.grid.axes.items()}
    for wave in structure.waves if len(points) else ():
        angles = evaluate(structure.predictor, (wave.angle,), points, ends)[0]
        marks.append(np.floor(np.abs(angles[:, 1] - angles[:, 0]) / (math.pi * (lengths - 1))))
        if wave.phase is not None:
            slope = evaluate(structure.predictor, (structure.slope(wave.angle, wave.phase),), points, {})[
                0, :, 0
            ]
            marks.append(np.floor((points[:, wave.phase] - start[wave.phase]) * slope / math.pi))
    mixture = np.random.default_rng(0).random(len(marks))
    return np.nan_to_num(sum(mark * share for mark, share in zip(marks, mixture, strict=True)))
