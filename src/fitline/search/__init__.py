"""Starting values, from the formula's structure and the data's scales."""

from fitline.search.policy import find_minimum
from fitline.search.starts import best_start

__all__ = ["best_start", "find_minimum"]
