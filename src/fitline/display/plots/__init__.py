"""Pictures of fits."""

from fitline.display.plots.comparison import overlay, small_multiples
from fitline.display.plots.figures import save_figure
from fitline.display.plots.kinds import plot

__all__ = ["overlay", "plot", "save_figure", "small_multiples"]
