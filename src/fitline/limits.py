"""Stated limits, set well above real use. Past one, input is refused at once."""

FORMULA_LENGTH = 100_000
FORMULA_NESTING = 100
POLYNOMIAL_DEGREE = 30
PARAMETERS = 200  # in a formula with parameters, where each needs its own derivative
COEFFICIENTS = 10_000  # their covariance matrix alone takes 800 MB
CLASSES = 50
SAVED_MODEL_BYTES = 256 * 2**20
HISTORY_CELLS = 2**27  # epochs × parameters that a descent records: 1 GB
GRID_WORK = 10**10  # a grid's points × rows: about a minute
