"""The score that ranks fits of the same rows: BIC, with its correction for few rows."""

import math
from collections.abc import Sequence

from fitline.inference.record import Record

TIE = 6.0  # scores this close are odds of less than 20 to 1
_ROUNDING = 1e-24  # of the response's sum of squares: closer than this, one fit is as exact as another


def score(misfit: float, rows: int, parameters: int) -> float:
    """`misfit` is -2·log-likelihood, give or take a constant. Lower is better."""
    spare = rows - parameters - 1
    return misfit + parameters * math.log(max(rows, 8)) * rows / spare if spare > 0 else math.inf


def misfit(family: str, rows: int, cost: float, scale: float, magnitude: float, known_noise: bool) -> float:
    """From the mean loss, a robust loss's scale, and the response's mean square."""
    if family in ("classes", "counts"):
        return 2 * rows * cost
    if family == "squared" and known_noise:
        return rows * cost
    variance = {"squared": cost, "robust": scale * scale}.get(family, cost * abs(cost))
    return rows * math.log(max(variance, _ROUNDING * magnitude, 1e-300))


def score_of(record: Record) -> float:
    statistics, rows = record.statistics, record.statistics.n_used
    response = record.response_spread
    known = record.sigma is not None and record.loss.family == "squared"
    cost = statistics.rss / rows if known else statistics.cost
    found = misfit(record.loss.family, rows, cost, statistics.scale, response.mean**2 + response.sd**2, known)
    return score(found, rows, rows - statistics.dof)


def ranked(scores: Sequence[float], simplicity: Sequence[tuple[int, bool]]) -> list[int]:
    """Positions, best first: those that tie with the best score, simplest first, then the rest by score."""
    best = min(scores)
    return sorted(
        range(len(scores)),
        key=lambda k: ((0, *simplicity[k]) if is_tie(scores[k], best) else (1,), scores[k], simplicity[k]),
    )


def is_tie(value: float, best: float) -> bool:
    return value <= best + TIE
