"""How often `suggest` puts the generating shape in its first three.

`python benchmarks/suggest_rate.py TABLES` generates that many synthetic tables from each named shape.
"""

import sys
import time
import warnings

import numpy as np
from search_families import NAMED, TUNED, generate

import fitline


def main(tables):
    warnings.simplefilter("ignore")
    hits, seconds = [], []
    for name in NAMED:
        for seed in range(tables):
            table = generate(TUNED, name, seed).table
            started = time.process_time()
            leaders = [fit.name for fit in fitline.suggest("y ~ x", table)[:3]]
            seconds.append(time.process_time() - started)
            hits.append(name in leaders)
            if not hits[-1]:
                print(f"{name}, seed {seed}, {len(table['x'])} rows: {leaders}")
    print(
        f"{np.mean(hits):.1%} of {len(hits)}; median {np.median(seconds):.2f} s, worst {max(seconds):.2f} s"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
