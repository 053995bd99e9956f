"""Put each curve's parameters in the form that a single fit reports: a positive width, a phase within ±π.

Curves that are odd in the same way, such as in one sign, are put right by the same affine map. So the
search is asked about a few of each kind, and the map that it reveals is applied to the rest.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from fitline.fitting.task import Task
from fitline.formula.derivatives import derivative
from fitline.many.batch import Batch, store
from fitline.many.screens import with_margin
from fitline.many.stacks import Stack, evaluate
from fitline.search.starts import natural_point
from fitline.search.structure import structure_of
from fitline.solvers.newton import LOWER, UPPER

_ROUNDS = 3


def naturalise(
    batch: Batch, found: np.ndarray, chosen: np.ndarray, task_of: Callable[[int], Task]
) -> np.ndarray:
    """Change the `chosen` records in place. Returns the curves for which that did not work."""
    indices, points, moved = np.flatnonzero(chosen), found["point"].copy(), np.zeros_like(chosen)
    start, phases, natural_kinds = batch.template.start, _phases(batch), set[float]()

    def natural(index: int) -> np.ndarray:
        return natural_point(task_of(index).problem, points[index], start)

    for _ in range(_ROUNDS):  # a map may lead to another odd kind, as to a phase a whole turn out
        moved[_wrap_phases(batch, points, indices)] = True
        kinds = _kinds(batch, points.take(indices, axis=0))
        for kind in sorted(set(np.unique(kinds).tolist()) - natural_kinds):
            members = indices[kinds == kind]
            first = members[found["inflation"][members].argmin()]
            if np.allclose(natural(first), points[first], rtol=1e-6, atol=0):
                natural_kinds.add(kind)
                continue
            # Near in phase, the examples lie on one side of any jump in the map.
            distances = np.abs(points[members] - points[first])[:, phases].sum(axis=1)
            members = members[distances.argsort(kind="stable")]
            examples = np.array([natural(index) for index in members[: batch.free + 1]])
            points[members], moved[members] = _mapped_like(examples, points[members]), True
        if not len(indices := indices[~np.isin(kinds, list(natural_kinds))]):
            break
    return batch.flags(partial(_move, batch, found, points), moved)


def _move(batch: Batch, found: np.ndarray, points: np.ndarray, stack: Stack) -> np.ndarray:
    """Take the new points where they prove to give the same fit. Returns where they do not."""
    starts = np.where(batch.held, batch.template.start, batch.problem.within_bounds(points[stack.members]))
    records = batch.polish(stack, starts)
    same = records["cost"] <= with_margin(found["cost"][stack.members], records["variation"])
    store(found, stack.members, records, same)
    return ~same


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


def _phases(batch: Batch) -> list[int]:
    return [wave.phase for wave in structure_of(batch.problem).waves if wave.phase is not None]


def _wrap_phases(batch: Batch, points: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Take whole turns off the phases of some points, in place. Returns those that moved."""
    predictor, aims = batch.problem.model.predictor, np.nan_to_num(batch.template.start)
    moved = [indices[:0]]
    for wave in structure_of(batch.problem).waves if len(indices) else ():
        if (j := wave.phase) is not None:
            slope = derivative(wave.angle, predictor.parameters[j])
            turn = math.tau / evaluate(predictor, (slope,), points[indices], {}).ravel()
            turns = np.rint((points[indices, j] - aims[j]) / turn)
            wrapped, (low, high) = (
                points[indices, j] - turns * turn,
                batch.problem.constraints[LOWER : UPPER + 1, j],
            )
            allowed = (turns != 0) & (low <= wrapped) & (wrapped <= high)
            points[indices[allowed], j] = wrapped[allowed]
            moved.append(indices[allowed])
    return np.concatenate(moved)


def _kinds(batch: Batch, points: np.ndarray) -> np.ndarray:
    """One number for each combination of signs, order of terms, sides of phase and folds."""
    structure, aims = structure_of(batch.problem), np.nan_to_num(batch.template.start)
    marks = [*folds(batch, points), *(points[:, j] < aims[j] for j in _phases(batch))]
    marks += [points[:, j] < 0 for j in (*structure.nonlinear, *structure.amplitudes)]
    marks += [points[:, j] < points[:, k] for pairs in structure.swaps for j, k in pairs]
    shares = np.random.default_rng(0).random(len(marks))
    return np.nan_to_num(sum(mark * share for mark, share in zip(marks, shares, strict=True)))
