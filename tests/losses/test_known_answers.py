import numpy as np
import pytest
from pytest import approx
from reference import cases, real_table

import fitline

KINDS = ("logistic", "softmax", "poisson", "huber", "quantile")
X, CLASSES = np.arange(8.0), np.array([0, 0, 1, 0, 1, 0, 1, 1])


def flat(values):
    if isinstance(next(iter(values.values())), dict):
        return {f"{label}:{name}": value for label, inner in values.items() for name, value in inner.items()}
    return values


def codes(fit):
    return [note.code for note in fit.notes if note.code != "rows_dropped"]


@pytest.mark.parametrize("case", cases("reference/real/answers.json", lambda case: case["kind"] in KINDS))
def test_agrees_with_r(case):
    options = case["options"]
    loss = {"softmax": None, "quantile": f"quantile({options.get('tau')})"}.get(case["kind"], case["kind"])
    fit = fitline.fit(case["formula"], real_table(case), loss=loss, positive=options.get("positive"))
    assert fit.params == approx(flat(case["coefficients"]), rel=1e-8)
    assert fit.stderr == approx(flat(case["stderr"]), rel=1e-6)
    assert (fit.n_used, fit.converged, codes(fit)) == (case["n_used"], True, [])
    figures = {"loglik": fit.loglik, "rss": fit.rss, "check_loss": fit.cost * fit.n_used}
    for name in figures.keys() & case.keys():
        assert figures[name] == approx(case[name], rel=1e-9)


@pytest.mark.parametrize(
    "case", cases("hard-cases/cases.json", lambda case: {"family", "robust"} & case["options"].keys())
)
def test_hard_cases(case):
    expect, loss = case["expect"], "tukey" if "robust" in case["options"] else None
    if "refuse" in expect:
        with pytest.raises(fitline.DataError, match="one class"):
            fitline.fit(case["formula"], case["path"])
        return
    fit = fitline.fit(case["formula"], case["path"], loss=loss)
    assert fit.converged
    if "flag" in expect:
        assert codes(fit) == ["separated"]
        assert ("quasi-separated by size:" if "quasi" in case["name"] else "perfectly") in fit.notes[
            0
        ].message
    else:
        assert codes(fit) == []
        assert fit.params == approx(expect["coefficients"], rel=expect["rtol"])


@pytest.mark.parametrize("labels", [CLASSES, CLASSES == 1, np.array(["no", "Yes"])[CLASSES]])
@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-3, 0), (1, 1e9)])
def test_the_same_boundary_in_any_units_and_spelling(labels, unit, shift):
    fit = fitline.fit("y ~ x", {"x": X * unit + shift, "y": labels}, loss="logistic")
    assert fit.params["x"] * unit == approx(0.59408, abs=5e-6)
    assert fit.predict_proba({"x": [3.5 * unit + shift]})[0] == approx([0.5, 0.5])
    assert fit.notes == []


def test_a_squared_fit_of_zeros_and_ones_mentions_logistic():
    assert 'loss="logistic"' in fitline.fit("y ~ x", {"x": X, "y": CLASSES}).summary()


def test_an_offset_gives_counts_per_unit_of_exposure():
    data = {"n": [3, 9, 4, 20], "days": [10, 20, 5, 15], "site": ["a", "a", "b", "b"]}
    fit = fitline.fit("n ~ site + offset(log(days))", data, loss="poisson")
    assert np.exp(list(fit.params.values())) == approx([12 / 30, (24 / 20) / (12 / 30)])
    assert fit.stderr["Intercept"] == approx(12**-0.5)
