import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge

import fitline


def table(count, size):
    rng = np.random.default_rng(0)
    standard = rng.normal(size=(count, size)) + rng.normal(size=(count, 1))
    standard = (standard - standard.mean(axis=0)) / standard.std(axis=0)
    units = np.logspace(-3, 3, size)
    return standard, units, 1 + standard[:, :3] @ [2, -1, 0.5] + rng.normal(size=count)


def standardised_slopes(standard, units, y, **options):
    fit = fitline.fit("y ~ X", {"X": (standard + 5) * units, "y": y}, **options)
    assert (fit.converged, fit.notes) == (True, [])
    return np.array(list(fit.params.values()))[1:] * units


@pytest.mark.parametrize("shape", [(100, 8), (30, 80), (5000, 60)])
@pytest.mark.parametrize(("l1", "l2"), [(0.3, 0), (0.01, 0), (0, 0.5), (0.1, 0.2)])
def test_least_squares_agrees_with_scikit_learn(shape, l1, l2):
    standard, units, y = table(*shape)
    # Its loss is half the mean squared error.
    net = ElasticNet(alpha=(l1 + l2) / 2, l1_ratio=l1 / (l1 + l2), tol=1e-13, max_iter=10**6)
    expected = (net if l1 else Ridge(alpha=l2 / 2 * len(y))).fit(standard, y).coef_
    slopes = standardised_slopes(standard, units, y, l1=l1, l2=l2)
    assert slopes == approx(expected, abs=1e-7)
    assert ((slopes == 0) == (expected == 0)).all()


@pytest.mark.parametrize("shape", [(100, 8), (30, 50)])
@pytest.mark.parametrize(("l1", "l2"), [(0.05, 0), (0, 0.1), (0.02, 0.05)])
def test_logistic_agrees_with_scikit_learn(shape, l1, l2):
    standard, units, y = table(*shape)
    peer = LogisticRegression(
        C=1 / (len(y) * (l1 + l2)),
        l1_ratio=l1 / (l1 + l2),
        solver="saga",
        tol=1e-10,
        max_iter=10**5,
        random_state=0,
    )
    expected = peer.fit(standard, y > 1).coef_[0]
    slopes = standardised_slopes(standard, units, y > 1, l1=l1, l2=l2)
    assert slopes == approx(expected, abs=1e-6)
    assert ((slopes == 0) == (expected == 0)).all()
