"""A formula and a table's kinds of column → the predictor that the solvers work on."""
