import io
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

import fitline
from fitline.display.digits import measured
from fitline.display.layout import show
from fitline.display.summary import summary_of

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

DECAY = "y ~ a*exp(-k*t) + c"


def row(fit, name):
    """The cells after `name` in the summary."""
    (line,) = (line for line in str(fit).splitlines() if line.startswith(f"  {name}   "))
    return re.split(r"\s{2,}", line.strip())[1:]


def on_terminal(fit, width):
    console = Console(file=io.StringIO(), width=width, force_terminal=True)
    show(summary_of(fit._record), console)
    return re.sub(r"\x1b\[[\d;]*m", "", console.file.getvalue())


def test_the_table_and_the_frame_agree_with_statsmodels(examples):
    table = pd.read_csv(examples / "visits.csv")
    fit, peer = (
        fitline.fit("visits ~ age", table, loss="poisson"),
        smf.poisson("visits ~ age", table).fit(disp=0),
    )
    expected = [peer.params["age"], peer.bse["age"], *peer.conf_int().loc["age"], peer.pvalues["age"]]
    expected.append(np.exp(expected[0]))
    frame = fit.to_frame()
    assert frame.columns == ["parameter", "estimate", "stderr", "low", "high", "pvalue", "rate_ratio"]
    np.testing.assert_allclose(frame.row(1)[1:], expected, rtol=1e-6)
    printed = row(fit, "age")
    assert printed.pop(4) == "<0.0001"
    np.testing.assert_allclose(
        list(map(float, printed)), np.delete(expected, 4), atol=expected[1] / 100, rtol=0
    )


def test_the_verdict_comes_first_and_held_parameters_are_marked(examples):
    fit = fitline.fit(DECAY, examples / "decay.csv", bounds={"c": (2, None)}, fixed={"a": 4.125})
    text = str(fit)
    assert fit.notes
    assert all(text.index(note.message) < text.index(fit.equation) for note in fit.notes)
    assert (row(fit, "a"), row(fit, "c")) == (["4.125", "fixed"], ["2", "at bound"])


def test_sigma_brings_chi_square_and_a_transformed_response_is_labelled():
    x, y = np.arange(6.0), np.exp([0.1, 0.9, 2.2, 2.9, 4.1, 4.8])
    fit = fitline.fit("log(y) ~ x", {"x": x, "y": y, "s": np.full(6, 0.2)}, sigma="s")
    chi_square = np.polyfit(x, np.log(y), 1, full=True)[1][0] / 0.04
    assert float(*row(fit, "chi-square")) == pytest.approx(chi_square, rel=1e-4)
    assert float(*row(fit, "reduced chi-square")) == pytest.approx(chi_square / 4, rel=1e-3)
    assert "Quality, on the scale of log(y)" in str(fit)


def test_a_classifier_is_scored_on_its_training_rows():
    fit = fitline.fit("y ~ x", {"x": np.arange(8), "y": [0, 0, 1, 0, 1, 0, 1, 1]}, loss="logistic")
    assert all(words in str(fit) for words in ("positive class is 1", "on the training rows", "odds ratio"))
    assert (row(fit, "observed 0"), row(fit, "observed 1")) == (["3", "1"], ["1", "3"])
    assert (row(fit, "accuracy"), row(fit, "AUC")) == (["0.7500"], ["0.8125"])


@pytest.mark.parametrize(("noise", "cells"), [(0, 2), (1e-10, 5)])
def test_intervals_are_left_out_only_when_the_noise_is_rounding(noise, cells):
    x = np.arange(10) * 0.1
    assert len(row(fitline.fit("y ~ x", {"x": x, "y": 3 * x + 0.1 + noise * np.sin(x * 99)}), "x")) == cells


@pytest.mark.parametrize(
    ("formula", "file", "options"),
    [
        (DECAY, "decay.csv", {"intervals": "profile", "folds": 4, "bounds": {"a": (0, 4.9)}}),
        ("district ~ price + area", "houses.csv", {}),
        ("price ~ poly(area, 2) + district", "houses.csv", {"l1": 100}),
    ],
)
def test_a_loaded_fit_prints_the_same(examples, tmp_path, formula, file, options):
    fit = fitline.fit(formula, examples / file, **options)
    before = str(fit)
    fit.save(tmp_path / "model.json")
    assert str(fitline.load(tmp_path / "model.json")) == before
    assert before.isascii()


def test_a_huge_model_is_cut_short():
    rng = np.random.default_rng(0)
    fit = fitline.fit("y ~ X", {"X": rng.normal(size=(400, 150)), "y": rng.normal(size=400)})
    assert len(str(fit)) < 5000
    assert "121 more" in str(fit)
    assert fit.to_frame().height == 151


def test_names_and_levels_stay_text():
    name, levels = "<b>[red]x[/red] :smile:", ["a", "\x1b[2J</td>", "c\ad"]
    data = {name: np.arange(12), "kind": levels * 4, "y": np.sin(np.arange(12) * 5)}
    fit = fitline.fit(f"y ~ `{name}` + kind", data)
    for text in (str(fit), on_terminal(fit, 200)):
        assert name in text
        assert r"kind[c\x07d]" in text
        assert "\x1b" not in text
    page = fit._repr_html_()
    assert "&lt;b&gt;[red]x" in page
    assert "<b>" not in page


@pytest.mark.parametrize("width", [10, 40, 80])
def test_a_narrow_terminal_cuts_no_number(examples, width):
    fit = fitline.fit("price ~ area + district", examples / "houses.csv")
    shown = on_terminal(fit, width)
    assert set(shown.split()) == set(str(fit).split())
    assert max(map(len, shown.splitlines())) <= max(width, 45)


@given(st.floats(-1e300, 1e300), st.floats(1e-12, 1e3))
def test_a_value_is_shown_to_a_hundredth_of_its_error(value, relative):
    error = max(abs(value), 1e-200) * relative
    assert abs(float(measured(value, error)) - value) <= error / 100
