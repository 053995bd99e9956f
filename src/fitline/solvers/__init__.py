"""Ways downhill. A solver sees summaries, never rows."""
