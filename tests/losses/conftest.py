from dataclasses import replace

import pytest

from fitline.api import solved
from fitline.engines.source import Source
from fitline.fitting.options import read_options
from fitline.fitting.task import pose


class InParts(Source):
    """The rows of another source, never seen all at once."""

    def __init__(self, whole, length):
        self.whole, self.length, self.count, self.threads = whole, length, whole.count, 1

    def map(self, function, work, result_size=0):
        for first in range(0, self.count, self.length):
            yield function(self.whole.rows.between(first, min(first + self.length, self.count)))

    def sample(self, count):
        return self.whole.sample(count)


@pytest.fixture
def fit_in_parts():
    def fit(formula, data, **options):
        task = pose(formula, data, read_options(options))
        task.problem = replace(task.problem, source=InParts(task.problem.source, 7001))
        return solved(task)

    return fit
