"""A table that is read in parts gives the answers that it gives in memory."""

import numpy as np
import polars as pl
import pytest
from families import FAMILIES, long_table
from polars.testing import assert_frame_equal

from fitline import FitlineError, fit_many

DECAYS = FAMILIES["decays"]


@pytest.fixture
def frame():
    curves = DECAYS.draw(120)[1]
    curves[5, 9], curves[6, 30], curves[7] = np.nan, 40, np.nan
    return pl.DataFrame(long_table(DECAYS.x, curves)).sample(fraction=1, shuffle=True, seed=0)


def assert_same(table, frame):
    expected = fit_many(DECAYS.formula, frame, by="well")
    assert_frame_equal(table.to_frame(), expected.to_frame(), rel_tol=1e-5)
    assert table.notes == expected.notes


def test_a_stream(frame):
    table = fit_many(DECAYS.formula, frame.lazy(), by="well")
    assert_same(table, frame)
    assert "120 curves" in str(table)
    with pytest.raises(FitlineError, match="never in memory"):
        table[0]
    with pytest.raises(FitlineError, match="in memory together"):
        fit_many(DECAYS.formula, frame.lazy(), by="well", shared="k")


def test_a_dask_frame(frame):
    dask_frames = pytest.importorskip("dask.dataframe")
    assert_same(fit_many(DECAYS.formula, dask_frames.from_pandas(frame.to_pandas(), 3), by="well"), frame)
