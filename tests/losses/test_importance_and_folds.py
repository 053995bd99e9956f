import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

import fitline

RNG = np.random.default_rng(0)
A, B, NOISE = RNG.uniform(1, 3, 60), RNG.uniform(1, 3, 60), RNG.normal(0, 0.1, 60)
GROUP = np.array(["p", "q", "r"])[np.arange(60) % 3]
DATA = {"a": A, "b": B, "g": GROUP, "y": 3 * A + 0.2 * B + (GROUP == "q") + NOISE}


def test_importance_is_the_spread_of_a_columns_part_over_that_of_y():
    fit = fitline.fit("y ~ b + g + a", DATA)
    params = fit.params
    parts = {
        "b": params["b"] * B,
        "g": params["g[q]"] * (GROUP == "q") + params["g[r]"] * (GROUP == "r"),
        "a": params["a"] * A,
    }
    assert list(fit.importance) == ["b", "g", "a"]
    assert fit.importance == approx({name: part.std() / DATA["y"].std() for name, part in parts.items()})


@pytest.mark.filterwarnings("ignore::fitline.FitWarning")
@pytest.mark.parametrize("formula", ["y ~ poly(a, 2) + b*g", "y ~ a*b", "y ~ k*a^m + c*b", "log(y) ~ a + b"])
def test_importance_is_the_same_in_any_units(formula):
    usual = fitline.fit(formula, DATA).importance
    assert usual["a"] > 5 * usual["b"] > 0
    assert fitline.fit(
        formula, DATA | {"a": A * 1e3, "b": B * 1e-6, "y": DATA["y"] * 50}
    ).importance == approx(usual, rel=1e-5)


def test_importance_does_not_depend_on_which_class_is_first():
    rank = np.digitize(A + 5 * NOISE, [1.7, 2.3])
    one, other = (
        fitline.fit("y ~ a + b", DATA | {"y": np.array(list(names))[rank]}) for names in ("uvw", "wuv")
    )
    assert one.importance == approx(other.importance)
    assert one.importance["a"] > one.importance["b"]


def test_importance_of_a_column_that_is_almost_always_zero():
    X = np.random.default_rng(1).normal(size=(100_000, 2))
    X[3:, 1] = 0
    y = X @ [1, 40]
    assert fitline.fit("y ~ X", {"X": X, "y": y}).importance["X[1]"] == approx(40 * X[:, 1].std() / y.std())


def test_leaving_one_out_matches_the_hat_matrix():
    fit = fitline.fit("y ~ a + b", DATA, folds=60)
    design = np.column_stack((np.ones(60), A, B))
    error = np.mean((fit.residuals / (1 - np.diag(design @ np.linalg.pinv(design)))) ** 2)
    assert fit.validation == approx(
        {"folds": 60, "rmse": error**0.5, "r_squared": 1 - error / DATA["y"].var(), "cost": error}
    )


def test_leaving_one_out_of_a_classifier_matches_separate_fits():
    labels = A + 5 * NOISE > 2
    fits = [fitline.fit("y ~ a", {"a": np.delete(A, k), "y": np.delete(labels, k)}) for k in range(60)]
    chances = np.array([fit.predict_proba({"a": [a]})[0, 1] for fit, a in zip(fits, A, strict=True)])
    expected = {
        "accuracy": np.mean((chances > 0.5) == labels),
        "log_loss": log_loss(labels, chances),
        "auc": roc_auc_score(labels, chances),
    }
    assert fitline.fit("y ~ a", {"a": A, "y": labels}, folds=60).validation == approx(
        {"folds": 60} | expected
    )


@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
def test_a_held_out_level_is_not_remembered(loss):
    data = {"g": ["a"] * 10 + ["b"] * 9 + ["only"], "y": np.append(NOISE[:19], 100)}
    assert fitline.fit("y ~ g", data, loss=loss, folds=5).validation["rmse"] == approx(
        100 / 20**0.5, rel=0.01
    )


def test_impossible_folds_are_refused(fit_in_parts):
    with pytest.raises(fitline.DataError, match="60 rows cannot be split into 61"):
        fitline.fit("y ~ a", DATA, folds=61)
    with pytest.raises(fitline.FitlineError, match="in memory"):
        fit_in_parts("y ~ a", DATA, folds=5)


@pytest.mark.parametrize(("count", "classes"), [(300, 2), (300, 3), (110_000, 2), (110_000, 3)])
def test_training_scores_agree_with_scikit_learn(count, classes):
    rng = np.random.default_rng(3)
    x = rng.normal(size=count).round(1)
    labels = (np.outer(x, range(classes)) + rng.gumbel(size=(count, classes))).argmax(axis=1)
    fit = fitline.fit("y ~ x", {"x": x, "y": labels}, loss="logistic")
    chances, scores = fit.predict_proba({"x": x}), fit._record.class_scores
    auc = roc_auc_score(labels, chances[:, 1] if classes == 2 else chances, multi_class="ovr")
    assert scores.confusion == confusion_matrix(labels, chances.argmax(axis=1)).tolist()
    assert (scores.auc, scores.log_loss) == approx((auc, log_loss(labels, chances)))
