"""Curves that share some parameters.

At given shared values each curve is an ordinary fit, so the cost is a function of the shared values
alone. With a curve's own parameters o eliminated, its gradient and curvature in the shared ones s are

    g = gₛ - Hₛₒ·Hₒₒ⁻¹·gₒ        H = Hₛₛ - Hₛₒ·Hₒₒ⁻¹·Hₒₛ   (the Schur complement)

These add up over the curves, so the usual Newton step applies, at a cost linear in their number.
"""

import math
from dataclasses import replace

import numpy as np

from fitline.engines.batch import controls_for
from fitline.engines.minimise import descend
from fitline.engines.problem import Solution
from fitline.engines.summaries import slopes_of_each
from fitline.errors import DataError, FitlineError, FormulaError, listed, nearest
from fitline.fitting.optimise import optimise
from fitline.fitting.options import Options
from fitline.kernels.summary import COST, GRADIENT, summary_length
from fitline.many.batch import Batch, batch_of, inputs_for, store
from fitline.many.curves import Curves
from fitline.many.learning import Learner
from fitline.many.screens import is_extreme
from fitline.many.separately import Separately
from fitline.many.stacks import Stack
from fitline.solvers.newton import HELD, NOT_FINITE

_ROUNDS = 3


class Together:
    """The joint minimum. `slopes` is how each curve's parameters follow the shared ones, and `gross` is the
    diagonal of Hₛₛ. Curves too short for their own parameters are not `members`.
    """

    def __init__(self, curves: Curves, options: Options, shared: tuple[str, ...]) -> None:
        self.curves, self.options, self.shared = curves, options, shared
        free = _batch_sharing(curves, options, shared)
        for index in np.flatnonzero(free.flags(is_extreme, free.stacked())).tolist():
            curves.task(index, options, checked=False)  # a curve out of range would spoil the shared values
        self.separate = Separately(curves, options, free).answers()
        self.places = np.array([free.problem.model.own_coordinate(name)[0] for name in shared])
        self.batch = replace(free, template=replace(free.template, problem=free.problem.holding(self.places)))
        self.members = self.batch.stacked() & (free.used >= self.batch.free)
        with np.errstate(all="ignore"):
            self.solution = self._minimise(self._starts(free))

    def _starts(self, free: Batch) -> np.ndarray:
        """Each curve's separate fit, with the median for what is shared and for a curve that has none."""
        problem, count = free.problem, len(free.used)
        if problem.model.predictor.linear:
            return np.tile(optimise(free.template).point, (count, 1))
        points = np.column_stack(list(self.separate.params.values()))
        errors = np.column_stack([self.separate.stderr[name] for name in self.shared])
        sound = self.separate.figures["converged"] & np.isfinite(errors).all(axis=1)
        usual = np.median(points[sound], axis=0) if sound.any() else optimise(free.template).point
        points[~sound], points[:, self.places] = usual, usual[self.places]
        for place in self.places if not self.options.search or not sound.any() else ():
            points[:, place] = np.nan_to_num(free.template.start[place], nan=usual[place])
        return problem.within_bounds(points)

    def _minimise(self, starts: np.ndarray) -> Solution:
        batch, problem = self.batch, self.batch.problem
        self.found, self.slopes = batch.blank(), np.zeros((*starts.shape, len(self.places)))
        self._anchors, self._lowest, values = starts, math.inf, starts[0, self.places]
        self._summarise(values, True)
        self._look_again(values)
        self.members &= self.found["status"] != NOT_FINITE
        if not self.members.any():
            raise DataError(
                "No curve has enough usable rows for its own parameters. Share or fix more of them."
            )
        constraints = np.ascontiguousarray(problem.constraints[:, self.places])
        constraints[HELD] = 0
        controls = controls_for(replace(problem, magnitude=0.0), 1e-18, 200)
        for _ in range(_ROUNDS):
            # Each curve's own minimum is found only to the batch's tolerance.
            self._lowest, noise = math.inf, 1e-10 * self.found["cost"][self.members].sum()
            floor = 1e-28 * self.found["variation"][self.members].sum()
            solution = descend(
                self._summarise, values, constraints, controls._replace(noise=noise, floor=floor)
            )
            self._summarise(values := solution.point, True)
            if not self._look_again(values):
                break
        self._summarise(values, True)
        return solution

    def _look_again(self, values: np.ndarray) -> bool:
        """Whether some curve has a better minimum of its own, at these shared values."""
        if self.batch.problem.model.predictor.linear or not self.options.search or not self.batch.free:
            return False
        pinned = np.where(self.batch.held, self.batch.template.start, math.nan)
        pinned[self.places] = values
        learner = Learner(self.batch, self.found, lambda index: self._search(index, values))
        learner.improve(learner.is_doubtful(self.members), pinned)
        self._anchors = np.where(learner.improved[:, None], self.found["point"], self._anchors)
        return bool(learner.improved.any())

    def _search(self, index: int, values: np.ndarray) -> Solution | None:
        try:
            return optimise(self.curves.task(index, self.holding(values), checked=False))
        except DataError:
            return None

    def holding(self, values: np.ndarray) -> Options:
        """The options with the shared parameters fixed."""
        factors = [self.batch.problem.model.own_coordinate(name)[1] for name in self.shared]
        fixed = dict(zip(self.shared, (values * factors).tolist(), strict=True))
        return replace(self.options, fixed={**self.options.fixed, **fixed}, start={})

    def _summarise(self, values: np.ndarray, with_curvature: bool) -> np.ndarray:
        """Fit every curve at these shared values, from where it was at the best values so far."""
        batch, places, size = self.batch, self.places, len(values)

        def eliminate(stack: Stack) -> tuple[np.ndarray, ...]:
            starts = self._anchors[stack.members]
            starts[:, places] = values
            records = batch.polish(stack, starts)
            inputs = inputs_for(batch.problem, stack, records["point"])
            gradients, curvatures = slopes_of_each(batch.problem, stack.rows, inputs)
            # How each parameter follows the shared ones: by -Hₒₒ⁻¹·Hₒₛ, or for those themselves by 1.
            slopes = -records["root"].mT @ (records["root"] @ curvatures[:, :, places])
            slopes[:, places] = np.eye(size)
            parts = (
                gradients[:, None] @ slopes,
                slopes.mT @ curvatures @ slopes,
                curvatures[:, places, places],
            )
            return records, slopes, np.concatenate([part.sum(axis=0).ravel() for part in parts])

        sums = np.zeros(size * (size + 2))
        for members, (records, slopes, part) in batch.map(eliminate, self.members):
            store(self.found, members, records)
            self.slopes[members], sums = slopes, sums + part
        summary, self.gross = np.zeros(summary_length(size, True)), sums[-size:]
        summary[COST] = self.found["cost"][self.members].sum()
        summary[GRADIENT : GRADIENT + size * (size + 1)] = sums[:-size]
        if summary[COST] < self._lowest:
            self._anchors, self._lowest = self.found["point"].copy(), summary[COST]
        return summary


def _batch_sharing(curves: Curves, options: Options, shared: tuple[str, ...]) -> Batch:
    """One whose centring keeps the shared coefficients apart, as it does bounded ones."""
    batch = batch_of(curves, options)
    if batch is None or options.intervals != "wald" or options.folds:
        Separately(curves, options, None).fit(0)  # the fault may lie in the data
        raise FitlineError(
            "shared works with the squared, poisson and two-class logistic losses, and not with a penalty, "
            "a solver, folds or refitted intervals. Leave those out, or fit the curves separately."
        )
    names = batch.problem.model.names
    for name in shared:
        if name not in names:
            hint = f"Did you mean {close}?" if (close := nearest(name, names)) else f"It has {listed(names)}."
            raise FormulaError(f"The formula has no parameter named {name} to share. {hint}")
        if name in options.fixed:
            raise FitlineError(f"{name} is both shared and fixed. Choose one.")
    if batch.template.design is None:
        return batch
    unbounded = dict.fromkeys(shared, (-math.inf, math.inf))
    return batch_of(curves, replace(options, bounds=unbounded | dict(options.bounds))) or batch
