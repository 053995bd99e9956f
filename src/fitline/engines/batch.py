"""Many small fits in one compiled loop: curves, starts or resamples. One small fit is a batch of one."""

from typing import NamedTuple

import numpy as np

from fitline.engines.problem import Problem
from fitline.kernels.compiler import kernel, routine
from fitline.kernels.machine import Machine, boot
from fitline.kernels.passes import pointer_or_null
from fitline.kernels.rows import NO_MATRIX, Rows
from fitline.kernels.simd import Floats, address_of, floats_at, pointer
from fitline.kernels.summary import Layout, read_layout, summarise, summary_length
from fitline.solvers import newton
from fitline.solvers.newton import (
    BEST_COST,
    CONTROLS,
    NOT_FINITE,
    PREDICTED,
    RUNNING,
    STEPS,
    State,
    conclude,
    open_state,
    state_length,
    step,
)

# The columns of a batch's outcomes. DROP is the fall in cost that one more step promises.
COST, STATUS, ITERATIONS, DROP, INFLATION = range(5)
NO_ROOTS = np.empty((0, 0, 0))


class Controls(NamedTuple):
    """See `newton.TOLERANCE` and its neighbours."""

    tolerance: float
    damping: float
    max_steps: float
    floor: float
    noise: float


def controls_for(problem: Problem, tolerance: float, max_steps: int) -> Controls:
    rounding = newton.EPSILON * problem.magnitude
    counts = problem.loss.family == "counts"  # its cost is a difference of terms as large as the counts
    return Controls(
        tolerance,
        0.0 if problem.model.predictor.linear else 1e-3,
        max_steps,
        newton.EPSILON * rounding if problem.loss.family in ("squared", "robust") else 0.0,
        4 * newton.EPSILON * (problem.magnitude * problem.source.count) ** 0.5 if counts else 0.0,
    )


def run_batch(
    problem: Problem,
    rows: Rows,
    inputs: np.ndarray,
    controls: Controls,
    spans: np.ndarray | None = None,
    roots: np.ndarray = NO_ROOTS,
    residuals: np.ndarray = NO_MATRIX,
    history: np.ndarray = NO_MATRIX,
) -> np.ndarray:
    """Minimise from each row of `inputs`, in place, on this thread. Returns tasks × outcomes.

    `inputs` is tasks × `problem.inputs(start)`. `spans` gives each task's first row, stop row and curve;
    without it each has all the rows. If given, these are filled: `roots` (tasks × size × size, zeroed);
    `residuals` (tasks × rows, or one row for tasks that do not overlap); and `history`, with a row
    for each of the last task's iterations: its cost, then its point.
    """
    objective, size = problem.objective, problem.model.size
    tape = objective.tape
    outcomes = np.empty((len(inputs), INFLATION + 1))
    memory = np.empty(tape.space + summary_length(size, True) + state_length(size))
    if spans is None:
        spans = np.array(((rows.first, rows.stop, 0),), dtype=np.int64)
    _minimise_each(
        tape.code, objective.layout, rows.sources(tape), spans, problem.constraints,
        np.array(controls[:], dtype=float), memory, inputs, outcomes, roots, residuals, history,
    )  # fmt: skip
    return outcomes


@routine
def _minimise(
    machine: Machine,
    layout: Layout,
    first: int,
    stop: int,
    state: State,
    summary: Floats,
    trial: Floats,
    residuals: Floats,
    history: Floats,
) -> int:
    size, numbers = state.size, state.numbers
    numbers[STEPS], status = 0, RUNNING
    while status == RUNNING:
        summarise(machine, layout, trial, first, stop, floats_at(0), True, summary, residuals)
        status = step(state, summary, True, trial)
        if address_of(history) and status != NOT_FINITE:
            entry = history + (int(numbers[STEPS]) - 1) * (size + 1)
            entry[0] = numbers[BEST_COST]
            for j in range(size):
                entry[j + 1] = state.best[j]
    if numbers[newton.REJECTIONS] and address_of(residuals):  # they are those of a rejected trial
        summarise(machine, layout, trial, first, stop, floats_at(0), False, summary, residuals)
    return status


@kernel
def _minimise_each(
    tape: np.ndarray,
    words: np.ndarray,
    sources: np.ndarray,
    spans: np.ndarray,
    constraints: np.ndarray,
    controls: np.ndarray,
    memory: np.ndarray,
    inputs: np.ndarray,
    outcomes: np.ndarray,
    roots: np.ndarray,
    residuals: np.ndarray,
    history: np.ndarray,
) -> None:
    size, layout = constraints.shape[1], read_layout(pointer(words))
    state = open_state(pointer(memory), size, pointer(constraints))
    summary = pointer(memory) + state_length(size)
    workspace = summary + summary_length(size, True)
    for task in range(inputs.shape[0]):
        span = pointer(spans) + 3 * task * (spans.shape[0] > 1)
        for k in range(CONTROLS):
            state.numbers[k] = pointer(controls)[k]
        status = _minimise(
            boot(pointer(tape), workspace, pointer(sources), span[2]), layout, span[0], span[1],
            state, summary, pointer(inputs) + task * inputs.shape[1],
            pointer_or_null(residuals) + task * residuals.shape[1] * (residuals.shape[0] > 1),
            pointer_or_null(history),
        )  # fmt: skip
        outcome = pointer(outcomes) + task * outcomes.shape[1]
        outcome[COST], outcome[STATUS] = state.numbers[BEST_COST], status
        outcome[ITERATIONS], outcome[DROP] = state.numbers[STEPS], state.numbers[PREDICTED]
        wanted = roots.size > 0 and status != NOT_FINITE
        outcome[INFLATION] = conclude(state, pointer(roots) + task * size * size) if wanted else np.inf
