import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

import fitline

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _no_figure_left_open():
    yield
    plt.close("all")


@pytest.fixture
def squares():
    """Their least-squares line is 5x - 5, with a mean squared error of 1."""
    return {"x": [1, 2, 3, 4], "y": [1, 4, 9, 16]}


@pytest.fixture
def descent(squares):
    with pytest.warns(fitline.FitWarning):
        return fitline.fit("y ~ m*x + b", squares, learning_rate=0.01, epochs=60)


@pytest.fixture
def awkward():
    """A fit whose names mean something to HTML, to matplotlib's legends and to its mathematics."""
    x = np.arange(12.0)
    table = {"<b>x</b>": x, "$ per m^2 ($)": x + np.sin(3 * x), "</script>": ["_x", "$a^$", "<i>"] * 4}
    return fitline.fit("`$ per m^2 ($)` ~ `<b>x</b>` + `</script>`", table)
