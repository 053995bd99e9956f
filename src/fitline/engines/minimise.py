"""Drive the Newton step to one problem's minimum, whatever its size and wherever its rows are."""

from collections.abc import Callable

import numpy as np

from fitline.engines.batch import Controls, controls_for, run_batch
from fitline.engines.problem import History, Problem, Solution
from fitline.engines.threads import CHUNK_WORK
from fitline.kernels.compiler import kernel
from fitline.kernels.rows import NO_MATRIX, NO_VECTOR
from fitline.kernels.simd import pointer
from fitline.kernels.summary import COST
from fitline.solvers.newton import (
    BEST_COST,
    CONTROLS,
    CONVERGED,
    NOT_FINITE,
    REJECTIONS,
    RUNNING,
    STALLED,
    conclude,
    open_state,
    state_length,
    step,
)

# The cost left to gain, as a share of the cost. On few rows the last digits come almost free.
_TOLERANCE_SMALL, _TOLERANCE_LARGE = 1e-24, 1e-18
_SAMPLE_SHARE, _LEAST_SAMPLE = 24, 1000


def minimise(
    problem: Problem, start: np.ndarray, max_steps: int | None = None, tolerance: float | None = None
) -> Solution:
    """The local minimum that `start`, which must lie within the bounds, leads to."""
    source, work = problem.source, problem.objective.work
    if source.rows is not None and source.count * work < 2 * CHUNK_WORK:
        patience = 2000 if source.count * work < CHUNK_WORK // 20 else 300
        controls = controls_for(problem, tolerance or _TOLERANCE_SMALL, max_steps or patience)
        solution = _in_one_call(problem, start, controls)
    else:
        controls = controls_for(problem, tolerance or _TOLERANCE_LARGE, max_steps or 200)
        solution = _pass_by_pass(problem, start, controls)
    if solution.status == STALLED and problem.model.predictor.kinked:
        solution.status = CONVERGED
    return solution


def minimise_from_afar(problem: Problem, start: np.ndarray, max_steps: int | None = None) -> Solution:
    """As `minimise`, but a large table takes its early steps on a sample."""
    if problem.source.count < _SAMPLE_SHARE * _LEAST_SAMPLE or problem.quadratic:
        return minimise(problem, start, max_steps)
    size = problem.model.size
    count = min(
        problem.source.count // _SAMPLE_SHARE, 20_000_000 // (len(problem.model.predictor.columns) + 40)
    )
    if count < max(_LEAST_SAMPLE, 40 * size):
        return minimise(problem, start, max_steps)
    sampled = problem.on_sample(count)
    rough = minimise_from_afar(sampled, start, max_steps or 100)
    # A sample can miss a narrow peak or a rare class: follow it only where it clearly knows better.
    gain = sampled.summarise(start, False)[COST] - rough.cost
    if rough.converged and np.isfinite(rough.inflation) and gain * count > 10 * size * abs(rough.cost):
        solution = minimise(problem, rough.point, max_steps, None)
        if solution.converged:
            return solution
    return minimise(problem, start, max_steps)


def _in_one_call(problem: Problem, start: np.ndarray, controls: Controls) -> Solution:
    rows, size = problem.source.rows, len(start)
    assert rows is not None
    inputs, roots = problem.inputs(start)[None], np.zeros((1, size, size))
    residuals, history = np.empty((1, rows.count)), np.empty((int(controls.max_steps), size + 1))
    cost, status, steps, _, inflation = run_batch(
        problem, rows, inputs, controls, None, roots, residuals, history
    )[0].tolist()
    history = history[: int(steps)].copy()
    return Solution(
        inputs[0, :size],
        cost,
        int(status),
        roots[0],
        inflation,
        History(history[:, 0], history[:, 1:]),
        residuals[0],
    )


def _pass_by_pass(problem: Problem, start: np.ndarray, controls: Controls) -> Solution:
    residuals = NO_VECTOR if problem.source.rows is None else np.empty(problem.source.count)

    def summarise(point: np.ndarray, with_curvature: bool) -> np.ndarray:
        return problem.summarise(point, with_curvature, NO_MATRIX, residuals)

    solution = descend(summarise, start, problem.constraints, controls, problem.quadratic)
    solution.residuals = residuals if residuals.size else None
    return solution


def descend(
    summarise: Callable[[np.ndarray, bool], np.ndarray],
    start: np.ndarray,
    constraints: np.ndarray,
    controls: Controls,
    constant_curvature: bool = False,
) -> Solution:
    """Minimise whatever `summarise(point, with_curvature)` describes. Its last call is at the answer."""
    size, trial = len(start), np.array(start, dtype=float)
    memory = np.zeros(state_length(size))
    memory[:CONTROLS] = controls
    best, root = np.empty(size), np.zeros((size, size))
    costs: list[float] = []
    points: list[np.ndarray] = []
    status, inflation = RUNNING, np.inf
    while status == RUNNING:
        with_curvature = not (constant_curvature and costs)
        summary = summarise(trial, with_curvature)
        status, inflation = _advance(memory, constraints, summary, with_curvature, trial, best, root)
        if status != NOT_FINITE:
            costs.append(memory[BEST_COST])
            points.append(best.copy())
    if memory[REJECTIONS]:
        summarise(trial, False)
    history = History(np.array(costs), np.array(points).reshape(len(costs), size))
    return Solution(trial, float(memory[BEST_COST]), status, root, inflation, history)


@kernel
def _advance(
    memory: np.ndarray,
    constraints: np.ndarray,
    summary: np.ndarray,
    with_curvature: bool,
    trial: np.ndarray,
    best: np.ndarray,
    root: np.ndarray,
) -> tuple[int, float]:
    state = open_state(pointer(memory), trial.size, pointer(constraints))
    status = step(state, pointer(summary), with_curvature, pointer(trial))
    for j in range(trial.size):
        pointer(best)[j] = state.best[j]
    return status, np.inf if status in (RUNNING, NOT_FINITE) else conclude(state, pointer(root))
