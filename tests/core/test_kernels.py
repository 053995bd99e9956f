"""The compiled machine against NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from statsmodels.stats.stattools import durbin_watson

import fitline
from fitline.engines.problem import curvature_of, gradient_of
from fitline.engines.threads import InMemory
from fitline.fitting.options import Options
from fitline.fitting.task import pose
from fitline.formula.expression import column, node, number
from fitline.kernels.rows import Rows
from fitline.kernels.streaks import find_streaks

RNG = np.random.default_rng(0)
EDGES = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1.7e308, 709.7, 710.5, -744.0, -750.0]
WIDE = np.concatenate(
    [
        EDGES,
        RNG.normal(size=2000),
        RNG.uniform(-700, 700, 2000),
        RNG.normal(size=4000) * 10 ** RNG.uniform(-300, 300, 4000),
    ]
)
FUNCTIONS = {
    "exp": np.exp, "expm1": np.expm1, "log": np.log, "log10": np.log10, "log2": np.log2, "log1p": np.log1p,
    "sqrt": np.sqrt, "abs": np.abs, "sin": np.sin, "cos": np.cos, "tan": np.tan, "asin": np.arcsin,
    "acos": np.arccos, "atan": np.arctan, "sinh": np.sinh, "tanh": np.tanh, "erf": special.erf,
    "sign": np.sign, "softplus": lambda u: np.logaddexp(0, u),
}  # fmt: skip
X, Z = column("x"), column("z")


def run(expr, **columns):
    return Rows(columns, len(columns["x"])).values((expr,))[0]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_match_numpy_to_a_few_ulp(name):
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](WIDE)
    np.testing.assert_allclose(run(node(name, X), x=WIDE), expected, rtol=1e-15, atol=1e-323)


def test_functions_built_from_exp():
    x = RNG.uniform(-700, 700, 1000) * 10 ** RNG.uniform(-9, 0, 1000)
    np.testing.assert_allclose(run(node("cosh", X), x=x), np.cosh(x), rtol=1e-15)
    np.testing.assert_allclose(run(node("sigmoid", X), x=x), special.expit(x), rtol=1e-15)
    np.testing.assert_allclose(run(node("logcosh", X), x=x), np.log1p(2 * np.sinh(x / 2) ** 2), rtol=3e-15)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_large_angles_stay_accurate(name):
    x = RNG.uniform(-1, 1, 4000) * 10 ** RNG.uniform(0, 12.9, 4000)
    np.testing.assert_allclose(run(node(name, X), x=x), getattr(np, name)(x), rtol=1e-15, atol=1e-18)


def test_powers_match_numpy():
    x = np.concatenate([[0.0, 0.0, 0.0, 1.0, np.inf], RNG.uniform(0, 50, 251), [-2.0, -2.0, -0.5]])
    z = np.concatenate([[0.0, 2.0, -1.0, np.inf, -1.0], RNG.uniform(-4, 4, 251), [3.0, 0.5, -2.0]])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(run(node("pow", X, Z), x=x, z=z), x**z, rtol=5e-15)
        for k in (0, 1, 2, 7, -3, 0.5, -1.5, 2.2):
            np.testing.assert_allclose(run(node("pow", X, number(k)), x=x[5:]), x[5:] ** k, rtol=5e-15)


@given(st.integers(1, 700), st.sampled_from("CF"), st.sampled_from([1, 2, -1]))
def test_spreads_match_numpy_for_any_layout(count, order, stride):
    block = np.asarray(np.random.default_rng(count).normal(1e6, 1, (2 * count, 9)), order=order)[::stride][
        :count
    ]
    spreads = InMemory(Rows({"X": block}, count)).spreads(tuple(column(f"X[{j}]") for j in range(9)))
    expected = [block.min(axis=0), block.max(axis=0), block.mean(axis=0), block.var(axis=0) * count]
    np.testing.assert_allclose(np.array(spreads)[:, :4].T, expected, rtol=1e-8)


@given(st.integers(30, 400), st.integers(1, 11), st.booleans())
def test_a_summary_is_the_normal_equations(count, width, weighted):
    rng = np.random.default_rng(count)
    data = {"X": rng.normal(size=(count, width)), "x": rng.normal(size=count), "y": rng.normal(size=count)}
    data |= {"g": np.arange(count) % 3, "h": np.arange(count) % 2, "w": rng.uniform(1, 2, count)}
    problem = pose("y ~ X + C(g)*x + C(h)", data, Options(weights="w" if weighted else None)).problem
    point = rng.normal(size=problem.model.size)
    jacobian, weights = problem.model.jacobian(problem.source.rows, point), data["w"] ** weighted
    residuals, summary = data["y"] - jacobian @ point, problem.summarise(point)
    assert summary[0] == pytest.approx(weights @ residuals**2)
    np.testing.assert_allclose(
        gradient_of(summary, len(point)), -2 * (weights * residuals) @ jacobian, atol=1e-9
    )
    np.testing.assert_allclose(
        curvature_of(summary, len(point)), 2 * (jacobian.T * weights) @ jacobian, atol=1e-9
    )


@pytest.mark.parametrize(
    ("formula", "truth", "curve"),
    [
        ("y ~ a*x^b", {"a": 2, "b": 0.6}, lambda x: 2 * x**0.6),
        ("y ~ a/(1 + (x/c)^h)", {"a": 2, "c": 3, "h": 0.7}, lambda x: 2 / (1 + (x / 3) ** 0.7)),
        ("y ~ a/(1 + exp(-k*(x - 9)))", {"a": 2, "k": 90}, lambda x: 2 * special.expit(90 * (x - 9))),
        (
            "y ~ where(x > 4, a*sqrt(x - 4), b*x)",
            {"a": 2, "b": 3},
            lambda x: np.where(x > 4, 2 * abs(x - 4) ** 0.5, 3 * x),
        ),
    ],
)
def test_derivatives_hold_at_their_edges(formula, truth, curve):
    x = np.linspace(0, 10, 501)
    start = {name: 1.1 * value for name, value in truth.items()}
    fit = fitline.fit(formula, {"x": x, "y": curve(x)}, start=start, search=False)
    assert fit.converged
    assert fit.params == pytest.approx(truth, rel=1e-10)


@given(st.integers(8, 300))
def test_the_streak_statistic_is_durbin_and_watsons(count):
    residuals = np.random.default_rng(count).normal(size=(3, count)) + [[0], [0], [30]] * np.sin(
        np.arange(count) / 9
    )
    streak, patterned = find_streaks(residuals)
    np.testing.assert_allclose(
        streak, (1 - durbin_watson(residuals, axis=1) / 2) * np.sqrt(count), atol=1e-12
    )
    assert patterned[2] or count < 12


def test_a_processor_with_narrow_vectors_gets_the_same_answer():
    script = """
import numpy as np, fitline
from fitline.kernels.simd import WIDTH
X = np.random.default_rng(0).normal(size=(999, 30))
y = np.sin(X).sum(axis=1)
found = list(fitline.fit("y ~ X - 1", {"X": X, "y": y}).params.values())
assert WIDTH == 4 and np.allclose(found, np.linalg.lstsq(X, y)[0], rtol=1e-11, atol=0)
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"NUMBA_CPU_NAME": "generic"})
