"""50,000 synthetic curves of 64 points, with standard errors, against a loop of `curve_fit`.

The loop always gets a start. Run this file itself for the share of curves that, with no start, end as well
as they do from their true values.
"""

import sys
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from harness import Race, benchmark, benchmark_each
from scipy.optimize import curve_fit

import fitline

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from families import FAMILIES, long_table

CURVES, LOOPED = 50_000, 500
# Ranges narrow enough for one start to serve every curve.
NEAR = {"peaks": {"m": (4.3, 5.7), "s": (0.7, 1.3)}, "sinusoids": {"w": (2.9, 3.1), "p": (-0.5, 0.5)}}


def looped(family, curves, starts):
    fits = [curve_fit(family.function, family.x, *pair) for pair in zip(curves, starts, strict=False)]
    return [(*values, *np.diag(cov) ** 0.5) for values, cov in fits]


@benchmark_each(
    *product(FAMILIES, ("start", "search"), ("array",)), *product(("peaks",), ("start", "search"), ("long",))
)
def batch(name, beginning, layout):
    family, with_start, long = FAMILIES[name], beginning == "start", layout == "long"
    if with_start:
        family = family._replace(ranges=family.ranges | NEAR.get(name, {}))
    truth, curves = family.draw(CURVES)
    data = long_table(family.x, curves) if long else {"x": family.x, "y": curves}
    options = {"by": "well" if long else None, "start": family.middle if with_start else None}

    def ours():
        table = fitline.fit_many(family.formula, data, **options)
        return np.column_stack((*table.params.values(), *table.stderr.values()))

    starts = [list(family.middle.values())] * LOOPED if with_start else truth[:LOOPED]
    return Race(
        f"{CURVES:,} {name}{' in a long table' * long}, {'from one start' if with_start else 'no start'}",
        ours,
        {
            "`curve_fit` loop" + " from the true values" * (not with_start): partial(
                looped, family, curves, starts
            )
        },
        target=100 if with_start else 30,
        rtol=1e-3,
        atol=1e-4,
        peer_share=LOOPED / CURVES,
    )


@benchmark
def shared():
    """Linear growth shows as a ratio near 1."""
    family = FAMILIES["decays"]
    _, curves = family._replace(ranges=family.ranges | {"k": (1, 1)}).draw(10_000)

    def rate(count):
        table = fitline.fit_many(family.formula, {"x": family.x, "y": curves[:count]}, shared="k")
        return table.params["k"][:1]

    peers = {"ten times 1,000 of them": partial(rate, 1000)}
    return Race("10,000 decays with a shared rate", partial(rate, 10_000), peers, 1, 1e-2, peer_share=0.1)


if __name__ == "__main__":
    for name, family in FAMILIES.items():
        truth, curves = family.draw(CURVES)
        best = np.array(looped(family, curves, truth))[:, : truth.shape[1]]
        least = ((curves - family.function(family.x, *best.T[:, :, None])) ** 2).sum(axis=1)
        table = fitline.fit_many(family.formula, {"x": family.x, "y": curves})
        print(f"{name}: {np.mean(table.rss <= least * (1 + 1e-6)):.3%}")
