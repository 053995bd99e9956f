"""The fast path: every curve goes through the compiled loop, a chunk of curves to a thread."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from fitline.engines.batch import COST, INFLATION, STATUS, controls_for, run_batch
from fitline.engines.problem import Problem
from fitline.engines.source import spread_out
from fitline.engines.threads import in_threads
from fitline.errors import DataError
from fitline.fitting.data_terms import data_terms
from fitline.fitting.loading import load_whole
from fitline.fitting.options import Options
from fitline.fitting.sizes import LARGEST
from fitline.fitting.task import Task, task_for
from fitline.formula.expression import ONE
from fitline.kernels.rows import Rows
from fitline.many.centring import centred, maps_to_user
from fitline.many.curves import ColumnTable, Curves
from fitline.many.library import Grid
from fitline.many.screens import examine
from fitline.many.stacks import Stack, stack_up
from fitline.progress import progress
from fitline.solvers.newton import HELD, NOT_FINITE

T = TypeVar("T")

_CHUNK_CELLS, _FEWEST_IN_CHUNK = 2**16, 256
_SAMPLE_ROWS = 4096
_MOST_PARAMETERS = 40  # each curve keeps a square matrix
# The cost left to gain, as a share of the cost. Among few curves the last digits come almost free.
_TOLERANCE, _TOLERANCE_FEW, _MANY_CURVES = 1e-14, 1e-22, 2000
_STEPS = 100


@dataclass(eq=False)
class Batch:
    template: Task  # posed on a sample of all the curves' rows: its model serves each of them
    stacks: list[Stack]
    used: np.ndarray  # rows of each curve
    lengths: np.ndarray  # the same, with those left out
    missing: np.ndarray  # those left out for an empty cell

    @property
    def problem(self) -> Problem:
        return self.template.problem

    @property
    def held(self) -> np.ndarray:
        return self.problem.constraints[HELD] != 0

    @property
    def free(self) -> int:
        return int(np.count_nonzero(~self.held))

    @cached_property
    def dof(self) -> np.ndarray:
        return self.used - self.free

    @property
    def sample(self) -> Rows:
        return self.problem.source.sample(_SAMPLE_ROWS)

    @cached_property
    def grid(self) -> Grid:
        return Grid.over(self.sample, self.problem.model.predictor.columns, int(self.used.mean()))

    def variance_factor(self, variance: Any) -> Any:
        """What turns the inverse curvature into the covariance, given rss/dof; as in `covariance_root`."""
        if self.problem.loss.family != "squared":
            return 1.0
        return 2.0 if self.template.options.sigma is not None else 2 * variance

    @cached_property
    def _maps(self) -> np.ndarray:
        return maps_to_user(self.template, self.stacks, len(self.used))

    def user_values(self, points: np.ndarray, chosen: slice = slice(None)) -> np.ndarray:
        """`Model.user_values`, for an array of curves × rows × coordinates."""
        if self.template.design is None:
            return points
        return points @ (self._maps if self._maps.ndim == 2 else self._maps[chosen]).mT

    def stacked(self) -> np.ndarray:
        """Which curves are in a stack."""
        stacked = np.zeros(len(self.used), dtype=bool)
        for stack in self.stacks:
            stacked[stack.members] = True
        return stacked

    def map(self, function: Callable[[Stack], T], chosen: np.ndarray) -> Iterator[tuple[np.ndarray, T]]:
        """Each chunk of the `chosen` curves, and `function` of it. Chunks never depend on the threads."""
        total, threads = int(chosen.sum()), self.template.options.threads
        chunks: list[tuple[Stack, np.ndarray]] = []
        for stack in self.stacks:
            places = np.flatnonzero(chosen[stack.members])
            step = min(_CHUNK_CELLS // max(stack.points, 32) + 1, max(total // 4, _FEWEST_IN_CHUNK))
            chunks += [(stack, places[first : first + step]) for first in range(0, len(places), step)]
        with progress(total, "Fitting curves") as advance:
            for members, result in in_threads(partial(_on_chunk, function), chunks, threads):
                advance(len(members))
                yield members, result

    def each(self, function: Callable[[Stack], object], chosen: np.ndarray) -> None:
        """For a function that writes only to its own curves' places."""
        deque(self.map(function, chosen), maxlen=0)

    def flags(self, function: Callable[[Stack], np.ndarray], chosen: np.ndarray) -> np.ndarray:
        """A flag for every curve, from a function that gives those of a stack."""
        flags = np.zeros_like(chosen)
        for members, part in self.map(function, chosen):
            flags[members] = part
        return flags

    def blank(self) -> np.ndarray:
        """A record for each curve, as yet with no fit."""
        found = np.zeros(len(self.used), _record_type(self.problem.model.size))
        found["cost"], found["status"], found["inflation"] = np.inf, NOT_FINITE, np.inf
        return found

    def polish(self, stack: Stack, starts: np.ndarray, steps: int = _STEPS) -> np.ndarray:
        """The record of each curve's minimum, from one start for all or from one each."""
        tolerance = _TOLERANCE if len(self.used) > _MANY_CURVES else _TOLERANCE_FEW
        points, outcomes, roots, residuals = descend_each(self.problem, stack, starts, steps, tolerance)
        found = np.empty(len(points), _record_type(points.shape[1]))
        found["point"], found["root"], found["status"] = points, roots, outcomes[:, STATUS]
        found["cost"], found["inflation"] = outcomes[:, COST], outcomes[:, INFLATION]
        examine(self.problem, stack, residuals, found)
        return found


def _record_type(size: int) -> np.dtype:
    """See `Solution` and `examine`."""
    numbers = ("cost", "status", "inflation", "rss", "variation", "streak", "patterned")
    return np.dtype(
        [("point", float, (size,)), ("root", float, (size, size)), *((n, float) for n in numbers)]
    )


def store(found: np.ndarray, members: np.ndarray, records: np.ndarray, chosen: Any = slice(None)) -> None:
    """`found[members[chosen]] = records[chosen]`, as plain bytes: NumPy is slow to copy field by field."""
    plain = f"V{found.itemsize}"
    found.view(plain)[members[chosen]] = records.view(plain)[chosen]


def _on_chunk(function: Callable[[Stack], T], chunk: tuple[Stack, np.ndarray]) -> tuple[np.ndarray, T]:
    stack, places = chunk
    together = places[-1] - places[0] == len(places) - 1
    stack = stack.take(slice(places[0], places[-1] + 1) if together else places)
    with np.errstate(all="ignore"):
        return stack.members, function(stack)


def inputs_for(problem: Problem, stack: Stack, points: np.ndarray) -> np.ndarray:
    size = problem.model.size
    inputs = np.tile(problem.inputs(np.zeros(size)), (len(stack.members), 1))
    inputs[:, :size] = points
    if stack.centres is not None:
        inputs[:, size : size + stack.centres.shape[1]] = stack.centres
    return inputs


def descend_each(
    problem: Problem, stack: Stack, starts: np.ndarray, steps: int, tolerance: float = _TOLERANCE
) -> tuple[np.ndarray, ...]:
    """Each curve's point, outcome, root and residuals."""
    count, size = len(stack.members), problem.model.size
    inputs, roots = inputs_for(problem, stack, starts), np.zeros((count, size, size))
    residuals = np.empty((count, stack.points))
    # No level of rounding is assumed, as that of a large curve would stop a small one early.
    controls = controls_for(replace(problem, magnitude=0.0), tolerance, steps)
    outcomes = run_batch(problem, stack.rows, inputs, controls, stack.spans, roots, residuals)
    return inputs[:, :size], outcomes, roots, residuals


def batch_of(curves: Curves, options: Options) -> Batch | None:
    """None if the curves need more than Newton's steps on a fixed loss."""
    blocks = curves.edges is not None and any(c.values.ndim > 1 for c in curves.columns.values())
    if blocks or options.descends or options.penalised:
        return None
    try:
        dataset = load_whole(_sample(curves, options), curves.formula, options)
        template = task_for(curves.formula, dataset, options)
    except DataError:  # each curve will say whether the fault is its own
        return None
    model, family = template.problem.model, template.problem.loss.family
    convex = family == "classes" and model.predictor.linear and len(model.predictor.scores) == 1
    suitable = (family in ("squared", "counts") or convex) and model.size <= _MOST_PARAMETERS
    if not suitable:
        return None
    stacks, *counts = stack_up(curves, options)
    return Batch(template, [centred(stack, template) for stack in stacks], *counts)


def _sample(curves: Curves, options: Options) -> ColumnTable:
    """Usable rows from all over the table. A category keeps every level."""
    arrays = [column.values for column in curves.columns.values()]
    shape = np.broadcast_shapes(*(cells.shape for cells in arrays))
    picks = np.unravel_index(spread_out(int(np.prod(shape)), _SAMPLE_ROWS), shape)
    cells = dict(zip(curves.columns, (np.broadcast_to(a, shape)[picks] for a in arrays), strict=True))
    terms = Rows(cells, len(picks[0])).values((ONE, *data_terms(curves.formula)))
    usable = np.isfinite([*cells.values(), *terms]).all(axis=0)
    modest = usable & (np.abs(list(cells.values())) <= LARGEST).all(axis=0)
    usable = modest if modest.any() else usable  # one huge curve must not have the whole sample refused
    if options.weighting is not None:
        usable &= cells[options.weighting] > 0
    return ColumnTable({name: c._replace(values=cells[name][usable]) for name, c in curves.columns.items()})
