"""Starting values, from the formula's structure and the data's scales."""

from fitline.search.starts import best_start, find_minimum

__all__ = ["best_start", "find_minimum"]
