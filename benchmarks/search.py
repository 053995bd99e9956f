"""Fits with no start. For the rate of success on synthetic tables: python benchmarks/search.py [SEEDS]"""

import sys
import warnings

import numpy as np
from harness import Race, benchmark
from scipy.optimize import curve_fit
from search_families import HELD_OUT, TUNED, generate

import fitline


def race_without_start(work, formula, function, truth):
    """The peer is handed a start within 5% of the truth, so a tenth of its speed is the aim."""
    x = np.linspace(0.1, 10, 100)
    y = function(x, *truth) + np.random.default_rng(0).normal(0, 0.1, len(x))
    return Race(
        f"{work}, 100 rows, no start (the peer has a good one)",
        lambda: list(fitline.fit(formula, {"x": x, "y": y}).params.values()),
        {"`curve_fit`": lambda: curve_fit(function, x, y, np.multiply(truth, 1.05))[0]},
        target=0.1,
        rtol=1e-4,
    )


@benchmark
def peak():
    def bell(x, a, m, s, c):
        return a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c

    return race_without_start("peak", "y ~ a*exp(-(x - m)^2/(2*s^2)) + c", bell, (3, 4, 0.8, 1))


@benchmark
def wave():
    def sine(x, a, w, p, c):
        return a * np.sin(w * x + p) + c

    return race_without_start("sinusoid", "y ~ a*sin(w*x + p) + c", sine, (3, 4, 0.8, 1))


def report_success(title, families, seeds):
    """A miss has a residual sum over 1.0001 times that of a fit started from the true values."""
    misses = []
    for name in families:
        for seed in seeds:
            formula, table, truth = generate(families, name, seed)
            found = fitline.fit(formula, table)
            ratio = found.rss / fitline.fit(formula, table, start=truth, search=False).rss
            if ratio > 1.0001:
                misses.append({note.code for note in found.notes})
                print(f"    {name}, seed {seed}: {ratio:.4g} times the residual sum; {sorted(misses[-1])}")
    count = len(families) * len(seeds)
    print(
        f"{title}: {len(families)} families, {count} fits, {1 - len(misses) / count:.2%} as good. Of "
        f"{len(misses)} misses, {sum('poor_fit' in codes for codes in misses)} carry poor_fit and "
        f"{misses.count(set())} no note."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", fitline.FitWarning)
    unseen = range(2000, 2000 + int(sys.argv[1] if sys.argv[1:] else 40))  # tuning used seeds below 2000
    report_success("Tuned on", TUNED, unseen)
    report_success("Held out", HELD_OUT, unseen)
