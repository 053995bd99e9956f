"""The bytes of a text file, as UTF-8 blocks that end where a row ends."""

import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fitline.errors import DataError

HEAD_BYTES = 2**18
PIECE_BYTES = 2**20
_LONGEST_ROW = 2**25
_ENCODINGS = "utf_8 utf_16 utf_16_le utf_16_be utf_32 cp1252 cp1250 cp1251 cp932 gb18030 cp949 big5"
_GZIP = b"\x1f\x8b"


def find_encoding(data: bytes) -> str | None:
    """The encoding of the start of `data`, or None while it is plain ASCII."""
    if data.isascii() and b"\0" not in data[:100]:
        return None
    from charset_normalizer import CharsetMatch, from_bytes

    end = min(len(data), HEAD_BYTES)
    while end < len(data) and end > 4 and data[end - 1] >= 0x80:  # do not cut a character in two
        end -= 4

    # A table has too little prose to judge by, so the commonest encodings are given a lead.
    def rank(match: CharsetMatch) -> tuple[bool, float]:
        fits = match.could_be_from_charset
        return "utf_8" not in fits or data.count(0, 0, 100) > 4, match.chaos - 0.1 * ("cp1252" in fits)

    matches = from_bytes(
        data[:end], cp_isolation=_ENCODINGS.split(), threshold=100, preemptive_behaviour=False
    )
    if not matches:
        raise DataError("it is not text in any usual encoding. Save it as CSV in UTF-8")
    return min(matches, key=rank).encoding


@dataclass
class Source:
    """A file, or bytes that came through a pipe; compressed or not."""

    origin: Path | bytes
    encoding: str | None = None
    zipped: bool = False
    lone_returns: bool = False  # lines that end as on an old Mac

    def head(self) -> tuple[str, bool]:
        """The first lines, and whether they are all there is. Settles how the bytes are to be read."""
        self.zipped = self.stored(0, 2) == _GZIP
        with self._open() as stream:
            data = stream.read(HEAD_BYTES + 1)
            while 0 < len(data) < _LONGEST_ROW and data.count(b"\n") + data.count(b"\r") < 8:
                if not (more := stream.read(len(data))):
                    break
                data += more
            complete = not stream.read(1)
        self.encoding = find_encoding(data)
        text = data.decode(self.encoding or "ascii", "replace").removeprefix("\ufeff")
        self.lone_returns = re.search(r"\r[^\n]", text) is not None
        text = _unix_lines(text.encode()).decode()
        return (text if complete else text[: text.rfind("\n") + 1]), complete

    @property
    def seekable(self) -> bool:
        """Whether a range of the stored bytes can be read alone."""
        return isinstance(self.origin, Path) and not self.zipped and not self._wide

    @property
    def size(self) -> int:
        stored = len(self.origin) if isinstance(self.origin, bytes) else self.origin.stat().st_size
        return stored * (4 if self.zipped else 1)

    def stored(self, start: int, stop: int) -> bytes:
        if isinstance(self.origin, bytes):
            return self.origin[start:stop]
        with self.origin.open("rb") as file:
            file.seek(start)
            return file.read(stop - start)

    def pieces(self) -> Iterator[bytes]:
        """Runs of whole rows, in order."""
        with self._open() as stream:
            text = io.TextIOWrapper(stream, self.encoding, "replace", newline="") if self._wide else None
            rest = b""
            while chunk := (text.read(PIECE_BYTES).encode() if text else stream.read(PIECE_BYTES)):
                data = rest + chunk
                end = self._rows_in(data)
                yield data[:end]
                rest = data[end:]
            yield rest

    def row_end(self, start: int, near: int) -> int:
        """An offset about `near` at which a row ends, given that one begins at `start`."""
        window = self.stored(max(near - HEAD_BYTES, start), near)
        if b'"' not in window and (end := self._rows_in(window)):  # no quoted cell is that long
            return near - len(window) + end
        while not (end := self._rows_in(self.stored(start, near))) and near < self.size:
            near += near - start
        return start + end if end else self.size

    def _rows_in(self, data: bytes) -> int:
        """The length of the whole rows at the start."""
        end = _last_row_end(data, b"\r" if self.lone_returns and b"\n" not in data else b"\n")
        if len(data) - end > _LONGEST_ROW:
            raise DataError(f"it has a line of over {_LONGEST_ROW >> 20} MB, so it is not a table")
        return end

    def utf8(self, block: bytes) -> bytes:
        """A block of pieces in UTF-8, with line ends that polars knows."""
        if self.encoding is None and not block.isascii():
            start = re.search(rb"[\x80-\xff]", block).start()  # type: ignore[union-attr]
            self.encoding = find_encoding(block[max(start - 50, 0) : start + 2 * HEAD_BYTES])
        if self.encoding not in (None, "utf_8") and not self._wide:
            block = block.decode(str(self.encoding), "replace").encode()
        if self.lone_returns:
            block = _unix_lines(block)
        return block.removeprefix(b"\xef\xbb\xbf")

    @property
    def _wide(self) -> bool:
        return str(self.encoding).startswith(("utf_16", "utf_32"))

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with io.BytesIO(self.origin) if isinstance(self.origin, bytes) else self.origin.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if self.zipped else file


def _unix_lines(data: bytes) -> bytes:
    return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _last_row_end(data: bytes, newline: bytes) -> int:
    """Just past the last line end that is outside quotes."""
    last = end = data.rfind(newline) + 1
    quotes = data.count(b'"', 0, end) if b'"' in data else 0
    while quotes % 2:
        earlier = data.rfind(newline, 0, data.rfind(b'"', 0, end)) + 1
        quotes -= data.count(b'"', earlier, end)
        end = earlier
    return last if last - end > HEAD_BYTES else end  # no cell is that long: the quote was an inch mark
