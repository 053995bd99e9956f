"""Classification, count, robust and quantile fits, standard errors included. All data are synthetic."""

import warnings

import numpy as np
from harness import Race, benchmark

import fitline

# To beat a peer that stops early would mean nothing, so each is asked for the same optimum.
TOLERANCE = 1e-8


def correlated_columns(rows, columns, classes=2):
    """Columns in units from 0.1 to 100, their scores for each class but the first, and the generator."""
    rng = np.random.default_rng(2)
    standard = rng.normal(size=(rows, columns)) + 0.7 * rng.normal(size=(rows, 1))
    scores = standard @ rng.normal(size=(columns, classes - 1)) / columns**0.5
    return (standard + rng.normal(size=columns)) * np.logspace(-1, 2, columns), scores, rng


def ours(X, y, loss):
    def contender():
        fit = fitline.fit("y ~ X", {"X": X, "y": y}, loss=loss)
        return [*fit.params.values(), *fit.stderr.values()]

    return contender


def quietly(peers):
    """A peer that gives up says so in a warning, and the race then finds that its answer differs."""

    def quiet(peer):
        with warnings.catch_warnings(action="ignore"):
            return peer()

    return {name: lambda peer=peer: quiet(peer) for name, peer in peers.items()}


def estimator(model, X, y):
    def contender():
        model.fit(X, y)
        by_class = np.column_stack((np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)))
        return by_class if len(by_class) == 1 else by_class[1:] - by_class[0]

    return contender


def statsmodels(model, X, y, fitting=(), **options):
    return lambda: model(y, np.column_stack((np.ones(len(X)), X)), **options).fit(**dict(fitting)).params.T


def _classes_race(work, rows, columns, classes, target):
    import statsmodels.api as sm
    from glum import GeneralizedLinearRegressor
    from sklearn.linear_model import LogisticRegression

    X, scores, rng = correlated_columns(rows, columns, classes)
    y = (np.column_stack((np.zeros(rows), scores)) + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    solvers = ["newton-cholesky", "lbfgs", "newton-cg", "sag", "saga"] + ["liblinear"] * (classes == 2)
    peers = {}
    for solver in solvers:
        # On a large table, five steps of these already take longer than Newton's whole fit.
        steps = 5 if solver in ("sag", "saga", "liblinear") and rows > 1000 else 100
        no_penalty = 1e20 if solver == "liblinear" else np.inf
        model = LogisticRegression(C=no_penalty, solver=solver, tol=TOLERANCE, max_iter=steps)
        peers[f"scikit-learn `{solver}`"] = estimator(model, X, y)
    peers["statsmodels"] = statsmodels(sm.Logit if classes == 2 else sm.MNLogit, X, y, {"disp": False})
    if classes == 2:
        peers["glum"] = estimator(
            GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=TOLERANCE), X, y
        )
    return Race(f"{work}, {rows:,} × {columns}", ours(X, y, "logistic"), quietly(peers), target, 1e-4, 1e-7)


@benchmark
def large_logistic():
    return _classes_race("logistic", 1_000_000, 50, 2, 6)


@benchmark
def small_logistic():
    return _classes_race("logistic", 500, 5, 2, 2)


@benchmark
def softmax():
    return _classes_race("softmax of 5 classes", 200_000, 30, 5, 3)


@benchmark
def poisson():
    import statsmodels.api as sm
    from glum import GeneralizedLinearRegressor
    from sklearn.linear_model import PoissonRegressor

    X, scores, rng = correlated_columns(1_000_000, 50)
    y = rng.poisson(np.exp(0.5 + 0.5 * scores[:, 0]))
    peers = {
        f"scikit-learn `{solver}`": estimator(PoissonRegressor(alpha=0, solver=solver, tol=TOLERANCE), X, y)
        for solver in ("newton-cholesky", "lbfgs")
    }
    peers["glum"] = estimator(
        GeneralizedLinearRegressor(family="poisson", alpha=0, gradient_tol=TOLERANCE), X, y
    )
    peers["statsmodels"] = statsmodels(sm.Poisson, X, y, {"disp": False})
    return Race("Poisson, 1,000,000 × 50", ours(X, y, "poisson"), quietly(peers), 6, 1e-4, 1e-7)


def heavy_tailed():
    X, scores, rng = correlated_columns(100_000, 10)
    return X, 3 + 5 * scores[:, 0] + rng.standard_t(3, len(X))


@benchmark
def huber():
    import statsmodels.api as sm
    from sklearn.linear_model import HuberRegressor

    X, y = heavy_tailed()
    peers = {
        "statsmodels": statsmodels(sm.RLM, X, y, {"conv": "coefs", "tol": 1e-6}),
        "scikit-learn": estimator(HuberRegressor(epsilon=1.345, alpha=0), X, y),  # it has another scale
    }
    return Race("Huber, 100,000 × 10", ours(X, y, "huber"), quietly(peers), 5, 1e-4)


@benchmark
def quantile():
    """scikit-learn's linear programme is left out: it is meant for far smaller tables."""
    import statsmodels.api as sm

    X, y = heavy_tailed()
    peers = {"statsmodels": statsmodels(sm.QuantReg, X, y, {"q": 0.9})}
    return Race("quantile 0.9, 100,000 × 10", ours(X, y, "quantile(0.9)"), quietly(peers), 5, 1e-3)
