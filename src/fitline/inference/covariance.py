"""The covariance of the parameters, by the method that suits the loss."""

import math
from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np

from fitline.engines.clipping import with_far_rows_clipped
from fitline.engines.conditioning import inverse_root, on_bound, probe_loss
from fitline.engines.continuation import ALL_WIDTHS, MANY_ROWS, sharpen, typical_size
from fitline.engines.problem import Problem, Solution, curvature_of
from fitline.engines.scores import offset_of
from fitline.formula.expression import ONE, ZERO, Expr, total
from fitline.formula.losses import RESIDUAL, SCALE, F, read_loss, rounded, true_curvature
from fitline.inference.record import Statistics
from fitline.solvers.newton import LOWER, UPPER


def covariance_root(
    problem: Problem, solution: Solution, statistics: Statistics, known_noise: bool
) -> tuple[np.ndarray, float]:
    """R with covariance RᵀR, and the degrees of freedom of the t distribution that goes with it."""
    family, root, dof = problem.loss.family, solution.root, statistics.dof
    if problem.penalised or math.isnan(root.item(0)):  # NaN: it is at no minimum
        return np.full((1, len(solution.point)), math.nan), math.inf
    if family in ("classes", "counts"):  # the cost is minus the log-likelihood
        return root, math.inf
    if family == "squared":
        return (
            (math.sqrt(2) * root, math.inf) if known_noise else (math.sqrt(2) * statistics.scale * root, dof)
        )
    method = {"robust": _robust_root, "quantile": _quantile_root, "custom": _custom_root}[family]
    found = method(problem, solution.point, dof) if dof > 0 else None
    return np.full((1, len(solution.point)), math.nan) if found is None else found, dof


def design_of(problem: Problem, point: np.ndarray) -> Solution:
    """What the rows determine, whatever the loss: the root inverts Σ weight·JᵀJ."""
    return inverse_root(problem, point, ONE)


def is_ill_conditioned(design: Solution) -> bool:
    return design.inflation > 1e5


def _robust_root(problem: Problem, point: np.ndarray, dof: int) -> np.ndarray | None:
    """Huber's estimate with his correction for few rows, as in R's MASS::rlm."""
    slope, count = problem.loss.slopes[0], problem.source.count
    pulls, bends = problem.spreads(point, problem.weight * slope**2, true_curvature(problem.loss))
    if bends.mean <= 0:
        return None
    correction = 1 + (count - dof) * bends.squares / (count - 1) / (count * bends.mean**2)
    return math.sqrt(pulls.total / dof) * correction / bends.mean * design_of(problem, point).root


def _sandwich(problem: Problem, point: np.ndarray, bread: np.ndarray, slope: Expr) -> np.ndarray | None:
    """The root of A⁻¹·B·A⁻¹, where `bread` is the root of A⁻¹ and B is Σ (weight·slope)²·JᵀJ."""
    probe = replace(problem, loss=probe_loss(problem.loss, ZERO, problem.weight * slope**2))
    filling = bread @ curvature_of(probe.summarise(point), len(point)) @ bread.T
    if not np.isfinite(filling).all():
        return None
    variances, axes = np.linalg.eigh(filling)
    return (axes * np.sqrt(variances.clip(min=0))).T @ bread


def _rank(solution: Solution) -> int:
    return int(np.count_nonzero(solution.root.any(axis=1)))


def _custom_root(problem: Problem, point: np.ndarray, dof: int) -> np.ndarray | None:
    """The sandwich estimate. At a corner of the loss, rounding it stands in for the residuals' density."""
    loss, count = problem.loss, problem.source.count
    bend = true_curvature(loss)
    if rounded(loss) is not loss:
        problem = replace(problem, scale=typical_size(problem, point, RESIDUAL) * count ** (-1 / 3))
        blurred = true_curvature(rounded(loss))
        plain, with_corners = problem.spreads(point, bend, blurred)
        bend = bend if plain.mean > 0.75 * with_corners.mean else blurred
    bread = inverse_root(problem, point, bend)
    if _rank(bread) < count - dof - on_bound(problem, point).sum():
        return None
    root = _sandwich(problem, point, bread.root, loss.slopes[0])
    return None if root is None else math.sqrt(count / dof) * root


def _quantile_root(problem: Problem, point: np.ndarray, dof: int) -> np.ndarray | None:
    """Hendricks and Koenker's sandwich, R's "nid": a row's density is read from two quantiles either side."""
    level, count = problem.loss.constant, problem.source.count
    reach, design = _bandwidth(level, count), design_of(problem, point)
    problem = problem.holding(on_bound(problem, point))
    # Among many rows, rounding that is narrow beside the bandwidth does not change the estimate.
    widths = ALL_WIDTHS if count < MANY_ROWS else (3 * reach, 0.3 * reach)
    solve = partial(sharpen, ill_conditioned=is_ill_conditioned(design), widths=widths)
    low, high = (
        with_far_rows_clipped(solve, replace(problem, loss=read_loss(f"quantile({side!r})")), point).point
        for side in (level - reach, level + reach)
    )
    gap, at = _movement(problem, point, high - low)
    usual = problem.spreads(at, gap.call("abs"))[0].mean
    constraints = problem.constraints.copy()
    constraints[LOWER], constraints[UPPER] = -math.inf, math.inf
    probe = replace(problem, constraints=constraints, scale=usual)
    # Where the two quantiles meet or cross, a row counts for nothing, unless that leaves too few.
    for otherwise in (ZERO, 1 / SCALE) if usual > 1e-9 * typical_size(problem, point, RESIDUAL) else ():
        bread = inverse_root(probe, at, gap.call("gt", 1e-7 * SCALE).call("where", 1 / gap, otherwise))
        if _rank(bread) >= _rank(design):
            root = _sandwich(problem, point, bread.root, ONE)
            return None if root is None else math.sqrt(level * (1 - level)) / (2 * reach) * root
    return None


def _bandwidth(level: float, count: int) -> float:
    """Hall and Sheather's, narrowed until it lies within 0 to 1."""
    normal = NormalDist()
    z = normal.inv_cdf(level)
    reach = (normal.inv_cdf(0.975) ** 2 * 1.5 * normal.pdf(z) ** 2 / (2 * z * z + 1) / count) ** (1 / 3)
    while reach >= min(level, 1 - level):
        reach /= 2
    return reach


def _movement(problem: Problem, point: np.ndarray, shift: np.ndarray) -> tuple[Expr, np.ndarray]:
    """J·shift on each row, as an expression and the point at which to evaluate it."""
    predictor = problem.model.predictor
    if predictor.linear:
        return F - offset_of(predictor), shift
    return total(part * step for part, step in zip(predictor.dense, shift.tolist(), strict=True)), point
