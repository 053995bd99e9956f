import warnings

import pytest

from fitline import FitWarning


@pytest.fixture(autouse=True)
def quiet_fits():
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", FitWarning)
        yield
