"""Fit lines, curves and decision boundaries to tables."""
