"""The widest margin: the shortest z with a·z ≥ 1 for every row a, by Goldfarb and Idnani's dual method."""

import numpy as np


def widest_margin(rows: np.ndarray, tolerance: float) -> tuple[np.ndarray | None, np.ndarray]:
    """z, and the rows that touch the margin.

    If there is no such z: None, and some rows that sum to zero with positive weights. No direction can
    raise one of those without lowering another. `tolerance` says how nearly they must cancel.
    """
    from scipy.linalg import qr_delete, qr_insert, solve_triangular

    size = rows.shape[1]
    z, q, r = np.zeros(size), np.eye(size), np.empty((size, 0))
    active: list[int] = []
    weights = np.empty(0)  # z is the sum of the active rows with these
    for _ in range(100 * size + 100):
        margins = rows @ z
        margins[active] = 1
        entering = int(margins.argmin())
        if margins[entering] > 1 - 1e-9:
            break
        row, weight = rows[entering], 0.0
        while True:
            # Raise the entering row's margin while the active ones keep theirs, or until one of them lets go.
            parts, count = row @ q, len(active)
            along = solve_triangular(r[:count], parts[:count], check_finite=False)
            across, blur = parts[count:], tolerance * np.linalg.norm(row)
            enough = (1 - row @ z) / (across @ across) if np.linalg.norm(across) > blur else np.inf
            shares = along * np.linalg.norm(r, axis=0)
            room = np.where(shares > blur, weights, np.inf) / np.where(shares > blur, along, 1.0)
            step = min(enough, room.min(initial=np.inf))
            if step == np.inf:
                return None, rows[[entering, *np.compress(shares < -1e3 * blur, active).tolist()]]
            if enough < np.inf:
                z = z + step * (q[:, count:] @ across)
            weights, weight = weights - step * along, weight + step
            if step == enough:
                break
            leaving = int(room.argmin())
            q, r = qr_delete(q, r, leaving, which="col", check_finite=False)
            weights = np.delete(weights, leaving)
            del active[leaving]
        q, r = qr_insert(q, r, row, len(active), which="col", check_finite=False)
        weights = np.append(weights, weight)
        active.append(entering)
    return z, rows[active]
