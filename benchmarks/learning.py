"""Gradient descent against the loop that a textbook would print. Our side includes the diagnosis."""

import numpy as np
from harness import Race, benchmark

import fitline


@benchmark
def published_run():
    x, y, rate, epochs = np.array([1.0, 2, 3, 4]), np.array([1.0, 4, 9, 16]), 0.00025, 10_000

    def loop():
        m, b, costs = 0.0, 0.0, []
        for _ in range(epochs):
            error = m * x + b - y
            costs.append(error @ error / len(x))
            m, b = m - rate * 2 * (error @ x) / len(x), b - rate * 2 * error.sum() / len(x)
        return [m, b]

    def ours():
        return list(
            fitline.fit("y ~ m*x + b", {"x": x, "y": y}, learning_rate=rate, epochs=epochs).params.values()
        )

    return Race("gradient descent, 10,000 epochs of 4 rows", ours, {"NumPy loop": loop}, 20)


def _large_race(loss, observed, cost_and_slope, epochs=50, rate=0.1):
    """Synthetic data. Least squares takes its epochs from the cross-products; other losses read every row."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 20))
    y = observed(X @ rng.normal(size=20) / 4 + rng.logistic(size=len(X)))

    def loop():
        w, b, costs = np.zeros(20), 0.0, []
        for _ in range(epochs):
            cost, slope = cost_and_slope(X @ w + b, y)
            costs.append(cost)
            w, b = w - rate * (slope @ X) / len(X), b - rate * slope.mean()
        return [b, *w]

    def ours():
        fit = fitline.fit("y ~ X", {"X": X, "y": y}, loss=loss, learning_rate=rate, epochs=epochs)
        return list(fit.params.values())

    return Race(f"gradient descent, {loss}, {epochs} epochs of 1,000,000 × 20", ours, {"NumPy loop": loop})


@benchmark
def large_squared():
    def cost_and_slope(score, y):
        error = score - y
        return error @ error / len(y), 2 * error

    return _large_race("squared", lambda score: score, cost_and_slope)


@benchmark
def large_logistic():
    def cost_and_slope(score, y):
        odds = np.exp(score)
        return np.log1p(odds).mean() - score @ y / len(y), odds / (1 + odds) - y

    return _large_race("logistic", lambda score: (score > 0) * 1.0, cost_and_slope)
