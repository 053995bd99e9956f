import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import linprog

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")


def least_check_loss(design, y, level, weights, bounds=None, l1=None):
    """The mean loss at the optimum, plus Σ l1·|coefficient|, as a linear programme."""
    count, size = design.shape
    shares, l1 = weights / weights.sum(), np.zeros(size) if l1 is None else l1
    design, y = np.vstack((design, np.eye(size))), np.append(y, np.zeros(size))
    costs = np.concatenate((np.zeros(size), level * shares, l1, (1 - level) * shares, l1))
    slack = np.eye(count + size)
    limits = (bounds or [(None, None)] * size) + [(0, None)] * 2 * len(slack)
    return linprog(costs, A_eq=np.hstack((design, slack, -slack)), b_eq=y, bounds=limits).fun


def awkward_table(seed, count, tied):
    rng = np.random.default_rng(seed)
    X, group = rng.normal(size=(count, 2)) * [1, 3], rng.permutation(count) % 3
    y = X @ [1, -0.5] + group + rng.standard_t(2, count)
    if tied:
        X, y = X.round(), y.round()
    design = np.column_stack((np.ones(count), X, group == 1, group == 2))
    return {
        "X": X,
        "g": group,
        "y": y,
        "w": rng.integers(1, 4, count) if seed % 2 else np.ones(count),
    }, design


TABLES = st.builds(awkward_table, st.integers(0, 10**6), st.integers(8, 120), st.booleans())
LEVELS = st.sampled_from([0.02, 0.25, 0.5, 0.9])


@given(TABLES, LEVELS)
def test_reaches_the_optimum_of_the_linear_programme(table, level):
    data, design = table
    fit = fitline.fit("y ~ X + C(g)", data, loss=f"quantile({level})", weights="w")
    assert fit.converged
    assert fit.cost == approx(least_check_loss(design, data["y"], level, data["w"]), rel=1e-11, abs=1e-13)


@given(TABLES, LEVELS, st.sampled_from([0, 0.03]))
def test_with_bounds_fixed_values_and_a_penalty(table, level, l1):
    data, design = table
    limits = {"bounds": {"X[0]": (None, 0.5)}, "fixed": {"g[1]": 0.25}}
    fit = fitline.fit("y ~ X + C(g)", data, loss=f"quantile({level})", l1=l1, **limits)
    bounds = [(None, None), (None, 0.5), (None, None), (0.25, 0.25), (None, None)]
    penalty = l1 * design.std(axis=0)
    best = least_check_loss(design, data["y"], level, np.ones(len(design)), bounds, penalty)
    assert fit.converged
    assert fit.cost + penalty @ np.abs(list(fit.params.values())) == approx(best, rel=1e-10)


@given(
    TABLES,
    st.sampled_from(
        [
            "max(0.9*(y - f), 0.1*(f - y))",
            "where(y > f, 0.9*(y - f), 0.1*(f - y))",
            "(y - f)*(0.9 - where(y - f < 0, 1, 0))",
            "abs(y - f)/2 + 0.4*(y - f)",
        ]
    ),
)
def test_a_pinball_loss_written_by_hand_is_as_exact(table, loss):
    data, design = table
    fit = fitline.fit("y ~ X + C(g)", data, loss=loss, weights="w")
    assert fit.converged
    assert fit.cost == approx(least_check_loss(design, data["y"], 0.9, data["w"]), rel=1e-9)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_passes_through_the_exact_rows_whatever_the_others_do(unit):
    x = np.arange(21.0)
    y = 2 + 3 * x
    y[[3, 10, 17]] = 1e7, -50, 400
    fit = fitline.fit("y ~ x", {"x": x, "y": y * unit}, loss="absolute")
    assert fit.converged
    assert np.array(list(fit.params.values())) / unit == approx([2, 3], rel=1e-11)


@given(TABLES)
def test_a_response_far_from_zero_is_fitted_to_its_own_rounding(table):
    data, design = table
    y = data["y"] + 1e9
    fit = fitline.fit("y ~ X + C(g)", data | {"y": y}, loss="quantile(0.5)", weights="w")
    assert fit.converged
    assert fit.cost == approx(least_check_loss(design, y - 1e9, 0.5, data["w"]), abs=4 * np.spacing(1e9))


@given(TABLES, LEVELS)
def test_a_response_that_is_mostly_zero(table, level):
    data, design = table
    y = np.where(np.arange(len(design)) % 4, 0, np.abs(data["y"]))
    fit = fitline.fit("y ~ X + C(g)", data | {"y": y}, loss=f"quantile({level})", weights="w")
    assert fit.converged
    assert fit.cost == approx(least_check_loss(design, y, level, data["w"]), rel=1e-10, abs=1e-13)


def test_a_curve_with_no_start():
    t = np.linspace(0, 8, 41)
    y = 5 * np.exp(-0.7 * t) + 1
    y[[2, 11, 30]] += 40, -25, 300
    fit = fitline.fit("y ~ a*exp(-k*t) + c", {"t": t, "y": y}, loss="absolute")
    assert fit.params == approx({"a": 5, "k": 0.7, "c": 1}, rel=1e-9)
    assert fit.cost == approx(365 / 41)


def test_a_repeated_column_is_undetermined_and_changes_nothing():
    data, _ = awkward_table(0, 60, False)
    data |= {"a": data["X"][:, 0], "b": 3 * data["X"][:, 0]}
    once, twice = (fitline.fit(formula, data, loss="absolute") for formula in ("y ~ a", "y ~ a + b"))
    assert twice.cost == approx(once.cost, rel=1e-12)
    assert twice.stderr["Intercept"] == approx(once.stderr["Intercept"])
    assert "undetermined" in [note.code for note in twice.notes]


def test_a_large_table_in_memory_or_in_parts(fit_in_parts):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_001, 3))
    data = {"X": X, "y": X.sum(axis=1) + rng.normal(size=len(X))}
    fit = fitline.fit("y ~ X", data, loss="quantile(0.3)")
    assert fit_in_parts("y ~ X", data, loss="quantile(0.3)").params == approx(fit.params, rel=1e-10)

    # At the optimum four rows lie on the plane, and balance the others with pulls that they are able to give.
    design, on_plane = np.column_stack((np.ones(len(X)), X)), np.abs(fit.residuals) < 1e-12
    pulls = np.linalg.solve(design[on_plane].T, -(0.3 - (fit.residuals < 0))[~on_plane] @ design[~on_plane])
    assert ((pulls >= -0.7) & (pulls <= 0.3)).all()
    density = np.exp(-(0.5244**2) / 2) / np.sqrt(2 * np.pi)
    assert list(fit.stderr.values()) == approx([np.sqrt(0.21 / len(X)) / density] * 4, rel=0.1)
