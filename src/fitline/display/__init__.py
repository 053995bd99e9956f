"""A record → text, plots and a report."""
