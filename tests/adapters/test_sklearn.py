"""The estimators beside scikit-learn's own, on synthetic data."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import curve_fit
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from fitline import DataError, FitWarning, FormulaError
from fitline.sklearn import Classifier, Regressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3)) * [1, 5, 0.2] + [0, 10, 1]
Y = X @ [1, -0.3, 4] + 2 + RNG.normal(size=300)
WEIGHTS = RNG.integers(0, 4, 300)
FRAME = pd.DataFrame({"size": X[:, 0], "y": X[:, 1], "kind": np.array(["a", "b", "c"])[np.arange(300) % 3]})


@pytest.mark.filterwarnings("ignore::fitline.FitWarning")
@parametrize_with_checks([Regressor(), Classifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def assert_same_model(ours, theirs, rel=1e-7):
    assert ours.coef_ == pytest.approx(theirs.coef_, rel=rel, abs=1e-10)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, rel=rel)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_least_squares(fit_intercept):
    ours = Regressor(fit_intercept=fit_intercept).fit(X, Y, WEIGHTS)
    theirs = LinearRegression(fit_intercept=fit_intercept).fit(X, Y, WEIGHTS)
    assert_same_model(ours, theirs)
    assert ours.predict(X) == pytest.approx(theirs.predict(X))
    assert ours.fit_.n_used == np.count_nonzero(WEIGHTS)


def test_penalty_and_loss():
    scaled, counts = StandardScaler().fit_transform(X), np.round(np.exp(Y / 4))
    assert_same_model(Regressor(l1=0.2).fit(scaled, Y), Lasso(0.1, tol=1e-12).fit(scaled, Y))
    theirs = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, counts)
    assert Regressor(loss="poisson").fit(X, counts).predict(X) == pytest.approx(theirs.predict(X))


@pytest.mark.parametrize("labels", [[1, 2], ["yes", "zero"], [False, True], [3.0, 1.0, 2.0], ["b", "c", "a"]])
def test_classes(labels):
    y = np.array(labels)[np.digitize(Y, np.quantile(Y, np.arange(1, len(labels)) / len(labels)))]
    ours = Classifier().fit(X, y, WEIGHTS)
    theirs = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, y, WEIGHTS)
    assert_same_model(ours, theirs, 1e-6)
    assert (ours.classes_ == theirs.classes_).all() and (ours.predict(X) == theirs.predict(X)).all()
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-7)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-6)


WIDE = RNG.normal(size=(12, 40)) * RNG.uniform(0.1, 10, 40)


@pytest.mark.parametrize("x", [WIDE, np.column_stack((X, X[:, 0] - X[:, 1])), np.ones((5, 2)), X[:1]])
def test_undetermined_coefficients_have_the_least_norm(x):
    with pytest.warns(FitWarning, match="minimum-norm"):
        ours = Regressor().fit(x, Y[: len(x)])
    theirs = LinearRegression().fit(x, Y[: len(x)])
    assert_same_model(ours, theirs)
    assert ours.predict(x + 1) == pytest.approx(theirs.predict(x + 1))


def test_a_wide_classifier_has_the_widest_margin():
    y = np.arange(12) % 2
    with pytest.warns(FitWarning, match="minimum-norm"):
        ours = Classifier().fit(WIDE, y).coef_
    theirs = SVC(kernel="linear", C=1e9, tol=1e-9).fit(WIDE, y).coef_
    assert ours / np.linalg.norm(ours) == pytest.approx(theirs / np.linalg.norm(theirs), abs=1e-5)


def test_a_formula_on_an_array():
    y = 3 * np.exp(-0.1 * X[:, 1]) + X[:, 0] / 2 + RNG.normal(0, 0.05, 300)
    expected, _ = curve_fit(lambda x, a, k, b: a * np.exp(-k * x[1]) + b * x[0], X.T, y, (3, 0.1, 0.5))
    assert Regressor("a*exp(-k*x1) + b*x0").fit(X, y).coef_ == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("frame", [FRAME, FRAME.astype({"kind": "category"}), pl.from_pandas(FRAME)])
@pytest.mark.parametrize("formula", ["size + y + kind", "price ~ ."])
def test_a_formula_on_a_frame_with_categories(frame, formula):
    coded = pd.get_dummies(FRAME, drop_first=True)
    ours, theirs = Regressor(formula).fit(frame, Y), LinearRegression().fit(coded, Y)
    assert_same_model(ours, theirs)
    assert ours.predict(frame[:2]) == pytest.approx(theirs.predict(coded[:2]))
    assert "kind[b]" in ours.fit_.params


def test_a_formula_refuses_what_would_mislead():
    gappy = FRAME.assign(size=FRAME["size"].mask(FRAME.index == 3))
    with pytest.raises(DataError, match="NaN"):
        Regressor("size").fit(gappy, Y)
    with pytest.raises(DataError, match="NaN"):
        Classifier("size").fit(FRAME, Y > 3).predict(gappy)
    with pytest.raises(FormulaError, match="TransformedTargetRegressor"):
        Regressor("log(price) ~ size").fit(FRAME, Y)


def test_grid_search_over_a_pipeline():
    grid = {"classifier__formula": ["x0 + x1", "x0^2 + x1^2"], "classifier__l2": [0.001, 0.01]}
    scaled = StandardScaler().fit_transform(X)
    inside = np.hypot(scaled[:, 0], scaled[:, 1]) < 1.2
    search = GridSearchCV(make_pipeline(StandardScaler(), Classifier()), grid, cv=3).fit(X, inside)
    assert search.best_params_["classifier__formula"] == "x0^2 + x1^2" and search.best_score_ > 0.9


def test_a_pickle_holds_no_rows():
    large = Regressor().fit(np.tile(X, (100, 1)), np.tile(Y, 100))
    assert len(pickle.dumps(large)) < X.nbytes
    loaded = pickle.loads(pickle.dumps(large))
    assert (loaded.predict(X) == large.predict(X)).all() and str(loaded.fit_) == str(large.fit_)
    assert len(large.fit_.residuals) == 30_000


def test_a_missing_scikit_learn_names_the_extra():
    script = "import sys; sys.modules['sklearn'] = None\ntry: import fitline.sklearn\n"
    script += "except ImportError as error: print(error)"
    assert b".[sklearn]" in subprocess.run([sys.executable, "-c", script], capture_output=True).stdout
