"""Saved models. The files in saved_v1 are in a released format: never change them, only add others."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitWarning")

RELEASED = Path(__file__).parent / "saved_v1"
STEP = np.arange(60)
TABLE = {
    "x": STEP / 12,
    "day": np.datetime64("2024-01-01") + STEP,
    "g": np.resize(["a", "b", "c"], 60),
    "X": np.cos(np.outer(STEP, [1, 2])),
    "y": 3 * np.exp(-STEP / 15) + 1 + 0.05 * np.sin(STEP**2),
    "s": 0.03 + STEP / 3000,
    "count": STEP // 10 + STEP % 4,
    "late": STEP + 15 * np.sin(STEP**2) > 30,
    "side": np.where(STEP < 30, "left", "right"),
}
KINDS = {
    "terms": ("log(y) ~ poly(x, 2)*g + X", {}),
    "curve": ("y ~ decay(x)", {"sigma": "s", "intervals": "profile"}),
    "dated": ("y ~ a*exp(-k*day) + c", {"fixed": {"c": 1}, "bounds": {"a": (0, 2.5)}, "weights": "s"}),
    "collinear": ("y ~ x + day", {}),
    "logistic": ("late ~ x", {"folds": 3}),
    "separated": ("side ~ x", {}),
    "softmax": ("g ~ y", {}),
    "poisson": ("count ~ x + offset(log(s))", {"loss": "poisson"}),
    "huber": ("y ~ x", {"loss": "huber(2.0)"}),
    "quantile": ("y ~ x", {"loss": "quantile(0.9)"}),
    "custom": ("y ~ x", {"loss": "log(cosh(y - f))"}),
    "lasso": ("y ~ x + X", {"l1": 0.1}),
}


def fitted(kind):
    formula, options = KINDS[kind]
    return fitline.fit(formula, TABLE, **options)


def predictions(fit):
    return fit.predict_proba(TABLE) if fit.classes else fit.predict(TABLE)


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_fit_predicts_and_summarises_as_before(kind, tmp_path):
    fit = fitted(kind)
    fit.save(tmp_path / "model.json")
    loaded = fitline.load(tmp_path / "model.json")
    assert (loaded.summary(), loaded.params, loaded.notes, loaded.importance) == (
        fit.summary(),
        fit.params,
        fit.notes,
        fit.importance,
    )
    assert loaded.predict(TABLE).tolist() == fit.predict(TABLE).tolist()
    np.testing.assert_array_equal(loaded.cov, fit.cov)
    with pytest.raises(fitline.FitlineError, match="no training rows"):
        _ = loaded.residuals


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_in_format_1_opens_whole(kind):
    loaded, fit = fitline.load(RELEASED / f"{kind}.json"), fitted(kind)
    np.testing.assert_allclose(predictions(loaded), predictions(fit), rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(loaded.cov, fit.cov, rtol=1e-5, atol=1e-14)
    assert list(loaded.params) == list(fit.params) and loaded.equation == fit.equation
    assert loaded.summary()


def test_a_newer_or_edited_model_is_refused(tmp_path):
    content, model = json.loads((RELEASED / "curve.json").read_text()), tmp_path / "model.json"
    model.write_text(json.dumps(content, indent=1, sort_keys=True))
    assert fitline.load(model).params
    model.write_text(json.dumps(content | {"format_version": 2}))
    with pytest.raises(fitline.FitlineError, match="newer fitline, in format version 2"):
        fitline.load(model)
    model.write_text(json.dumps(content | {"point": [1, 2, 3]}))
    with pytest.raises(fitline.FitlineError, match="damaged"):
        fitline.load(model)


@given(st.integers(0, 1500), st.integers(0, 1500), st.binary(max_size=4))
def test_damage_gives_the_same_model_or_our_own_error(tmp_path_factory, at, length, junk):
    saved, model = (RELEASED / "curve.json").read_bytes(), tmp_path_factory.getbasetemp() / "damaged.json"
    model.write_bytes(saved[:at] + junk + saved[at + length :])
    with contextlib.suppress(fitline.FitlineError):
        assert fitline.load(model).params == fitline.load(RELEASED / "curve.json").params


def test_saving_never_replaces_the_input(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("x,y\n1,2\n2,4.1\n3,5.9\n")
    with pytest.raises(fitline.FitlineError, match="would replace the input"):
        fitline.fit("y ~ x", table).save(table)
    assert table.read_text().startswith("x,y")
