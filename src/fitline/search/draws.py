"""Random starting points, the same ones every time, aimed at what the curve has yet to explain."""

from functools import lru_cache

import numpy as np

from fitline.kernels.rows import Rows
from fitline.search.landscape import Landscape
from fitline.search.recipes import cell, die, frequency, recipe_for
from fitline.search.spectrum import draw_frequencies
from fitline.solvers.newton import LOWER, UPPER


@lru_cache(maxsize=128)
def dice(kinds: int, count: int, seed: int) -> np.ndarray:
    """Kinds × count numbers, each row spread evenly between 0 and 1."""
    random = np.random.default_rng(seed)
    return random.permuted(np.arange(count) + random.random((kinds, count)), axis=1) / count


def draw(land: Landscape, base: np.ndarray, residuals: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Copies of `base` with new values for the nonlinear parameters."""
    recipe, names = recipe_for(land.structure), land.structure.predictor.columns
    rolls = dice(recipe.dice + len(recipe.carriers) + 2 * recipe.sites, count, seed)
    columns = {die(k): rolls[k] for k in range(recipe.dice)}
    pairing = dice(1, count, seed + 2000)[0] if land.structure.modulated else None
    # A curve that follows one sideband hides it from the residuals, so every other round reads the data.
    signal = land.residuals(None) if pairing is not None and seed % 2 else residuals
    for k, carrier in enumerate(recipe.carriers):
        along = land.problem.values(land.rows, base[:-1], carrier)[0]
        columns[frequency(k)] = draw_frequencies(along, signal, rolls[recipe.dice + k], pairing)

    chosen = _rows_by_salience(residuals, rolls[-recipe.sites :])
    distances = rolls[-2 * recipe.sites : -recipe.sites]
    cells = {("at", ""): land.observed[chosen]}
    for name, distinct in zip(names, land.distinct, strict=True):
        cells["at", name] = land.rows.column(name)[chosen]
        cells["near", name] = _neighbours(distinct, cells["at", name], distances)
    for (row, name), values in cells.items():
        columns |= {cell(row, site, name): values[site] for site in range(recipe.sites)}

    ends = [distinct[end] for end in (0, -1) for distinct in land.distinct]
    values = Rows(columns, count).values(recipe.values, recipe.inputs, np.concatenate((base[:-1], ends)))
    points = base[None].repeat(count, axis=0)
    points[:, land.structure.nonlinear] = values.T
    return into_bounds(land, points, seed)


def _rows_by_salience(residuals: np.ndarray, rolls: np.ndarray) -> np.ndarray:
    """Half of the chance is spread evenly, and half goes where neighbouring rows are missed alike."""
    salience = np.maximum(residuals[1:] * residuals[:-1], 0)
    salience = (salience / (salience.max(initial=0.0) or 1.0)) ** 2
    shares = np.ones(len(residuals))
    shares[1:] += salience * (len(residuals) / (salience.sum() or 1.0))
    edges = shares.cumsum()
    return edges[:-1].searchsorted(rolls * edges[-1])


def _neighbours(distinct: np.ndarray, values: np.ndarray, rolls: np.ndarray) -> np.ndarray:
    """Other values of a column, from the next one to the far end. Counting places suits any spacing."""
    count, signed = len(distinct), 2 * rolls - 1
    places = distinct.searchsorted(values)
    jumps = np.copysign((0.75 * count) ** np.sqrt(np.abs(signed)), signed).astype(int)
    ahead = places + jumps
    return distinct.take(np.where((ahead < 0) | (ahead >= count), places - jumps, ahead), mode="clip")


def into_bounds(land: Landscape, points: np.ndarray, seed: int) -> np.ndarray:
    """A value that is out of bounds goes anywhere between two of them, or is mirrored in a single one."""
    for j in land.bounded:
        low, high = land.problem.constraints[LOWER : UPPER + 1, j]
        values, share = points[:, j], dice(points.shape[1], len(points), seed + 1000)[j]
        if np.isinf(high - low):
            moved = 2 * (high if np.isinf(low) else low) - values
        else:
            moved = low * (high / low) ** share if low * high > 0 else low + (high - low) * share
        points[:, j] = np.where((low <= values) & (values <= high), values, moved).clip(low, high)
    return points
