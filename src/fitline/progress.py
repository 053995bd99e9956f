"""A progress bar on standard error, shown only on a terminal and only for work that takes a while."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_PATIENCE = 0.5  # seconds


@contextmanager
def progress(total: float | None, label: str) -> Iterator[Callable[[float], None]]:
    """Yields `advance(amount)`, to be called from one thread. `total` is None if it is not known."""
    due = time.monotonic() + _PATIENCE
    done, show = 0.0, None

    def advance(amount: float) -> None:
        nonlocal done, show
        done += amount
        if show is None and time.monotonic() > due and sys.stderr.isatty():
            show = _open_bar(cleanup, total, label)
        if show is not None:
            show(done)

    with ExitStack() as cleanup:
        yield advance


def _open_bar(cleanup: ExitStack, total: float | None, label: str) -> Callable[[float], None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = cleanup.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
    task = bar.add_task(escape(label), total=total)
    return lambda done: bar.update(task, completed=done)
