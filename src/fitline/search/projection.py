"""Variable projection: at every trial point, the parameters that enter linearly are solved exactly.

The Newton step then moves only the others, on a cost with fewer dimensions and straighter valleys.
"""

import math

import numpy as np

from fitline.engines.batch import controls_for
from fitline.engines.problem import Problem
from fitline.kernels.compiler import inlined, kernel
from fitline.kernels.machine import boot
from fitline.kernels.simd import Floats, floats_at, pointer
from fitline.kernels.summary import GRADIENT, read_layout, summarise, summary_length
from fitline.solvers.newton import (
    BEST_COST,
    CONTROLS,
    CONVERGED,
    DAMPING,
    HELD,
    LOWER,
    MAX_STEPS,
    PREDICTED,
    RUNNING,
    STEPS,
    UPPER,
    State,
    open_state,
    state_length,
    step,
)

_TOLERANCE = 1e-9
_RELIABLE_SHARE = 1e-9  # a cost got by subtraction is mostly rounding below this share of the first


class Projection:
    """A least-squares problem in memory, with the indices of its free linear parameters."""

    def __init__(self, problem: Problem, linear: np.ndarray) -> None:
        self.problem, self.objective = problem, problem.objective
        self.constraints = np.array((problem.constraints, problem.constraints))
        self.constraints[0, HELD] = 1
        self.constraints[0, HELD, linear], self.constraints[1, HELD, linear] = 0, 1
        # One step solves the linear parameters, unless it must also find which of them rest on a bound.
        self.passes = (
            4 if np.isfinite(problem.constraints[LOWER : UPPER + 1, linear]).any() else min(1, len(linear))
        )
        self.controls = np.array(controls_for(problem, _TOLERANCE, self.passes + 1))

    def descend(self, points: np.ndarray, steps: int) -> np.ndarray:
        """Move each row of `points` downhill, in place, and return the costs.

        With no steps, only the linear parameters change. A row is a point and then the loss's scale.
        """
        tape, rows, size = self.objective.tape, self.problem.source.rows, self.problem.model.size
        assert rows is not None
        costs = np.empty(len(points))
        memory = np.empty(tape.space + summary_length(size, True) + 2 * state_length(size))
        _descend_each(
            tape.code, self.objective.layout, rows.sources(tape), rows.first, rows.stop, self.constraints,
            self.controls, self.passes, steps, memory, points, costs,
        )  # fmt: skip
        return costs


@inlined
def _clear_linear(s: State, trial: Floats) -> None:
    """Start them from zero: their last values may be out by many orders."""
    for j in range(s.size):
        if s.constraints[HELD * s.size + j] == 0:
            low, high = s.constraints[LOWER * s.size + j], s.constraints[UPPER * s.size + j]
            trial[j] = low if low > 0 else high if high < 0 else 0.0


@inlined
def _eliminate_linear(s: State, trial: Floats, summary: Floats) -> None:
    """Leave the gradient and curvature that the others have when the linear parameters follow them."""
    size, gradient, column = s.size, summary + GRADIENT, s.delta
    curvature = gradient + size
    for k in range(size):
        pivot = curvature[k * (size + 1)]
        inside = s.constraints[LOWER * size + k] < trial[k] < s.constraints[UPPER * size + k]
        if s.constraints[HELD * size + k] == 0 and inside and pivot > 1e-14 * s.curvature[k * (size + 1)]:
            slope = gradient[k]
            for i in range(size):
                column[i] = curvature[i * size + k if k < i else k * size + i]
                share = column[i] / pivot
                gradient[i] -= share * slope
                for j in range(i + 1):
                    curvature[i * size + j] -= share * column[j]


@kernel
def _descend_each(
    tape: np.ndarray,
    words: np.ndarray,
    sources: np.ndarray,
    first: int,
    stop: int,
    constraints: np.ndarray,
    controls: np.ndarray,
    passes: int,
    steps: int,
    memory: np.ndarray,
    points: np.ndarray,
    costs: np.ndarray,
) -> None:
    size, layout, null = constraints.shape[2], read_layout(pointer(words)), floats_at(0)
    linear = open_state(pointer(memory), size, pointer(constraints))
    others = open_state(linear.numbers + state_length(size), size, linear.constraints + (HELD + 1) * size)
    summary = others.numbers + state_length(size)
    machine = boot(pointer(tape), summary + summary_length(size, True), pointer(sources), 0)
    for task in range(points.shape[0]):
        trial = pointer(points) + task * points.shape[1]
        for k in range(CONTROLS):
            linear.numbers[k] = others.numbers[k] = pointer(controls)[k]
        others.numbers[STEPS], others.numbers[MAX_STEPS] = 0, steps + 1
        status, cost = RUNNING, math.inf
        while status == RUNNING:
            linear.numbers[STEPS] = linear.numbers[DAMPING] = 0
            _clear_linear(linear, trial)
            for _ in range(passes):
                summarise(machine, layout, trial, first, stop, null, True, summary, null)
                if step(linear, summary, True, trial) != RUNNING:
                    break
            if passes and not steps:
                cost = linear.numbers[BEST_COST] - linear.numbers[PREDICTED]
                if cost >= _RELIABLE_SHARE * linear.numbers[BEST_COST]:
                    break
            summarise(machine, layout, trial, first, stop, null, True, summary, null)
            _eliminate_linear(linear, trial, summary)
            status = step(others, summary, True, trial)
            cost = others.numbers[BEST_COST]
        if status == CONVERGED:  # its last step was never tried, and at a cusp may be undefined
            for j in range(size):
                trial[j] = others.best[j]
        pointer(costs)[task] = cost
