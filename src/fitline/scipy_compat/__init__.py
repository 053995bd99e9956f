"""`curve_fit`, with SciPy's arguments and results."""

from fitline.scipy_compat.front import curve_fit

__all__ = ["curve_fit"]
