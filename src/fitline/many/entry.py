"""`fit_many`."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from fitline.errors import DataError, FitlineError, FitWarning, counted
from fitline.fitting.loading import is_scattered
from fitline.fitting.options import Options, read_options
from fitline.fitting.roles import roles_of
from fitline.fitting.task import open_and_bind
from fitline.formula.bound import Formula
from fitline.many.answers import BITS, Answers, joined
from fitline.many.batch import batch_of
from fitline.many.curves import Curves, read_curves
from fitline.many.pooling import Pooled
from fitline.many.separately import Separately
from fitline.many.showing import tally
from fitline.many.table import FitTable
from fitline.many.together import Together
from fitline.notes import WARNING_CODES
from fitline.tables import Table

_CHANCE_PATTERNS = 0.002  # the share of good fits whose noise may look like a pattern


def fit_many(
    formula: str,
    data: Any,
    by: str | Iterable[str] | None = None,
    shared: str | Iterable[str] = (),
    **options: Any,
) -> FitTable:
    """Fit `formula` to each of many curves.

    >>> fit_many("response ~ hill(dose)", "plate.csv", by="well")  # a long table
    >>> fit_many("y ~ gaussian(x)", {"x": x, "y": curves})         # curves × points

    `by` names the column or columns that say which curve a row belongs to. Without it, a mapping's 2-D
    arrays are curves × points and its 1-D arrays are common to all. `shared` names parameters that have
    one value for all the curves. The other options are those of `fit`.
    """
    keys, common = _names(by, "by", "column"), _names(shared, "shared", "parameter")
    checked = read_options(options)
    table, bound = open_and_bind(formula, data, checked, keys)
    if keys and is_scattered(table, checked):
        answers = _in_parts(table, bound, keys, common, checked)
    else:
        answers = _answers(read_curves(table, bound, keys, checked, data), common, checked)
    if not np.isfinite(answers.figures["rss"]).any():
        raise DataError(f"No curve could be fitted. The first is {answers.keys[0]!r}: {answers.notes[0][0]}")
    _warn(answers)
    return FitTable(answers)


def _in_parts(
    table: Table, formula: Formula, by: tuple[str, ...], shared: tuple[str, ...], options: Options
) -> Answers:
    from fitline.fitting.regrouping import in_whole_groups

    if shared:
        raise FitlineError(
            "shared needs all the curves in memory together, and this table is read in parts. Load it into a "
            "frame first, or fit some of the curves with shared and then all of them with those values fixed."
        )
    names = list(roles_of(formula, options.weighting).sources.values())
    fit_part = partial(_fit_part, formula, by, replace(options, scheduler=None))
    return joined(in_whole_groups(table, names, by, fit_part, options))


def _fit_part(formula: Formula, by: tuple[str, ...], options: Options, part: Table) -> Answers:
    return _answers(read_curves(part, formula, by, options), (), options).detach()


def _names(given: Any, option: str, noun: str) -> tuple[str, ...]:
    if given is None:
        return ()
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise FitlineError(f"{option} must be the name of a {noun}, or a list of such names.")
    return tuple(dict.fromkeys(names))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def _answers(curves: Curves, shared: tuple[str, ...], options: Options) -> Answers:
    with _libraries().limit(limits=1, user_api="blas"):  # our own threads use the cores
        if shared:
            answers = Pooled(Together(curves, options, shared)).answers()
        else:
            answers = Separately(curves, options, batch_of(curves, options)).answers()
    if curves.borrowed:
        answers.codes()
    return answers


def _warn(answers: Answers) -> None:
    codes, count = answers.figures["codes"], len(answers.keys)
    wanted = [code for code in BITS if code in WARNING_CODES]
    if np.count_nonzero(codes & BITS["poor_fit"]) <= _CHANCE_PATTERNS * count:
        wanted.remove("poor_fit")
    if 9 * answers.figures["missing"].sum() > answers.figures["n_used"].sum():
        wanted.append("rows_dropped")
    if found := tally(answers, codes, wanted):
        message = f"Of {counted(count, 'curve')}: {found}. The table's notes say why, and what to do."
        warnings.warn(message, FitWarning, stacklevel=3)
