import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 4, 200)
Y = 1 + 2 * X + RNG.normal(size=200) * (0.5 + X)
DESIGN = sm.add_constant(X)


def values_and_errors(fit):
    return [*fit.params.values(), *fit.stderr.values()]


@pytest.mark.parametrize(
    ("loss", "slope"),
    [
        ("(y - f)^4", lambda r: r**3),
        ("log(cosh(y - f))", np.tanh),
        ("sqrt(1 + (y - f)^2)", lambda r: r / np.hypot(1, r)),
        ("abs(y - f)^1.5", lambda r: np.sign(r) * np.abs(r) ** 0.5),
        ("where(y > f, 3, 1)*(y - f)^2", lambda r: np.where(r > 0, 3, 1) * r),
        ("where(abs(y - f) < 1, (y - f)^2/2, abs(y - f) - 0.5)", lambda r: r.clip(-1, 1)),
    ],
)
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_slopes_balance(loss, slope, unit):
    fit = fitline.fit("y ~ x", {"x": X, "y": Y * unit}, loss=loss)
    pulls = slope(fit.residuals)
    assert fit.converged
    assert pulls @ DESIGN / np.abs(pulls).sum() == approx([0, 0], abs=1e-7)


def test_errors_are_the_sandwich():
    expected = sm.OLS(Y, DESIGN).fit(cov_type="HC1")
    fit = fitline.fit("y ~ x", {"x": X, "y": Y}, loss="(y - f)^2")
    assert values_and_errors(fit) == approx([*expected.params, *expected.bse])


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ a + exp(b)*x"])
def test_a_loss_may_put_f_on_another_scale(formula):
    counts = np.random.default_rng(1).poisson(np.exp(6 + 0.5 * X))
    expected = sm.GLM(counts, DESIGN, sm.families.Poisson()).fit(cov_type="HC0")
    fit = fitline.fit(formula, {"x": X, "y": counts}, loss="exp(f) - y*f")
    assert fit.predict({"x": [0, 1]}) == approx(np.cumsum(expected.params))
    assert values_and_errors(fit)[2] == approx(expected.bse[0] * (200 / 198) ** 0.5)


def test_errors_at_a_corner_follow_the_density():
    y = np.random.default_rng(2).normal(size=20_000)
    fit = fitline.fit("y ~ 1", {"y": y}, loss="abs(y - f)")
    assert fit.stderr["Intercept"] == approx((np.pi / 2 / len(y)) ** 0.5, rel=0.1)


@pytest.mark.parametrize("loss", ["y*f", "y - f", "-abs(y - f)", "-(y - f)^2"])
def test_a_loss_with_no_minimum_does_not_converge(loss):
    fit = fitline.fit("y ~ x", {"x": X, "y": Y}, loss=loss)
    assert not fit.converged
    assert "not_converged" in [note.code for note in fit.notes]


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        ("hubr", 'Did you mean "huber"'),
        ("y^2", "both y"),
        ("quantile(1)", "between 0 and 1"),
        ("tukey(0)", "above 0"),
    ],
)
def test_a_bad_loss_is_refused(loss, message):
    with pytest.raises(fitline.FormulaError, match=message):
        fitline.fit("y ~ x", {"x": X, "y": Y}, loss=loss)
