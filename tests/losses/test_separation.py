import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from reference import path
from scipy.optimize import linprog
from sklearn.svm import SVC

import fitline

SEEDS = st.integers(0, 10**6)


def codes(fit):
    return [note.code for note in fit.notes]


def separable(seed, count, size):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, size)) + rng.normal(size=(count, 1))
    scores = X @ rng.normal(size=size)
    return X, scores > np.quantile(scores, 0.4)


def can_be_separated(design, labels):
    """Whether some coefficients raise a margin and lower none, as a linear programme."""
    classes = np.eye(labels.max() + 1)[:, 1:]
    margins = np.array(
        [
            np.kron(classes[own] - other, row)
            for row, own in zip(design, labels, strict=True)
            for other in classes
        ]
    )
    return (
        linprog(-margins.sum(axis=0), A_ub=-margins, b_ub=np.zeros(len(margins)), bounds=(-1, 1)).fun < -1e-7
    )


@given(SEEDS, st.integers(8, 40), st.integers(2, 3), st.booleans())
def test_is_noted_exactly_when_a_linear_programme_finds_it(seed, count, classes, tied):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 2)).round(0 if tied else 9)
    labels = (3 * X @ rng.normal(size=(2, classes)) + rng.gumbel(size=(count, classes))).argmax(axis=1)
    design = np.column_stack((np.ones(count), X))
    assume(len(set(labels)) == classes and np.linalg.matrix_rank(design) == 3)
    fit = fitline.fit("y ~ X", {"X": X, "y": np.array(list("abc"))[labels]})
    assert fit.converged
    assert codes(fit) == ["separated"] * bool(can_be_separated(design, labels))


@given(SEEDS, st.integers(8, 40), st.integers(1, 4))
def test_the_boundary_has_the_widest_margin_in_any_units(seed, count, size):
    X, labels = separable(seed, count, size)
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    machine = SVC(kernel="linear", C=1e10, tol=1e-9).fit(standard, labels)
    assume(np.linalg.norm(machine.coef_) < 20)  # its kernel is in single precision
    data = {"X": X * np.logspace(-6, 6, size) + np.logspace(-3, 9, size), "y": labels}
    fit = fitline.fit("y ~ X", data)
    chances = fit.predict_proba(data)
    assert np.log(chances[:, 1] / chances[:, 0]) / np.log(99) == approx(
        machine.decision_function(standard), rel=2e-3, abs=2e-3
    )
    assert (fit.converged, codes(fit)) == (True, ["separated"])
    assert np.isnan(list(fit.stderr.values())).all()


def grouped(count):
    rng = np.random.default_rng(0)
    x = rng.normal(size=count)
    return {"x": x, "g": np.array(["a", "b", "c"])[np.arange(count) % 3], "y": rng.poisson(np.exp(x / 2))}


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
@pytest.mark.parametrize("count", [90, 45_000])
def test_a_level_of_zeros_leaves_the_other_coefficients_their_errors(fit_in_parts, loss, count):
    data = grouped(count)
    data["y"] = data["y"].clip(max=1) if loss == "logistic" else data["y"]
    rest = fitline.fit("y ~ x + g", data, loss=loss)
    extra = {"x": [0.3, -1, 2], "g": ["z"] * 3, "y": [0] * 3}
    data = {name: np.append(values, extra[name]) for name, values in data.items()}
    for fit in (fitline.fit("y ~ x + g", data, loss=loss), fit_in_parts("y ~ x + g", data, loss=loss)):
        assert (fit.converged, codes(fit)) == (True, ["separated"])
        assert all(words in fit.notes[0].message for words in ("separated by g:", "3 rows", "g[z] has"))
        assert fit.stderr == approx(rest.stderr | {"g[z]": np.nan}, nan_ok=True)
        assert {name: fit.params[name] for name in rest.params} == approx(rest.params, abs=1e-8)
        assert fit.loglik == approx(rest.loglik)


def test_one_row_in_a_large_table_decides():
    X, labels = separable(0, 50_000, 3)
    fit = fitline.fit("y ~ X", {"X": X, "y": labels})
    assert codes(fit) == ["separated"]
    assert (fit.predict({"X": X}) == labels).all()
    labels[np.argmin(np.abs(fit.predict_proba({"X": X})[:, 1] - 1e-100) + labels)] = True
    fit = fitline.fit("y ~ X", {"X": X, "y": labels})
    assert (fit.converged, codes(fit)) == (True, [])


def test_setosa_leaves_the_boundary_between_the_other_irises_alone():
    fit = fitline.fit("species ~ .", path("reference/real/iris.csv"))
    assert (fit.converged, codes(fit)) == (True, ["separated"])
    assert fit.loglik == approx(-5.94927339567942)  # R's, for versicolor against virginica
    assert fit.params["virginica:petal_width"] - fit.params["versicolor:petal_width"] == approx(
        18.286136887851
    )


def test_a_repeated_column_is_no_separation():
    data = grouped(90)
    with pytest.warns(fitline.FitWarning):
        fit = fitline.fit("y ~ x + z", data | {"z": 2 * data["x"], "y": data["y"] > 0})
    assert codes(fit) == ["undetermined"]


@pytest.mark.parametrize(
    "options", [{"l2": 0.01}, {"l1": 0.01}, {"bounds": {"x": (None, 2)}}, {"fixed": {"x": 2}}]
)
def test_what_holds_the_slope_back_leaves_no_separation(options):
    fit = fitline.fit("y ~ x", {"x": np.arange(8.0), "y": np.arange(8) > 3}, **options)
    assert fit.converged
    assert "separated" not in codes(fit)
    assert -fit.params["Intercept"] / fit.params["x"] == approx(3.5)


def test_a_formula_whose_classes_meet_at_one_point():
    fit = fitline.fit("y ~ k*(x - m)", {"x": [1, 2, 3, 3, 4, 5], "y": np.arange(6) > 2})
    assert (fit.converged, codes(fit), fit.params["m"]) == (True, ["separated"], approx(3))
    assert np.isnan(fit.stderr["k"])


def test_a_circle_separates_with_finite_parameters():
    u, v = np.random.default_rng(0).uniform(-2, 2, (2, 150))
    data = {"u": u, "v": v, "y": np.hypot(u - 0.3, v) < 1.2}
    fit = fitline.fit("y ~ c - k*((u - a)^2 + (v - b)^2)", data)
    assert (fit.converged, codes(fit)) == (True, ["separated"])
    assert (fit.predict(data) == data["y"]).all()
    assert [fit.params["a"], (fit.params["c"] / fit.params["k"]) ** 0.5] == approx([0.3, 1.2], abs=0.1)
