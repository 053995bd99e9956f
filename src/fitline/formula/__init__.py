"""Text to expressions: the formula language, its derivatives, named shapes and losses."""
