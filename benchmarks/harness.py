"""Time fitline and its peers on the same data in one run, having checked that their answers agree.

A topic is a module in this folder whose functions are marked `@benchmark` and return a `Race`.
Each contender is a function of no arguments that does the whole job and returns its answer as numbers.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

BENCHMARKS = {}


def benchmark_each(*cases):
    """Marks a function as one benchmark for each tuple of arguments."""

    def mark(function):
        for case in cases:
            name = "_".join((f"{function.__module__}.{function.__name__}", *map(str, case)))
            BENCHMARKS[name] = partial(function, *case)
        return function

    return mark


benchmark = benchmark_each(())


@dataclass
class Race:
    work: str
    ours: Callable
    peers: dict[str, Callable]
    target: float = 2.0  # the ratio aimed for
    rtol: float = 1e-6  # a peer further than this from our answer does not count
    atol: float = 0.0
    peer_share: float = 1.0  # for a loop: the share of the job that the peers are given


def _fewest_runs(seconds):
    return 5 if seconds < 1.5 else 2 if seconds < 20 else 1


def best_time(contender, seconds=1.5):
    """The answer and the best time of a warm run. Quick work is repeated for about `seconds`."""
    times, deadline = [], time.perf_counter() + seconds
    while time.perf_counter() < deadline or len(times) < _fewest_runs(min(times)):
        started = time.perf_counter()
        answer = contender()
        times.append(time.perf_counter() - started)
    time.sleep(0.2)  # BLAS and OpenMP threads spin for a while, at the next contender's expense
    return np.ravel(np.asarray(answer, dtype=float)), min(times)


def run(race):
    """A row of the table: our time against the fastest peer that gives the same answer.

    A peer's answer may be only the start of ours, if it has no standard errors or had a share of the job.
    """
    expected, ours = best_time(race.ours)
    times = {}
    for name, peer in race.peers.items():
        answer, seconds = best_time(peer)
        agrees = np.allclose(answer, expected[: len(answer)], rtol=race.rtol, atol=race.atol)
        print(f"    {name}: {duration(seconds / race.peer_share)}{'' if agrees else ' (answer differs)'}")
        if agrees:
            times[name] = seconds / race.peer_share
    if not times:
        raise AssertionError(f"No peer agrees with fitline on: {race.work}")
    fastest = min(times, key=times.get)
    ratio = times[fastest] / ours
    target = f"{race.target:g}" + ("" if ratio >= race.target else " (missed)")
    cells = race.work, duration(ours), fastest, duration(times[fastest]), f"{ratio:.3g}", target
    return f"| {' | '.join(cells)} |"


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"
