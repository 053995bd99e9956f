"""Exponentials of a column far from zero: the true cause is named, and its remedy works."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

X = np.linspace(0.1, 8, 40)
Y = 5 * np.exp(-0.6 * X) + 1 + 0.05 * np.random.default_rng(0).normal(size=40)
BEST = curve_fit(lambda x, a, k, c: a * np.exp(-k * x) + c, X, Y, (5, 0.6, 1))[0]


@pytest.mark.parametrize("formula", ["y ~ a*exp(-k*x) + c", "y ~ decay(x)"])
@pytest.mark.parametrize(
    ("origin", "remedy"),
    [(700, "(x - 700)"), (2000, "(x - 2000)"), (-2000, "(x + 2000)"), (1.7e9, "(x - 1700000000)")],
)
def test_the_note_gives_a_remedy_that_works(formula, origin, remedy):
    table = {"x": X + origin, "y": Y}
    fit = fitline.fit(formula, table)
    (note,) = fit.notes
    assert not fit.converged
    assert note.code == "not_converged"
    assert f"write {remedy} in place of x" in note.message

    mended = fitline.fit(formula.replace("x)", f"{remedy})"), table)
    assert list(mended.params.values()) == pytest.approx(BEST, rel=1e-5)
    assert not mended.notes


@pytest.mark.parametrize("options", [{"start": {"a": 5, "k": 0.6, "c": 1}}, {"fixed": {"c": 1}}])
def test_the_cause_is_named_with_a_start_or_a_fixed_value(options):
    (note,) = fitline.fit("y ~ a*exp(-k*x) + c", {"x": X + 2000, "y": Y}, **options).notes
    assert "(x - 2000)" in note.message


def test_a_far_origin_within_reach_gets_no_note():
    fit = fitline.fit("y ~ a*exp(-k*x) + c", {"x": X + 300, "y": Y})
    assert fit.params["k"] == pytest.approx(BEST[1], rel=1e-5)
    assert not fit.notes


def test_redundancy_is_not_blamed_on_the_origin():
    fit = fitline.fit("y ~ a*b*exp(-k*x) + c", {"x": X + 100, "y": Y})
    assert [note.code for note in fit.notes] == ["undetermined"]
