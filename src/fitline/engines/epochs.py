"""Run gradient descent at a fixed rate, whatever the table's size and wherever its rows are."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fitline.engines.problem import History, Problem, curvature_of
from fitline.engines.threads import CHUNK_WORK
from fitline.errors import FitlineError
from fitline.kernels.compiler import inlined, kernel
from fitline.kernels.machine import boot
from fitline.kernels.rows import NO_MATRIX, Rows
from fitline.kernels.simd import Floats, floats_at, pointer
from fitline.kernels.summary import COST, GRADIENT, read_layout, summarise, summary_length
from fitline.solvers.gradient_descent import GradientDescent, penalty, step
from fitline.solvers.newton import EPSILON

_RUNAWAY = 1e8  # times the first cost
_WORK_PER_CALL = 50 * CHUNK_WORK  # compiled code cannot be interrupted, so it must come back often

_POINT, _RATES, _VELOCITY = range(3)  # the rows of a state
Walk = tuple[np.ndarray, float, np.ndarray]  # the constraints, the momentum and the state
Advance = Callable[[float, np.ndarray], int]  # fills rows of history, and counts those under a ceiling


class Bowl(NamedTuple):
    """The summary at one point. Where the cost is quadratic, that gives the summary at any other."""

    centre: np.ndarray
    summary: np.ndarray


def run_epochs(
    problem: Problem,
    start: np.ndarray,
    rates: np.ndarray,
    solver: GradientDescent,
    bowl: Bowl | None,
    report: Callable[[int, float], object],
) -> tuple[np.ndarray, History, bool]:
    """The last point, the history, and whether the cost ran away, which ends the run early.

    `rates` has one for each parameter, to multiply the gradient of the summed cost.
    """
    assert solver.epochs is not None
    size, epochs = len(start), int(solver.epochs)
    state = np.zeros((_VELOCITY + 1, len(problem.inputs(start))))
    state[_POINT], state[_RATES, :size] = problem.inputs(start), rates
    advance, work = _engine(problem, solver, bowl, (problem.constraints, float(solver.momentum), state))

    table = np.empty((epochs + 1, size + 1))  # the cost, then the point; the extra row checks the last step
    tenth, done, ran_away, ceiling = -(-epochs // 10), 0, False, math.inf
    while done <= epochs and not ran_away:
        part = table[done : done + min(tenth - done % tenth, _WORK_PER_CALL // work + 1) if done else 1]
        sound = advance(ceiling, part)
        part[: sound + 1, 0] += penalty(problem.constraints, part[: sound + 1, 1:])
        if sound and done % tenth == 0 and done < epochs:
            report(done, part[0, 0])
        ceiling = _RUNAWAY * (abs(table[0, 0]) + EPSILON * problem.magnitude)
        done, ran_away = done + sound, sound < len(part)
    kept = min(done + (ran_away and np.isfinite(table[done]).all()), epochs)
    return table[done - 1, 1:].copy(), History(table[:kept, 0], table[:kept, 1:]), ran_away


def _engine(problem: Problem, solver: GradientDescent, bowl: Bowl | None, walk: Walk) -> tuple[Advance, int]:
    """The quickest way to take the epochs, and its rough operations for each."""
    source, size, state = problem.source, problem.model.size, walk[-1]
    work = source.count * problem.objective.work + 1000
    batch = min(int(solver.batch_size or source.count), source.count)
    if batch < source.count:
        if source.rows is None:
            raise FitlineError(
                "Mini-batches are drawn from rows in memory, and these are not. Leave out batch_size."
            )
        shuffled = source.rows.take(np.random.default_rng(0).permutation(source.count))
        return _on_rows(problem, shuffled, batch, walk), work + 1000 * source.count // batch
    if bowl is not None and size * size < work:
        shape = (*bowl, curvature_of(bowl.summary, size), np.empty(size))
        return lambda ceiling, part: _epochs_in_bowl(*shape, *walk, ceiling, part), 4 * size * size
    if source.rows is not None and work < 2 * CHUNK_WORK:
        return _on_rows(problem, source.rows, batch, walk), work

    def one_pass(ceiling: float, part: np.ndarray) -> int:
        point = state[_POINT, :size].copy()
        return _epochs_in_bowl(
            point, problem.summarise(point, False), NO_MATRIX, np.empty(size), *walk, ceiling, part
        )

    return one_pass, _WORK_PER_CALL + 1


def _on_rows(problem: Problem, rows: Rows, batch: int, walk: Walk) -> Advance:
    tape, layout, _ = problem.objective
    workspace, summary = tape.workspace(), np.empty(summary_length(problem.model.size, False))
    return lambda ceiling, part: _epochs_on_rows(  # it must keep `rows` alive: the sources are bare addresses
        tape.code, workspace, rows.sources(tape), layout, rows.count, batch, summary, *walk, ceiling, part
    )


@inlined
def _record(row: Floats, cost: float, gradient: Floats, point: Floats, size: int, ceiling: float) -> bool:
    """Whether the epoch is sound."""
    row[0], taint = cost, 0.0
    for j in range(size):
        row[j + 1] = point[j]
        taint += (gradient[j] + point[j]) * 0.0
    return abs(cost + taint) <= ceiling


@kernel
def _epochs_on_rows(
    tape: np.ndarray,
    workspace: np.ndarray,
    sources: np.ndarray,
    words: np.ndarray,
    count: int,
    batch: int,
    summary: np.ndarray,
    constraints: np.ndarray,
    momentum: float,
    state: np.ndarray,
    ceiling: float,
    table: np.ndarray,
) -> int:
    machine, layout = (
        boot(pointer(tape), pointer(workspace), pointer(sources), 0),
        read_layout(pointer(words)),
    )
    size, sums, null = constraints.shape[1], pointer(summary), floats_at(0)
    point, rates = pointer(state), pointer(state) + _RATES * state.shape[1]
    velocity = pointer(state) + _VELOCITY * state.shape[1]
    for epoch in range(table.shape[0]):
        summarise(machine, layout, point, 0, count, null, False, sums, null)
        if not _record(
            pointer(table) + epoch * (size + 1), sums[COST], sums + GRADIENT, point, size, ceiling
        ):
            return epoch
        for first in range(0, count, batch):
            stop = first + batch if first + batch < count else count
            if batch < count:
                summarise(machine, layout, point, first, stop, null, False, sums, null)
            step(
                size,
                pointer(constraints),
                rates,
                momentum,
                sums + GRADIENT,
                (stop - first) / count,
                velocity,
                point,
            )
    return table.shape[0]


@kernel
def _epochs_in_bowl(
    centre: np.ndarray,
    summary: np.ndarray,
    curvature: np.ndarray,
    slope: np.ndarray,
    constraints: np.ndarray,
    momentum: float,
    state: np.ndarray,
    ceiling: float,
    table: np.ndarray,
) -> int:
    """At δ from the centre, the gradient is g + H·δ. With no `curvature` that holds for one epoch."""
    size, middle, sums, gradient = constraints.shape[1], pointer(centre), pointer(summary), pointer(slope)
    point, rates = pointer(state), pointer(state) + _RATES * state.shape[1]
    velocity = pointer(state) + _VELOCITY * state.shape[1]
    for epoch in range(table.shape[0]):
        cost = sums[COST]
        for j in range(size):
            total = sums[GRADIENT + j]
            for k in range(curvature.shape[0]):
                total += pointer(curvature)[j * size + k] * (point[k] - middle[k])
            gradient[j] = total
            cost += (sums[GRADIENT + j] + total) * (point[j] - middle[j]) / 2
        if not _record(pointer(table) + epoch * (size + 1), cost, gradient, point, size, ceiling):
            return epoch
        step(size, pointer(constraints), rates, momentum, gradient, 1.0, velocity, point)
    return table.shape[0]
