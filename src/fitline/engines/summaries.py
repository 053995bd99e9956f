"""A summary for each of many curves, each at a point of its own."""

import numpy as np

from fitline.engines.problem import Problem
from fitline.kernels.compiler import kernel
from fitline.kernels.machine import boot
from fitline.kernels.rows import Rows
from fitline.kernels.simd import floats_at, pointer
from fitline.kernels.summary import GRADIENT, read_layout, summarise, summary_length


def slopes_of_each(problem: Problem, rows: Rows, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the curvature of each curve, at its own row of `inputs`."""
    objective, size = problem.objective, problem.model.size
    tape, summaries = objective.tape, np.empty((len(inputs), summary_length(size, True)))
    _summarise_each(
        tape.code, tape.workspace(), rows.sources(tape), objective.layout, rows.count, inputs, summaries
    )
    lower = np.tril(summaries[:, GRADIENT + size : GRADIENT + size + size * size].reshape(-1, size, size))
    return summaries[:, GRADIENT : GRADIENT + size], lower + np.tril(lower, -1).mT


@kernel
def _summarise_each(
    tape: np.ndarray,
    workspace: np.ndarray,
    sources: np.ndarray,
    layout: np.ndarray,
    count: int,
    inputs: np.ndarray,
    summaries: np.ndarray,
) -> None:
    for curve in range(inputs.shape[0]):
        summarise(
            boot(pointer(tape), pointer(workspace), pointer(sources), curve), read_layout(pointer(layout)),
            pointer(inputs) + curve * inputs.shape[1], 0, count, floats_at(0), True,
            pointer(summaries) + curve * summaries.shape[1], floats_at(0),
        )  # fmt: skip
