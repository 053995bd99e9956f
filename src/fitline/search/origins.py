"""Exponentials of a column that lies far from zero, such as years: their factors outgrow float64."""

import math
from dataclasses import replace

import numpy as np

from fitline.engines.problem import Problem, Solution
from fitline.formula.expression import column
from fitline.formula.printing import to_text
from fitline.kernels.rows import NO_MATRIX, Rows
from fitline.kernels.summary import COST
from fitline.notes import Note
from fitline.search.starts import ROWS_SEARCHED, searched
from fitline.search.structure import structure_of
from fitline.solvers.newton import NOT_FINITE, STALLED

_FAR = 3  # of its own spans, between a column and zero
_MOST_DIGITS = 145  # a solver squares each derivative, and float64 ends at 1e308


def origin_of(low: float, high: float) -> float:
    """A round number at or just under `low`, or 0 if the range is near enough to zero as it is."""
    if not 0 < _FAR * (high - low) < min(abs(low), abs(high)):
        return 0.0
    digits = math.floor(math.log10(high - low))
    return float(f"{math.floor(low / 10.0**digits)}e{digits}")


def from_origin(name: str, origin: float) -> str:
    return f"{to_text(column(name))} {'-' if origin > 0 else '+'} {abs(origin):.15g}"


@np.errstate(all="ignore")
def blame_origin(problem: Problem, failed: Solution) -> Solution:
    """`failed`, with its true cause if a search from nearer origins shows the minimum to be out of range."""
    growths = structure_of(problem).growths
    if not growths or failed.status == NOT_FINITE:
        return failed
    rows = problem.source.sample(ROWS_SEARCHED)
    columns = {name: rows.column(name) for name in rows.columns}
    origins = {name: at for name in growths if (at := origin_of(columns[name].min(), columns[name].max()))}
    if not origins:
        return failed
    moved = problem.on_rows(Rows(columns | {n: columns[n] - at for n, at in origins.items()}, rows.count))
    start = failed.point.copy()
    start[list(structure_of(problem).free)] = math.nan
    found = searched(moved, start, start)
    if not found.converged or found.cost > 1.001 * problem.on_rows(rows).summarise(failed.point, False)[COST]:
        return failed
    notes = []
    for name, origin in origins.items():
        exponents = np.abs(problem.model.values(growths[name], rows, found.point))
        digits = exponents.min(axis=1).max() / math.log(10)
        if digits > _MOST_DIGITS:
            label = to_text(column(name))
            message = (
                f"These values are not the best fit: {label} lies so far from 0 that the best one needs a "
                f"factor of about 10^{digits:.0f}, too extreme to solve for in float64. Subtract an "
                f"origin: write ({from_origin(name, origin)}) in place of {label}."
            )
            notes.append(Note("not_converged", message))
    if not notes:
        return failed
    # What looked like redundancy was underflow, and errors mean nothing away from the minimum.
    names = tuple(problem.model.names)
    return replace(failed, status=STALLED, null_space=NO_MATRIX, unbounded=names, notes=tuple(notes))
