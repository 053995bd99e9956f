from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import pytest

import fitline
from fitline.display.plot_choices import KINDS
from fitline.display.plots import save_figure

pytestmark = pytest.mark.filterwarnings("error", "ignore::fitline.FitWarning")


def test_the_latest_figure_is_pyplots_and_a_loop_piles_none_up(descent):
    own, settings = plt.figure(), dict(matplotlib.rcParams)
    figures = [descent.plot(kind) for kind in KINDS]
    assert [plt.figure(number) for number in plt.get_fignums()] == [own, figures[-1]]
    assert dict(matplotlib.rcParams) == settings


def test_a_refused_plot_leaves_no_figure(descent):
    with pytest.raises(fitline.FitlineError):
        descent.plot("cost", params="q")
    assert not plt.get_fignums()


def test_every_kind_keeps_to_the_axes_it_is_given(descent):
    figure, axes = plt.subplots(2, 3)
    for kind, ax in zip(KINDS, axes.flat, strict=True):
        assert descent.plot(kind, ax=ax) is figure
        assert ax.has_data()
    assert (len(figure.axes), len(plt.get_fignums())) == (6, 1)


@pytest.mark.parametrize(
    ("kind", "options", "names"),
    [
        ("fit", {}, {"<b>x</b>", "$ per m^2 ($)", "</script>", "_x", "$a^$", "<i>"}),
        ("residuals", {}, {"fitted $ per m^2 ($)"}),
        ("importance", {}, {"<b>x</b>", "</script>", "What matters to $ per m^2 ($)"}),
        ("cost", {"params": ["<b>x</b>", "</script>[_x]"]}, {"<b>x</b>", "</script>[_x]"}),
    ],
)
def test_names_are_drawn_as_typed(awkward, tmp_path, kind, options, names):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        save_figure(awkward.plot(kind, **options), tmp_path / "plot.svg")
    assert names <= {element.text for element in ElementTree.parse(tmp_path / "plot.svg").iter()}


def test_saving_closes_the_figure_and_spares_the_input(descent, tmp_path):
    path = tmp_path / "plot.PNG"
    save_figure(descent.plot("learning"), path)
    saved = path.read_bytes()
    assert saved.startswith(b"\x89PNG")
    with pytest.raises(fitline.FitlineError, match="replace the input"):
        save_figure(descent.plot(), path, keep=[path])
    with pytest.raises(fitline.FitlineError, match=r"suffixes are \.png"):
        save_figure(descent.plot(), tmp_path / "plot.csv")
    assert (list(tmp_path.iterdir()), path.read_bytes(), plt.get_fignums()) == ([path], saved, [])
