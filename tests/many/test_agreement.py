"""A curve's answer in a batch is its answer alone."""

import numpy as np
import pytest
from families import FAMILIES, long_table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

import fitline
from fitline import fit, fit_many

PEAKS, DECAYS = FAMILIES["peaks"], FAMILIES["decays"]


def assert_agrees(formula, data, rtol=2e-5, **options):
    table = fit_many(formula, data, by="well", **options)
    for index, (key, codes) in enumerate(zip(table, table.to_frame()["notes"], strict=True)):
        alone = fit(formula, {name: cells[data["well"] == key] for name, cells in data.items()}, **options)
        for name, value in alone.params.items():
            blur = rtol * np.nan_to_num(alone.stderr[name])
            assert table.params[name][index] == pytest.approx(value, rel=1e-6, abs=blur + 1e-12), (key, name)
            assert table.stderr[name][index] == pytest.approx(alone.stderr[name], rel=1e-4, nan_ok=True)
        assert table.rss[index] == pytest.approx(alone.rss, rel=1e-5)
        assert (table.n_used[index], table.converged[index]) == (alone.n_used, alone.converged)
        expected = {note.code for note in alone.notes}
        assert set(codes.split()) == {note.code for note in table.notes[index]} == expected, key
    return table


@pytest.mark.parametrize("name", FAMILIES)
def test_with_no_start_curves_are_as_good_as_from_their_true_values(name):
    family = FAMILIES[name]
    truth, curves = family.draw(2000)
    table = fit_many(family.formula, {"x": family.x, "y": curves})
    assert (table.rss <= ((curves - family.function(family.x, *truth.T[:, :, None])) ** 2).sum(axis=1)).all()
    for index in range(0, 2000, 100):
        values, cov = curve_fit(
            family.function, family.x, curves[index], truth[index], xtol=1e-13, ftol=1e-13
        )
        assert [column[index] for column in table.params.values()] == pytest.approx(
            values, rel=1e-4, abs=1e-6
        )
        assert [column[index] for column in table.stderr.values()] == pytest.approx(
            np.diag(cov) ** 0.5, rel=1e-3
        )


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_agrees_in_its_natural_form(name):
    family = FAMILIES[name]
    assert_agrees(family.formula, long_table(family.x, family.draw(24, seed=1)[1]))


@pytest.mark.parametrize(
    "options",
    [
        {"start": DECAYS.middle},
        {"start": DECAYS.middle, "search": False},
        {"start": {"k": 1}},
        {"start": {"a": 1, "k": -300, "c": 0}},
        {"fixed": {"k": 1}},
        {"bounds": {"c": (0, None), "k": (0.5, 2)}},
        {"weights": "w"},
        {"sigma": "w"},
        {"sigma": "tight"},
        {"loss": "huber"},
    ],
    ids=str,
)
def test_options(options):
    curves = DECAYS.draw(20, seed=2)[1]
    weights = np.random.default_rng(0).uniform(0.08, 0.2, curves.shape)
    assert_agrees(DECAYS.formula, long_table(DECAYS.x, curves, w=weights, tight=0.05), **options)


def test_a_start_is_respected_or_replaced_as_for_one_curve():
    table = assert_agrees(PEAKS.formula, long_table(PEAKS.x, PEAKS.draw(40, seed=3)[1]), start=PEAKS.middle)
    assert {"start_improved", "poor_fit", ""} <= set(table.to_frame()["notes"])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + x^2 + z", {}),
        ("y ~ x + kind", {"weights": "z"}),
        ("y ~ x + z", {"fixed": {"z": 1}, "bounds": {"x": (None, 0.5)}}),
        ("y ~ x + z", {"l2": 0.1}),
        ("count ~ x", {"loss": "poisson"}),
        ("count ~ a*exp(k*x) + 1", {"loss": "poisson"}),
        ("answer ~ x", {}),
        ("y ~ a*x^b + c*z", {}),
    ],
)
def test_term_lists_and_other_losses(formula, options):
    random = np.random.default_rng(4)
    x, z = random.uniform(1, 5, (2, 14, 40))
    y = 0.5 * x + z + 0.2 * random.normal(size=x.shape)
    answer = np.where(random.random(x.shape) < x / 6, "yes", "no")
    answer[3] = np.where(x[3] > 3, "yes", "no")
    kind = random.choice(list("abc"), x.shape)
    kind[5] = random.choice(list("bc"), 40)
    columns = {"z": z, "kind": kind, "count": random.poisson(3 * np.exp(x / 2)), "answer": answer}
    assert_agrees(formula, long_table(x, y, **columns), **options)


def test_outliers_and_patterns_are_noted():
    curves = DECAYS.draw(30, seed=5)[1]
    curves[4, 20] += 3
    curves[9] += 0.4 * np.sin(2 * DECAYS.x)
    table = assert_agrees(DECAYS.formula, long_table(DECAYS.x, curves))
    assert f"row {4 * 64 + 21} is an outlier" in table.notes[4][0].message
    assert table.notes[9][0].code == "poor_fit"


def test_dates_count_from_each_curves_earliest():
    days = np.arange(64) + 100 * np.arange(12)[:, None] + np.datetime64("2024-01-01")
    table = assert_agrees(DECAYS.formula, long_table(days, DECAYS.draw(12)[1]))
    assert table[5].predict({"x": days[5, :1]}) == pytest.approx(table.params["a"][5] + table.params["c"][5])


def test_a_redundant_formula_is_undetermined_for_every_curve():
    table = fit_many("y ~ a*b*exp(-k*x) + c", {"x": DECAYS.x, "y": DECAYS.draw(30)[1]})
    assert set(table.to_frame()["notes"]) == {"undetermined"}
    assert np.isnan(table.stderr["a"]).all()
    assert np.isfinite(table.stderr["k"]).all()


@settings(max_examples=6)
@given(st.integers(0, 1000), st.floats(0, 0.5), st.booleans())
def test_ragged_shuffled_tables_with_gaps(seed, share, jitter):
    random, (truth, _) = np.random.default_rng(seed), PEAKS.draw(16, seed)
    x = PEAKS.x + jitter * random.normal(0, 0.05, (16, 64))
    data = long_table(x, PEAKS.function(x, *truth.T[:, :, None]) + random.normal(0, 0.05, x.shape))
    data["y"][random.random(x.size) < share / 10] = np.nan
    kept = random.permutation(np.flatnonzero(random.random(x.size) >= share / 2))
    assert_agrees(PEAKS.formula, {name: cells[kept] for name, cells in data.items()})


def test_threads_change_nothing():
    data = {"x": PEAKS.x, "y": PEAKS.draw(3000)[1]}
    one, three = (fit_many(PEAKS.formula, data, threads=threads).to_frame() for threads in (1, 3))
    assert one.equals(three)


def test_hopeless_curves_disturb_no_other():
    curves = PEAKS.draw(200)[1]
    expected = fit_many(PEAKS.formula, {"x": PEAKS.x, "y": curves[100:]})
    curves[0], curves[1, 2:], curves[2, 5], curves[3] = np.nan, np.nan, np.inf, 1e200 * curves[3]
    curves[4:40], curves[40:100] = 7.0, np.random.default_rng(0).normal(size=(60, 64))
    with pytest.warns(fitline.FitWarning, match="Of 200 curves") as caught:
        table = fit_many(PEAKS.formula, {"x": PEAKS.x, "y": curves})
    assert len(caught) == 1
    for name, values in expected.params.items():
        assert table.params[name][100:] == pytest.approx(values, abs=1e-6)
        assert np.isnan(table.params[name][:3]).all()
    assert not table.converged[:3].any()
    assert all(table.notes[index] for index in range(40))
    assert "infinite" in table.notes[2][0].message
    assert table[30].notes == table.notes[30]
    with pytest.raises(fitline.DataError, match="2 rows cannot determine"):
        table[1]


def test_polynomials_in_windows_far_apart():
    random = np.random.default_rng(0)
    x = np.arange(20.0) + 500 * np.arange(30)[:, None]
    x[7] = 3.0
    data = long_table(x, random.normal(size=x.shape), z=random.normal(size=x.shape))
    assert_agrees("y ~ x*z + x^2", data)
