"""The `fitline` command: how it starts, and how it ends."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from fitline.errors import FitlineError

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main() -> NoReturn:
    # Imports make a great many objects and no garbage, so collecting at the usual pace only delays them.
    gc.set_threshold(1_000_000)
    # OpenBLAS's idle threads would spin, at the expense of ours.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if sys.stdout is None:
        sys.stdout = open(os.devnull, "w")  # noqa: PTH123, SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    if status:  # what could not be written must not fail again as Python shuts down
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        from fitline.cli.commands import app
        from fitline.cli.streams import tell

        try:
            app(list(arguments), prog_name="fitline")
        finally:
            sys.stdout.flush()
    except SystemExit as stop:
        return PIPE_CLOSED if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except (FitlineError, OSError) as error:
        tell("Error", str(error))
    except MemoryError:
        tell("Error", "There is not enough memory. Use fewer terms or rows, or a larger machine.")
    return BAD_INPUT
