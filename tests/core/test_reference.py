"""Certified answers from NIST, answers from R, and the hard cases."""

import json
import re

import numpy as np
import pytest
from reference import cases, path, real_table

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")


def digits(found, certified, most):
    found, certified = np.array(list(found)), np.array(list(certified))
    error = np.max(np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified)))
    return -np.log10(np.maximum(error, 10.0**-most))


@pytest.mark.parametrize("case", cases("reference/nist/linear/problems.json"))
def test_nist_linear(case):
    fit = fitline.fit(case["formula"], case["path"])
    assert digits(fit.params.values(), case["certified"], 15) >= 12
    assert digits(fit.stderr.values(), case["certified_stderr"], 15) >= 9
    assert fit.r_squared == pytest.approx(case["r_squared"], abs=1e-11)


def test_nist_nonlinear_from_both_published_starts():
    index, scores = path("reference/nist/nonlinear/problems.json"), []
    for case in json.loads(index.read_text()):
        for start in ("start1", "start2"):
            fit = fitline.fit(case["formula"], index.parent / case["file"], start=case[start])
            scores.append(digits(map(fit.params.get, case["certified"]), case["certified"].values(), 11))
            errors = case["certified_stderr"]
            assert fit.converged and scores[-1] >= 7, (case["name"], start)
            assert case["name"] == "Lanczos1" or digits(map(fit.stderr.get, errors), errors.values(), 11) >= 5
    assert len(scores) == 54
    assert np.mean(scores) >= 10


@pytest.mark.parametrize(
    "case", cases("reference/real/answers.json", lambda case: case["kind"] in ("linear", "nonlinear"))
)
def test_real_tables_agree_with_r(case):
    fit = fitline.fit(case["formula"], real_table(case))
    assert fit.params == pytest.approx(case["coefficients"], rel=1e-8)
    assert fit.stderr == pytest.approx(case["stderr"], rel=1e-7)
    for name in ("rss", "n_used", "loglik", "r_squared"):
        assert name not in case or getattr(fit, name) == pytest.approx(case[name], rel=1e-10)


# For each case that must be flagged or refused: the note's code, and what its message must name.
FLAGS = {
    "float32-collinear": ("undetermined", "celsius and fahrenheit"),
    "collinear-columns": ("undetermined", "^adults, children and total"),
    "constant-column": ("undetermined", "pressure is constant"),
    "as-many-rows-as-coefficients": ("exact_fit", "undefined"),
    "two-points": ("exact_fit", "undefined"),
    "missing-cells": ("rows_dropped", "4 of 30.*5, 12, 18 and 24.*26 used"),
    "gross-outliers": ("outliers", "41, 45 and 49"),
    "zero-weights": ("rows_dropped", "8 rows with zero weight.*12 used"),
    "balls-separated": ("separated", "separated"),
    "balls-quasi-separated": ("separated", "size"),
    "product-not-identifiable": ("undetermined", r"a and b.*a\*b \(5.98973\)"),
    "optimum-on-bound": ("at_bound", "c is at its lower bound 0"),
}
REFUSALS = {
    "fewer-rows-than-coefficients": "3 rows cannot determine 4 coefficients",
    "two-points-same-x": "one distinct value of x.*vertical",
    "infinite-cell": "y is infinite in data row 9",
    "balls-one-class": r"only one class \(golf\)",
}


@pytest.mark.parametrize("case", cases("hard-cases/cases.json"))
def test_hard_cases(case):
    expect, options = case["expect"], dict(case["options"])
    options.pop("family", None)
    if options.pop("robust", False):
        options["loss"] = "tukey"
    if "refuse" in expect:
        with pytest.raises(fitline.DataError, match=REFUSALS[case["name"]]):
            fitline.fit(case["formula"], case["path"], **options)
        return
    fit = fitline.fit(case["formula"], case["path"], **options)
    assert fit.converged
    assert fit.rss <= expect.get("rss_at_most", np.inf)
    if "coefficients" in expect:
        assert fit.params == pytest.approx(expect["coefficients"], rel=expect["rtol"], abs=0)
    if "flag" in expect:
        code, words = FLAGS[case["name"]]
        assert any(note.code == code and re.search(words, note.message) for note in fit.notes), fit.notes
    else:
        assert fit.notes == []
