"""A temporary file with no name, so that it vanishes however the process ends."""

import mmap
import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import Any

from fitline.errors import FitlineError

_ON_DISK = "/var/tmp"  # /tmp is often kept in memory


class Scratch:
    """Stretches of bytes, which any thread may add or view."""

    def __init__(self) -> None:
        usual = "TMPDIR" not in os.environ and os.access(_ON_DISK, os.W_OK)
        self._folder = _ON_DISK if usual else gettempdir()
        with self._writing():
            self._file = TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
        self._end, self._lock = 0, Lock()
        self.close = weakref.finalize(self, self._file.close)

    def add(self, buffers: Iterable[Any]) -> tuple[int, int]:
        """Write them end to end, and return where they start and stop."""
        views = [memoryview(buffer) for buffer in buffers]
        with self._lock:
            start = self._end
            stop = self._end = start + sum(view.nbytes for view in views)
        self.overwrite(start, views)
        return start, stop

    def overwrite(self, start: int, buffers: Iterable[Any]) -> None:
        with self._lock, self._writing():
            self._file.seek(start)
            for buffer in buffers:
                rest = memoryview(buffer).cast("B")
                while rest:
                    rest = rest[self._file.write(rest) :]

    def view(self, start: int, stop: int) -> memoryview:
        """Mapped pages count as memory in use, so each view has its own mapping, which goes with it."""
        skipped = start % mmap.ALLOCATIONGRANULARITY
        offset = start - skipped
        pages = mmap.mmap(self._file.fileno(), stop - offset, access=mmap.ACCESS_COPY, offset=offset)
        return memoryview(pages)[skipped:]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FitlineError(
                f"This large table needs a scratch copy, which cannot be written in {self._folder}: "
                f"{error.strerror}. It takes 8 bytes for each cell used. Free some space, or set TMPDIR "
                "to a folder on a larger disk."
            ) from None
