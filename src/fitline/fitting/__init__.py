"""From a formula, a table and options to the record of a fit."""
