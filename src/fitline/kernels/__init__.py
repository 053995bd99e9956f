"""Compiled arithmetic: run a tape over blocks of rows, accumulate a summary, factorise it."""
