"""Gradient descent against a published run, plain NumPy loops and closed forms. Other data are synthetic."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline import FitlineError, GradientDescent
from fitline.fitting.learning import descent_history, largest_stable_rate

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

SQUARES = {"x": [1, 2, 3, 4], "y": [1, 4, 9, 16]}
LINE = "y ~ m*x + b"


def codes(fit):
    return [note.code for note in fit.notes]


def values(fit):
    return np.array(list(fit.params.values()))


def plane(rows=60, seed=0):
    """A table, and its design matrix for y ~ x + z."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(1, 3, rows), rng.normal(0, 0.3, rows)
    table = {"x": x, "z": z, "y": 1 + 0.5 * x - 2 * z + rng.normal(size=rows), "w": rng.uniform(1, 3, rows)}
    return table, np.column_stack((np.ones(rows), x, z))


def by_hand(gradient, start, rate, epochs, momentum=0.0, project=lambda point: point):
    point, velocity = np.array(start, dtype=float), 0.0
    for _ in range(epochs):
        velocity = momentum * velocity - rate * gradient(point)
        point = project(point + velocity)
    return point


def test_the_published_run():
    with pytest.warns(fitline.FitWarning, match="short of the optimum"):
        fit = fitline.fit(LINE, SQUARES, solver=GradientDescent(0.00025, 10_000))
    published = [88.5, 6.2055, 5.46547, 4.84462, 4.31008, 3.84987, 3.45364, 3.1125, 2.81879, 2.56591]
    assert [float(f"{cost:.6g}") for cost in fit.history.cost[::1000]] == published
    assert [float(f"{value:.6g}") for value in values(fit)] == [4.03364, -2.1588]
    assert f"{fit.predict({'x': [2.5]})[0]:.6g}" == "7.92531"
    assert fit.history.params.shape == (10_000, 2)
    assert not fit.history.params[0].any()
    assert not fit.converged
    assert np.isnan(list(fit.stderr.values())).all()
    (note,) = fit.notes
    assert note.code == "not_converged"
    assert all(words in note.message for words in ("crawling", "5*x - 5", "up to 0.1197 "))
    assert "Scaling x would help" in fit.summary()


SLOPES = {  # of a row's loss by its score
    "squared": lambda f, y: 2 * (f - y),
    "absolute": lambda f, y: np.sign(f - y),
    "quantile(0.9)": lambda f, y: np.where(f > y, 0.1, -0.9),
    "log(cosh(y - f))": lambda f, y: np.tanh(f - y),
    "logistic": lambda f, y: 1 / (1 + np.exp(-f)) - y,
    "poisson": lambda f, y: np.exp(f) - y,
}


@pytest.mark.parametrize("loss", SLOPES)
@pytest.mark.parametrize("momentum", [0, 0.8])
def test_a_rate_gives_the_textbook_steps(loss, momentum):
    table, X = plane()
    y = {"logistic": (table["y"] > 1) * 1.0, "poisson": np.abs(table["y"]).round()}.get(loss, table["y"])
    w = table["w"]
    solver = GradientDescent(0.003, 40, momentum)
    fit = fitline.fit("y ~ x + z", table | {"y": y}, loss=loss, weights="w", solver=solver)
    expected = by_hand(lambda p: X.T @ (w * SLOPES[loss](X @ p, y)) / w.sum(), [0, 0, 0], 0.003, 40, momentum)
    np.testing.assert_allclose(values(fit), expected, rtol=1e-10)
    assert np.isnan(list(fit.stderr.values())).all()


@pytest.mark.parametrize("loss", ["squared", "log(cosh(y - f))"])
def test_a_table_large_enough_for_threads(loss):
    table, X = plane(600_000)
    fit = fitline.fit("y ~ x + z", table, loss=loss, learning_rate=0.01, epochs=3)
    expected = by_hand(lambda p: X.T @ SLOPES[loss](X @ p, table["y"]) / len(X), [0, 0, 0], 0.01, 3)
    np.testing.assert_allclose(values(fit), expected, rtol=1e-10)


def test_a_curve_from_a_start_with_a_bound_and_a_fixed_value():
    t = np.linspace(0, 4, 20)
    y = 3 * np.exp(-0.7 * t) + 1 + 0.05 * np.sin(9 * t)

    def gradient(p):
        fall = np.exp(-p[1] * t)
        return 2 * np.array([fall, -p[0] * t * fall]) @ (p[0] * fall + 1 - y) / len(t)

    options = {"start": {"a": 1, "k": 0.2}, "fixed": {"c": 1}, "bounds": {"a": (0, 2)}}
    fit = fitline.fit("y ~ a*exp(-k*t) + c", {"t": t, "y": y}, learning_rate=0.05, epochs=90, **options)
    expected = by_hand(gradient, [1, 0.2], 0.05, 90, project=lambda p: np.minimum(p, [2, np.inf]))
    np.testing.assert_allclose(values(fit), [*expected, 1], rtol=1e-10)
    assert expected[0] == 2


def test_a_point_on_the_line_gives_the_absolute_loss_no_slope():
    fit = fitline.fit(LINE, {"x": [0, 1, 2], "y": [0, 1, 3]}, loss="absolute", learning_rate=0.3, epochs=1)
    assert fit.params == pytest.approx({"m": 0.3, "b": 0.2})


@pytest.mark.parametrize("rate", [0.05, None])
@pytest.mark.parametrize(
    "options",
    [{"l1": 0.9}, {"l2": 0.5}, {"bounds": {"z": (0, None)}}, {"loss": "huber"}, {"loss": "tukey"}],
    ids=str,
)
def test_it_arrives_where_the_usual_solver_does(rate, options):
    table, _ = plane()
    usual = fitline.fit("y ~ x + z", table, **options)
    fit = fitline.fit("y ~ x + z", table, solver=GradientDescent(rate, 20_000), **options)
    assert fit.converged
    assert fit.params == pytest.approx(usual.params, rel=1e-6)
    assert fit.stderr == pytest.approx(usual.stderr, rel=1e-5, nan_ok=True)


def test_no_rate_reaches_least_squares_on_unscaled_house_prices(examples):
    price, *columns = np.loadtxt(examples / "houses.csv", delimiter=",", skiprows=1, usecols=range(4)).T
    exact = np.linalg.lstsq(np.column_stack((np.ones(len(price)), *columns)), price)[0]
    fit = fitline.fit("price ~ area + rooms + outlets", examples / "houses.csv", solver=GradientDescent())
    np.testing.assert_allclose(values(fit), exact, rtol=1e-8)
    assert fit.converged
    assert "Gradient descent converged" in fit.summary()


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(-6, 6), st.integers(0, 5), st.integers(0, 3))
def test_no_rate_copes_with_any_units_origin_and_correlation(seed, unit, origin, closeness):
    rng = np.random.default_rng(seed)
    u, v, noise = rng.normal(size=(3, 40))
    v = u + v * 10.0**-closeness
    table = {"x": (u + 10.0**origin) * 10.0**unit, "z": v, "y": 3 * u - v + noise}
    X = np.column_stack((np.ones(40), u, v))
    fit = fitline.fit("y ~ x + z", table, solver=GradientDescent())
    assert fit.converged
    np.testing.assert_allclose(fit.predict(table), X @ np.linalg.lstsq(X, table["y"])[0], atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "name", "loss"),
    [
        ("y ~ a*exp(-k*t) + c", "decay", None),
        ("y ~ a*exp(-k*t) + c", "decay", "absolute"),
        ("price ~ area + district", "houses", "tukey"),
        ("district ~ area + price", "houses", None),
        ("visits ~ age + clinic + offset(log(days))", "visits", "poisson"),
    ],
)
def test_no_rate_suits_curves_categories_and_other_losses(examples, formula, name, loss):
    usual = fitline.fit(formula, examples / f"{name}.csv", loss=loss)
    fit = fitline.fit(formula, examples / f"{name}.csv", loss=loss, solver=GradientDescent())
    assert fit.converged
    assert fit.params == pytest.approx(usual.params, rel=1e-6)


@pytest.mark.parametrize("extra", [{"momentum": 0.9}, {"batch_size": 7}])
def test_momentum_and_batches_need_no_rate(extra):
    table, X = plane()
    fit = fitline.fit("y ~ x + z", table, solver=GradientDescent(**extra))
    np.testing.assert_allclose(values(fit), np.linalg.lstsq(X, table["y"])[0], rtol=1e-8)


def test_mini_batches_step_on_their_own_mean():
    alike = {"x": [2.0] * 5, "y": [6.0] * 5}  # so the order does not matter: three steps an epoch
    fit = fitline.fit("y ~ m*x", alike, solver=GradientDescent(0.01, 4, batch_size=2))
    assert fit.params["m"] == pytest.approx(3 * (1 - 0.92**12))
    assert len(fit.history.cost) == 4


def test_mini_batches_are_shuffled_the_same_way_every_time():
    table, _ = plane(400)
    table = {name: column[np.argsort(table["y"])] for name, column in table.items()}
    first, second = (
        fitline.fit("y ~ x + z", table, solver=GradientDescent(0.01, 300, batch_size=20)) for _ in "12"
    )
    assert first.params == second.params
    assert first.cost == pytest.approx(fitline.fit("y ~ x + z", table).cost, rel=0.02)


@pytest.mark.parametrize("rate", [0.1198, 0.13, 10, 1e300])
def test_divergence_is_named_and_leaves_finite_numbers(rate):
    with pytest.warns(fitline.FitWarning, match="0.1197"):
        fit = fitline.fit(LINE, SQUARES, learning_rate=rate, epochs=1000)
    assert codes(fit) == ["diverged"]
    assert not fit.converged
    assert np.isfinite([*values(fit), fit.cost, fit.rss, *fit.history.cost, *fit.history.params.flat]).all()
    assert len(fit.history.cost) < 100 or rate < 0.12


def test_a_rate_just_inside_the_limit_oscillates():
    (note,) = fitline.fit(LINE, SQUARES, learning_rate=0.1197, epochs=200).notes
    assert note.code == "not_converged"
    assert "oscillating" in note.message


def test_too_few_chosen_steps_are_not_called_converged():
    fit = fitline.fit(LINE, SQUARES, epochs=2)
    assert (codes(fit), len(fit.history.cost)) == (["not_converged"], 2)


def test_a_dead_end_at_zeros_is_left_and_stated():
    x = np.linspace(0, 3, 30)
    fit = fitline.fit(
        "y ~ a*(1 - exp(-k*x))", {"x": x, "y": 2 - 2 * np.exp(-1.5 * x)}, learning_rate=0.3, epochs=5000
    )
    assert fit.history.params[0].tolist() == [1, 1]
    assert fit.params == pytest.approx({"a": 2, "k": 1.5})
    assert "dead end" in fit.summary()


def test_a_local_minimum_is_named():
    x = np.linspace(0, 10, 200)
    fit = fitline.fit("y ~ sin(w*x)", {"x": x, "y": np.sin(3 * x)}, start={"w": 1}, solver=GradientDescent())
    assert abs(fit.params["w"] - 1) < 0.5
    assert any("local minimum" in note.message and "w = 3" in note.message for note in fit.notes)


def test_progress_is_reported_ten_times():
    seen = []
    fit = fitline.fit(LINE, SQUARES, solver=GradientDescent(0.01, 50, on_epoch=lambda *at: seen.append(at)))
    assert seen == list(enumerate(fit.history.cost))[::5]


def test_any_fit_can_be_replayed_in_the_users_units():
    table, X = plane()
    training = fitline.fit("y ~ x + z", table)._training
    history = descent_history(training.task, 0.01, 6)
    expected = by_hand(lambda p: 2 * X.T @ (X @ p - table["y"]) / len(X), [0, 0, 0], 0.01, 5)
    np.testing.assert_allclose(history.params[5], expected)
    assert history.cost[5] == pytest.approx(np.mean((X @ expected - table["y"]) ** 2))
    steepest = np.linalg.eigvalsh(2 * X.T @ X / len(X))[-1]
    assert largest_stable_rate(training.task, training.solution) == pytest.approx(2 / steepest)


@pytest.mark.parametrize(
    "bad",
    [
        {"learning_rate": 0},
        {"learning_rate": float("nan")},
        {"learning_rate": "fast"},
        {"epochs": 0},
        {"epochs": 2.5},
        {"momentum": 1},
        {"batch_size": -1},
        {"on_epoch": 3},
    ],
    ids=str,
)
def test_bad_settings_are_named(bad):
    with pytest.raises(FitlineError, match=next(iter(bad))):
        GradientDescent(**bad)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"solver": "adam"}, "solver must be"),
        ({"solver": GradientDescent(0.1), "learning_rate": 0.2}, "conflicts"),
        ({"learning_rate": 0.1, "epochs": 10**12}, "too many"),
        ({"learning_rate": 0.1, "start": {"m": 1e200, "b": 0}}, "another start"),
    ],
)
def test_bad_requests_are_refused(options, words):
    with pytest.raises(FitlineError, match=words):
        fitline.fit(LINE, SQUARES, **options)


def test_separated_classes_have_no_optimum_to_reach(examples):
    fit = fitline.fit("ball ~ size", examples / "balls.csv", learning_rate=0.001, epochs=50)
    assert codes(fit) == ["separated", "not_converged"]
    assert "no minimum" in fit.notes[1].message


def test_the_stable_rate_of_many_levels():
    counts = np.arange(600) % 7 + 2
    group = np.repeat(np.arange(600), counts)
    fit = fitline.fit("y ~ C(g) - 1", {"g": group, "y": np.sin(group)}, learning_rate=1, epochs=2)
    rate = largest_stable_rate(fit._training.task, fit._training.solution)
    assert rate == pytest.approx(counts.sum() / counts.max())


@pytest.mark.parametrize(
    "solver",
    [GradientDescent(0.1, 5), GradientDescent(), fitline.GridSearch(dict.fromkeys("akc", (0, 5, 6)))],
    ids=["rate", "automatic", "grid"],
)
def test_a_file_read_in_parts_gives_the_same_answer(examples, monkeypatch, solver):
    formula, decay = "y ~ a*exp(-k*t) + c", examples / "decay.csv"
    whole = fitline.fit(formula, decay, solver=solver)
    monkeypatch.setattr("fitline.fitting.loading.MOST_BYTES_HELD", 300)
    in_parts = fitline.fit(formula, decay, solver=solver)
    assert in_parts._training.task.dataset.source.rows is None
    assert in_parts.params == pytest.approx(whole.params)
