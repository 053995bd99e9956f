"""`fit_many` on a table that is read in parts."""

import dask.dataframe as dd
import numpy as np
import pytest

import fitline
from fitline.errors import DataError, FitlineError

FORMULA = "decay ~ a*exp(-k*x) + c"


@pytest.fixture
def wells(table):
    """Every well has rows in every part."""
    return table.assign(well=[f"w{row % 12}" for row in range(len(table))])


@pytest.mark.parametrize("way", ["stream", "dask", "scheduler"])
def test_groups_are_fitted_whole(wells, saved, request, way):
    wells.loc[[100, 4000], "well"], wells.loc[5003, "x"] = None, np.nan
    data, options = saved(wells), {}
    if way == "dask":
        request.getfixturevalue("client")
        data = dd.from_pandas(wells, npartitions=5)
    if way == "scheduler":
        options["scheduler"] = request.getfixturevalue("cluster").scheduler_address
    found = fitline.fit_many(FORMULA, data, by="well", **options)
    expected = fitline.fit_many(FORMULA, wells, by="well")
    assert found._answers.fit_of is None
    assert (found.keys, found.notes, found.table_notes) == (
        expected.keys,
        expected.notes,
        expected.table_notes,
    )
    for name in "akc":
        np.testing.assert_allclose(found.params[name], expected.params[name], rtol=1e-8)


def test_a_bad_cell_is_placed_in_the_whole_table(wells, saved):
    wells["x"] = wells.x.astype(str)
    wells.loc[5000, "x"] = "five"
    with pytest.raises(DataError, match="data row 5,001 has 'five'"):
        fitline.fit_many(FORMULA, saved(wells), by="well")


def test_shared_parameters_are_refused(wells, saved):
    with pytest.raises(FitlineError, match="in memory together"):
        fitline.fit_many(FORMULA, saved(wells), by="well", shared="k")
