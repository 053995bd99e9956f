"""Name the parameters that the data cannot tell apart."""

import numpy as np

from fitline.errors import listed
from fitline.models.model import Model
from fitline.notes import Note

_MOST_NOTES = 5


def redundant_groups(model: Model, null_space: np.ndarray) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """Each set of entangled parameters as a mask, with the move that changes nothing if it has just one."""
    moves = model.user_values(null_space)
    gross = np.abs(null_space) if model.to_user is None else (abs(model.to_user) @ np.abs(null_space).T).T
    groups: list[tuple[np.ndarray, np.ndarray | None]] = []
    for move, involved in zip(moves, np.abs(moves) > 1e-6 * gross, strict=True):
        touching = [mask for mask, _ in groups if (mask & involved).any()]
        groups = [group for group in groups if not (group[0] & involved).any()]
        groups.append((np.logical_or.reduce([involved, *touching]), None if touching else move))
    return groups


def redundancy_notes(
    model: Model, values: np.ndarray, groups: list[tuple[np.ndarray, np.ndarray | None]]
) -> list[Note]:
    names = np.array(model.names, dtype=object)
    linear = model.to_user is not None
    idle = [names[mask][0] for mask, _ in groups if mask.sum() == 1]
    messages = []
    if idle:
        cause = "its column is constant or empty" if linear else "it does not change the curve on these rows"
        messages.append(f"The data say nothing about {listed(idle)}: {cause}. Leave it out or fix it.")
    for mask, move in [group for group in groups if group[0].sum() > 1][:_MOST_NOTES]:
        group = list(names[mask])
        if linear and len(group) == 2 and group[0] == "Intercept":
            cause = f"{group[1]} is constant, so it cannot be told apart from the Intercept"
        elif linear:
            cause = f"{listed(group)} are collinear (one follows from the rest) and cannot be told apart"
        else:
            cause = f"{listed(group)} cannot be told apart" + (
                "" if move is None else _combination(group, values[mask], move[mask])
            )
        remedy = "Leave one out of the formula" if linear else "Fix one of them, or simplify the formula"
        if "e" in group and not linear:
            remedy += ". Here e is a parameter: for a power of 2.718..., write exp(...)"
        messages.append(
            f"{cause}. Their separate values mean nothing, though predictions are sound. {remedy}."
        )
    return [Note("undetermined", message) for message in messages]


def _combination(names: list[str], values: np.ndarray, move: np.ndarray) -> str:
    if len(names) != 2 or not values.all():
        return ""
    (a, b), (da, db) = values, move
    forms = {
        "*": (da / a, db / b, a * b),
        "/": (da / a, -db / b, a / b),
        " + ": (da, db, a + b),
        " - ": (da, -db, a - b),
    }
    found = [(sign, value) for sign, (u, v, value) in forms.items() if abs(u + v) < 1e-6 * abs(u)]
    return f"; only {found[0][0].join(names)} ({found[0][1]:.6g}) is determined" if found else ""
