"""Parameters common to all curves, against one joint fit by SciPy or statsmodels."""

import numpy as np
import pytest
import reference
import statsmodels.api as sm
from families import FAMILIES, long_table
from scipy import stats
from scipy.optimize import curve_fit

from fitline import FitlineError, fit_many

X = np.linspace(0, 6, 15)
DECAY = "y ~ a*exp(-k*x) + c"


def decays(count, seed=0):
    random = np.random.default_rng(seed)
    return random.uniform(1, 5, (count, 1)) * np.exp(-0.7 * X) + 0.5 + random.normal(0, 0.05, (count, len(X)))


def test_puromycin():
    path = reference.path("reference/real/puromycin.csv")
    table = fit_many("rate ~ Vm*conc/(K + conc)", path, by="state", shared="K")
    assert table.params["Vm"] == pytest.approx([208.630, 166.604], abs=5e-4)
    assert table.params["K"] == pytest.approx([0.057972] * 2, abs=5e-7)
    assert table.stderr["K"] == pytest.approx([0.00591] * 2, abs=5e-6)
    assert table.test[:3] == (pytest.approx(1.718, abs=5e-4), (1, 19), pytest.approx(0.2056, abs=5e-5))
    assert "F = 1.718" in str(table)
    assert table.to_dict()["test"]["dof"] == [1, 19]


@pytest.mark.parametrize("weighting", [None, "sigma", "weights"])
def test_errors_are_those_of_the_joint_fit(weighting):
    curves, sigma = decays(12), np.linspace(0.04, 0.1, len(X))
    curves[4, 1:] = np.nan  # too short to fit alone, but enough for its own amplitude
    data = long_table(X, curves, sigma=sigma, weights=sigma**-2)
    table = fit_many(
        DECAY, data, by="well", shared=["k", "c"], **({weighting: weighting} if weighting else {})
    )
    rows = {name: cells[~np.isnan(data["y"])] for name, cells in data.items()}
    values, cov = curve_fit(
        lambda x, k, c, *a: np.array(a)[rows["well"]] * np.exp(-k * x) + c,
        rows["x"], rows["y"], np.ones(14), weighting and rows["sigma"], weighting == "sigma", ftol=1e-14,
    )  # fmt: skip
    for columns, expected in (table.params, values), (table.stderr, np.diag(cov) ** 0.5):
        assert [columns["k"][0], columns["c"][0], *columns["a"]] == pytest.approx(expected, rel=1e-5)
    assert table[7].cov == pytest.approx(cov[np.ix_([9, 0, 1], [9, 0, 1])], rel=1e-4)
    assert table.test.dof[0] == 20
    assert not table[4].notes[1:]
    with pytest.raises(FitlineError, match="wald"):
        table[7].conf_int(method="profile")


@pytest.mark.parametrize("shared", ["x", "Intercept"])
@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_term_lists(shared, loss):
    counts = np.random.default_rng(1).poisson(np.exp(1 + X / 3), (10, len(X))).astype(float)
    data = long_table(X + 2, counts)
    table = fit_many("y ~ x", data, by="well", shared=shared, loss=loss)
    own = {"Intercept": np.eye(10)[data["well"]], "x": np.eye(10)[data["well"]] * data["x"][:, None]}
    (other,) = own.keys() - {shared}
    family = sm.families.Poisson() if loss == "poisson" else sm.families.Gaussian()
    joint = sm.GLM(data["y"], np.column_stack((own[shared].sum(axis=1), own[other])), family).fit(tol=1e-13)
    apart = sm.GLM(data["y"], np.hstack(list(own.values())), family).fit()
    assert [table.params[shared][0], *table.params[other]] == pytest.approx(joint.params, rel=1e-6)
    assert [table.stderr[shared][0], *table.stderr[other]] == pytest.approx(joint.bse, rel=1e-5)
    gain = joint.deviance - apart.deviance
    chance = stats.chi2.sf(gain, 9) if loss == "poisson" else stats.f.sf(gain / 9 / apart.scale, 9, 130)
    assert table.test.pvalue == pytest.approx(chance, rel=1e-5)
    assert table[3].cov[0, 1] == pytest.approx(joint.cov_params()[0, 4], rel=1e-5)


def test_many_peaks_of_one_width_with_an_empty_curve():
    peaks = FAMILIES["peaks"]
    peaks = peaks._replace(ranges=peaks.ranges | {"s": (0.5, 0.5)})
    truth, curves = peaks.draw(1500)
    curves[0] = np.nan
    table = fit_many(peaks.formula, {"x": peaks.x, "y": curves}, shared="s")
    assert table.params["s"][1] == pytest.approx(0.5, abs=4 * table.stderr["s"][1])
    assert table.params["m"][1:] == pytest.approx(truth[1:, 1], abs=0.2)
    assert table.converged.tolist() == [False] + [True] * 1499
    assert table.test.pvalue > 0.001


def test_sharing_everything_is_one_fit():
    data = long_table(X, decays(3))
    table = fit_many(DECAY, data, by="well", shared=["a", "k", "c"])
    values, cov = curve_fit(FAMILIES["decays"].function, data["x"], data["y"], ftol=1e-14)
    assert list(table[0].params.values()) == pytest.approx(values, rel=1e-5)
    assert table[0].cov == pytest.approx(cov, rel=1e-4)
    assert table.test.pvalue < 1e-6


def test_a_shared_bound_and_a_redundant_parameter_are_noted():
    data = {"x": X, "y": decays(5)}
    table = fit_many(DECAY, data, shared="k", bounds={"k": (None, 0.68)})
    assert (table.params["k"] == 0.68).all()
    assert np.isnan(table.stderr["k"]).all()
    assert "at_bound" in [note.code for note in table.notes[0]]
    table = fit_many("y ~ a*b*exp(-k*x) + c", data, shared="b")
    assert "undetermined" in [note.code for note in table.notes[0]]
