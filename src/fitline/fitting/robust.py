"""Huber, Tukey and Cauchy fits. Each judges a residual against a scale that the residuals themselves set."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fitline.engines.batch import controls_for, run_batch
from fitline.engines.clipping import with_far_rows_clipped
from fitline.engines.conditioning import SAFE_INFLATION, settle
from fitline.engines.continuation import ahead, joined_history, next_stage, typical_size
from fitline.engines.median import median_size
from fitline.engines.minimise import minimise
from fitline.engines.problem import Problem, Solution
from fitline.engines.scores import remeasured
from fitline.formula.expression import ONE, Expr
from fitline.formula.losses import RESIDUAL, SQUARED, Y, read_loss
from fitline.inference.residuals import NORMAL_MAD, order_of
from fitline.kernels.rows import Rows
from fitline.kernels.streaks import find_streaks
from fitline.notes import Note
from fitline.search import find_minimum
from fitline.solvers.newton import CONVERGED, EXHAUSTED, NOT_FINITE

HUBER = read_loss("huber")
_MOST_ROUNDS, _SECANT_ROUNDS = 200, 25
_ROWS_COMPARED, _ROWS_TO_SEE_STREAKS = 10_000, 150
_ROUGH = 1e-2  # the tolerance on the scale, for a start
_ZERO_SCALE = Note(
    "exact_fit",
    "More than half of the rows lie exactly on the curve, so the robust scale is zero: the other rows count "
    'for nothing and the standard errors are zero. If they are not mistakes, use loss="squared".',
)


def refit_robust(problem: Problem, start: np.ndarray) -> Solution:
    return remeasured(problem, with_far_rows_clipped(_at_own_scale, problem, start))


def _at_own_scale(problem: Problem, start: np.ndarray, tolerance: float = 1e-10) -> Solution:
    """The minimum at which `problem.scale` is median(|residual|)/0.6745, found by the secant method."""
    residual = _standardised(problem, RESIDUAL)
    level = typical_size(problem, start, _standardised(problem, Y)) or 1.0
    least = 1e-14 * level
    scale, guess = max(median_size(problem, start, residual) / NORMAL_MAD, least), start

    def solve(stage: Problem, guess: np.ndarray) -> Solution:
        return settle(stage, minimise(stage, guess, None, tolerance**2 / 1e4))

    tried: list[tuple[float, float]] = []
    rounds: list[Solution] = []
    for _ in range(_MOST_ROUNDS):
        problem.scale = scale
        stage = replace(problem, magnitude=0.0)  # that sum belongs to the wild rows, which must set nothing
        solution = next_stage(solve, stage, guess, rounds)
        if solution.status == NOT_FINITE:
            return solution
        point = solution.point
        rounds.append(solution)
        gap = max(median_size(problem, point, residual) / NORMAL_MAD, least) - scale
        tried.append((scale, gap))
        following = max(_next_scale(tried) if len(tried) < _SECANT_ROUNDS else _bisected(tried), least)
        if min(abs(gap), 10 * abs(following - scale)) <= tolerance * scale + least / 10:
            break
        stride = scale - tried[-2:][0][0]
        share = (following - scale) / stride if abs(following - scale) < abs(stride) else 0.0
        scale, guess = following, ahead(problem, rounds, share)
    else:
        solution.status = EXHAUSTED
    solution.history = joined_history(rounds)
    if scale < 100 * least:
        solution.status = CONVERGED  # only rounding was left to stall on
        if problem.spreads(point, residual)[0].magnitude > 1e4 * least:
            solution.notes = (_ZERO_SCALE,)
    return solution


def _standardised(problem: Problem, part: Expr) -> Expr:
    return part if problem.weight is ONE else part * problem.weight.call("sqrt")


def _next_scale(tried: list[tuple[float, float]]) -> float:
    """From each scale so far, with how far the residuals' own scale was above it."""
    scale, gap = tried[-1]
    if len(tried) == 1:
        return scale + gap
    before, gap_before = tried[-2]
    slope = (gap - gap_before) / (scale - before) if scale != before else -1.0
    # Plain substitution would take the slope as -1. Where it creeps, go further, but not out of sight.
    stretch = -1 / slope if slope < 0 else 2 * abs((scale - before) / gap_before)
    return min(max(scale + stretch * gap, (scale + gap) / 10), (scale + gap) * 2)


def _bisected(tried: list[tuple[float, float]]) -> float:
    """The median has corners, and a loss with several minima jumps between them: the secant can circle."""
    scale, gap = tried[-1]
    beyond = [other for other, its_gap in tried if its_gap * gap < 0 < (other - scale) * gap]
    return (scale + min(beyond, key=lambda other: abs(other - scale))) / 2 if beyond else _next_scale(tried)


class Start(NamedTuple):
    point: np.ndarray
    notes: tuple[Note, ...] = ()


def resistant_start(problem: Problem, start: np.ndarray, search: bool) -> Start:
    """A rough fit from the usual start, unless outliers have captured that and another start shows so."""
    linear = problem.model.predictor.linear
    sample = problem.on_sample(max(_ROWS_COMPARED, 20 * len(start)))
    if linear and problem.loss.name.startswith("huber"):  # it has one minimum
        point = find_minimum(replace(sample, loss=SQUARED), start, search).point
        return Start(point if sample is problem else _at_own_scale(sample, point, _ROUGH).point)
    best = None
    for point, notes in _starts(sample, start, search):
        rival = _at_own_scale(replace(sample), point, _ROUGH)
        if rival.status != NOT_FINITE and (best is None or _clearly_better(sample, rival.point, best.point)):
            best = Start(rival.point, notes)
            if _runs_through_the_rows(sample, rival):
                break
    if best is None:
        return Start(problem.within_bounds(np.nan_to_num(start, nan=1.0)))
    if sample is problem or not linear:
        return best
    # The rows of a level that the sample lacks must not be rejected before they are fitted.
    tamed = _at_own_scale(replace(problem, loss=HUBER), best.point, _ROUGH).point
    return best if _clearly_better(sample, best.point, tamed) else Start(tamed)


def _runs_through_the_rows(problem: Problem, solution: Solution) -> bool:
    """Whether the residuals are plain noise, so that no other start can account for more rows.

    Where outliers have captured a curve, the other rows lie in streaks along it, or crowd at one distance.
    """
    columns, rows = problem.model.predictor.columns, problem.source.rows
    if len(columns) != 1 or rows is None or rows.count < _ROWS_TO_SEE_STREAKS or not solution.converged:
        return False
    residuals = problem.values(rows, solution.point, RESIDUAL)[0][order_of(rows.column(columns[0]))]
    ordered, count = np.sort(residuals), len(residuals)
    shortest_half = (ordered[count // 2 :][: count // 2] - ordered[: count // 2]).min()
    crowded = shortest_half < 0.8 * 2 * np.sort(np.abs(residuals))[count // 2]
    streaky = find_streaks(np.sign(residuals)[None]).item(0) > 2
    return solution.inflation < SAFE_INFLATION and not crowded and not streaky


def _starts(problem: Problem, start: np.ndarray, search: bool) -> Iterator[Start]:
    """The user's, then least squares tamed by Huber's loss, then those that outliers cannot reach."""
    linear, squared = problem.model.predictor.linear, replace(problem, loss=SQUARED)
    if not linear and not np.isnan(start).any():
        yield Start(start)
        if not search:
            return
    for part in (squared,) if linear or not search else (squared, squared.on_rows(_calm_rows(problem))):
        found = find_minimum(part, start, search)
        if found.status == NOT_FINITE:
            continue
        notes = tuple(note for note in found.notes if note.code == "start_improved")
        tamed = _at_own_scale(replace(problem, loss=HUBER), found.point, _ROUGH).point
        yield Start(tamed, notes)
        if search and not problem.penalised:
            yield Start(_best_of_subsets(squared, tamed), notes)


def _calm_rows(problem: Problem) -> Rows:
    """The rows that are not far from their neighbours' median, which takes no model to tell."""
    rows, columns = problem.source.sample(problem.source.count), problem.model.predictor.columns
    order = np.arange(rows.count)[order_of(rows.column(columns[0]))]
    observed = rows.values((problem.response,))[0][order]
    if len(columns) == 1 and rows.count > 9:
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(observed, 4, "reflect"), 9)
        jumps = np.abs(observed - np.median(windows, axis=1))
    else:
        jumps = np.abs(observed - np.median(observed))
    return rows.take(order[jumps <= 3 * np.quantile(jumps, 0.6)])


def _best_of_subsets(problem: Problem, point: np.ndarray) -> np.ndarray:
    """Of many exact fits to a few random rows, the one with the least median residual (after Rousseeuw)."""
    size = len(point)
    rows = problem.source.sample(max(200, 5 * size))
    few, trials = (
        min(size + (not problem.model.predictor.linear), rows.count),
        min(20 * size, 200, 10**8 // size**3),
    )
    if not trials:
        return point
    drawn, spans = _subsets(trials, few, rows.count)
    inputs, residuals = np.tile(problem.inputs(point), (trials, 1)), np.empty((trials, rows.count))
    run_batch(
        problem,
        rows.take(drawn),
        inputs,
        controls_for(problem, 1e-6, 2 if problem.quadratic else 20),
        spans,
    )
    run_batch(problem, rows, inputs.copy(), controls_for(problem, 1.0, 1), residuals=residuals)
    sizes = np.sort(np.abs(residuals) * problem.values(rows, point, problem.weight)[0] ** 0.5)
    return inputs[
        np.argmin(np.nan_to_num(sizes[:, min(rows.count + size, 2 * rows.count - 1) // 2], nan=math.inf)),
        :size,
    ]


@lru_cache(maxsize=16)
def _subsets(trials: int, few: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each trial, end to end, and its span of them."""
    drawn = np.random.default_rng(0).random((trials, count)).argpartition(few - 1)[:, :few]
    edges = few * np.arange(trials + 1)
    return drawn.ravel(), np.column_stack((edges[:-1], edges[1:], np.zeros(trials, dtype=int)))


def _clearly_better(problem: Problem, rival: np.ndarray, point: np.ndarray) -> bool:
    """Whether `rival` accounts for more rows, by more than its parameters could manage by chance."""
    rows, residual = problem.source.sample(problem.source.count), _standardised(problem, RESIDUAL)
    sizes = np.abs([problem.values(rows, each, residual)[0] for each in (rival, point)])
    middle = np.sort(sizes)[:, [(rows.count - 1) // 2, rows.count // 2]]  # np.median is slow to start
    reach = middle.sum(axis=1).min() / NORMAL_MAD or math.ulp(0)  # two standard deviations
    kept = 1 - (np.minimum(sizes, reach) / reach) ** 2
    lost = (1 - kept * kept * kept).sum(axis=1)  # by Tukey's loss
    return bool(lost[0] < lost[1] - min(len(point), rows.count / 5))
