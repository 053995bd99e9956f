"""Finish a fit whose columns are nearly, or exactly, dependent.

Cross-products square the condition number. When that costs too many digits, QR of stacked blocks
gives a basis in which the derivatives are orthonormal, and the same Newton step goes on in that
basis. The same factor shows which parameters the data cannot tell apart.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.engines.batch import controls_for
from fitline.engines.minimise import descend, minimise
from fitline.engines.problem import History, Problem, Solution, curvature_of
from fitline.formula.derivatives import derivative
from fitline.formula.expression import ZERO, Expr, column, leaves, total
from fitline.formula.losses import SCALE, Loss
from fitline.kernels.rows import NO_VECTOR, Rows
from fitline.kernels.summary import COST
from fitline.solvers.newton import EPSILON, HELD, LOWER, NOT_FINITE, UPPER

SAFE_INFLATION = 1e7  # leaves nine digits in the standard errors
_QR_BLOCK = 4096


def settle(problem: Problem, solution: Solution) -> Solution:
    """The solution to full accuracy, with its null space. A well-conditioned one is returned as it is."""
    if solution.inflation < SAFE_INFLATION or solution.status == NOT_FINITE or problem.penalised:
        return solution
    for _ in range(4):
        before, solution = solution.cost, _in_orthonormal_basis(problem, solution)
        if not solution.cost < before - 1e-6 * abs(before):
            break
    return solution


def inverse_root(problem: Problem, point: np.ndarray, curvature: Expr) -> Solution:
    """A solution at `point` whose `root` inverts Σ weight·curvature·JᵀJ."""
    loss = problem.loss
    probe = replace(problem.holding(on_bound(problem, point)), loss=probe_loss(loss, ZERO, curvature))
    return settle(probe, minimise(probe, point))


def probe_loss(loss: Loss, slope: Expr, curvature: Expr) -> Loss:
    """Not a cost, but a way to have the kernels sum slope·J and curvature·JᵀJ."""
    scores = len(loss.scores)
    pairs = tuple(curvature if k == m else ZERO for k in range(scores) for m in range(k + 1))
    return loss._replace(value=ZERO, slopes=(slope,) * scores, curvatures=pairs)


def on_bound(problem: Problem, point: np.ndarray) -> np.ndarray:
    return (point <= problem.constraints[LOWER]) | (point >= problem.constraints[UPPER])


@np.errstate(all="ignore")  # a degenerate point may overflow
def _in_orthonormal_basis(problem: Problem, found: Solution) -> Solution:
    predictor, size = problem.model.predictor, len(found.point)
    dense = np.arange(size).reshape(-1, predictor.width)[:, predictor.width - len(predictor.dense) :]
    held = (problem.constraints[HELD] != 0) | on_bound(problem, found.point)
    if (held[dense] != held[dense[0]]).any():
        return found  # one basis cannot serve scores with different parameters held
    triangle = _triangle(problem, found.point)
    norms = np.linalg.norm(triangle, axis=0)
    noise = 8 * (EPSILON * norms + _inherited_noise(problem, found.point))
    basis, dependencies = _orthonormalise(triangle, noise, ~held[dense[0]])

    null_space = np.zeros((len(dense), len(dependencies), size))
    for score, block in enumerate(dense):
        null_space[score][:, block] = dependencies
    moves, origin = null_space.reshape(-1, size), found.point
    if predictor.linear and len(moves):  # the redundant coefficients go to zero, if the bounds allow
        last = size - 1 - np.argmax(moves[:, ::-1] != 0, axis=1)
        simpler = origin - origin[last] @ moves
        origin = simpler if (problem.within_bounds(simpler) == simpler).all() else origin

    def rotated(vectors: np.ndarray) -> np.ndarray:
        turned = vectors.copy()
        turned[..., dense] = vectors[..., dense] @ basis
        return turned

    residuals = NO_VECTOR if found.residuals is None else np.empty_like(found.residuals)

    def summarise(shift: np.ndarray, with_curvature: bool) -> np.ndarray:
        point = origin + rotated(shift)
        summary = problem.summarise(point, with_curvature, basis, residuals)
        if (problem.within_bounds(point) != point).any():
            summary[COST] = np.inf
        return summary

    held[dense] |= ~basis.any(axis=1)
    constraints = np.zeros_like(problem.constraints)
    constraints[LOWER], constraints[UPPER], constraints[HELD] = -np.inf, np.inf, held
    controls = controls_for(problem, 1e-22, 100)
    controls = controls._replace(floor=controls.floor + float(np.sum((EPSILON * norms * origin[dense]) ** 2)))
    turned = descend(summarise, np.zeros(size), constraints, controls, problem.quadratic)
    if turned.status == NOT_FINITE:
        return found

    # What is left singular involves a category, whose columns the basis does not cover.
    lost = np.flatnonzero((np.diagonal(turned.root) == 0) & ~held)
    if len(lost):
        curvature = curvature_of(summarise(turned.point, True), size)
        others = np.eye(size)[lost] - curvature[lost] @ turned.root.T @ turned.root
        others, lengths = rotated(others), np.sqrt(np.diagonal(curvature))
        lengths[dense] *= norms
        parts = np.abs(others) * lengths
        others[parts < 1e-6 * parts.max(axis=1, keepdims=True)] = 0
        moves = np.vstack((moves, others))

    root = rotated(turned.root)
    past, later = found.history, turned.history
    return replace(
        found,
        point=origin + rotated(turned.point),
        cost=turned.cost,
        status=found.status if found.converged and turned.cost >= found.cost * (1 - 1e-9) else turned.status,
        root=root,
        inflation=float(np.max(((root[:, dense] * norms) ** 2).sum(axis=0), initial=1.0)),
        history=History(
            np.append(past.cost, later.cost[1:]), np.vstack((past.params, origin + rotated(later.params[1:])))
        ),
        residuals=None if found.residuals is None else residuals,
        null_space=moves,
    )


def _triangle(problem: Problem, point: np.ndarray) -> np.ndarray:
    """R of the QR factorisation of the weighted dense derivatives."""
    predictor = problem.model.predictor
    outputs = tuple(problem.weight.call("sqrt") * part for part in predictor.dense)
    factorise = partial(_triangle_of_rows, outputs, (*predictor.leaves, SCALE), problem.inputs(point))
    return _stacked(*problem.source.map(factorise, 4 * problem.objective.work))


def _stacked(*blocks: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))


def _triangle_of_rows(
    outputs: tuple[Expr, ...], leaves: tuple[Expr, ...], inputs: np.ndarray, rows: Rows
) -> np.ndarray:
    triangle = np.empty((0, len(outputs)))
    for first in range(rows.first, rows.stop, _QR_BLOCK):
        block = rows.between(first, min(first + _QR_BLOCK, rows.stop)).values(outputs, leaves, inputs)
        triangle = _stacked(triangle, block.T)
    return triangle


def _inherited_noise(problem: Problem, point: np.ndarray) -> np.ndarray:
    """How far each weighted dense column moves when the table's cells move by their own rounding."""
    dense, sample = problem.model.predictor.dense, problem.source.sample(256)
    used = [leaves("column", part) for part in dense]
    uses = Counter(name for names in used for name in names)
    # Columns made from one float32 column share its rounding, so between them it is not noise.
    precision = {
        name: _precision(sample.column(name)) if count == 1 else EPSILON for name, count in uses.items()
    }
    shifts = [
        problem.weight.call("sqrt")
        * total(
            (derivative(part, column(name)) * column(name) * precision[name]).call("abs") for name in names
        )
        for part, names in zip(dense, used, strict=True)
    ]
    values = np.nan_to_num(problem.values(sample, point, *shifts), posinf=0.0)
    return np.linalg.norm(values, axis=1) * np.sqrt(problem.source.count / sample.count)


def _precision(values: np.ndarray) -> float:
    """That of float32 if the values have been through it: they use its last bits, and none beyond."""
    bits = np.ascontiguousarray(values[values != np.round(values)]).view(np.int64)
    return 2.0**-24 if len(bits) >= 4 and not (bits % 2**29).any() and (bits % 2**32).any() else EPSILON


def _orthonormalise(
    triangle: np.ndarray, noise: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Gram-Schmidt. Row j of the basis mixes columns up to j into a unit one, or is zero if column j
    is those before it to within their noise; the mixture that shows so is then one of the dependencies.
    """
    count = len(free)
    basis, units, dependencies = np.zeros((count, count)), np.zeros((count, len(triangle))), []
    norms = np.linalg.norm(triangle, axis=0)
    for j in np.flatnonzero(free).tolist():
        mixture, rest = np.eye(1, count, j)[0], triangle[:, j]
        for _ in range(2):
            along = units[:j] @ rest
            mixture, rest = mixture - along @ basis[:j], rest - along @ units[:j]
        length, blur = np.linalg.norm(rest), np.abs(mixture) @ noise
        if length > blur:
            basis[j], units[j] = mixture / length, rest / length
        else:
            mixture[:j][np.abs(mixture[:j]) * norms[:j] <= max(4 * blur, 1e-11 * norms[j])] = 0
            dependencies.append(mixture)
    return basis, np.array(dependencies).reshape(len(dependencies), count)
