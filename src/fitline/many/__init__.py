"""One formula fitted to many curves."""

from fitline.many.entry import fit_many
from fitline.many.table import FitTable

__all__ = ["FitTable", "fit_many"]
