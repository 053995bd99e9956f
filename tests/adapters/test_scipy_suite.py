"""SciPy's own tests of its `curve_fit`, run from the installed SciPy against ours."""

import pytest
import scipy.optimize

import fitline

theirs = pytest.importorskip("scipy.optimize.tests.test_minpack")


@pytest.fixture(autouse=True)
def swap_in_fitline(monkeypatch):
    monkeypatch.setattr(theirs, "curve_fit", fitline.curve_fit)
    monkeypatch.setattr(scipy.optimize, "curve_fit", fitline.curve_fit)


class TestCurveFit(theirs.TestCurveFit):
    test_gh4555 = None  # expects finite variances where the Jacobian is singular but for MINPACK's rounding
    test_gh4555b = None  # pins the error of MINPACK's finite differences
