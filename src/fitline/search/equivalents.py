"""Among the points that give the same curve, the one that a person would write down.

Symmetries are found by trial: change signs, shift phases, fold frequencies or swap terms, solve the
linear parameters against the curve itself, and keep what reproduces it.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from fitline.formula.expression import ONE, column
from fitline.formula.losses import SQUARED
from fitline.kernels.rows import Rows
from fitline.search.landscape import Landscape
from fitline.search.projection import Projection
from fitline.search.spectrum import regular_step
from fitline.search.structure import Structure, Wave

_CURVE = "the curve`"  # no formula can name it
_MOST_MOVES = 40


def natural(land: Landscape, point: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The equivalent nearest to `start`; where that is NaN, the one with positive and ordered values."""
    structure, curve = land.structure, land.curve(point)
    rows = Rows(land.rows.columns | {_CURVE: curve}, land.rows.count)
    problem = replace(land.problem.on_rows(rows), loss=SQUARED, response=column(_CURVE), weight=ONE)
    projection, centred = Projection(problem, structure.linear), curve - curve.mean()
    tolerance = 1e-12 * centred.dot(centred) + 1e-24 * curve.dot(curve)
    given = {j: value for j, value in enumerate(start.tolist()) if not math.isnan(value)}
    for _ in range(_MOST_MOVES):
        points = np.array([point, *_moves(land, point, given)])
        same = projection.descend(points, 0) <= tolerance
        if land.bounded:
            same &= (problem.within_bounds(points[:, :-1]) == points[:, :-1]).all(axis=1)
        if not same[1:].any():
            break
        options = [point, *points[1:][same[1:]]]
        best = min(options, key=lambda option: _oddness(land, option, given))
        if best is point:
            break
        point = best
    return point


def may_have_strayed(structure: Structure, point: list[float], start: list[float]) -> bool:
    """A quick test of whether an equivalent point could be nearer to the start."""
    for j in structure.nonlinear + structure.amplitudes if structure.waves else structure.nonlinear:
        if point[j] * start[j] < 0:
            return True
    for wave in structure.waves:
        if wave.phase is not None:
            j = wave.phase
            slope = wave.slopes[j]
            if abs(point[j] - start[j]) > abs(
                math.pi / 2 / slope.value if slope.op == "number" else start[j]
            ):
                return True
    return any((point[j] < point[k]) != (start[j] < start[k]) for (j, k), *_ in structure.swaps)


def _moves(land: Landscape, point: np.ndarray, given: dict[int, float]) -> Iterator[np.ndarray]:
    structure = land.structure
    flips: set[tuple[int, ...]] = {(j,) for j in structure.nonlinear}
    for group in (*structure.groups, structure.nonlinear[:6]):
        flips.update(combinations(sorted(group), 2), [tuple(group)] if group else [])
    for flip in sorted(flips):
        moved = point.copy()
        moved[list(flip)] *= -1
        yield moved
    yield from structure.swapped(point)
    for wave in structure.waves:
        yield from _shifts(land, wave, point, given)
        yield from _aliases(land, wave, point, given)


def _first_row(land: Landscape, point: np.ndarray, wave: Wave, index: int) -> list[float]:
    """The angle there, and its derivative by one parameter."""
    parts = (wave.angle, wave.slopes[index])
    return land.problem.model.values(parts, land.rows.between(0, 1), point[:-1])[:, 0].tolist()


def _shifts(land: Landscape, wave: Wave, point: np.ndarray, given: dict[int, float]) -> Iterator[np.ndarray]:
    """The phase moved by half turns to either side of its start, or of zero."""
    if wave.phase is None:
        return
    half_turn = np.divide(math.pi, abs(_first_row(land, point, wave, wave.phase)[1]))
    nearest = np.rint((given.get(wave.phase, 0.0) - point[wave.phase]) / half_turn)
    for turns in (nearest - 1, nearest, nearest + 1):
        if turns:
            moved = point.copy()
            moved[wave.phase] += turns * half_turn
            yield moved


def _aliases(land: Landscape, wave: Wave, point: np.ndarray, given: dict[int, float]) -> Iterator[np.ndarray]:
    """On evenly spaced rows, the frequency with whole turns per step taken off."""
    if wave.frequency is None:
        return
    j, model = wave.frequency, land.problem.model
    parts = (wave.carrier, wave.angle, wave.slopes[j])
    along, angles, slopes = model.values(parts, land.rows, point[:-1])
    ends = [along.argmin(), along.argmax()]
    span, advance = np.diff(along[ends])[0], np.diff(angles[ends])[0]
    if not 0 < span < math.inf or not (step := regular_step(np.unique(along), 1e-6)):
        return
    power = point[j] * np.diff(slopes[ends])[0] / advance  # 1 for a frequency, -1 for a period
    aim = advance * np.abs(given[j] / point[j]) ** power if j in given else 0.0
    fold = 2 * math.pi * span / step
    for wanted in (aim, -aim):
        if turns := np.rint((advance - wanted) / fold):
            ratio, moved = 1 - turns * fold / advance, point.copy()
            moved[j] *= np.copysign(np.abs(ratio) ** (1 / power), ratio)
            if wave.phase is not None:
                angle, slope = _first_row(land, moved, wave, wave.phase)
                moved[wave.phase] += np.divide(angles[0] - angle, slope)
            yield moved


def _oddness(land: Landscape, point: np.ndarray, given: dict[int, float]) -> tuple[float, ...]:
    """Lower is more natural. Each entry matters only where those before it tie."""
    structure, values, model = land.structure, point.tolist(), land.problem.model
    phases = {wave.phase for wave in structure.waves if wave.phase is not None}
    wanted = {j: value for j, value in given.items() if j in structure.free and j not in phases}
    distance = sum(
        abs(values[j] - value) / (abs(values[j]) + abs(value) or 1.0) for j, value in wanted.items()
    )
    angles = (model.values((wave.angle,), land.rows, point[:-1]) for wave in structure.waves)
    leads = [pairs[0] for pairs in structure.swaps]
    return (
        sum(
            (values[j] - values[k]) * (wanted[j] - wanted[k]) < 0 for j, k in leads if {j, k} <= wanted.keys()
        ),
        sum(values[j] * value < 0 for j, value in wanted.items()),
        round(distance, 6),
        _rounded(sum(map(np.ptp, angles))),
        sum(values[j] < 0 for j in structure.nonlinear if j not in phases),
        sum(values[j] < 0 for j in structure.linear),
        sum(values[j] > values[k] for j, k in leads),
        _rounded(sum(abs(values[j] - given.get(j, 0.0)) for j in phases)),
    )


def _rounded(value: float) -> float:
    return float(f"{value:.7g}")
