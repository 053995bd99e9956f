"""An outcome → what SciPy returns, warns of and raises."""

from typing import Any

import numpy as np

from fitline.scipy_compat.curve import Curve, Outcome
from fitline.solvers.newton import CONVERGED, EXHAUSTED

_USUAL_FTOL = 1.5e-8


def convergence_doubts(outcome: Outcome, most_evaluations: int | None, ftol: float | None) -> tuple[str, ...]:
    """SciPy calls it success once the cost has all but stopped falling, at a minimum or not."""
    ftol = ftol or _USUAL_FTOL
    # The steps that we go on to take for the last digits do not count against a limit.
    if (
        most_evaluations
        and outcome.evaluations - np.sum(outcome.costs <= outcome.cost * (1 + ftol)) >= most_evaluations
    ):
        raise RuntimeError(
            f"Optimal parameters not found: Number of calls to function has reached "
            f"maxfev = {most_evaluations}."
        )
    if outcome.status == CONVERGED:
        return ()
    recent = outcome.costs[-10:]
    if outcome.status == EXHAUSTED and recent[0] - recent[-1] > 10 * ftol * recent[-1]:
        raise RuntimeError(
            f"Optimal parameters not found: the cost was still falling after {len(outcome.costs)} steps. "
            "A parameter may be heading for infinity: try a simpler function, bounds or another p0."
        )
    return (
        "The cost stopped falling, but not at a clear minimum, so these values may not be the best fit. "
        "A parameter may be heading for infinity, or the function may be rough: try bounds or another p0.",
    )


def covariance_of(outcome: Outcome, dof: int | None) -> tuple[np.ndarray | None, bool]:
    """Scaled by the residuals if `dof` is given; None if there is none. Also whether J has full rank."""
    inverse, determined = _pseudo_inverse(outcome) if outcome.inverse is None else (outcome.inverse, True)
    if inverse is None or dof is None:
        return inverse, determined
    return inverse * (outcome.cost / dof) if dof > 0 else None, determined


def _pseudo_inverse(outcome: Outcome) -> tuple[np.ndarray | None, bool]:
    """The Moore-Penrose inverse of JᵀJ, and whether that is a true inverse."""
    triangle = np.asarray(np.linalg.qr(outcome.jacobian().T, mode="r"))
    size = triangle.shape[1]
    if not (triangle.size and np.isfinite(triangle).all()):
        return None, False
    norms = np.linalg.norm(triangle, axis=0)
    norms[norms == 0] = 1  # the rank must not depend on the parameters' units
    _, values, axes = np.linalg.svd(triangle / norms, full_matrices=False)
    kept = values > outcome.accuracy * values[0]
    root = axes[kept] / values[kept, None] / norms
    if len(root) < size:
        determined = np.linalg.qr((axes[kept] * norms).T).Q
        root = root @ determined @ determined.T
    return root.T @ root, len(root) == size


def details(curve: Curve, outcome: Outcome, method: str) -> dict[str, Any]:
    """The `infodict`. For "lm" it holds the pivoted QR factors of the Jacobian, as MINPACK lays them out."""
    residuals = curve.whitened(curve.values(outcome.point) - curve.y)
    info = {"nfev": max(outcome.evaluations, curve.calls), "fvec": residuals}
    if method == "lm":
        from scipy.linalg import qr

        jacobian = outcome.jacobian().T
        q, r, order = qr(jacobian, mode="economic", pivoting=True, check_finite=False)
        packed = np.zeros(jacobian.shape[::-1])
        packed[:, : len(r)] = r.T
        info |= {"fjac": packed, "ipvt": order, "qtf": q.T @ residuals}
    return info
