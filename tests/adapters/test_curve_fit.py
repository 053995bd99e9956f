"""`fitline.curve_fit` beside SciPy's, on synthetic data and NIST's problems."""

import json
import math
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import path
from scipy import optimize, special, stats

from fitline import FitWarning, curve_fit
from fitline.scipy_compat.curve import Curve
from fitline.scipy_compat.tracing import trace

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(0.1, 5, 60)
NOISE = np.random.default_rng(0).normal(0, 0.02, 60)
TRUTH, NEAR = (2.0, 0.7, 0.4), (1.8, 0.8, 0.5)
TIGHT = {"ftol": 1e-14, "xtol": 1e-14, "gtol": 1e-14}


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def opaque(x, a, k, c):
    return decay(x, float(a), k, c)


Y = decay(X, *TRUTH) + NOISE
both_ways = pytest.mark.parametrize("f", [decay, opaque])


def assert_like_scipy(f, x, y, p0=NEAR, **options):
    ours = curve_fit(f, x, y, p0, **options)
    theirs = optimize.curve_fit(f, x, y, p0, **options, **TIGHT)
    assert ours[0] == pytest.approx(theirs[0], rel=2e-6)
    assert ours[1] == pytest.approx(theirs[1], rel=1e-4, abs=1e-6 * theirs[1].max())


def calls_made(f, x, y, p0=NEAR, **options):
    calls = []

    def counted(x, *params):
        calls.append(None)
        return f(x, *params)

    curve_fit(counted, x, y, p0, **options)
    return len(calls)


def summed_in_place(x, *p):
    y = np.zeros_like(x)
    y += p[0] * np.exp(-x * p[1])
    y += p[2]
    return y


class Callable:
    rate = 1.37

    def __call__(self, x, a, k, c):
        return decay(x, a, k * self.rate, c)


TRACEABLE = {
    "plain": decay,
    "object": Callable(),
    "partial": partial(lambda x, a, k, c, shift: decay(x, a, k, c) + shift, shift=0.123),
    "in place": summed_in_place,
    "closure": lambda x, a, k, c: decay(x, a, k, c * np.cos(X)),
    "whole of x": lambda x, a, k, c: decay((x - x[0]) / x.std(), a, k, c),
    "where": lambda x, a, k, c: np.where((x > k) & ~(x > 9 * k), a * (x - k), 0) + c,
    "polyval": lambda x, *p: np.polyval(p, x),
    "polyval of a parameter": lambda x, a, k, c: a * np.polyval([1, 0.5, 0], x - k) + c,
    "array of parameters": lambda x, *p: decay(x, *(np.array(p) * 1.1)),
    "sum of a list": lambda x, a, k, c: np.sum([a * np.exp(-k * x), c * x], axis=0),
    "special": lambda x, a, k, c: a * special.erf(k * x) + c * special.expit(np.pi * k - x),
    "tails": lambda x, a, k, c: a * special.erfc(k * x) + c * special.ndtr(x - 4 * k),
    "inverses": lambda x, a, k, c: a * np.arcsinh(k * (x - 2)) + np.arctanh(c * np.sin(x)),
    "roots": lambda x, a, k, c: np.hypot(a, k * x) + np.cbrt(c * (x - 2.03)) + np.exp2(-k * x),
    "smooth": lambda x, a, k, c: a * np.sinc(k * x) + np.logaddexp(c, -x) + np.sin(np.radians(k * x)),
    "corners": lambda x, a, k, c: np.clip(k * x, None, a) + c * np.heaviside(x - 1, 0.5),
}


@pytest.mark.parametrize("name", TRACEABLE)
def test_numpy_functions_are_traced(name):
    f = TRACEABLE[name]
    y = f(X, *TRUTH) + NOISE
    assert_like_scipy(f, X, y)
    assert calls_made(f, X, y) == 3


@pytest.mark.parametrize(
    ("x", "f"),
    [
        (np.array([X, np.cos(X)]), lambda x, a, k, c: decay(x[0], a, k, c * x[1])),
        ((X, np.cos(X)), lambda x, a, k, c: (lambda t, u: decay(t, a, k, c * u))(*x)),
        (pd.Series(X), decay),
        (pd.DataFrame({"t": X}), lambda x, a, k, c: decay(x["t"], a, k, c)),
        ({"t": X}, lambda x, a, k, c: decay(x["t"], a, k, c)),
    ],
)
def test_any_xdata_is_traced(x, f):
    y = f(x, *TRUTH) + NOISE
    assert_like_scipy(f, x, y)
    assert calls_made(f, x, y) == 3


def swallowing(x, a, k, c):
    try:
        k = float(k)
    except TypeError:
        k = NEAR[1]
    return decay(x, a, k, c)


def buffered(x, a, k, c, scratch=np.empty(60)):  # noqa: B008
    np.exp(-k * x, out=scratch)
    return a * scratch + c * k


class Accumulator:
    total = np.empty(60)

    def __call__(self, x, a, k, c):
        self.total[:] = 0
        self.total += a * np.exp(-k * x)
        return self.total + c


def aliased(x, a, k, c):
    y = other = np.zeros_like(x)
    y += a * np.exp(-k * x)
    return other + c


UNTRACEABLE = {
    "branch": lambda x, a, k, c: decay(x, a, k, c) if k > 0.75 else decay(x, a, k, c + 0.3 * (k - 0.75)),
    "type test": lambda x, a, k, c: decay(x, a, k, c) + (k - NEAR[1]) * isinstance(k, float) * x / 9,
    "math": lambda x, a, k, c: decay(x, math.exp(a), k, c),
    "loop": lambda x, a, k, c: [a * math.exp(-k * t) + c for t in x],
    "reduction": lambda x, a, k, c: a * np.cumsum(np.exp(-k * x)) + c,
    "stats": lambda x, a, k, c: a * stats.norm.pdf(x, 2, k) + c,
    "bessel": lambda x, a, k, c: a * special.j0(k * x) + c,
    "matmul": lambda x, *p: np.array(p) @ np.array([x, x**2, np.exp(-x)]),
    "outer product": lambda x, *p: (np.array(p)[:, None] @ x[None] * [x, x**0, 1 / x]).sum(axis=0),
    "dot": lambda x, *p: np.dot(np.vander(x, 3), p),
    "einsum": lambda x, *p: np.einsum("ij,j", np.vander(x, 3), p),
    "swallowed error": swallowing,
    "buffer": buffered,
    "accumulator": Accumulator(),
    "alias": aliased,
}


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_other_functions_are_called_as_they_are(name):
    f = UNTRACEABLE[name]
    assert_like_scipy(f, X, f(X, *TRUTH) + NOISE)


def test_a_changed_closure_is_seen_and_needs_no_new_tape():
    steps, weights = set(), np.ones(60)
    for shift in (0.31, 0.77, -4.9):
        weights *= 1.5

        def f(x, a, k, c, shift=shift, weights=weights):
            return decay(x, a * weights, k, c + shift)

        assert_like_scipy(f, X, Y)
        steps.add(tuple(trace(Curve(f, X, Y, None, np.ones(3))).steps))
    assert len(steps) == 1


def test_a_function_that_changes_during_the_fit_is_fitted_as_it_ends():
    shifts = iter([0.0, 0.0])
    values, _ = curve_fit(lambda x, a, k, c: decay(x, a, k, c) + next(shifts, 1.0), X, Y, NEAR)
    assert values == pytest.approx(optimize.curve_fit(decay, X, Y - 1, NEAR)[0], rel=1e-5)


def test_a_random_function_is_not_passed_off_as_fitted():
    rng = np.random.default_rng(1)
    with pytest.warns(FitWarning, match="rough"):
        curve_fit(lambda x, *p: decay(x, *p) + rng.normal(0, 0.01, 60), X, Y, NEAR, method="trf")


def test_what_a_function_logs_or_prints_is_numbers(capsys):
    direct, derived = [], []
    curve_fit(lambda x, a, k, c: direct.append(k) or decay(x, a, k, c), X, Y, NEAR)
    values, _ = curve_fit(lambda x, a, k, c: derived.append(2 * k) or decay(x, a, k, c), X, Y, NEAR)
    curve_fit(lambda x, a, k, c: print(k) or decay(x, a, k, c), X, Y, NEAR)
    assert all(isinstance(k, float) for k in direct)
    assert np.array(derived)[[0, 1, -1]] == pytest.approx([1.6, 1.6, 2 * values[1]], rel=1e-5)
    assert pickle.loads(pickle.dumps(derived)) == derived
    assert float(capsys.readouterr().out.split()[1]) == NEAR[1]


def test_arrays_are_never_modified():
    def shifting(x, a, k, c):
        x *= k
        return a * np.exp(-x) + c

    given = [X.copy(), Y.copy(), np.array(NEAR), np.full(60, 0.1)]
    assert curve_fit(shifting, *given)[0] == pytest.approx(curve_fit(decay, X, Y, NEAR)[0])
    assert all(map(np.array_equal, given, (X, Y, NEAR, np.full(60, 0.1))))
    assert all(array.flags.writeable for array in given)


@pytest.mark.parametrize(
    ("f", "truth"),
    [
        (lambda x, a, m, s, c: a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c, (40, 612, 7, 3)),
        (lambda x, a, f, p, t: a * np.sin(2 * np.pi * x * f + p) * np.exp(-x / t), (30, 0.043, 1, 500)),
        (lambda x, top, k, m: top / (1 + np.exp(-k * (x - m))), (90, 0.08, 640)),
        (lambda x, a, m, s: a / (s * np.sqrt(2 * np.pi)) * np.exp(-0.5 * ((x - m) / s) ** 2), (900, 560, 9)),
    ],
)
def test_no_start_is_needed(f, truth):
    x = np.linspace(500, 700, 200)
    y = f(x, *truth) + np.random.default_rng(2).normal(0, 0.3, 200)
    assert curve_fit(f, x, y)[0] == pytest.approx(optimize.curve_fit(f, x, y, truth, **TIGHT)[0], rel=1e-5)


def test_a_poor_fit_without_a_search_is_not_silent():
    with pytest.warns(FitWarning, match="Give p0"):
        curve_fit(lambda x, a, w: a * np.sin(float(w) * x), X, np.sin(7 * X))


@both_ways
@pytest.mark.parametrize(
    "options",
    [
        {"sigma": 0.01 + X / 50},
        {"sigma": 0.01 + X / 50, "absolute_sigma": True},
        {"sigma": 0.6 ** np.abs(np.subtract.outer(range(60), range(60))), "absolute_sigma": True},
        {"bounds": ([0, 0.75, 0], 5)},
        {"method": "trf", "loss": "soft_l1", "f_scale": 0.02},
        {"method": "trf", "loss": "huber", "f_scale": 0.03},
        {"method": "trf", "loss": "cauchy", "f_scale": 0.04},
        {"method": "trf", "loss": "arctan", "f_scale": 0.05},
        {"method": "trf", "diff_step": 1e-7},
        {"jac": lambda x, a, k, c: [np.exp(-k * x), -a * x * np.exp(-k * x), x**0], "col_deriv": True},
    ],
    ids=" ".join,
)
def test_options_mean_what_they_do_in_scipy(f, options):
    assert_like_scipy(f, X, Y, **options)


def test_a_jac_that_differs_from_the_function_is_believed():
    def doubled(x, a, k, c):
        return 2 * np.column_stack((np.exp(-k * x), -a * x * np.exp(-k * x), x**0))

    assert curve_fit(decay, X, Y, NEAR, jac=doubled)[1] == pytest.approx(
        curve_fit(decay, X, Y)[1] / 4, rel=1e-3
    )


@both_ways
def test_full_output(f):
    _, covariance, info, _, _ = curve_fit(f, X, Y, NEAR, sigma=X, absolute_sigma=True, full_output=True)
    theirs = optimize.curve_fit(f, X, Y, NEAR, sigma=X, full_output=True, **TIGHT)[2]
    assert info["fvec"] == pytest.approx(theirs["fvec"], abs=1e-7)
    assert (info["ipvt"] == theirs["ipvt"]).all() and info["fjac"].shape == theirs["fjac"].shape
    r = np.triu(info["fjac"].T[:3])[:, np.argsort(info["ipvt"])]
    assert np.linalg.inv(r.T @ r) == pytest.approx(covariance, rel=1e-6)


@both_ways
def test_a_limit_on_evaluations_raises(f):
    with pytest.raises(RuntimeError, match="Optimal parameters not found"):
        curve_fit(f, X, Y, [9, 3, -4], maxfev=2)


def test_a_callback_sees_the_steps_and_may_stop_them():
    seen = []
    values, _ = curve_fit(decay, X, Y, NEAR, method="trf", callback=lambda x: seen.append(x))
    assert seen[-1] == pytest.approx(values, rel=1e-5)
    with pytest.raises(RuntimeError):
        curve_fit(decay, X, Y, NEAR, method="trf", callback=lambda intermediate_result: next(iter(())))


@pytest.mark.parametrize("wrap", [lambda a: a, float])
def test_redundant_parameters_are_reported(wrap):
    def f(x, a, b):
        return wrap(a) * b * x

    with pytest.warns(optimize.OptimizeWarning):
        assert np.isinf(curve_fit(f, X, 3 * X + NOISE, [1, 2])[1]).all()
    with pytest.warns(FitWarning, match="do not determine"):
        (a, b), covariance = curve_fit(f, X, 3 * X + NOISE, [1, 2], method="trf", absolute_sigma=True)
    jacobian = np.column_stack((b * X, a * X))
    assert covariance == pytest.approx(np.linalg.pinv(jacobian.T @ jacobian, 1e-10), rel=1e-5)


def test_zero_times_infinity_is_as_numpy_has_it():
    x = np.arange(6.0)
    with pytest.raises(ValueError, match="not finite"):
        curve_fit(lambda x, a, b: a * x * np.log(b * x), x, x**2, method="trf")
    with pytest.warns(optimize.OptimizeWarning), pytest.warns(FitWarning, match="not finite"):
        assert np.isinf(curve_fit(lambda x, a, b: a * x * np.log(b * x), x, x**2)[1]).all()


def test_a_function_is_not_called_on_its_bounds():
    values, _ = curve_fit(lambda x, a: x * math.sqrt(a) + 0 * math.log(a), X, -X, 1, bounds=(0, 9))
    assert 0 < values[0] < 1e-20


def test_a_bound_where_the_slope_vanishes_is_no_trap():
    def f(x, left, right, corner, level, width):
        return level + (right - left) * (x - corner) + (left + right) * np.hypot(x - corner, width)

    x, truth = np.array([-32.0, -16, -8, 4, 4, 8, 16, 32]), (-1, 0.2, -1, -5, 4.75)
    bounds = ([-1.5, 0, -2, -10, 0], [0, 1.5, 3, 0, 5])
    assert curve_fit(f, x, f(x, *truth), (-0.42, 0.67, 1, -4, 0.25), bounds=bounds)[0] == pytest.approx(truth)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"sigma": np.ones(3)}, ValueError),
        ({"sigma": -np.eye(60)}, ValueError),
        ({"bounds": (1, 1)}, ValueError),
        ({"p0": NEAR, "bounds": ([0, 0], [1, 1])}, ValueError),
        ({"loss": "huber"}, TypeError),
        ({"method": "trf", "loss": "hubre"}, ValueError),
        ({"method": "trf", "jac": lambda x, *p: x}, ValueError),
        ({"p0": [1, 2]}, TypeError),
    ],
)
@pytest.mark.parametrize("fitter", [curve_fit, optimize.curve_fit])
def test_errors_are_of_scipys_kinds(fitter, options, error):
    with pytest.raises(error):
        fitter(decay, X, Y, **options)


@both_ways
@given(st.integers(-12, 12), st.integers(-12, 12))
def test_units_do_not_matter(f, x_power, y_power):
    units = 10.0 ** np.array([y_power, -x_power, y_power])
    values, covariance = curve_fit(f, X * 10.0**x_power, Y * 10.0**y_power, NEAR * units)
    expected = optimize.curve_fit(decay, X, Y, NEAR, **TIGHT)
    assert values / units == pytest.approx(expected[0], rel=1e-6)
    assert covariance / np.outer(units, units) == pytest.approx(expected[1], rel=1e-5)


def test_many_rows():
    x = np.linspace(0, 5, 300_000)
    y = decay(x, *TRUTH) + np.random.default_rng(3).normal(0, 0.1, len(x))
    assert_like_scipy(Callable(), x, y)
    assert calls_made(Callable(), x, y) == 3


@pytest.mark.parametrize(("wrap", "tolerance"), [(list, 1e-7), (partial(np.array, dtype=float), 1e-4)])
def test_nist_from_the_nearer_start(wrap, tolerance):
    index = path("reference/nist/nonlinear/problems.json")
    for case in json.loads(index.read_text()):
        table = pd.read_csv(index.parent / case["file"])
        columns = {name: values.to_numpy(float) for name, values in table.items()}
        left, right = (
            compile(side.strip(), "", "eval") for side in case["formula"].replace("^", "**").split("~")
        )

        def f(x, *values, names=case["certified"], right=right):
            return eval(right, {**vars(np), **x}, dict(zip(names, wrap(values), strict=True)))

        start = [case["start2"][name] for name in case["certified"]]
        values, _ = curve_fit(f, columns, eval(left, {"log": np.log}, columns), start)
        assert values == pytest.approx(list(case["certified"].values()), rel=tolerance, abs=0), case["name"]


@pytest.mark.parametrize("unit", [1e-200, 1e160])
def test_numbers_too_extreme_to_square_are_refused(unit):
    with pytest.raises(ValueError, match="Change the units"):
        curve_fit(lambda x, a: a * x, np.arange(4.0), np.arange(4.0) * unit)
