"""Put each curve's parameters in the form that a single fit reports: a positive width, a phase within ±π.

Curves that are odd in the same way, such as in one sign, are put right by the same affine map. So the
search is asked about a few of each kind, and the map that it reveals is applied to the rest.
"""

import math
from collections.abc import Callable

import numpy as np

from fitline.fitting.task import Task
from fitline.formula.derivatives import derivative
from fitline.many.batch import Batch, store
from fitline.many.stacks import Stack, evaluate
from fitline.search.equivalents import natural
from fitline.search.landscape import Landscape
from fitline.search.structure import structure_of

_ROWS_COMPARED = 1024
_ROUNDS = 3


def naturalise(
    batch: Batch, found: np.ndarray, chosen: np.ndarray, task_of: Callable[[int], Task]
) -> np.ndarray:
    """Change the `chosen` records in place. Returns the curves for which that did not work."""
    start, indices, points = batch.template.start, np.flatnonzero(chosen), found["point"].copy()

    def natural_point(index: int) -> np.ndarray:
        problem = task_of(index).problem
        return natural(Landscape.of(problem, _ROWS_COMPARED), problem.inputs(points[index]), start)[:-1]

    phases = [wave.phase for wave in structure_of(batch.problem).waves if wave.phase is not None]
    asked: set[float] = set()
    for _ in range(_ROUNDS):  # a map may lead to another odd kind, as to a phase a whole turn out
        points[indices], kinds = _wrapped_and_sorted(batch, points[indices])
        for kind in sorted(set(np.unique(kinds).tolist()) - asked):
            members = indices[kinds == kind]
            first = members[found["inflation"][members].argmin()]
            if np.allclose(natural_point(first), points[first], rtol=1e-6, atol=0):
                asked.add(kind)
                continue
            # Near in phase, the examples lie on one side of any jump in the map.
            members = members[
                np.abs(points[members] - points[first])[:, phases].sum(axis=1).argsort(kind="stable")
            ]
            examples = np.array([natural_point(index) for index in members[: batch.free + 1]])
            points[members] = _mapped_like(examples, points[members])
        indices = indices[~np.isin(kinds, list(asked))]
    points = np.where(batch.held, start, batch.problem.within_bounds(points))

    def move(stack: Stack) -> np.ndarray:
        records = batch.polish(stack, points[stack.members])
        same = records["cost"] <= found["cost"][stack.members] * (1 + 1e-6) + 1e-20 * records["variation"]
        store(found, stack.members, records, same)
        return ~same

    return batch.flags(move, chosen & (points != found["point"]).any(axis=1))


def _mapped_like(examples: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The affine map that takes the first of `points` to `examples`, applied to all."""
    given = np.column_stack((points - points[0], np.ones(len(points))))
    given /= np.abs(given[: len(examples)]).max(axis=0).clip(min=1e-300)
    rest = given[len(examples) :] @ np.linalg.lstsq(given[: len(examples)], examples)[0]
    return np.vstack((examples, rest))


def folds(batch: Batch, points: np.ndarray) -> np.ndarray:
    """Waves × points: the whole half turns between neighbouring rows. With any, a wave may be an alias."""
    angles = [wave.angle for wave in structure_of(batch.problem).waves]
    if not angles or not len(points):
        return np.zeros((0, len(points)))
    axes, rows = batch.problem.model.predictor.columns, batch.sample
    ends = {name: np.quantile(rows.column(name), (0, 1)) for name in axes}
    steps = min(batch.lengths.max(), max(len(np.unique(rows.column(name))) for name in axes)) - 1
    advances = np.ptp(evaluate(batch.problem.model.predictor, angles, points, ends), axis=2)
    return np.floor(advances / (math.pi * steps))


def _wrapped_and_sorted(batch: Batch, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points with whole turns taken off their phases, and a number for each one's kind: its signs, the
    order of its terms, and its folds.
    """
    structure, predictor = structure_of(batch.problem), batch.problem.model.predictor
    aims, marks = np.nan_to_num(batch.template.start), [*folds(batch, points)]
    for wave in structure.waves if len(points) else ():
        if (j := wave.phase) is not None:
            slope = evaluate(
                predictor, (derivative(wave.angle, predictor.parameters[j]),), points, {}
            ).ravel()
            wrapped = points.copy()
            wrapped[:, j] -= np.rint((points[:, j] - aims[j]) * slope / math.tau) * math.tau / slope
            points[:, j] = np.where(batch.problem.within_bounds(wrapped) == wrapped, wrapped, points)[:, j]
            marks.append(points[:, j] < aims[j])
    marks += [points[:, j] < 0 for j in (*structure.nonlinear, *structure.amplitudes)]
    marks += [points[:, j] < points[:, k] for pairs in structure.swaps for j, k in pairs]
    shares = np.random.default_rng(0).random(len(marks))
    return points, np.nan_to_num(sum(mark * share for mark, share in zip(marks, shares, strict=True)))
