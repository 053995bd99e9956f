"""`fit_many`."""

import warnings
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from fitline.errors import FitlineError, FitWarning, counted
from fitline.fitting.options import Options, read_options
from fitline.formula.bound import Formula
from fitline.many.answers import BITS, Answers
from fitline.many.batch import batch_of
from fitline.many.curves import Curves, curves_in, read_curves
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
    keys, common, checked = (
        _names(by, "by", "column"),
        _names(shared, "shared", "parameter"),
        read_options(options),
    )
    curves = read_curves(formula, data, keys, checked)
    answers = _answers(curves, common, checked)
    if not np.isfinite(answers.figures["rss"]).any() and answers.fit_of is not None:
        answers.fit_of(0)  # no curve could be fitted: raise the first one's reason
    _warn(answers)
    return FitTable(answers)


def fit_part(formula: Formula, by: tuple[str, ...], options: Options, part: Table) -> Answers:
    """The answers for one part of a large table, which holds all the rows of its curves."""
    return _answers(curves_in(part, formula, by, options), (), options).detach()


def _names(given: Any, option: str, noun: str) -> tuple[str, ...]:
    names = (
        ()
        if given is None
        else tuple(given)
        if isinstance(given, Iterable) and not isinstance(given, str)
        else (given,)
    )
    if not all(isinstance(name, str) for name in names):
        raise FitlineError(f"{option} must be the name of a {noun}, or a list of such names.")
    return tuple(dict.fromkeys(names))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def _answers(curves: Curves, shared: tuple[str, ...], options: Options) -> Answers:
    with _libraries().limit(limits=1, user_api="blas"):  # our own threads use the cores
        if shared:
            answers = Together(curves, options, shared).answers()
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
